"""What every registered method must do, with each of its solvers, and on the arrays of each library."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from nmfcli.core.backend import to_host
from nmfcli.core.errors import FitError, InputError
from nmfcli.core.hashing import random_stream
from nmfcli.learners.encoders import basis_encoder, regression_encoder
from nmfcli.methods import dmnmf
from nmfcli.methods.fitting import factorize, pose
from nmfcli.methods.method import Method
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.training import Training
from tests.methods.literal import LITERAL
from tests.places import DEVICES, fetched, put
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
# On X the solver sketch falls back to hals, since an approximation would be no cheaper. On this it is made not to.
WIDE = blobs(features=48)[0]
# These take the whole suite on the other libraries too. test_devices.py compares every method there with NumPy.
PORTED = ("nmf", "kl-nmf", "minvol-nmf", "gnmf", "dsnmf", "dsnmf-l1", "nedmf", "drnmf", "lwnmf", "dmnmf", "deep-dmnmf")
CONCEPTS = ("cf", "lccf", "dmnmf", "deep-dmnmf", "lwnmf")


def fit(method, samples=X, labels=Y, rank=3, params=None, seed=0, place="numpy", **solving):
    training = Training(put(samples, place), labels)
    solving = SolverOptions(**{"max_iter": 30} | solving)
    return fetched(factorize(method, training, rank, params or {}, solving, random_stream(seed)))


@dataclass(frozen=True)
class Case:
    method: Method
    solver: str
    place: str
    X: np.ndarray

    def __str__(self):
        return f"{self.method.name}-{self.solver}-{self.place}-{self.X.shape[1]}"

    @property
    def labels(self):
        """Few for constrained-nmf, which would else be left with 3 samples, and fit them in its first iteration."""
        needs_few = self.method.name == "constrained-nmf" and self.X is WIDE
        return np.where(np.arange(24) % 8, -1, Y) if needs_few else Y

    def iterations(self, count):
        """Return `count`, or fewer off NumPy, where a step on such small arrays takes many times as long."""
        return count if self.place == "numpy" else int(np.clip(count // 5, 2, 15))

    def fit(self, samples=None, max_iter=30, **options):
        samples = self.X if samples is None else samples
        options |= {"solver": self.solver, "place": self.place, "max_iter": self.iterations(max_iter)}
        return fit(self.method, samples, **options)

    def steps(self, count, params=None, labels=Y):
        """Return the scaled data, its literal objective, and the solver's first iterations.

        Off NumPy, which is much quicker, they end once nothing moves.
        """
        params = STRONG.get(self.method.name, {}) | (params or {})
        training = Training(put(self.X, self.place), labels)
        problem, _ = pose(self.method, training, 3, params, SolverOptions(dtype="float64"), random_stream(1))
        scaled = to_host(problem.X)
        literal = (
            LITERAL[self.method.name](scaled.T, labels, 3, problem.params) if self.method.name in LITERAL else None
        )
        steps = []
        for step in islice(self.method.solvers[self.solver](problem), count):
            steps.append(fetched(step))
            if self.place != "numpy" and len(steps) > 10 and abs(steps[-11].objective - step.objective) < 1e-13:
                break
        return scaled, literal, steps


def places_of(name):
    return ("numpy", *DEVICES) if name in PORTED else ("numpy",)


def cases_of(method):
    cases = [Case(method, solver, "numpy", X) for solver in method.solvers if solver == "sketch"]
    for place in places_of(method.name):
        cases += [Case(method, solver, place, WIDE if solver == "sketch" else X) for solver in method.solvers]
    return cases


def cases_where(keep):
    """Parametrize a test by the cases that `keep` accepts. Those on another library's arrays are slow."""
    cases = [case for method in METHODS for case in cases_of(method) if keep(case)]
    marked = [pytest.param(case, marks=[] if case.place == "numpy" else [pytest.mark.slow]) for case in cases]
    return pytest.mark.parametrize("case", marked, ids=str)


every_case = cases_where(lambda case: True)


@pytest.fixture(autouse=True)
def sketch_on_wide_data(request):
    if "case" in request.fixturenames and request.getfixturevalue("case").X is WIDE:
        request.getfixturevalue("eager_sketch")


@cases_where(lambda case: case.X is WIDE)
def test_the_suite_reaches_the_sketch(case):
    assert max(step.steps for step in case.steps(3, labels=case.labels)[2]) > 1


