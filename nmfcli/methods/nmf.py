"""Plain least-squares NMF."""

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.exchange import exchanging
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.multiplicative import multiplicative
from nmfcli.solvers.penalties import L1, L2
from nmfcli.solvers.problem import Problem
from nmfcli.solvers.sketching import sketched


def objective(problem: Problem) -> Frobenius:
    """One factor alone could escape a penalty by passing its scale to the other, so both have them.

    The basis' weights make its terms grow with the samples, as the others do, and not with the features. Under `l1` its
    vectors keep length 1, or else dropping whole components would be the cheapest way to be sparse.
    """
    (samples, features), l1, l2 = problem.X.shape, problem.params["l1"], problem.params["l2"]
    each = samples / problem.rank
    on_basis = [kind(weight) for kind, weight in ((L1, l1 * each / features**0.5), (L2, l2 * each)) if weight]
    on_codes = [kind(weight) for kind, weight in ((L1, l1), (L2, l2)) if weight]
    return Frobenius(problem, on_basis, on_codes, unit=l1 > 0)


METHOD = Method(
    name="nmf",
    estimator="NMF",
    title="Least-squares NMF",
    objective="‖X − WH‖² + l1·(ΣH + n/(r√m)·ΣW) + l2·(‖H‖² + n/r·‖W‖²), for n samples, m features and rank r",
    source="Lee and Seung, NIPS 2000.",
    params=(
        Param("l1", 0.0, "weight of the L1 penalty on both factors", version=2),
        Param("l2", 0.0, "weight of the L2 penalty on both factors", version=2),
    ),
    weighted=True,
    penalised=objective,
    by_products=True,
    solvers={
        "sketch": lambda p: exchanging(objective(p), sketched),
        "hals": lambda p: exchanging(objective(p)),
        "mu": lambda p: multiplicative(objective(p)),
    },
    monotone=("sketch", "hals", "mu"),  # mu only without l1
    grid=({"l2": 0.03},),
)
