"""Splitters, corruptions, metrics and significance tests: from one task to its result."""
