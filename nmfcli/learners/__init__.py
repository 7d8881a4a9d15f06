"""What is fitted around a factorization: preprocessing steps, encoders and classifiers."""
