"""The small numbers that keep the solvers away from 0. They refer to scaled data, whose samples have a size of 1."""

# A multiplicative rule can never move an entry that is 0, so factors stay above this. A product of three entries at
# this floor is still a normal float32, and arithmetic on smaller numbers is slow.
FLOOR = 1e-12
# Added to a denominator that may be 0. It is far below the product of two entries at the floor.
TINY = 1e-30
# Stands in for a 0 under a logarithm or a power. Its square and the inverse of that are both normal in float32.
ALMOST_ZERO = 1e-18
# A vector this short has no direction. `_sweep.c` uses the same limit.
SHORTEST = 1e-10
# In a Gram matrix in float64, an eigenvalue below this share of the largest one may be rounding noise.
SINGULAR = 1e-10
