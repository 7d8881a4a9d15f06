"""Minimum-volume NMF: each sample is a mixture of pure components, in shares that sum to 1."""

from nmfcli.core import backend
from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.solvers.algorithms import least_squares_solvers
from nmfcli.solvers.constraints import SumToOne
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.penalties import LogDeterminant
from nmfcli.solvers.problem import Problem
from nmfcli.solvers.spectrum import centred_squares
from nmfcli.solvers.starts import simplex_start

# Of ‖X‖². On data without noise the volume would cost nothing, and any simplex around the samples would do.
MIN_MISFIT_SHARE = 1e-5
# Of the samples' strongest direction. On data without structure the simplex would otherwise shrink to a point.
MAX_MISFIT_SHARE = 0.05


def misfit(problem: Problem) -> float:
    """Return the squared size of the samples' strongest direction that no simplex with `rank` corners can span.

    Noise of about that size also lies within the simplex, and pushes its faces outwards. The volume must push back.
    """
    squares = problem.matrix.once(("centred", problem.rank), lambda: centred_squares(problem.matrix, problem.rank))
    squares = backend.to_host(squares)
    strongest = float(squares[-1]) if len(squares) == problem.rank else 0.0
    return max(min(strongest, MAX_MISFIT_SHARE * float(squares[0])), MIN_MISFIT_SHARE * float(problem.squared_norm))


def objective(problem: Problem) -> Frobenius:
    volume = LogDeterminant(problem.params["lam"] * misfit(problem), problem.params["delta"])
    return Frobenius(problem, on_basis=[volume], code_constraint=SumToOne(axis=0))


SOLVERS = least_squares_solvers(objective)

METHOD = Method(
    name="minvol-nmf",
    aliases=("minvol",),
    estimator="MinVolNMF",
    portable=True,
    title="Minimum-volume NMF, whose coefficients sum to 1",
    objective="‖X − WH‖² + lam·s²·log det(I + WᵀW/delta), s the r-th singular value of X less its mean sample",
    source="Leplat, Ang and Gillis, ICASSP 2019. Ours: a sum of exactly 1, lam's unit, the solvers and the start.",
    params=(
        Param("lam", 1.0, "weight of the volume, in units of what the simplex can't fit"),
        Param("delta", 0.01, "the squared extent below which a direction adds little volume", low=1e-6, high=100),
    ),
    minimises=objective,
    solvers={name: SOLVERS[name] for name in ("hals", "mu")},
    monotone=("hals",),
    start=simplex_start,
    encoders=("nnls", "pinv", "regression"),
    unit_basis=False,
    units_in_basis=True,
    sums_to_one=True,
    grid=({"lam": 0.2}, {"lam": 5.0}),
)
