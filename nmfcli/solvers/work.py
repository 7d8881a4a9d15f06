"""Estimates the work of a least-squares step, so that a solver can choose its course without looking at the clock.

The unit is one multiplication inside a large matrix product. The constants are rough timings of a CPU, and they are
the same on every device, so that a fit takes the same course everywhere.
"""

from dataclasses import dataclass

from nmfcli.solvers.problem import Problem

CALLS = 6e6  # the calls into Python and NumPy that any step makes
READING = 25  # an entry of X, which a product does once whatever the rank
PASSES = 200  # over an entry of a factor, to extrapolate and measure it
SETTLING = 8  # an entry of a factor in a sweep, apart from its multiplications
THIN_PRODUCT = 2  # a multiplication in a product of two factors

SWEEP_SHARE = 0.3  # of the rest of a step: what a factor's repeated sweeps may cost
MAX_SWEEPS = 8  # further ones hardly move a factor until the other one has moved


@dataclass(frozen=True)
class StepPlan:
    """How many sweeps each factor gets in a step, and what the whole step then costs."""

    basis_sweeps: int
    code_sweeps: int
    work: float


def exact_step(problem: Problem, rank: int, sample_share: float = 1) -> StepPlan:
    """Return the plan of a step whose two products are with X, or with this share of its samples."""
    samples, features = problem.shape
    products = 2 * (rank + READING) * sample_share * problem.product_cost
    return _plan(sample_share * samples, features, rank, products)


def cheap_step(problem: Problem, rank: int) -> StepPlan:
    """Return the plan of a step whose two products are with an approximation of twice the rank."""
    samples, features = problem.shape
    width = 2 * rank
    products = 2 * THIN_PRODUCT * rank * width * (samples + features)
    return _plan(samples, features, rank, products)


def _plan(samples: float, features: int, rank: int, products: float) -> StepPlan:
    rest = CALLS + products + rank * (samples + features) * (PASSES + THIN_PRODUCT * rank)
    basis_sweep = (rank + SETTLING) * rank * features
    code_sweep = (rank + SETTLING) * rank * samples
    basis_sweeps = int(min(MAX_SWEEPS, 1 + SWEEP_SHARE * rest / basis_sweep))
    code_sweeps = int(min(MAX_SWEEPS, 1 + SWEEP_SHARE * rest / code_sweep))
    return StepPlan(basis_sweeps, code_sweeps, rest + basis_sweeps * basis_sweep + code_sweeps * code_sweep)
