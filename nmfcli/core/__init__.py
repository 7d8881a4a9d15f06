"""Errors, limits, hashing and files."""
