"""What every registered method must do."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import stream
from nmfcli.learners.encoders import basis_encoder, regression_encoder
from nmfcli.methods import dmnmf
from nmfcli.methods.fitting import factorize, pose
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.problem import Training
from tests.methods.literal import LITERAL
from tests.support import blobs

BY_NAME = {method.name: method for method in METHODS}
X, Y = blobs()
# Every term is switched on, with weights that differ.
STRONG = {
    "nmf": {"l1": 0.02, "l2": 0.03},
    "kl-nmf": {"l1": 0.2, "l2": 0.3},
    "dsnmf": {"beta": 0.4, "mu": 0.05},
    "dsnmf-l1": {"beta": 0.4, "mu": 0.02},
    "nedmf": {"gamma": 2, "delta": 5, "lam": 0.1},
    "dnmf": {"delta": 0.3},
    "drnmf": {"alpha": 0.7, "lam1": 0.4, "lam3": 0.2},
    "dmnmf": {"mu1": 0.05, "mu2": 0.1, "mu3": 0.02},
    "lwnmf": {"lam1": 0.3, "lam2": 0.5, "lam3": 0.2},
}
PAIRS = [pytest.param(m, s, id=f"{m.name}-{s}") for m in METHODS for s in m.solvers]
every_solver = pytest.mark.parametrize(("method", "solver"), PAIRS)
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)


CONCEPTS = ("cf", "lccf", "dmnmf", "deep-dmnmf", "lwnmf")


def fit(method, samples=X, labels=Y, rank=3, params=None, seed=0, **solving):
    return factorize(
        method, Training(samples, labels), rank, params or {}, SolverOptions(**{"max_iter": 30} | solving), stream(seed)
    )


def steps(method, solver, count, params=None, labels=Y):
    params = STRONG.get(method.name, {}) | (params or {})
    problem, _ = pose(method, Training(X, labels), 3, params, SolverOptions(dtype="float64"), stream(1))
    return problem, list(islice(method.solvers[solver](problem), count))


@every_solver
@pytest.mark.parametrize("init", ["random", "nndsvd"])
def test_finite_non_negative_repeatable_and_input_untouched(method, solver, init):
    samples, labels = X.copy(), Y.copy()
    samples.flags.writeable = labels.flags.writeable = False
    first, again = (fit(method, samples, labels, 4, solver=solver, init=init) for _ in range(2))
    count = 3 if method.rank == "classes" else 4
    assert first.basis.shape == (count, 12) and first.coefficients.shape == (24, count)
    assert np.isfinite(first.basis).all() and first.coefficients.min() >= 0
    assert method.signed_basis or first.basis.min() >= 0
    assert np.array_equal(first.basis, again.basis) and np.array_equal(first.coefficients, again.coefficients)
    error = np.linalg.norm(X - first.coefficients @ first.basis) / np.linalg.norm(X)
    assert first.summary.relative_error == pytest.approx(error, rel=1e-4) and error < 0.4


@every_method
def test_the_seed_changes_the_start(method):
    assert not np.allclose(fit(method, max_iter=2).basis, fit(method, max_iter=2, seed=1).basis)


@every_solver
@pytest.mark.parametrize("factor", [255, 1e-12, 1e200])
def test_units_change_nothing(method, solver, factor):
    plain, scaled = (fit(method, X * k, solver=solver, dtype="float64") for k in (1, factor))
    np.testing.assert_allclose(scaled.basis, plain.basis, atol=1e-6)
    np.testing.assert_allclose(scaled.coefficients / factor, plain.coefficients, atol=1e-6)


@pytest.mark.parametrize(("method", "solver"), [p for p in PAIRS if p.values[1] in p.values[0].monotone])
def test_monotone(method, solver):
    params = {"l1": 0} if (method.name, solver) == ("nmf", "mu") else {}  # under l1 it normalises, as dsnmf's rule does
    objective = [sum(step.terms) for step in steps(method, solver, 150, params)[1]]
    assert np.diff(objective).max() <= 1e-10 and objective[-1] < objective[0]


CASES = [(name, {}, Y) for name in LITERAL] + [
    ("dsnmf", {"scatter": "codes"}, Y),
    ("dsnmf", {}, np.where(np.arange(24) % 3, Y, -1)),
    ("drnmf", {}, np.where(np.arange(24) % 3, Y, -1)),
    ("nedmf", {"delta": 500}, Y),
    ("onmf", {"factor": "codes"}, Y),
    ("constrained-nmf", {}, np.where(np.arange(24) % 3, Y, -1)),
]


def test_every_method_has_a_literal_version():
    assert set(BY_NAME) - set(LITERAL) == {"deep-dmnmf"}  # which is checked against dmnmf below


@pytest.mark.parametrize(("name", "params", "labels"), CASES)
def test_objective_and_rule_equal_the_literal_ones(name, params, labels):
    for solver in BY_NAME[name].solvers:
        problem, (*_, before, after) = steps(BY_NAME[name], solver, 4, params, labels)
        literal = LITERAL[name](problem.X.T, labels, 3, problem.params)
        assert sum(after.terms) == pytest.approx(literal.J(after.basis.T, after.coefficients, after.inner), rel=1e-7)
        if solver == "mu" and (labels.min() >= 0 or name in ("drnmf", "constrained-nmf")):
            W, H = literal.step(before.basis.T, before.coefficients, before.inner)
            if name != "symnmf":
                np.testing.assert_allclose(after.basis.T, W, rtol=1e-6, atol=1e-9)
            np.testing.assert_allclose(after.coefficients, H, rtol=1e-6, atol=1e-9)


def test_deep_dmnmf_is_dmnmf_on_the_codes_of_dmnmf():
    rng, exact = stream(0), {"dtype": "float64", "tol": 0, "solver": "mu"}
    lower, _ = pose(dmnmf.METHOD, Training(X), 4, {}, SolverOptions(**exact), rng)
    first = list(islice(dmnmf.solve(lower, fast=False), 100))[-1]
    lengths = np.linalg.norm(first.basis, axis=1, keepdims=True)
    first = first._replace(basis=first.basis / lengths, coefficients=first.coefficients * lengths)
    second = factorize(
        dmnmf.METHOD, Training(first.coefficients.T.copy()), 3, {}, SolverOptions(max_iter=30, **exact), rng
    )
    deep, scale = fit(dmnmf.DEEP_METHOD, **exact), np.sqrt((X**2).sum(axis=1).mean())
    np.testing.assert_allclose(deep.coefficients @ deep.basis, scale * second.coefficients @ second.basis @ first.basis)


@pytest.mark.parametrize(
    ("name", "params"),
    [(m.name, {}) for m in METHODS if "hals" in m.solvers and m.name not in CONCEPTS]
    + [("dsnmf", {"scatter": "codes"})],
)
def test_the_fast_solver_ends_where_the_literal_objective_is_stationary(name, params):
    problem, (*_, last) = steps(BY_NAME[name], "hals", 1500, params)
    literal, W, H = LITERAL[name](problem.X.T, Y, 3, problem.params), last.basis.T, last.coefficients
    rng, base = np.random.default_rng(0), literal.J(W, H, ())
    for _ in range(8):
        moved_W, moved_H = (np.maximum(F + 1e-5 * rng.standard_normal(F.shape), 0) for F in (W, H))
        if name == "constrained-nmf":
            moved_H = moved_H[:, Y * 8]
        if name != "ndmf":
            moved_W /= np.linalg.norm(moved_W, axis=0)
        assert literal.J(moved_W, moved_H, ()) > base - 1e-9


@pytest.mark.parametrize("name", [name for name in CONCEPTS if name != "deep-dmnmf"])
def test_the_fast_concept_solver_ends_where_the_literal_objective_is_stationary(name):
    problem, (*_, last) = steps(BY_NAME[name], "hals", 3000)
    assert sum(last.terms) <= 1.02 * sum(steps(BY_NAME[name], "mu", 3000)[1][-1].terms)
    literal, H = LITERAL[name](problem.X.T, Y, 3, problem.params), last.coefficients
    rng, base = np.random.default_rng(0), literal.J(last.basis.T, H, last.inner)
    for _ in range(8):
        A, moved = (np.maximum(F + 1e-5 * rng.standard_normal(F.shape), 0) for F in (last.inner[0], H))
        assert literal.J((A @ problem.X).T, moved, (A, *last.inner[1:])) > base - 1e-9


@every_solver
def test_sparse_gives_what_dense_gives(method, solver):
    samples = X * (X > 0.4)
    plain, sparse = (fit(method, A, solver=solver, dtype="float64") for A in (samples, csr_array(samples)))
    np.testing.assert_allclose(sparse.basis, plain.basis, atol=1e-6)
    assert sparse.summary.relative_error == pytest.approx(plain.summary.relative_error)


def with_zeros():
    samples = X.copy()
    samples[4], samples[:, 2] = 0, 0
    return samples


AWKWARD = {
    "zero sample and feature": with_zeros(),
    "constant": np.ones_like(X),
    "duplicates": X[np.arange(24) // 8 * 8],
    "identity": np.eye(24),
    "uint8": (150 * X).astype(np.uint8),
}


@every_solver
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_data_gives_a_finite_fit_and_finite_codes(method, solver, kind):
    samples = AWKWARD[kind]
    found = fit(method, samples, solver=solver, max_iter=300)
    assert np.isfinite(found.summary.objective).all() and found.summary.relative_error < 1
    for name in method.encoders:
        if name == "regression":
            codes = regression_encoder(Training(samples), found.coefficients)(samples)
        else:
            codes = basis_encoder(name, found.basis, method.loss)(samples)
        assert np.isfinite(codes).all()
        if kind.startswith("zero") and name != "regression":
            assert not codes[4].any() and not found.coefficients[4].any()


def values_of(param):
    if param.choices:
        return st.sampled_from(param.choices)
    if param.type is str:
        return st.sampled_from([param.default, "2", "9-5", "4000-1-7"])
    if param.type is int:
        return st.integers(int(param.low), min(int(param.high), 40))
    spread = st.floats(-12, np.log10(param.high), exclude_max=True).map(
        lambda power: min(10**power, param.high * 0.999999)
    )
    return spread | st.floats(param.low, param.high, exclude_min=param.open_low, exclude_max=param.open_high)


@every_solver
def test_any_accepted_parameters_give_a_sound_fit_or_a_named_failure(method, solver):
    sound = []

    @given(st.fixed_dictionaries({}, optional={param.name: values_of(param) for param in method.params}))
    def check(params):
        try:
            found = fit(method, params=params, solver=solver, max_iter=40)
        except (FitError, InputError) as error:
            assert any(word in str(error) for word in ("collapsed", "diverged", "mu2 must be"))
            sound.append(False)
            return
        assert np.isfinite([*found.summary.objective, found.summary.relative_error]).all()
        assert np.linalg.matrix_rank(found.basis) > 1 and np.linalg.matrix_rank(found.coefficients) > 1
        sound.append(True)

    check()
    assert np.mean(sound) >= 0.2, "nearly every draw failed, so little was checked"


@pytest.mark.parametrize(("name", "params"), [("dsnmf", {"mu": 1e3}), ("nmf", {"l1": 100}), ("nmf", {"l2": 1})])
def test_a_collapse_is_a_failure(name, params):
    with pytest.raises(FitError, match="collapsed"):
        fit(BY_NAME[name], params=params, max_iter=300, tol=0)


def test_the_loop_records_why_it_stopped():
    early, capped = (fit(BY_NAME["nmf"], max_iter=300).summary, fit(BY_NAME["nmf"], max_iter=300, tol=0).summary)
    assert early.converged and early.iterations == len(early.objective) < 300
    assert not capped.converged and capped.iterations == 300


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("drnmf", {"lam2": 1}),
        ("ndmf", {"beta": 1}),
        ("lwnmf", {"lam1": 0}),
        ("dmnmf", {"mu2": 0}),
        ("nmf", {"l1": "nan"}),
    ],
)
def test_parameters_that_break_the_objective_are_refused(name, params):
    with pytest.raises(InputError, match=next(iter(params))):
        fit(BY_NAME[name], params=params)
