"""Every loss, with and without missing values, in every method that takes it."""

import tracemalloc
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array, random_array

from nmfcli import DSNMF, NMF
from nmfcli.core.errors import InputError
from nmfcli.core.hashing import random_stream
from nmfcli.methods.fitting import pose, settled, solve
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.training import Training
from tests.methods.literal import LITERAL, scatters
from tests.methods.test_contract import BY_NAME, STRONG, X, Y, fit

GAPS = np.random.default_rng(1).random(X.shape) < 0.2
HOLED = np.where(GAPS, np.nan, X)
# Of a value x and its fit y. c is the robust scale.
FORMULAS = {
    "frobenius": lambda x, y, c: (x - y) ** 2,
    "kl": lambda x, y, c: 2 * (x * np.log(x / y) - x + y),
    "is": lambda x, y, c: 2 * (x / y - np.log(x / y) - 1),
    "beta:0.5": lambda x, y, c: 2 * (x**0.5 - 0.5 * y**0.5 - 0.5 * x * y**-0.5) / -0.25,
    "beta:3": lambda x, y, c: 2 * (x**3 + 2 * y**3 - 3 * x * y**2) / 6,
    "huber": lambda x, y, c: np.where(abs(x - y) <= c, (x - y) ** 2, 2 * c * abs(x - y) - c**2),
    "cauchy": lambda x, y, c: c**2 * np.log(1 + ((x - y) / c) ** 2),
    "correntropy": lambda x, y, c: 2 * c**2 * (1 - np.exp(-((x - y) ** 2) / (2 * c**2))),
}
BETAS = {"kl": 1, "is": 0, "beta:0.5": 0.5, "beta:3": 3}
ROBUST = ("huber", "cauchy", "correntropy")
PAIRS = [
    pytest.param(method, loss, id=f"{method.name}-{loss}")
    for method in METHODS
    for loss in FORMULAS
    if method.takes_gaps and loss.partition(":")[0] in method.losses
]
every_pair = pytest.mark.parametrize(("method", "loss"), PAIRS)
every_loss = pytest.mark.parametrize("loss", FORMULAS)


def planted(count=120, width=60, rank=4, seed=0):
    rng = np.random.default_rng(seed)
    return rng.gamma(1, 1, (count, rank)) @ rng.gamma(1, 1, (rank, width))


