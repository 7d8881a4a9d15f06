"""Plain least-squares NMF."""

from collections.abc import Iterator

from nmfcli.core.params import Param
from nmfcli.methods import kl_nmf
from nmfcli.methods.method import Method
from nmfcli.solvers.exchange import exchanging
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import hals
from nmfcli.solvers.multiplicative import multiplicative
from nmfcli.solvers.penalties import L1, L2, Penalty
from nmfcli.solvers.problem import Iterate, Problem
from nmfcli.solvers.sketching import sketched


def objective(problem: Problem) -> Frobenius:
    """Return the squared error with `l1` and `l2` on both factors, since one alone could pass its scale to the other.

    The basis' weights make its terms grow with the samples, as the others do, and not with the features. Under `l1` its
    vectors keep length 1, or else dropping whole components would be the cheapest way to be sparse.
    """
    samples, features = problem.shape
    l1 = problem.params["l1"]
    l2 = problem.params["l2"]
    samples_per_component = samples / problem.rank
    on_basis: list[Penalty] = []
    on_codes: list[Penalty] = []
    if l1:
        on_basis.append(L1(l1 * samples_per_component / features**0.5))
        on_codes.append(L1(l1))
    if l2:
        on_basis.append(L2(l2 * samples_per_component))
        on_codes.append(L2(l2))
    return Frobenius(problem, on_basis, on_codes, unit=l1 > 0)


def sketch_with_exchanges(problem: Problem) -> Iterator[Iterate]:
    return exchanging(objective(problem), sketched)


def hals_with_exchanges(problem: Problem) -> Iterator[Iterate]:
    return exchanging(objective(problem), hals)


def lee_and_seung(problem: Problem) -> Iterator[Iterate]:
    return multiplicative(objective(problem))


METHOD = Method(
    name="nmf",
    estimator="NMF",
    portable=True,
    title="Least-squares NMF",
    objective="‖X − WH‖² + l1·(ΣH + n/(r√m)·ΣW) + l2·(‖H‖² + n/r·‖W‖²), for n samples, m features and rank r",
    source="Lee and Seung, NIPS 2000.",
    params=(
        Param("l1", 0.0, "weight of the L1 penalty on both factors", version=2),
        Param("l2", 0.0, "weight of the L2 penalty on both factors", version=2),
    ),
    version=2,
    minimises=objective,
    solvers={"sketch": sketch_with_exchanges, "hals": hals_with_exchanges, "mu": lee_and_seung},
    becomes={"kl": kl_nmf.METHOD},
    monotone=("sketch", "hals"),  # under l1, mu normalises the basis after its step, and that can raise the objective
    grid=({"l2": 0.03},),
)
