"""Small planted counts, as files with names."""

import numpy as np
import pandas as pd

from nmfcli.data.known import planted

DRAW = planted.draw(planted.Design("counts", 60, 40, 4, "poisson", 3000), np.random.default_rng(0))
GENES = [f"g{j}" for j in range(40)]
NAMES = ["A", "B", "C", "D"]
COUNTS = pd.DataFrame(DRAW.samples, pd.Index([f"s{i}" for i in range(60)], name="sample"), GENES)
# At sizes of their own, which nothing may depend on.
KNOWN = pd.DataFrame(DRAW.basis * [[1], [1e4], [0.01], [7]], pd.Index(NAMES, name="id"), GENES)


def write():
    COUNTS.to_csv("x.csv")
    KNOWN.to_csv("known.csv")


def misassigned(amounts, truth=DRAW.codes):
    found, true = (np.asarray(each) / np.sum(each, axis=1)[:, None] for each in (np.asarray(amounts), truth))
    return 50 * np.abs(found - true).sum(axis=1).mean()


def read(path):
    return pd.read_csv(path, index_col=0)