def off(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def literal_shrinkage(shrinkage, W, H):
    """Of W, features × rank, as docs/losses.md states it."""
    lam, weights = shrinkage.strength, np.outer(shrinkage.feature_weights, shrinkage.sample_weights)
    sizes = np.array([np.sqrt(np.sum(weights * np.outer(w, h) ** 2)) for w, h in zip(W.T, H, strict=True)])
    return 100 * lam**2 * np.log((50 + np.sqrt((sizes / lam) ** 2 + 0.01)) / 50.1).sum()


@pytest.mark.slow
@every_pair
@pytest.mark.parametrize("samples", [X, HOLED], ids=["whole", "gaps"])
def test_the_objective_is_the_literal_one_and_falls(method, loss, samples):
    method = method.becomes.get(loss, method)
    for solver in ("auto", *{"mu"} & set(method.solvers)):
        solving = settled(method, SolverOptions(dtype="float64", loss=loss, solver=solver))
        params = STRONG.get(method.name, {})
        if method.name.startswith("dsnmf") and loss not in BETAS:
            params = params | {"beta": 0}  # the next test has that term
        problem, _ = pose(method, Training(samples, Y), 3, params, solving, random_stream(1))
        steps, reweighted = solve(method, problem, solving)
        objective = [sum((last := step).terms) for step in islice(steps, 40)]
        if objective[-1] == objective[-2]:  # a step that is thrown away leaves the terms of an earlier shrinkage
            objective.append((last := next(steps)).objective)
        W, H, known = last.basis.T, last.coefficients, ~np.isnan(samples.T)
        scale = reweighted.outliers.entry_scales.reshape(samples.shape).T if loss in ROBUST else None
        unit = 12 ** (BETAS[loss] / 2 - 1) if loss in BETAS else 1
        data = (0.5 if method.loss == "kl" else unit) * FORMULAS[loss](problem.X.T, W @ H, scale)[known].sum()
        literal = LITERAL[method.name](problem.X.T, Y, 3, problem.params)
        prices = literal.prices(W) @ H.sum(axis=1) if method.loss == "kl" else 0
        shrinkage = (reweighted.problem if reweighted else problem).shrinkage
        assert bool(shrinkage) == (samples is HOLED or loss in ROBUST)
        charges = literal_shrinkage(shrinkage, W, H) if shrinkage else 0
        assert objective[-1] == pytest.approx(data + prices + charges + literal.penalty(W, H, last.inner), rel=1e-6)
        assert objective[-1] < objective[0] or loss in ROBUST  # whose start is a long fit already
        if solver == "auto" and solving.solver in (*method.monotone, "emu"):
            assert np.diff(objective).max() <= 1e-9


@pytest.mark.parametrize("solver", ["auto", "mu"])
@pytest.mark.parametrize("params", [{}, {"l2": 0.3}, {"l1": 0.2, "l2": 0.03}])
@pytest.mark.parametrize("samples", [X, HOLED], ids=["whole", "gaps"])
def test_nmf_under_kl_is_kl_nmf(solver, params, samples):
    by_loss = fit(BY_NAME["nmf"], samples, params=params, solver=solver, loss="kl")
    by_name = fit(BY_NAME["kl-nmf"], samples, params=params, solver=solver)
    assert by_loss.summary.objective == by_name.summary.objective
    assert np.array_equal(by_loss.basis, by_name.basis) and np.array_equal(by_loss.coefficients, by_name.coefficients)
    assert np.array_equal(by_loss.completion.codes(samples), by_name.completion.codes(samples))


@pytest.mark.parametrize("loss", ["frobenius", "cauchy"])
def test_the_scatter_of_the_data_is_that_of_the_filled_in_samples(loss):
    method, terms = BY_NAME["dsnmf"], []
    solving = settled(method, SolverOptions(dtype="float64", loss=loss))
    steps, reweighted = solve(method, pose(method, Training(HOLED, Y), 3, {}, solving, random_stream(1))[0], solving)
    next(steps)
    for _ in range(6):
        within, between = scatters(reweighted.problem.X.T.copy(), Y)
        step = next(steps)
        terms.append(step.terms[-2] / np.trace(step.basis @ (within - between) @ step.basis.T))
    assert terms[0] > 0 and terms == pytest.approx([terms[0]] * 6)


@every_loss
@pytest.mark.parametrize("samples", [X, HOLED], ids=["whole", "gaps"])
def test_a_code_minimises_the_literal_loss_of_its_known_entries(loss, samples):
    found = fit(BY_NAME["nmf"], samples, loss=loss, dtype="float64", max_iter=300)
    robustness, beta = found.completion.robustness, BETAS.get(loss, 2)
    gains = []
    for row, code in zip(samples, found.completion.codes(samples), strict=True):
        scale = robustness and robustness.scales(robustness.scale, robustness.spreads, code @ found.basis)
        ridge = 0 if found.completion.ridge is None else found.completion.ridge
        if loss in BETAS:
            ridge = ridge * np.isnan(row).any() * (12 * np.nanmean(row)) ** (beta - 2)

        def literal(h, row=row, scale=scale, ridge=ridge):
            return np.nansum(FORMULAS[loss](row, h @ found.basis + 1e-12, scale)) + np.sum(ridge * h**2)

        gains.append(1 - minimize(literal, code + 1e-6, bounds=[(1e-9, None)] * 3).fun / literal(code))
    assert np.median(gains) < 0.02 if loss in ROBUST else max(gains) < 0.01  # a wide sample has a scale of its own


@pytest.mark.slow
@every_pair
def test_sparse_gives_what_dense_gives_and_units_change_nothing(method, loss):
    samples = np.where(GAPS, np.nan, X if loss == "is" else X * (X > 0.75))
    plain, sparse, scaled = (
        fit(method, A, loss=loss, dtype="float64", max_iter=10) for A in (samples, csr_array(samples), 1e6 * samples)
    )
    np.testing.assert_allclose(sparse.basis, plain.basis, atol=1e-5)
    basis_unit, code_unit = (1e6, 1) if method.units_in_basis else (1, 1e6)
    np.testing.assert_allclose(scaled.basis / basis_unit, plain.basis, atol=1e-5)
    codes = plain.completion.codes(samples)
    np.testing.assert_allclose(plain.completion.codes(csr_array(samples)), codes, atol=1e-8)
    np.testing.assert_allclose(scaled.completion.codes(1e6 * samples) / code_unit, codes, atol=1e-3)


@pytest.mark.parametrize("loss", ["frobenius", "kl", "beta:0.5", "cauchy"])
def test_sparse_data_is_never_made_dense(loss):
    samples = random_array((3000, 3000), density=0.002, format="csr", rng=0)
    samples.data[::10] = np.nan
    tracemalloc.start()
    NMF(2, loss=loss, missing="ignore", max_iter=2, tol=0).fit(samples).transform(samples[:70])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3000 * 4 / 2


@every_loss
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_entry_of_weight_zero_is_a_gap_whatever_it_holds(loss):
    fits = [DSNMF(3, loss=loss, max_iter=20) for _ in range(2)]
    codes = [own.fit_transform(np.where(GAPS, k, X), Y, weights=~GAPS) for own, k in zip(fits, (1, 9e9), strict=True)]
    holed = DSNMF(3, loss=loss, max_iter=20, missing="ignore").fit(HOLED, Y)
    for own, code in zip(fits, codes, strict=True):
        np.testing.assert_array_equal(own.components_, holed.components_)
        np.testing.assert_array_equal(code, holed.transform(HOLED))


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_weights_give_the_weighted_optimum(form):
    weights, samples = np.random.default_rng(0).random(X.shape), X * (X > 0.3)
    model = NMF(3, dtype="float64", tol=0, max_iter=3000).fit(form(samples), weights=weights)
    residual = samples - model.coefficients_ @ model.components_
    assert np.abs((weights * residual) @ model.components_.T * model.coefficients_).max() < 1e-6
    assert model.reconstruction_err_ == pytest.approx(np.sqrt(np.sum(weights * residual**2)))
    np.testing.assert_allclose(model.transform(form(samples), weights), model.coefficients_, atol=1e-4)


@every_loss
def test_gaps_are_filled_with_what_was_there(loss):
    truth = planted()
    gaps = np.random.default_rng(2).random(truth.shape) < 0.3
    found = fit(BY_NAME["nmf"], np.where(gaps, np.nan, truth), None, 4, loss=loss, max_iter=500, tol=0)
    assert off((found.coefficients @ found.basis)[gaps], truth[gaps]) < 0.05


@pytest.mark.parametrize("loss", ROBUST)
def test_outliers_move_neither_the_fit_nor_a_new_code(loss):
    truth = planted()
    struck = np.where(np.random.default_rng(2).random(truth.shape) < 0.1, truth.max(), truth)
    robust, plain = (fit(BY_NAME["nmf"], struck[:100], None, 4, loss=own, max_iter=300) for own in (loss, None))
    errors = [off(own.completion.codes(struck[100:]) @ own.basis, truth[100:]) for own in (robust, plain)]
    assert errors[0] < 0.1 and errors[1] > 0.4


@pytest.mark.parametrize("loss", [name for name in FORMULAS if name != "is"])
def test_a_sample_or_a_feature_with_no_value_gets_zeros(loss):
    samples = HOLED.copy()
    samples[3], samples[:, 5] = np.nan, np.nan
    found = fit(BY_NAME["nmf"], samples, loss=loss, max_iter=300)
    assert np.isfinite(found.coefficients).all() and found.summary.relative_error < 0.3
    assert found.basis[:, 5].max() < 1e-3 and not found.completion.codes(samples)[3].any()
    with pytest.raises(InputError):
        fit(BY_NAME["nmf"], X * np.nan, loss=loss)


@pytest.mark.parametrize(
    ("name", "samples", "options", "message"),
    [
        ("nmf", X * (X > 0.2), {"loss": "is"}, "infinite at 0"),
        ("nmf", csr_array(X * (X > 0.2)), {"loss": "beta:-0.5"}, "infinite at 0"),
        ("nmf", np.where(np.arange(12) == 5, np.nan, X), {"loss": "is"}, "features that have no value"),
        ("nmf", X, {"loss": "kl", "solver": "hals"}, "no solver 'hals' under kl"),
        ("kl-nmf", X, {"loss": "cauchy"}, "can't take the loss"),
        ("ndmf", X, {"loss": "cauchy"}, "can't take the loss"),
        ("dsnmf", X, {"loss": "kl", "params": {"scatter": "codes"}}, "without bound"),
        ("dsnmf", HOLED, {"params": {"scatter": "codes"}}, "without bound"),
        ("cf", HOLED, {}, "can't leave out missing"),
    ],
)
def test_what_has_no_meaning_is_refused(name, samples, options, message):
    with pytest.raises(InputError, match=message):
        fit(BY_NAME[name], samples, **options)


def test_restarts_keep_the_lowest_objective_and_begin_with_the_plain_fit():
    ends = [fit(BY_NAME["nmf"], rank=5, max_iter=3, restarts=count).summary.objective[-1] for count in range(1, 9)]
    assert ends == sorted(ends, reverse=True) and ends[-1] < ends[0]
    assert ends[0] == fit(BY_NAME["nmf"], rank=5, max_iter=3).summary.objective[-1]
