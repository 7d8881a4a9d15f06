"""Each constraint, under each algorithm that takes it, against a general optimiser and a planted truth."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.sparse import csr_array

from nmfcli.core.errors import InputError
from nmfcli.core.hashing import random_stream
from nmfcli.methods.fitting import factorize, pose, settled, solve
from nmfcli.methods.method import Method
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.constraints import FixedRows, SumToOne, UnitLength
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.kullback_leibler import KullbackLeibler
from nmfcli.solvers.penalties import L2
from nmfcli.solvers.training import Training
from tests.places import every_device, fetched, put

RNG = np.random.default_rng(0)
# Each part has features of its own, and some samples are nearly pure, so the truth is the only exact fit.
PARTS = RNG.random((3, 45)) * np.hstack([np.tile(np.eye(3), 5) + 1e-3, np.ones((3, 30))])
SHARES = np.vstack([np.eye(3), RNG.dirichlet(np.ones(3), 57)])
X = SHARES @ PARTS
pytestmark = pytest.mark.usefixtures("eager_sketch")

ALGORITHMS = [(None, "sketch"), (None, "hals"), (None, "mu"), ("kl", "emu"), ("beta:0.5", "mu"), ("huber", "hals")]
every_algorithm = pytest.mark.parametrize(("loss", "solver"), ALGORITHMS)


def declared(objective, **fields):
    return Method(name="m", estimator="M", title="", objective="", source="", minimises=objective, **fields)


def fit(method, samples=X, place="numpy", **options):
    solving = SolverOptions(**{"dtype": "float64", "tol": 0, "max_iter": 200} | options)
    return fetched(factorize(method, Training(put(samples, place)), 3, {}, solving, random_stream(0)))


def with_known(count, kind=Frobenius, **fields):
    def objective(problem):
        return kind(problem, basis_constraint=FixedRows(problem.beside(PARTS[:count])))

    return declared(objective, unit_basis=False, **fields)


MIXTURES = declared(lambda p: Frobenius(p, code_constraint=SumToOne(axis=0)), unit_basis=False, units_in_basis=True)
TOPICS = declared(lambda p: Frobenius(p, basis_constraint=SumToOne(axis=1)), unit_basis=False)


@given(st.integers(0, 1000), st.sampled_from([0, 1]))
def test_no_point_of_the_simplex_is_nearer_than_the_projection(seed, axis):
    point = np.random.default_rng(seed).normal(size=5)
    projected = SumToOne(axis).project(np.expand_dims(point, 1 - axis)).ravel()
    on_simplex = {"type": "eq", "fun": lambda v: v.sum() - 1}
    best = minimize(lambda v: np.sum((v - point) ** 2), np.full(5, 0.2), bounds=[(0, 1)] * 5, constraints=on_simplex)
    np.testing.assert_allclose(projected, best.x, atol=1e-3)
    assert projected.sum() == pytest.approx(1) and projected.min() >= 0


@every_algorithm
def test_coefficients_that_sum_to_one(loss, solver):
    found = fit(MIXTURES, 50 * X, loss=loss, solver=solver, max_iter=2000 if solver == "mu" else 200)
    np.testing.assert_allclose(found.coefficients.sum(axis=1), 1, atol=1e-9)
    assert np.linalg.norm(found.coefficients @ found.basis - 50 * X) < 0.01 * np.linalg.norm(50 * X)
    order = found.coefficients[:3].argmax(axis=1)
    np.testing.assert_allclose(found.coefficients[:, order], SHARES, atol=0.05)


@every_algorithm
def test_basis_rows_that_sum_to_one(loss, solver):
    found = fit(TOPICS, loss=loss, solver=solver, max_iter=2000 if solver == "mu" else 200)
    np.testing.assert_allclose(found.basis.sum(axis=1), 1, atol=1e-9)
    assert found.summary.relative_error < 0.01


@every_algorithm
@pytest.mark.parametrize("count", [2, 3])
def test_fixed_rows_stay_and_the_rest_is_found(loss, solver, count):
    found = fit(with_known(count), loss=loss, solver=solver, max_iter=2000 if solver == "mu" else 200)
    np.testing.assert_array_equal(found.basis[:count], PARTS[:count])
    assert found.summary.relative_error < 0.01
    assert np.corrcoef(found.coefficients[:, 2], SHARES[:, 2])[0, 1] > 0.99


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_fixed_rows_under_the_kl_objective(form):
    found = fit(with_known(3, KullbackLeibler, loss="kl"), form(X))
    np.testing.assert_array_equal(found.basis, PARTS)
    np.testing.assert_allclose(found.coefficients, SHARES, atol=1e-3)


@pytest.mark.parametrize("solver", ["sketch", "hals"])
def test_a_constrained_fit_with_a_penalty_and_gaps_never_rises(solver):
    def objective(problem):
        known = FixedRows(problem.beside(PARTS[:1]), others=UnitLength())
        return Frobenius(problem, on_codes=[L2(0.01)], basis_constraint=known, code_constraint=SumToOne(axis=0))

    method = declared(objective)
    solving = settled(method, SolverOptions(solver, dtype="float64"))
    holed = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)
    steps = list(
        islice(solve(method, pose(method, Training(holed), 3, {}, solving, random_stream(0))[0], solving)[0], 40)
    )
    objectives = [step.objective for step in steps]
    assert np.diff(objectives).max() < 1e-10 and objectives[-1] < objectives[0]
    np.testing.assert_allclose(np.linalg.norm(steps[-1].basis[1:], axis=1), 1)


@every_device
@pytest.mark.parametrize("method", [MIXTURES, TOPICS, with_known(2), with_known(3)])
@pytest.mark.parametrize("solver", ["hals", "mu"])
def test_a_device_gives_what_numpy_gives(place, method, solver):
    here, there = (fit(method, place=where, solver=solver, max_iter=5) for where in ("numpy", place))
    np.testing.assert_allclose(there.coefficients, here.coefficients, atol=1e-8)


@pytest.mark.parametrize(
    ("objective", "loss", "message"),
    [
        (lambda p: KullbackLeibler(p, code_constraint=SumToOne(axis=0)), "kl", "can't take SumToOne on the codes"),
        (lambda p: Frobenius(p, unit=True, basis_constraint=SumToOne(axis=1)), "frobenius", "unit=True"),
        (KullbackLeibler, "frobenius", 'must declare loss="kl"'),
        (Frobenius, "kl", 'must not declare loss="kl"'),
    ],
)
def test_a_pairing_that_has_no_rule_is_refused(objective, loss, message):
    with pytest.raises(InputError, match=message):
        fit(declared(objective, loss=loss))