@every_case
@pytest.mark.parametrize("init", ["random", "nndsvd"])
def test_finite_non_negative_repeatable_and_input_untouched(case, init):
    method, labels = case.method, Y.copy()
    samples = put(case.X.copy(), case.place)
    labels.flags.writeable = False
    if case.place == "numpy":
        samples.flags.writeable = False
    first, again = (
        fit(method, samples, labels, 4, solver=case.solver, init=init, max_iter=case.iterations(30)) for _ in range(2)
    )
    assert np.array_equal(to_host(samples), case.X)
    count = 3 if method.rank == "classes" else 4
    assert first.basis.shape == (count, case.X.shape[1]) and first.coefficients.shape == (24, count)
    assert np.isfinite(first.basis).all() and first.coefficients.min() >= 0
    assert method.signed_basis or first.basis.min() >= 0
    assert np.array_equal(first.basis, again.basis) and np.array_equal(first.coefficients, again.coefficients)
    error = np.linalg.norm(case.X - first.coefficients @ first.basis) / np.linalg.norm(case.X)
    assert first.summary.relative_error == pytest.approx(error, rel=1e-4) and error < 0.4


@every_case
def test_the_seed_changes_the_start(case):
    assert not np.allclose(case.fit(max_iter=2).basis, case.fit(max_iter=2, seed=1).basis)


@every_case
def test_units_change_nothing(case):
    plain = case.fit(dtype="float64")
    for factor in (255, 1e-12, 1e200):
        scaled = case.fit(case.X * factor, dtype="float64")
        basis_unit, code_unit = (factor, 1) if case.method.units_in_basis else (1, factor)
        np.testing.assert_allclose(scaled.basis / basis_unit, plain.basis, atol=1e-6)
        np.testing.assert_allclose(scaled.coefficients / code_unit, plain.coefficients, atol=1e-6)


@cases_where(lambda case: case.solver in case.method.monotone)
def test_monotone(case):
    objective = [step.objective for step in case.steps(case.iterations(150), labels=case.labels)[2]]
    assert np.diff(objective).max() <= 1e-10 and objective[-1] < objective[0]


@cases_where(lambda case: (case.method.name, case.solver) == ("nmf", "mu"))
def test_lee_and_seungs_rule_is_monotone_without_l1(case):
    objective = [step.objective for step in case.steps(case.iterations(150), {"l1": 0})[2]]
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


@pytest.mark.parametrize(
    ("case", "params", "labels"),
    [(case, params, labels) for name, params, labels in CASES for case in cases_of(BY_NAME[name])],
    ids=lambda value: str(value) if isinstance(value, Case) else None,
)
def test_objective_and_rule_equal_the_literal_ones(case, params, labels):
    name = case.method.name
    if case.X is WIDE and name.startswith("dsnmf"):  # whose unit is estimated from the sketch, and exact at a low rank
        case = replace(case, X=np.tile(X, 4))
    _, literal, (*_, before, after) = case.steps(4, params, labels)
    assert after.objective == pytest.approx(literal.J(after.basis.T, after.coefficients, after.inner), rel=1e-7)
    if case.solver == "mu" and (labels.min() >= 0 or name in ("drnmf", "constrained-nmf")):
        W, H = literal.step(before.basis.T, before.coefficients, before.inner)
        if name != "symnmf":
            np.testing.assert_allclose(after.basis.T, W, rtol=1e-6, atol=1e-9)
        np.testing.assert_allclose(after.coefficients, H, rtol=1e-6, atol=1e-9)


