"""The numerical parts that methods share, against slow or outside versions."""

import numpy as np
import pytest
import scipy.optimize
from scipy.sparse import csr_array
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.metrics import pairwise_distances

from nmfcli.learners import ridge
from nmfcli.learners.classifiers import Neighbours, logistic
from nmfcli.learners.folds import folds
from nmfcli.methods import controls
from nmfcli.solvers import coding, diagnostics, graphs, nnls, penalties, sweeps
from nmfcli.solvers.classes import Classes
from nmfcli.solvers.neighbours import nearest
from nmfcli.solvers.spectrum import top_singular
from nmfcli.solvers.training import Training
from tests.conftest import skip_outside_ci
from tests.methods import literal
from tests.support import blobs

X, Y = blobs()
RNG = np.random.default_rng(0)
F = RNG.random((4, 24)) + 0.1
CLASSES = Classes(np.where(np.arange(24) % 5, Y, -1))
PENALTIES = [
    penalties.L1(0.3),
    penalties.L2(0.3),
    penalties.L21(0.3),
    penalties.ColumnL21(0.3),
    penalties.GraphLaplacian(0.3, graphs.knn_graph(X, 3), X),
    penalties.Target(0.3, RNG.normal(size=F.shape), CLASSES.known),
    penalties.Within(CLASSES, np.array([0.2, 0.5, 0.9])),
    penalties.Between(CLASSES, np.array([[0, 1, 2], [1, 0, 3], [2, 3, 1.0]])),
]


@pytest.mark.parametrize("penalty", PENALTIES, ids=lambda penalty: type(penalty).__name__)
def test_a_penalty_splits_its_finite_difference_gradient(penalty):
    pull, push = penalty.split(F)
    gradient = scipy.optimize.approx_fprime(F.ravel(), lambda flat: penalty.value(flat.reshape(F.shape)), 1e-7)
    np.testing.assert_allclose(2 * (push - pull) + 0 * F, gradient.reshape(F.shape), atol=1e-5)
    assert np.min(pull) >= 0 and np.min(push) >= 0
    a, b = penalty.slope(F)
    np.testing.assert_allclose(a * F + b, gradient.reshape(F.shape), atol=1e-5)


@pytest.mark.parametrize(
    "penalty", [p for p in PENALTIES if isinstance(p, penalties.Sweepable)], ids=lambda p: type(p).__name__
)
def test_a_bound_lies_above_its_penalty(penalty):
    q = sweeps.Quadratic(np.zeros((4, 4)), np.zeros_like(F))
    penalty.bound(F, q)

    def gap(A):
        return (
            np.trace(A.T @ q.gram @ A)
            - 2 * np.sum(q.cross * A)
            + 2 * q.shrink * np.linalg.norm(A, axis=1).sum()
            - penalty.value(A)
        )

    assert min(gap(np.abs(F + size * RNG.normal(size=F.shape))) for size in (1e-3, 0.1, 3) * 20) >= gap(F) - 1e-9


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("shrink", "unit"), [(0, False), (3.0, False), (0, True)])
@pytest.mark.parametrize("width", [1, 64, 150])
def test_a_sweep_equals_the_row_by_row_rule(monkeypatch, compiled, shrink, unit, width):
    if compiled and not sweeps.COMPILED:
        skip_outside_ci("the compiled sweep was not built: install a C compiler")
    monkeypatch.setattr(sweeps, "COMPILED", compiled)
    other, factor = RNG.random((5, 9)) * np.array([1, 1, 0, 1, 1])[:, None], RNG.random((5, width))
    gram, cross, expected = other @ other.T, other @ RNG.random((9, width)) * 3, factor.copy()
    for j in [0, 1, 3, 4] * 2:  # row 2 is determined by nothing, and stays
        t = np.maximum(cross[j] - sum(gram[j, k] * expected[k] for k in range(5) if k != j), 0)
        length = np.linalg.norm(t)
        if not unit:
            expected[j] = t * max(0, 1 - shrink / max(length, 1e-300)) / gram[j, j]
        elif length:
            expected[j] = t / length
    factor = sweeps.sweep(factor.astype(np.float32), sweeps.Quadratic(gram, cross, shrink), 2, unit)
    np.testing.assert_allclose(factor, expected, atol=2e-5)


def test_graphs(monkeypatch):
    monkeypatch.setattr("nmfcli.core.blocks.BLOCK_ENTRIES", 1)
    samples, labels = blobs(each=30)
    assert np.array_equal(graphs.knn_graph(samples, 4).toarray(), literal.knn(samples.T, 4))
    assert np.array_equal(graphs.knn_graph(samples, 4, labels).toarray(), literal.knn(samples.T, 4, labels))
    weights = np.zeros((24, 24))
    for j in range(24):
        mates = np.flatnonzero((Y[j] == Y) & (np.arange(24) != j))
        weights[j, mates] = scipy.optimize.nnls(X[mates].T, X[j])[0]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
    np.testing.assert_allclose(graphs.coded_graph(X, Y).toarray(), weights + weights.T, atol=1e-6)


def test_time_edges_stay_inside_a_clip():
    graph = graphs.time_graph(np.array([0, 0, 0, 1, 1]), {1: 1.0, 2: 0.5, 8: 0.25}).toarray()
    assert np.triu(graph).tolist() == [[0, 1, 0.5, 0, 0], [0, 0, 1, 0, 0], [0] * 5, [0, 0, 0, 0, 1], [0] * 5]


