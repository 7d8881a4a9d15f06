"""Non-negative matrix factorization experiments."""

__version__ = "0.1.0"
