"""Data sets: their type, readers, known sets and the prepared store."""
