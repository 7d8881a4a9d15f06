"""Mutation counts that are simulated from COSMIC's signatures, and SigProfiler's synthetic tumours."""

from pathlib import Path

import numpy as np
import pandas as pd

from nmfcli.core import settings
from nmfcli.core.arrays import Array
from nmfcli.core.errors import Unavailable
from nmfcli.core.hashing import stream
from nmfcli.data.known import fetch, planted

TUMOURS = 500
TYPICAL_TOTAL = 5000


def located(pattern: str) -> Path:
    path = fetch.find(pattern, settings.raw_dir())
    if not path:
        raise Unavailable(f"no file below NMF_RAW_DIR is named like {pattern}")
    return path


def tumours(rank: int, seed: int) -> planted.Draw:
    """Draw this many of the signatures, and tumours that each have a few of them."""
    catalogue = pd.read_csv(located(r"COSMIC_v3\.2_SBS_GRCh37\.txt"), sep="\t", index_col=0).to_numpy().T
    rng = stream("tumours", rank, seed)
    basis = catalogue[rng.choice(len(catalogue), rank, replace=False)]
    codes = TYPICAL_TOTAL * planted.exposures(TUMOURS, rank, rng)
    return planted.Draw(rng.poisson(codes @ basis).astype(np.float64), basis, codes)


def synthetic_tumours() -> Array:
    """Return SigProfiler's 1,000 tumours, which are made of three signatures."""
    return np.asarray(pd.read_csv(located(r"ground\.truth\.syn\.catalog\.csv"), index_col=[0, 1]).T, np.float64)
