"""NMF with a stated sparseness."""

from collections.abc import Iterator

from nmfcli.core import backend
from nmfcli.core.backend import Array, at_least, namespace, positive_or_one
from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers import diagnostics
from nmfcli.solvers.epsilons import FLOOR, SHORTEST
from nmfcli.solvers.frobenius import Frobenius, squared_error
from nmfcli.solvers.hals import hals
from nmfcli.solvers.loop import SHORT_WINDOW, after, until_settled
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.sweeps import Quadratic, sweep

PLAIN_ITERATIONS = 31  # of the plain fit that it starts from, which by then has its parts
PLAIN_TOL = 1e-4  # below this, rounding would steer that fit
FREE_SWEEPS = 3  # of a factor with no stated sparseness; without extrapolation, more gain little
MAX_SPARSENESS = 0.999  # at 1, a vector has a single entry, and no threshold gives that
TIE_BREAK = 1e-9  # of the peak, times an entry's place. No threshold could part equal entries
MIN_LENGTH_SHARE = 1e-3  # of a row's last length, since a row of zeros would have no sparseness


def direction(target: Array, sparseness: float) -> Array:
    """Return the non-negative vector of length 1 and this sparseness that is nearest to `target`, in float64.

    It is `target` less a threshold, cut at 0. For each number of entries left, the threshold has a closed form.
    """
    xp = namespace(target)
    target = backend.to_wide_dtype(target)
    size = target.shape[0]
    if size == 1:
        return xp.ones_like(target)
    wanted_sum = size**0.5 * (1 - sparseness) + sparseness
    counts = xp.arange(1, size + 1, dtype=target.dtype, device=target.device)
    target = target / positive_or_one(backend.as_scalar(xp.max(abs(target)))) - TIE_BREAK * counts
    target -= xp.max(target)

    descending = -xp.sort(-target, stable=False)
    means = xp.cumulative_sum(descending) / counts
    scatters = at_least(xp.cumulative_sum(descending**2) - counts * means**2, 0.0)
    room = counts - wanted_sum**2
    thresholds = means - wanted_sum * xp.sqrt(scatters / (counts * at_least(room, FLOOR)))
    is_consistent = room > 0
    is_consistent[:-1] &= thresholds[:-1] >= descending[1:]  # the next entry is cut
    first = xp.argmax(backend.cast(is_consistent, xp.int8), keepdims=True)
    vector = at_least(target - thresholds[first], 0.0)
    return vector / positive_or_one(backend.as_scalar(vector @ vector) ** 0.5)


def sparse_step(F: Array, quadratic: Quadratic, sparseness: float) -> Array:
    """Give each row in turn its best direction and length (Potluru, Plis, Le Roux et al. 2013)."""
    if not sparseness:
        return sweep(F, quadratic, FREE_SWEEPS)
    xp = namespace(F)
    F = backend.copy(F)
    curvatures = backend.diagonal(quadratic.gram)
    is_determined = curvatures > SHORTEST**2
    curvatures = positive_or_one(curvatures)
    for k in range(F.shape[0]):
        row = F[k, :]
        target = (quadratic.cross[k, :] - quadratic.gram[k, :] @ F) / curvatures[k] + row
        unit = backend.cast(direction(target, sparseness), F.dtype)
        length = xp.maximum(unit @ target, MIN_LENGTH_SHARE * (row @ row) ** 0.5)
        F[k, :] = backend.select(is_determined[k], length * unit, row)
    return F


def solve(problem: Problem) -> Iterator[Iterate]:
    """Start from a short plain fit, and then give each factor in turn a step at its stated sparseness."""
    W, H = after(PLAIN_ITERATIONS, until_settled(hals(Frobenius(problem)), PLAIN_TOL, SHORT_WINDOW)).factors
    basis_sparseness = problem.params["basis"]
    code_sparseness = problem.params["codes"]
    if not basis_sparseness and not code_sparseness:
        basis_sparseness = min((1 + 2 * diagnostics.sparseness(W)) / 3, MAX_SPARSENESS)
    while True:
        W = sparse_step(W, Quadratic(problem.damped(H @ H.T), problem.mix(H)), basis_sparseness)
        projected = problem.project(W)
        gram = problem.damped(W @ W.T)
        H = sparse_step(H, Quadratic(gram, projected), code_sparseness)
        yield Iterate(W, H, (squared_error(problem, H, projected, gram),))


METHOD = Method(
    name="sparse-nmf",
    estimator="SparseNMF",
    portable=True,
    title="NMF with a stated sparseness",
    objective="‖X − WH‖², where each column of W, each row of H, or both have the stated sparseness",
    source="Hoyer, JMLR 5, 2004. Ours: exact steps for one component at a time replace his projected gradient.",
    params=(
        Param(
            "basis",
            0.0,
            "Hoyer's sparseness of each basis vector; 0 is free or, with codes at 0 too, a third of the way "
            "from nmf's to 1",
            high=1,
            open_high=True,
        ),
        Param(
            "codes", 0.0, "that of each component's coefficients over the samples; 0 is free", high=1, open_high=True
        ),
    ),
    weighted=True,
    solvers={"cd": solve},
    grid=({"basis": 0.5}, {"basis": 0.8}, {"codes": 0.5}),
)
