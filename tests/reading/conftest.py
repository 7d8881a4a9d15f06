import numpy as np
import pandas as pd
import pytest

from nmfcli.data import sources
from nmfcli.options.reading import ReadOptions
from tests.support import blobs


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder, with a store of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NMF_DATA_DIR", str(tmp_path / ".store"))
    return tmp_path


@pytest.fixture
def load(here):
    return lambda path, **options: sources.find(str(path), ReadOptions(**options))


@pytest.fixture
def trees():
    """24 samples of 10 features, and their kinds."""
    X, y = blobs(features=10)
    return pd.DataFrame(X.round(4)).add_prefix("m"), np.array(["ash", "elm", "oak"])[y]
