"""Each comparator has the property that it exists for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.datasets import load_digits, make_moons
from sklearn.semi_supervised import LabelSpreading

from nmfcli.core.arrays import unit_rows
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import build_dataset
from nmfcli.methods.graph_controls import graph_of, spread
from nmfcli.methods.sparse_nmf import direction
from nmfcli.solvers.diagnostics import sparseness
from nmfcli.solvers.graphs import knn_graph
from nmfcli.solvers.penalties import GraphLaplacian
from nmfcli.solvers.training import Training
from tests.methods.test_contract import BY_NAME, fit
from tests.support import accuracy, pictures

DIGITS, LABELS = (own[:400] for own in load_digits(return_X_y=True))
# Smooth bumps over a common ground, as the parts of faces are.
BUMPS = np.exp(-((np.arange(64) - np.linspace(4, 60, 8)[:, None]) ** 2) / 18)
SMOOTH = np.random.default_rng(0).uniform(0.5, 1.5, (200, 8)) @ BUMPS


def fitted(name, samples=DIGITS, labels=None, **params):
    return fit(BY_NAME[name], samples, labels, 8, params, max_iter=300)


def overlap(rows):
    return (unit_rows(rows) @ unit_rows(rows).T)[np.triu_indices(len(rows), 1)].mean()


@pytest.mark.parametrize("samples", [DIGITS, SMOOTH], ids=["digits", "smooth"])
@pytest.mark.parametrize("name", ["onmf", "pnmf", "lnmf", "sparse-nmf"])
def test_the_basis_is_more_orthogonal_and_more_local_than_nmfs(name, samples):
    own, plain = fitted(name, samples), fitted("nmf", samples)
    assert overlap(own.basis) < 0.9 * overlap(plain.basis) and sparseness(own.basis) > sparseness(plain.basis)


def test_onmf_can_part_the_codes_instead():
    overlaps = [overlap(fitted("onmf", factor="codes", lam=lam).coefficients.T) for lam in (0, 0.01, 0.1)]
    assert overlaps[0] > overlaps[1] > overlaps[2] and overlaps[2] < overlaps[0] / 3


def test_pnmfs_codes_are_projections():
    found = fitted("pnmf")
    np.testing.assert_allclose(unit_rows(found.coefficients.T), unit_rows(found.basis @ DIGITS.T), atol=1e-5)


def test_smoothing_makes_nsnmfs_basis_sparse():
    found = [fitted("nsnmf", SMOOTH, theta=theta).summary.basis_sparseness for theta in (0, 0.5, 0.8)]
    assert found == sorted(found) and found[1] > fitted("nmf", SMOOTH).summary.basis_sparseness


@pytest.mark.parametrize(("basis", "codes"), [(0.3, 0), (0.9, 0), (0, 0.7), (0.5, 0.6)])
def test_sparse_nmf_has_the_stated_sparseness(basis, codes):
    found = fitted("sparse-nmf", basis=basis, codes=codes)
    for stated, rows in ((basis, found.basis), (codes, found.coefficients.T)):
        assert not stated or [sparseness(row[None]) for row in rows] == pytest.approx([stated] * 8, abs=1e-4)


@pytest.mark.slow
@given(st.integers(0, 1000), st.floats(0.05, 0.95))
def test_no_vector_of_that_sparseness_is_nearer(seed, stated):
    target = np.random.default_rng(seed).standard_normal(7)
    found, total = direction(target, stated), 7**0.5 * (1 - stated) + stated
    within = [{"type": "eq", "fun": lambda v: v.sum() - total}, {"type": "ineq", "fun": lambda v: 1 - v @ v}]
    best = minimize(lambda v: -v @ target, np.full(7, total / 7), bounds=[(0, 1)] * 7, constraints=within)
    assert (found.sum(), found @ found) == pytest.approx((total, 1)) and found @ target > -best.fun - 1e-4


def test_lccfs_codes_are_smoother_on_the_graph_than_cfs():
    rough = GraphLaplacian(1, knn_graph(DIGITS, 3), DIGITS).value
    own, plain = (rough(unit_rows(found.coefficients.T)) for found in (fitted("lccf", lam=10), fitted("cf")))
    assert own < 0.5 * plain


def test_a_labelled_class_has_one_code():
    labels = np.where(np.arange(400) % 3, -1, LABELS)
    codes = fitted("constrained-nmf", labels=labels).coefficients
    assert [len(np.unique(codes[labels == own], axis=0)) for own in range(-1, 10)] == [266] + [1] * 10


def test_the_graph_methods_follow_shapes_that_k_means_cuts():
    X, y = make_moons(300, noise=0.04, random_state=0)
    data, near = build_dataset(X + 2, y), {"neighbours": 8}
    assert accuracy(data, "raw", task="cluster") < 85
    assert accuracy(data, "spectral", near, task="cluster") == accuracy(data, "symnmf", near, task="cluster") == 100
    assert accuracy(data, "label-spreading", near, task="cluster", labelled=0.01) == 100
    assert accuracy(data, "label-spreading", near, labelled=0.02) > accuracy(data, "raw", labelled=0.02)


def test_label_spreading_is_scikit_learns_on_the_same_graph():
    training = Training(DIGITS, labels := np.where(np.arange(400) % 7, -1, LABELS))
    theirs = LabelSpreading(lambda *_: graph_of(training, 9).toarray(), alpha=0.9, max_iter=999, tol=1e-9)
    ours = spread(training, 0, {"neighbours": 9, "alpha": 0.9}).codes.argmax(axis=1)
    assert np.array_equal(ours[labels < 0], theirs.fit(DIGITS, labels).transduction_[labels < 0])


@pytest.mark.parametrize("name", ["spectral", "symnmf"])
def test_what_only_clusters_says_so(name):
    with pytest.raises(InputError, match="--task cluster"):
        accuracy(pictures(), name)
