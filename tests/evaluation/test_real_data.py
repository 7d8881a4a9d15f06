"""The evaluator's exact check, and a split or two for each family. The full targets are in experiments/accept."""

import json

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


@pytest.mark.slow
def test_blocks_see_through_occlusion(raw):
    whole, split = (accuracy(load("orl"), "drnmf", occlude=0.3, blocks=grid) for grid in (None, "4x4"))
    assert split > 87 and split > whole + 5


@pytest.mark.slow
def test_gnmf_clusters_coil20_as_its_paper_does(raw):
    assert np.mean([one.result.scores["nmi"] for one in scored(load("coil20"), "gnmf", task="cluster", repeats=3)]) > 86


def test_cais_rule_classifies_with_the_default_graph_weight(raw):
    assert accuracy(load("orl"), "gnmf", solver="mu", tol=0) > 87


def test_the_largest_beta_does_not_collapse_the_basis(raw):
    assert accuracy(load("coil20"), "dsnmf", {"beta": 0.99, "lam": 0}) > 95


@pytest.mark.parametrize(
    ("corrupt", "loss", "most"),
    [("salt-pepper:0.2", "cauchy", 12.2), ("salt-pepper:0.4", "cauchy", 13), ("missing:0.3", "frobenius", 12.2)],
)
def test_damaged_faces_are_restored(raw, corrupt, loss, most):
    typed = {"task": "reconstruct", "normalize": "none", "rank": 40, "corrupt": corrupt, "loss": loss}
    assert scored(load(raw / "mat/ORL_32x32.mat"), "nmf", **typed)[0].result.scores["error"] <= most


@pytest.mark.slow
def test_the_leukaemias_part_at_rank_two(raw, nmf, tmp_path):
    data = ("--data", raw / "text/ALL_AML_data.txt", "--samples", "columns")
    found = json.loads(nmf("rank", *data, "--method", "kl-nmf", "--rank", 2, "-o", ".", "--json").stdout)
    clusters = np.loadtxt(tmp_path / "clusters.csv", int, delimiter=",", skiprows=1, usecols=1)
    agreeing = np.sum((clusters == 1) == (np.arange(38) < 27))
    assert found["ranks"][0]["cophenetic"] >= 0.98 and max(agreeing, 38 - agreeing) >= 36


@pytest.mark.slow
def test_the_swimmer_has_sixteen_limbs_and_a_torso(raw, nmf):
    options = ("--samples", "columns", "--rank", "13-20", "--restarts", 5, "--json")
    found = nmf("rank", "--data", raw / "applied/Swimmer.mat", *options)
    assert json.loads(found.stdout)["suggested"] in (16, 17)


@pytest.mark.slow
def test_blood_cells_show_their_marker_genes(raw, nmf):
    nmf("fit", "--data", raw / "applied/pbmc3k", "--preprocess", "log1p", "--rank", 12, "-o", "m.npz")
    tops = {gene for own in json.loads(nmf("inspect", "m.npz", "--json").stdout)["components"] for gene in own["top"]}
    assert {"CD79A", "S100A8", "GNLY", "PPBP"} <= tops
