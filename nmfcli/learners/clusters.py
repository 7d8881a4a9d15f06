"""Clusters from codes."""

import warnings

import numpy as np

from nmfcli.core.arrays import Array, Matrix, peak

KMEANS_RESTARTS = 20


def kmeans(codes: Matrix, clusters: int, rng: np.random.Generator) -> Array:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    codes, seed = codes / (peak(codes) or 1), int(rng.integers(2**31))
    if hasattr(codes, "indptr"):  # scikit-learn takes 32-bit indices only
        codes.indices, codes.indptr = codes.indices.astype(np.int32), codes.indptr.astype(np.int32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct codes than clusters
        return np.asarray(KMeans(clusters, n_init=KMEANS_RESTARTS, random_state=seed).fit_predict(codes))
