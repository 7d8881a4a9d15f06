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
    stored, init = np.load(sys.argv[1]), sys.argv[2] if sys.argv[2:] else None
    X, y = normalize(stored["X"]), stored["y"]
    print(
        np.mean(Parallel(n_jobs=-1)(delayed(score)(X, y, *sides, i, init) for i, sides in enumerate(stored["splits"])))
    )