def test_deep_dmnmf_is_dmnmf_on_the_codes_of_dmnmf():
    rng, exact = random_stream(0), {"dtype": "float64", "tol": 0, "solver": "mu"}
    lower, _ = pose(dmnmf.METHOD, Training(X), 4, {}, SolverOptions(**exact), rng)
    first = list(islice(dmnmf.solve(lower, fast=False), 100))[-1]
    lengths = np.linalg.norm(first.basis, axis=1, keepdims=True)
    first = replace(first, basis=first.basis / lengths, coefficients=first.coefficients * lengths)
    second = factorize(
        dmnmf.METHOD, Training(first.coefficients.T.copy()), 3, {}, SolverOptions(max_iter=30, **exact), rng
    )
    deep, scale = fit(dmnmf.DEEP_METHOD, **exact), np.sqrt((X**2).sum(axis=1).mean())
    np.testing.assert_allclose(deep.coefficients @ deep.basis, scale * second.coefficients @ second.basis @ first.basis)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "params", "place"),
    [
        (m.name, {}, place)
        for m in METHODS
        if "hals" in m.solvers and m.name not in CONCEPTS
        for place in places_of(m.name)
    ]
    + [("dsnmf", {"scatter": "codes"}, "numpy")],
)
def test_the_fast_solver_ends_where_the_literal_objective_is_stationary(name, params, place):
    _, literal, (*_, last) = Case(BY_NAME[name], "hals", place, X).steps(1500, params)
    W, H = last.basis.T, last.coefficients
    rng, base = np.random.default_rng(0), literal.J(W, H, ())
    for _ in range(8):
        moved_W, moved_H = (np.maximum(F + 1e-5 * rng.standard_normal(F.shape), 0) for F in (W, H))
        if name == "constrained-nmf":
            moved_H = moved_H[:, Y * 8]
        if name == "minvol-nmf":
            moved_H /= moved_H.sum(axis=0)
        elif name != "ndmf":
            moved_W /= np.linalg.norm(moved_W, axis=0)
        assert literal.J(moved_W, moved_H, ()) > base - 1e-9


@pytest.mark.slow
@cases_where(lambda case: case.solver == "hals" and case.method.name in CONCEPTS and case.method.name in LITERAL)
def test_the_fast_concept_solver_ends_where_the_literal_objective_is_stationary(case):
    scaled, literal, (*_, last) = case.steps(3000)
    assert last.objective <= 1.02 * Case(case.method, "mu", "numpy", X).steps(3000)[2][-1].objective
    H = last.coefficients
    rng, base = np.random.default_rng(0), literal.J(last.basis.T, H, last.inner)
    for _ in range(8):
        A, moved = (np.maximum(F + 1e-5 * rng.standard_normal(F.shape), 0) for F in (last.inner[0], H))
        if case.method.name == "lccf":
            A /= np.linalg.norm(A @ scaled, axis=1, keepdims=True)
        assert literal.J((A @ scaled).T, moved, (A, *last.inner[1:])) > base - 1e-9


@cases_where(lambda case: case.place != "strict")  # which has no sparse matrices
def test_sparse_gives_what_dense_gives(case):
    samples = case.X * (case.X > 0.4)
    plain, sparse = (case.fit(A, dtype="float64") for A in (samples, csr_array(samples)))
    np.testing.assert_allclose(sparse.basis, plain.basis, atol=1e-6)
    assert sparse.summary.relative_error == pytest.approx(plain.summary.relative_error)


def with_zeros(samples):
    samples = samples.copy()
    samples[4], samples[:, 2] = 0, 0
    return samples


AWKWARD = {
    "zero sample and feature": with_zeros,
    "constant": np.ones_like,
    "duplicates": lambda samples: samples[np.arange(24) // 8 * 8],
    "identity": lambda samples: np.eye(24),
    "uint8": lambda samples: (150 * samples).astype(np.uint8),
}


@every_case
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_data_gives_a_finite_fit_and_finite_codes(case, kind):
    found = case.fit(AWKWARD[kind](case.X), max_iter=300)
    assert np.isfinite(found.summary.objective).all() and found.summary.relative_error < 1
    samples = put(AWKWARD[kind](case.X), case.place)
    for name in case.method.encoders:
        if name == "regression":
            codes = to_host(regression_encoder(Training(samples), found.coefficients)(samples))
        else:
            codes = to_host(basis_encoder(name, found.completion)(samples))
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
        lambda power: min(max(10**power, param.low), param.high * 0.999999)
    )
    return spread | st.floats(param.low, param.high, exclude_min=param.open_low, exclude_max=param.open_high)


@pytest.mark.slow
@every_case
def test_any_accepted_parameters_give_a_sound_fit_or_a_named_failure(case):
    sound = []

    @settings(max_examples=25 if case.place == "numpy" else 5)
    @given(st.fixed_dictionaries({}, optional={param.name: values_of(param) for param in case.method.params}))
    def check(params):
        try:
            found = case.fit(params=params, max_iter=40)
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
