"""What `nmf eval --data orl --method nmf --rank 40 --repeats 20` does, written with scikit-learn."""

import sys
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.decomposition import NMF
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize


def score(X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray, seed: int, init: str | None) -> float:
    with warnings.catch_warnings(action="ignore"):
        basis = NMF(40, init=init, random_state=seed).fit(X[train]).components_
    codes = X @ np.linalg.pinv(normalize(basis))
    return 100 * KNeighborsClassifier(1).fit(codes[train], y[train]).score(codes[test], y[test])


if __name__ == "__main__":
    stored = np.load(sys.argv[1])
    init = sys.argv[2] if len(sys.argv) > 2 else None
    X = normalize(stored["X"])
    y = stored["y"]
    jobs = (delayed(score)(X, y, train, test, seed, init) for seed, (train, test) in enumerate(stored["splits"]))
    accuracies = Parallel(n_jobs=-1)(jobs)
    print(np.mean(accuracies))
