"""Each way of saving work gives what the long way gives, and is left where it does not pay."""

from itertools import islice

import numpy as np
import pytest
from scipy.sparse import csr_array

from nmfcli.core.hashing import random_stream
from nmfcli.methods import nmf
from nmfcli.methods.fitting import pose
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers import concepts, subset, sweeps
from nmfcli.solvers.hals import hals
from nmfcli.solvers.loop import after
from nmfcli.solvers.matrices import as_matrix
from nmfcli.solvers.sketching import MAX_STEPS, sketched
from nmfcli.solvers.training import Training
from nmfcli.solvers.weights.filling import Filling
from tests.methods.test_contract import BY_NAME, fit


def mixtures(samples, features, rank, noise):
    rng = np.random.default_rng(0)
    clean = rng.gamma(0.5, size=(samples, rank)) @ rng.gamma(0.5, size=(rank, features))
    return clean + noise * rng.random(clean.shape)


def objective_of(samples, rank, **options):
    problem, _ = pose(nmf.METHOD, Training(samples), rank, {}, SolverOptions(**options), random_stream(0))
    return nmf.objective(problem)


def step_counts(samples, rank, count):
    return [step.steps for step in islice(sketched(objective_of(samples, rank, dtype="float64")), count)]


def test_the_solver_keeps_to_cheap_steps_while_they_gain_and_leaves_them_when_they_do_not():
    assert step_counts(mixtures(400, 1000, 12, noise=0.1), 12, 6)[1:] == [MAX_STEPS + 1] * 5
    on_noise = step_counts(np.random.default_rng(0).random((600, 1200)), 20, 30)
    assert on_noise[0] > 1 and on_noise[-10:] == [1] * 10


def test_small_data_gets_plain_steps():
    assert step_counts(mixtures(60, 40, 3, noise=0.1), 3, 5) == [1] * 5


def test_a_subset_stands_for_all_samples_even_where_a_few_hold_most():
    lengths = np.ones(5000)
    lengths[:3] = 3000
    draws = [subset._drawn(lengths, 200, random_stream(seed)) for seed in range(20)]
    assert all(rows[:3].tolist() == [0, 1, 2] for rows, _ in draws)
    totals = [np.sum(lengths[rows] * scales**2) * 5000 / 200 for rows, scales in draws]
    assert totals == pytest.approx([lengths.sum()] * 20, rel=0.05)


def test_tall_data_is_nearly_fitted_after_one_pass():
    objective = objective_of(mixtures(20_000, 40, 5, noise=1), 5)
    first = subset.from_subset(objective, sketched)
    assert first.objective < 1.03 * after(60, hals(objective)).objective


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
@pytest.mark.parametrize(("name", "solver"), [("nmf", "sketch"), ("nmf", "mu"), ("dsnmf", "sketch"), ("drnmf", "hals")])
def test_filling_few_gaps_equals_a_pass_over_all_entries(monkeypatch, eager_sketch, kind, name, solver):
    rng = np.random.default_rng(1)
    samples = mixtures(60, 90, 4, noise=1) * (rng.random((60, 90)) < 0.6)
    samples[rng.random(samples.shape) < 0.03] = np.nan
    training = Training(kind(samples)).completed()
    assert Filling.suits(training.matrix, training.weights)
    options = {"labels": np.arange(60) % 4, "rank": 4, "solver": solver, "dtype": "float64", "max_iter": 6}
    quick = fit(BY_NAME[name], kind(samples), **options)
    monkeypatch.setattr(Filling, "suits", lambda X, weights: False)
    slow = fit(BY_NAME[name], kind(samples), **options)
    np.testing.assert_allclose(quick.summary.objective, slow.summary.objective, rtol=1e-8)
    residual = samples - quick.coefficients @ quick.basis
    assert quick.summary.relative_error**2 == pytest.approx(np.nansum(residual**2) / np.nansum(samples**2))


@pytest.mark.skipif(not sweeps.COMPILED, reason="the sweep is not compiled")
@pytest.mark.parametrize(("rank", "width"), [(1, 5), (7, 1), (7, 33), (20, 70)])
def test_the_compiled_sweep_under_weights_equals_the_portable_one(rank, width):
    rng = np.random.default_rng(0)
    roots = rng.random((width, rank, 30))
    roots[0, 0] = 0  # nothing determines this entry, so it keeps its value
    cross = rng.normal(4, 4, (rank, width))
    cross[0, 0] = 0
    quadratic = sweeps.Quadratic(roots @ roots.mT, cross)
    start = rng.random((rank, width))
    expected = sweeps._sweep_stacked(start, quadratic, 4, unit=False)
    np.testing.assert_allclose(sweeps.sweep(start, quadratic, 4), expected, atol=1e-10)


def test_overlaps_of_sparse_samples_with_common_and_rare_features():
    rng = np.random.default_rng(0)
    samples = rng.random((200, 30)) * (rng.random((200, 30)) < np.geomspace(0.005, 0.9, 30))
    for others in (samples[:7], csr_array(samples[:7])):
        np.testing.assert_allclose(as_matrix(csr_array(samples)).overlaps(as_matrix(others)), samples[:7] @ samples.T)


@pytest.mark.parametrize("name", ["cf", "dmnmf", "lwnmf"])
def test_stretched_steps_take_concepts_further(monkeypatch, name):
    samples = mixtures(150, 60, 6, noise=3)
    stretched = fit(BY_NAME[name], samples, None, 6, max_iter=20, tol=0).summary.objective[-1]
    monkeypatch.setattr(concepts, "STRETCH", 0)
    assert stretched < fit(BY_NAME[name], samples, None, 6, max_iter=20, tol=0).summary.objective[-1]
