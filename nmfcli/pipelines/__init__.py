"""The kinds of model: one factorization, one for each block, a stack of them, or one over time."""
