"""The first stage of reading: a reader for each file format."""
