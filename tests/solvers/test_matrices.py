"""Every kind of storage, on every library, gives what plain NumPy gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from nmfcli.core.arrays import dense
from nmfcli.core.backend import to_device_of, to_host
from nmfcli.solvers.matrices import LowRank, Scaled, as_matrix
from nmfcli.solvers.weights.gaps import hidden, weighed
from tests.places import DEVICES, put

STORAGES = {
    "dense": lambda A, place: as_matrix(put(A, place)),
    "sparse": lambda A, place: as_matrix(put(csr_array(A), place)),
    "scaled": lambda A, place: Scaled(put(4 * A, place), 4),
}
every_storage = pytest.mark.parametrize("storage", STORAGES)
every_place = pytest.mark.parametrize("place", ["numpy", *DEVICES])


def array_of(matrix):
    return dense(as_matrix(matrix).to_host())


@every_storage
@every_place
@settings(max_examples=10)
@given(st.integers(1, 7), st.integers(1, 7), st.sampled_from([0.4, 0, 1]))
def test_each_operation(storage, place, samples, features, density):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(samples, features)) * (rng.random((samples, features)) < density)
    W, H, picked = rng.random((3, features)), rng.random((3, samples)), rng.integers(samples, size=4)
    X = STORAGES[storage](A, place)
    is_entry = array_of(X.with_values(0 * X.values + 1))
    there_W, there_H = to_device_of(W, X.like), to_device_of(H, X.like)
    pairs = [
        (X.mix(there_H), H @ A),
        (X.project(there_W), W @ A.T),
        (X.times(there_W.T), A @ W.T),
        (X.overlaps(X.rows(picked)), A[picked] @ A.T),
        (X.with_values(X.fitted(there_W, there_H)).dense(), is_entry * (H.T @ W)),
        (
            X.with_values(X.values * X.by_feature(there_W[0, :]) * X.by_sample(there_H[0, :])).dense(),
            A * W[0] * H[:1].T,
        ),
        (X.feature_sums(), A.sum(axis=0)),
        (X.sample_sums(), A.sum(axis=1)),
        (X.squared_lengths(), (A**2).sum(axis=1)),
        (X.rows(slice(0, samples, 2)).dense(), A[::2]),
        (X.transposed().dense(), A.T),
        (X.divided(3, X.like.dtype).dense(), A / 3),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(to_host(found), expected, atol=1e-12)
    assert (X.count_nonzero(), X.peak(), X.has_gaps()) == (np.count_nonzero(A), np.abs(A).max(), False)
    assert float(X.squared_norm) == pytest.approx((A**2).sum())


@every_storage
@every_place
def test_hiding_and_weighing_reach_places_that_are_not_stored(storage, place):
    rng = np.random.default_rng(0)
    A = rng.random((9, 8)) * (rng.random((9, 8)) < 0.3)
    X = STORAGES[storage](A, place)
    holed = array_of(hidden(X, 0.25, np.random.default_rng(1)))
    is_hidden = np.isnan(holed)
    whole, _ = as_matrix(X).with_entries_at(np.flatnonzero(is_hidden))
    assert np.array_equal(array_of(whole), A) and np.array_equal(holed[~is_hidden], A[~is_hidden])
    assert np.array_equal(is_hidden, np.isnan(hidden(A, 0.25, np.random.default_rng(1))))
    assert is_hidden.sum() == 18 and (A[is_hidden] == 0).any()

    weights = rng.choice([0, 0.5, 1], A.shape)
    samples, at_entries = weighed(X, weights)
    np.testing.assert_array_equal(array_of(samples), np.where(weights > 0, A, np.nan))
    np.testing.assert_array_equal(1 - array_of(as_matrix(samples).with_values(1 - at_entries)), weights)


def test_a_low_rank_matrix_has_the_products_of_the_whole():
    left, right, W, H = (np.random.default_rng(0).random(shape) for shape in ((2, 5), (2, 7), (3, 7), (3, 5)))
    np.testing.assert_allclose(LowRank(left, right).mix(H), H @ left.T @ right)
    np.testing.assert_allclose(LowRank(left, right).project(W), W @ (left.T @ right).T)
