"""The saved model, and what it says of new samples."""
