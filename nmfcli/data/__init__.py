"""Data sets: their types, the known sets, the store of prepared sets, and how a name or a path becomes a data set."""
