"""With no options the numbers are right, and no typed option is lost."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets

from nmfcli.data import sources
from nmfcli.data.dataset import build_dataset
from nmfcli.models.model import fit_model
from nmfcli.options.fitting import default_rank
from nmfcli.options.reading import ReadOptions
from nmfcli.selection.defaults import choose_candidates
from tests.support import accuracy, arrays_of, blobs, pictures, scored, tasks_of, toy_file


@pytest.mark.slow
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_on_a_table_a_factorization_keeps_up_with_the_samples(name):
    data = build_dataset(*getattr(datasets, f"load_{name}")(return_X_y=True))
    raw, *others = (accuracy(data, method, repeats=20) for method in ("raw", "nmf", "dsnmf"))
    assert min(others) > raw - 3


@pytest.mark.parametrize("method", ["raw", "nmf", "dsnmf"])
def test_a_tables_magnitudes_count(method):
    y = np.arange(120) % 3
    X = 2.0 ** y[:, None] * (1, 2) * np.random.default_rng(0).uniform(0.9, 1.1, (120, 2))
    assert (
        accuracy(build_dataset(X, y), method, repeats=3) > 95
        and accuracy(build_dataset(X, y), "raw", normalize="l2") < 50
    )


@pytest.mark.parametrize("data", [pictures(noise=2), build_dataset(*blobs(each=100, features=200, noise=3))])
def test_gnmf_does_not_smooth_the_clusters_of_small_sets_or_of_tables_away(data):
    assert accuracy(data, "gnmf", task="cluster") > accuracy(data, "raw", task="cluster") - 5


def test_images_keep_the_papers_protocol_and_no_rank_is_near_full():
    image, table = (tasks_of(data, "nmf")[0].config.candidates for data in (pictures(), build_dataset(*blobs())))
    assert (image.recipe.normalize, image.scorings[0].encoder, table.recipe.normalize) == ("l2", "pinv", "none")
    assert [default_rank(*shape) for shape in ((200, 1024), (900, 64), (75, 4), (38, 5000), (9, 1), (89, 13))] == [
        36,
        16,
        2,
        10,
        1,
        6,
    ]
    assert [default_rank(*shape, images=True) for shape in ((75, 1024), (900, 64), (30, 1024))] == [36, 16, 15]
    large = build_dataset(sparse.eye_array(5000, format="csr"), np.arange(5000) % 2)
    assert [own.scorings[0].encoder for own in (table, tasks_of(large, "nmf")[0].config.candidates)] == [
        "regression",
        "nnls",
    ]


@pytest.mark.slow
def test_the_output_says_how_samples_were_scaled(nmf, tmp_path):
    table = ("--data", toy_file(tmp_path), "--method", "nmf")
    assert "samples: not scaled" in nmf("fit", *table).stdout and "samples: scaled to length 1" in nmf("fit").stdout
    assert "samples not scaled\n" in nmf("eval", *table, "--repeats", 1).stdout
    both = nmf("eval", *table, "--repeats", 1, "--normalize", "l2,none").stdout
    assert "not scaled, unless a name says otherwise" in both and "nmf normalize=l2" in both
    nmf("report", "--format", "md")
    assert "of toy not scaled" in (tmp_path / "results/report/report.md").read_text()


@pytest.mark.parametrize(("method", "typed"), [("nmf", {}), ("raw", {}), ("nmf", {"blocks": "2x1", "tune": True})])
def test_a_test_cell_does_not_reach_the_shift(tmp_path, method, typed):
    X, y = blobs()
    X[0] = -1  # a training sample holds each block's least value
    outcomes = []
    for value in (0.5, -9999):
        X[1, 3] = value
        np.savez(tmp_path / "t.npz", X=X, y=y)
        data = sources.find(str(tmp_path / "t.npz"), ReadOptions(negatives="shift", shape="4x3"))
        data = replace(data, splits={"fixed": (np.arange(0, 24, 2), np.arange(1, 24, 2))})
        outcomes += scored(data, method, split="fixed", rank=3, **typed)
    first, second = (arrays_of(one.model) for one in outcomes)
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert [one.result.clipped for one in outcomes] == [0, 1]
    assert outcomes[0].result.predictions[1:] == outcomes[1].result.predictions[1:]


@pytest.mark.slow
def test_what_is_clipped_in_new_samples_is_counted(nmf, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,label\n-2,1.5,x\n3,4,y\n")
    (tmp_path / "new.csv").write_text("a,b\n-5,-1\n")
    for how, codes, message in (("shift", [0, 1], "1 value lay below"), ("clip", [0, 0], "set 2 negative value")):
        nmf("fit", "--data", "t.csv", "--method", "raw", "--negatives", how, "-o", "m.npz")
        done = nmf("transform", "m.npz", "new.csv", "--json")
        assert json.loads(done.stdout)["codes"] == [codes] and message in done.stderr
        assert message in nmf("predict", "m.npz", "new.csv").stderr
    assert (
        "give --negatives shift to nmf fit" in nmf("predict", "m.npz", "new.csv", "--negatives", "shift", code=2).stderr
    )
    X, y = blobs()
    pd.DataFrame(X - 9 * np.eye(24, 12) * np.arange(12)).add_prefix("f").assign(label=y).to_csv(tmp_path / "t.csv")
    assert (
        "lay below the training set's"
        in nmf("eval", "--data", "t.csv", "--negatives", "shift", "--method", "raw").stderr
    )


def test_a_repeated_option_adds_to_its_list_or_is_refused(nmf, tmp_path):
    base = ("--data", toy_file(tmp_path), "--method", "gnmf", "--max-iter", 5)
    more = ("--rank", 2, "--rank", "3,4", "--set", "lam=0.1,1", "--set", "lam=2")
    rows = json.loads(nmf("eval", *base, *more, "--tol", 0, "--tol", 0.5, "--repeats", 1, "--json").stdout)["results"]
    assert {(row["rank"], row["params"]["lam"], row["tol"]) for row in rows} == {
        (rank, lam, tol) for rank in (2, 3, 4) for lam in (0.1, 1, 2) for tol in (0, 0.5)
    }
    for again, message in ((more[:4], "--rank is given 2 times"), (more[4:], "takes one"), (base[2:4], "--method is")):
        assert message in nmf("fit", *base, *again, code=2).stderr
    assert "--out is given 2 times" in nmf("eval", "--out", "a", "--out", "b", code=2).stderr


@pytest.mark.slow
def test_an_option_that_nothing_uses_is_not_dropped_in_silence(nmf, tmp_path):
    base = ("--data", toy_file(tmp_path), "--method", "raw", "--knn", 3, "--classifier")
    for command in ("fit", "eval"):
        assert "--knn is for --classifier knn" in nmf(command, *base, "logistic", code=2).stderr
    done = nmf("eval", *base, "knn,logistic", "--rank", 2, "--repeats", 1, "--json")
    assert "--rank has no effect on raw" in done.stderr
    assert "0 computed" in nmf(*json.loads(done.stdout)["results"][1]["command"].split()[1:]).stderr
    (tmp_path / "e.yaml").write_text("data: toy.npz\nmethod: raw")
    assert "no targets" in nmf("run", "e.yaml", "--check", code=2).stderr
    assert json.loads(nmf("run", "e.yaml", "--repeats", 2, "--dry-run", "--json").stdout)["total"] == 2


@pytest.mark.slow
def test_a_caption_gives_the_share_that_was_really_used(nmf, tmp_path):
    base = ("eval", "--data", toy_file(tmp_path), "--method", "raw", "--repeats", 1)
    assert "20% of them labelled (labelled=0.1, in whole" in nmf(*base, "--labelled", 0.1).stdout
    assert "10% of each class for training (train=0.01, in whole" in nmf(*base, "--train", 0.01).stdout
    assert "50% of each class for training, 40% of them labelled, seed" in nmf(*base, "--labelled", 0.4).stdout
    nmf("report", "--format", "md")
    assert "20% of them labelled" in (tmp_path / "results/report/report.md").read_text()


def test_a_fit_without_labels_learns_no_regression_unless_asked():
    data = replace(build_dataset(blobs()[0]), name="toy")
    encoders = []
    for typed in ({}, {"encoder": "regression"}):
        model = fit_model(data, choose_candidates("nmf", typed, {}, data, len(data)), 0, any_encoder=not typed)
        encoders.append(model.about.scoring.encoder)
    assert encoders == ["nnls", "regression"]
