"""Which algorithms take which objective. A method that declares its objective gets its solvers from here."""

from collections.abc import Callable, Iterator
from functools import partial

from nmfcli.core.errors import InputError
from nmfcli.solvers.divergence import RatioRule, minimise
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.hals import hals
from nmfcli.solvers.kullback_leibler import BoundRule, KullbackLeibler
from nmfcli.solvers.losses import Divergence
from nmfcli.solvers.multiplicative import multiplicative
from nmfcli.solvers.objective import Objective
from nmfcli.solvers.problem import Iterate, Problem, Solver
from nmfcli.solvers.sketching import sketched
from nmfcli.solvers.weights.exact import weighted_multiplicative, weighted_sweeps

Minimised = Callable[[Problem], Objective]  # gives a method's objective for a problem
DIVERGENCE_SOLVERS = ("emu", "mu")


def _on_frobenius(
    objective_of: Minimised, algorithm: Callable[[Frobenius], Iterator[Iterate]], problem: Problem
) -> Iterator[Iterate]:
    """Run the algorithm on the problem's objective. Raise if that is not a least-squares one."""
    objective = objective_of(problem)
    if not isinstance(objective, Frobenius):
        raise InputError(f'a method that minimises a {type(objective).__name__} must declare loss="kl"')
    return algorithm(objective)


def least_squares_solvers(objective: Minimised) -> dict[str, Solver]:
    """Return the solvers of a `Frobenius` objective, the fastest first."""
    algorithms = {"sketch": sketched, "hals": hals, "mu": multiplicative}
    return {name: partial(_on_frobenius, objective, algorithm) for name, algorithm in algorithms.items()}


def weighted_solver(objective: Minimised, name: str) -> Solver:
    """Return the exact solver under weights that stands for the least-squares solver of this name."""
    algorithm = weighted_multiplicative if name == "mu" else weighted_sweeps
    return partial(_on_frobenius, objective, algorithm)


def kullback_leibler_solvers(objective: Minimised) -> dict[str, Solver]:
    """Return the solvers of a `KullbackLeibler` objective, the fastest first."""

    def solve(extrapolate: bool, problem: Problem) -> Iterator[Iterate]:
        problem_objective = objective(problem)
        if not isinstance(problem_objective, KullbackLeibler):
            raise InputError(f'a method that minimises a {type(problem_objective).__name__} must not declare loss="kl"')
        return minimise(BoundRule(problem_objective), extrapolate)

    return {"emu": partial(solve, True), "mu": partial(solve, False)}


def divergence_solvers(objective: Minimised) -> dict[str, Solver]:
    """Return the solvers of a `Frobenius` objective with the problem's divergence in the place of its square."""

    def solve(extrapolate: bool, problem: Problem) -> Iterator[Iterate]:
        assert isinstance(problem.loss, Divergence)
        return minimise(RatioRule(objective(problem), problem.loss), extrapolate)

    return {"emu": partial(solve, True), "mu": partial(solve, False)}
