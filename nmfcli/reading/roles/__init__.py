"""The third stage of reading: which columns are names, labels, groups and features."""