def test_top_singular_values():
    np.testing.assert_allclose(top_singular(csr_array(X), 4)[1], np.linalg.svd(X)[1][:4])


def test_nnls_minimises_the_methods_own_loss():
    basis = RNG.random((4, 12))
    np.testing.assert_allclose(nnls.least_squares(X, basis), [scipy.optimize.nnls(basis.T, x)[0] for x in X], atol=1e-6)
    samples = X[:4] * (X[:4] > 0.3)
    codes = coding.kullback_leibler(samples, basis)
    np.testing.assert_allclose(coding.kullback_leibler(csr_array(samples), basis), codes, atol=1e-9)
    for x, code in zip(samples, codes, strict=True):
        best = scipy.optimize.minimize(lambda h, x=x: literal.kl(x, h @ basis), np.ones(4), bounds=[(1e-9, None)] * 4)
        assert literal.kl(x, code @ basis) < best.fun + 5e-3


def test_the_robust_encoder_sees_through_an_occlusion():
    basis, code = RNG.random((5, 400)), RNG.random((1, 5))
    image = (code @ basis).reshape(20, 20).copy()
    image[3:13, 4:14] = 6 * RNG.random((10, 10))
    assert np.abs(nnls.least_squares(image.reshape(1, -1), basis) - code).max() > 0.1
    assert np.abs(coding.robust(image.reshape(1, -1), basis, (20, 20)) - code).max() < 0.01


@pytest.mark.parametrize("features", [12, 40])
@pytest.mark.parametrize("form", [np.array, csr_array])
def test_ridge_equals_scikit_learns(features, form):
    samples, labels = blobs(features=features, noise=2)
    targets, alphas = np.eye(3)[labels], ridge.STRENGTHS * samples.var(axis=0).sum()
    ours, theirs = (
        ridge.ridge(Training(form(samples)), targets),
        RidgeCV(alphas, store_cv_results=True).fit(samples, targets),
    )
    np.testing.assert_allclose(samples @ ours.weights + ours.offset, theirs.predict(samples), atol=1e-8)
    np.testing.assert_allclose(
        (ours.held_out - targets) ** 2, theirs.cv_results_[..., list(alphas).index(theirs.alpha_)], atol=1e-8
    )


@pytest.mark.parametrize("features", [12, 40])
def test_the_controls_equal_scikit_learns(features):
    samples, labels = blobs(features=features)
    for form in (np.array, csr_array):
        ours = controls.pca(Training(form(samples)), 4, {})(form(samples))
        np.testing.assert_allclose(np.abs(ours), np.abs(PCA(4).fit_transform(samples)), atol=1e-8)
    gaps = samples - np.array(literal.means(samples.T, labels))[labels]
    shrinkage = ledoit_wolf_shrinkage(gaps)
    within, between = literal.scatters(samples.T, labels)
    shrunk = (1 - shrinkage) * within + shrinkage * np.trace(within) / features * np.eye(features)
    expected = pairwise_distances(samples @ scipy.linalg.eigh(between, shrunk)[1][:, -2:])
    found = pairwise_distances(controls.lda(Training(samples, labels), 1, {"shrinkage": 0})(samples))
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=2e-3)


def test_ties_go_to_the_earlier_sample_and_then_to_the_nearest_class():
    gallery, query = np.array([[3.0], [-1], [1], [-2.5], [2]]), np.array([[0.0]])
    assert (
        nearest(query, gallery, 5).tolist() == nearest(query * 1e-12, gallery * 1e-12, 5).tolist() == [[1, 2, 4, 3, 0]]
    )
    labels = np.array([0, 2, 1, 2, 1])
    assert [Neighbours(gallery, labels, k, "euclidean").predict(query)[0] for k in (1, 2, 3, 4)] == [2, 2, 1, 2]


def test_cosine_ignores_length():
    gallery, query = np.array([[10.0, 0], [1, 1]]), np.array([[1, 0.1]])
    assert (nearest(query, gallery, 1, "cosine")[0, 0], nearest(query, gallery, 1)[0, 0]) == (0, 1)


@pytest.mark.parametrize("classes", [1, 2, 3])
def test_logistic_regression_learns_its_labels(classes):
    samples, labels = blobs(classes)
    assert np.array_equal(logistic(1e-9 * samples, labels + 5).predict(1e-9 * samples), labels + 5)


def test_hoyer_sparseness():
    assert [
        diagnostics.sparseness(np.array([row])) for row in ([1.0, 1, 1, 1], [0, 0, 5.0, 0], [3.0, 4, 0, 0])
    ] == pytest.approx([0, 1, 0.6])


def test_folds_validate_each_labelled_sample_once_and_keep_groups_whole():
    labels = np.array([0] * 6 + [1] * 3 + [2, -1])
    pairs = folds(labels, None, 3, RNG)
    assert sorted(np.concatenate([held for _, held in pairs])) == list(range(9))
    assert all(sorted(labels[held]) == [0, 0, 1] and not set(train) & set(held) for train, held in pairs)
    groups = np.arange(11) % 4
    assert all(not set(groups[train]) & set(groups[held]) for train, held in folds(labels, groups, 3, RNG))
