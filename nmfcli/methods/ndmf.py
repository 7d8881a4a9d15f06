"""NMF with a Fisher term on the reconstructions."""

from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.algorithms import least_squares_solvers
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.problem import Problem
from nmfcli.solvers.scatter import CodeScatter


def objective(problem: Problem) -> Frobenius:
    return Frobenius(problem, on_both=[CodeScatter(problem, problem.params["beta"])])


METHOD = Method(
    name="ndmf",
    estimator="NDMF",
    portable=True,
    title="Non-negative discriminant matrix factorization",
    objective="‖X − WH‖² + beta·tr(W(S_W(H) − S_B(H))Wᵀ)",
    source="After Lu et al., 2017, whose equations we could not get: the objective and the rules are ours.",
    params=(Param("beta", 0.3, "weight of the scatter term", high=1, open_high=True),),
    supervised=True,
    solvers=least_squares_solvers(objective),  # not `minimises`, since this term allows no other loss and no gaps
    monotone=("sketch", "hals"),
    grid=({"beta": 0.1}, {"beta": 0.8}),
)
