"""The pages and files of one model, and of a survey of ranks."""
