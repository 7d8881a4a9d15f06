"""NMF with a stated sparseness."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers import diagnostics
from nmfcli.solvers.frobenius import Frobenius, squared_error
from nmfcli.solvers.hals import hals
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.sweeps import sweep

PLAIN_STEPS = 30  # of its start


def direction(target: Array, sparseness: float) -> Array:
    """The non-negative vector of length 1 and this sparseness that is nearest to `target`.

    It is `target` less a threshold, cut at 0. For each number of entries left, the threshold has a closed form.
    """
    counts = np.arange(1.0, len(target) + 1)
    total = len(target) ** 0.5 * (1 - sparseness) + sparseness  # of its entries
    target = target / (np.abs(target).max() or 1) - 1e-9 * counts  # equal entries could not be told apart
    ordered = np.sort(target := target - target.max())[::-1]
    means = np.cumsum(ordered) / counts
    spread, room = np.maximum(np.cumsum(ordered**2) - counts * means**2, 0), counts - total**2
    thresholds = means - total * np.sqrt(spread / (counts * np.maximum(room, 1e-12)))
    found = np.maximum(target - thresholds[np.argmax((room > 0) & (thresholds >= np.append(ordered[1:], -np.inf)))], 0)
    return np.asarray(found / np.linalg.norm(found) if found.any() else np.ones(1))


def _step(F: Array, gram: Array, cross: Array, sparseness: float) -> None:
    """Each row in turn gets its best direction and length (Potluru, Plis, Le Roux et al. 2013)."""
    if not sparseness:
        return sweep(F, gram, cross, 3)
    for k in np.flatnonzero(gram.diagonal() > 1e-20):
        target = (cross[k] - gram[k] @ F) / gram[k, k] + F[k]
        unit = direction(target, sparseness)
        F[k] = unit * max(unit @ target, 1e-3 * np.linalg.norm(F[k]))  # a row of zeros would have no sparseness


def solve(problem: Problem) -> Iterator[Iterate]:
    W, H, *_ = next(islice(hals(Frobenius(problem)), PLAIN_STEPS, None))
    basis, codes = problem.params["basis"], problem.params["codes"]
    basis = basis if basis or codes else min((1 + 2 * diagnostics.sparseness(W)) / 3, 0.999)
    while True:
        _step(W, H @ H.T, problem.mix(H), basis)
        projected, gram = problem.project(W), W @ W.T
        _step(H, gram, projected, codes)
        yield Iterate(W.copy(), H.copy(), (squared_error(problem, H, projected, gram),))


METHOD = Method(
    name="sparse-nmf",
    estimator="SparseNMF",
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
