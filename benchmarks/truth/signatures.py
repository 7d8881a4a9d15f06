"""Mutation counts that are simulated from COSMIC's signatures, and SigProfiler's synthetic tumours."""

from pathlib import Path

import numpy as np
import pandas as pd

from nmfcli.core import environment
from nmfcli.core.arrays import Array
from nmfcli.core.errors import Unavailable
from nmfcli.core.hashing import random_stream
from nmfcli.data.known import fetch, planted
from nmfcli.learners.amounts import shares

TUMOURS = 500
TYPICAL_TOTAL = 5000
CATALOGUE = r"COSMIC_v3\.2_SBS_GRCh37\.txt"


def located(pattern: str) -> Path:
    path = fetch.find(pattern, environment.raw_dir())
    if not path:
        raise Unavailable(f"no file below NMF_RAW_DIR is named like {pattern}")
    return path


def catalogue() -> pd.DataFrame:
    """Return COSMIC's 78 signatures as rows."""
    return pd.read_csv(located(CATALOGUE), sep="\t", index_col=0).T


def tumours_of_catalogue(count: int, mutations: int, rng: np.random.Generator) -> planted.Draw:
    """Draw tumours that each have three to five of all the signatures, in any shares, and about so many mutations."""
    basis = catalogue().to_numpy()
    is_present = rng.permuted(np.arange(len(basis)) < rng.integers(3, 6, (count, 1)), axis=1)
    codes = shares(is_present * rng.exponential(size=is_present.shape)) * mutations * rng.uniform(0.5, 1.5, (count, 1))
    return planted.Draw(rng.poisson(codes @ basis).astype(np.float64), basis, codes)


def refit_errors(draw: planted.Draw, amounts: Array) -> tuple[float, float, float]:
    """Return the percentage that is misassigned, and a tumour's mean numbers of false and of missed signatures."""
    misassigned = 50 * np.abs(shares(amounts) - shares(draw.codes)).sum(axis=1).mean()
    is_present = draw.codes > 0
    is_found = amounts > 0
    return misassigned, (is_found & ~is_present).sum(axis=1).mean(), (is_present & ~is_found).sum(axis=1).mean()


def tumours(rank: int, seed: int) -> planted.Draw:
    """Draw this many of the signatures, and tumours that each have a few of them."""
    signatures = catalogue().to_numpy()
    rng = random_stream("tumours", rank, seed)
    basis = signatures[rng.choice(len(signatures), rank, replace=False)]
    codes = TYPICAL_TOTAL * planted.exposures(TUMOURS, rank, rng)
    return planted.Draw(rng.poisson(codes @ basis).astype(np.float64), basis, codes)


def synthetic_tumours() -> Array:
    """Return SigProfiler's 1,000 tumours, which are made of three signatures."""
    return np.asarray(pd.read_csv(located(r"ground\.truth\.syn\.catalog\.csv"), index_col=[0, 1]).T, np.float64)


def synthetic_signatures() -> pd.DataFrame:
    """Return those three signatures as rows."""
    return pd.read_csv(located(r"ground\.truth\.syn\.sigs\.csv"), index_col=[0, 1]).T
