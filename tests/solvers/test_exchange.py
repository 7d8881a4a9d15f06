"""The exchange of components once descent has stalled."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_digits

from nmfcli.core.hashing import random_stream
from nmfcli.methods import nmf
from nmfcli.methods.fitting import factorize, pose
from nmfcli.methods.guide import Guide
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.hals import hals
from nmfcli.solvers.loop import iterate
from nmfcli.solvers.training import Training
from tests.support import blobs

# Topics with no word in common. The best fit at rank k takes the k heaviest, and leaves the others' weights.
WEIGHTS = 1.15 ** np.arange(20)
TOPICS = np.kron(np.diag(np.sqrt(WEIGHTS)), np.ones((4, 6)))


def fit(X, rank, params=None, start=None, seed=0, **solving):
    guide = Guide(basis=start[0], codes=start[1]) if start else Guide()
    return factorize(nmf.METHOD, Training(X), rank, params or {}, SolverOptions(**solving), random_stream(seed), guide)


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
def test_a_fit_leaves_the_local_minimum_that_it_starts_in(kind):
    taken = [0, 1, 16, 17, 18, 19]
    basis = np.kron(np.eye(20)[taken], np.ones(6)) / 6**0.5
    first, *_, last = fit(kind(TOPICS), 6, start=(basis, TOPICS @ basis.T)).summary.objective
    assert first / len(TOPICS) == pytest.approx(1 - WEIGHTS[taken].sum() / WEIGHTS.sum(), rel=1e-4)
    assert last / len(TOPICS) == pytest.approx(WEIGHTS[:-6].sum() / WEIGHTS.sum(), rel=1e-4)


@pytest.mark.parametrize("params", [{}, {"l1": 0.02, "l2": 0.03}])
@pytest.mark.parametrize("seed", range(3))
def test_exchanges_never_raise_the_objective_and_sparse_equals_dense(params, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((60, 90)) * (rng.random((60, 90)) < 0.05)
    plain, sparse = (fit(A, 7, params, dtype="float64", tol=0, max_iter=60) for A in (X, csr_array(X)))
    assert np.diff(plain.summary.objective).max() <= 1e-10 and plain.basis.shape == (7, 90)
    np.testing.assert_allclose(sparse.summary.objective, plain.summary.objective, rtol=1e-6)


@pytest.mark.parametrize("rank", [20, 80])
def test_an_exact_fit_has_no_residual_to_draw_on_and_stays_exact(rank):
    assert fit(csr_array(TOPICS), rank, tol=0, max_iter=100).summary.relative_error < 2e-3


def test_dense_data_gets_plain_descent_at_the_default_tolerance():
    X = blobs()[0]
    problem, _ = pose(nmf.METHOD, Training(X), 3, {}, SolverOptions(), random_stream(0))
    assert list(fit(X, 3).summary.objective) == iterate(hals(nmf.objective(problem)), 300, 1e-4).objective


def test_dense_data_leaves_local_minima_at_a_lower_tolerance(monkeypatch):
    X = load_digits().data[:600]

    def objectives():
        return [fit(X, 16, seed=seed, tol=0, max_iter=150).summary.objective[-1] for seed in range(4)]

    with_exchanges = objectives()
    monkeypatch.setattr(nmf, "exchanging", lambda objective, solver: solver(objective))
    shares = np.divide(with_exchanges, objectives())
    assert shares.mean() < 1 and shares.min() < 0.995
