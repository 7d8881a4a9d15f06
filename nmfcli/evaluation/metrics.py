"""Scores, in percent."""

import warnings

import numpy as np

from nmfcli.core.arrays import Array, Matrix, peak

RESTARTS = 20


def classification(truth: Array, predicted: Array) -> dict[str, float]:
    """Balanced accuracy is the mean recall of the classes that occur in `truth`."""
    right, sizes = truth == predicted, np.bincount(truth)
    recalls = np.bincount(truth, right)[sizes > 0] / sizes[sizes > 0]
    return {"accuracy": 100 * float(right.mean()), "balanced_accuracy": 100 * float(recalls.mean())}


def kmeans(codes: Matrix, clusters: int, rng: np.random.Generator) -> Array:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    codes = codes / (peak(codes) or 1)
    if hasattr(codes, "indptr"):  # scikit-learn takes 32-bit indices only
        codes.indices, codes.indptr = codes.indices.astype(np.int32), codes.indptr.astype(np.int32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct codes than clusters
        return np.asarray(KMeans(clusters, n_init=RESTARTS, random_state=int(rng.integers(2**31))).fit_predict(codes))


def clustering(truth: Array, clusters: Array) -> tuple[Array, dict[str, float]]:
    """The clusters renamed by their best one-to-one match with the classes, and the scores."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics import normalized_mutual_info_score

    counts = np.zeros((max(truth.max(), clusters.max()) + 1,) * 2)
    np.add.at(counts, (clusters, truth), 1)
    matched = linear_sum_assignment(counts, maximize=True)[1][clusters]
    nmi = normalized_mutual_info_score(truth, clusters, average_method="max")
    return matched, classification(truth, matched) | {"nmi": 100 * float(nmi)}
