"""The search in float32 finds exactly what the one in float64 does."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nmfcli.solvers import neighbours

rng = np.random.default_rng(0)
PLAIN = rng.random((200, 12))
SAMPLES = {
    "plain": PLAIN,
    "on a high baseline": 1e5 + PLAIN,
    "tiny": 1e-200 * PLAIN,
    "of very different lengths": PLAIN * 10 ** rng.uniform(-4, 4, (200, 1)),
    "tight clusters far apart": np.repeat(1e4 * PLAIN[:4], 50, axis=0) + PLAIN,
    "few values, with empty rows": rng.poisson(0.2, (200, 12)),
    "signed, with an empty row": np.vstack([rng.normal(size=(199, 60)), np.zeros(60)]),
    "near copies": np.tile(PLAIN[:50], (4, 1)) + 1e-5 * rng.random((200, 12)),
}


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("name", SAMPLES)
def test_screening_changes_no_neighbour(name, distance, monkeypatch):
    X = SAMPLES[name]
    searches = [(X, X, 4, distance, True), (X[:100], X[100:], 1, distance), (1e15 * X[:100], X[100:], 3, distance)]
    screened = [neighbours.nearest(*search) for search in searches]
    monkeypatch.setattr(neighbours, "_can_be_screened", lambda *given: False)
    for found, search in zip(screened, searches, strict=True):
        assert np.array_equal(found, neighbours.nearest(*search))


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_plain_samples_need_no_search_in_float64(distance, monkeypatch):
    monkeypatch.delattr(neighbours, "distance_blocks")
    expected = cdist(PLAIN[:100], PLAIN[100:], distance).argsort(axis=1)[:, :2]
    assert np.array_equal(neighbours.nearest(PLAIN[:100], PLAIN[100:], 2, distance), expected)
