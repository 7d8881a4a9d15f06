"""Clusters from codes."""

import warnings

import numpy as np

from nmfcli.core.arrays import Array, Matrix, max_abs, narrow_indices

KMEANS_RESTARTS = 20  # as in the papers' clustering protocol


def kmeans(codes: Matrix, clusters: int, rng: np.random.Generator, restarts: int = KMEANS_RESTARTS) -> Array:
    """Return each sample's cluster, from the best of several starts."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    codes = narrow_indices(codes / (max_abs(codes) or 1))
    model = KMeans(clusters, n_init=restarts, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct codes than clusters
        return np.asarray(model.fit_predict(codes))
