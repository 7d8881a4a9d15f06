"""The second stage of reading: the header, and whether the samples are rows or columns."""
