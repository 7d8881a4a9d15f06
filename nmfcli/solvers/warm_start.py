"""A start for a divergence from a short least-squares fit.

Sweeps find the parts in a few cheap steps, where the multiplicative rule takes a hundred. Near its minimum the
divergence is a squared error times x^(β − 2), so samples and features are first scaled to give roughly that weight.
"""

from nmfcli.core import backend
from nmfcli.core.backend import Array, namespace
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.loop import after_steps
from nmfcli.solvers.matrices import DataMatrix
from nmfcli.solvers.problem import Factors, Problem
from nmfcli.solvers.sketching import sketched
from nmfcli.solvers.starts import start

LEAST_SQUARES_STEPS = 20  # by then the parts are found, and further steps would fit the wrong loss more closely
# Added to the sums, in units of their mean. Without them an empty sample, or the rarest words, would count for most.
SAMPLE_DAMPING = 1e-3
FEATURE_DAMPING = 1.0
# The multiplicative rule can't move a 0, so each entry gains these shares of its row's mean and of its factor's.
ROW_LIFT = 0.3
FACTOR_LIFT = 1e-3


def from_least_squares(problem: Problem, beta: float) -> Factors:
    """Return positive W and H for the divergence with this β."""
    X = problem.matrix
    samples, features = X.shape
    sample_sums = X.sample_sums()
    total = float(backend.total(sample_sums))

    def spreads_of(sums: Array, count: int, damping: float) -> Array:
        return backend.cast((sums * (count / total) + damping) ** (1 - beta / 2), X.like.dtype)

    feature_spreads = spreads_of(X.feature_sums(), features, FEATURE_DAMPING)
    sample_spreads = spreads_of(sample_sums, samples, SAMPLE_DAMPING)

    def evened(part: DataMatrix) -> Array:
        values = part.values / part.by_feature(feature_spreads)
        values /= part.by_sample(spreads_of(part.sample_sums(), samples, SAMPLE_DAMPING))
        return values

    W, H = start(problem, fitted=False)
    even_problem = problem.of(X.mapped(evened), problem.rank, given=(W / feature_spreads, H / sample_spreads))
    fit = after_steps(LEAST_SQUARES_STEPS, sketched(Frobenius(even_problem)))
    return _lifted(fit.basis) * feature_spreads, _lifted(fit.coefficients) * sample_spreads


def _lifted(F: Array) -> Array:
    xp = namespace(F)
    return F + ROW_LIFT * xp.mean(F, axis=1, keepdims=True) + FACTOR_LIFT * xp.mean(F)
