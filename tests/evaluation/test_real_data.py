"""The evaluator's exact check, and a split or two for each family. The full targets are in experiments/accept."""

import numpy as np
import pytest

from nmfcli.data import sources
from nmfcli.options.reading import ReadOptions
from tests.support import accuracy, scored


def load(name):
    return sources.find(str(name), ReadOptions())


@pytest.mark.parametrize(("folder", "expected"), [("2Train", 43.437), ("5Train", 56.222)])
def test_raw_on_yales_stored_splits(raw, folder, expected):
    by_path = accuracy(load(raw / "mat/yale/Yale_32x32.mat"), "raw", split=str(raw / "mat/yale" / folder), repeats=50)
    assert by_path == pytest.approx(expected, abs=5e-4)
    assert accuracy(load("yale"), "raw", split=folder, repeats=50) == by_path


def test_the_four_orl_files_are_one_data_set(raw):
    files = [raw / "mat/ORL_32x32.mat", *(raw / "mat/variants").glob("*.mat")]
    assert len(files) == 4 and len({accuracy(load(file), "raw", repeats=5) for file in files}) == 1


@pytest.mark.parametrize(
    ("method", "least"), [("nmf", 87), ("dsnmf", 90), ("nedmf", 88), ("drnmf", 92), ("deep-drnmf", 92), ("lda", 92)]
)
def test_orl(raw, method, least):
    assert accuracy(load("orl"), method, repeats=2) > least


def test_unlabelled_samples_do_not_drag_drnmf_below_its_control(raw):
    ours, control = (accuracy(load("pie"), method, train=6, labelled=0.34) for method in ("drnmf", "ridge"))
    assert ours > control - 1


def test_blocks_see_through_occlusion(raw):
    whole, split = (accuracy(load("orl"), "drnmf", occlude=0.3, blocks=grid) for grid in (None, "4x4"))
    assert split > 87 and split > whole + 5


def test_gnmf_clusters_coil20_as_its_paper_does(raw):
    assert np.mean([one.result.scores["nmi"] for one in scored(load("coil20"), "gnmf", task="cluster", repeats=3)]) > 86


def test_cais_rule_classifies_with_the_default_graph_weight(raw):
    assert accuracy(load("orl"), "gnmf", solver="mu", tol=0) > 87


def test_the_largest_beta_does_not_collapse_the_basis(raw):
    assert accuracy(load("coil20"), "dsnmf", {"beta": 0.99, "lam": 0}) > 95
