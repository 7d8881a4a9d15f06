"""Other people's code as rows: functions, transformers, Octave and R files, and given codes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nmfcli.core.errors import InputError
from nmfcli.methods.outside.programs import sources_of
from tests.conftest import ROOT

FUNCTION = """import numpy as np
def factorize(X, rank, seed, power=1.0):
    left, values, right = np.linalg.svd(X, full_matrices=False)
    return left[:, :rank] * values[:rank] ** power, right[:rank]
"""


def scores(study):
    return {row.name: row.scores for row in study.rows()}


@pytest.mark.slow
def test_octave_and_r_run_beside_nmf_and_again_after_an_edit(programs, study, nmf, tmp_path):
    files = [
        Path(shutil.copy(ROOT / "docs/examples" / name, tmp_path)) for name in ("multiplicative.m", "alternating.R")
    ]
    words = ("eval", "--data", study.data, "--method", "nmf,./multiplicative.m,./alternating.R", "--rank", 4)
    words += ("--repeats", 2, "--json")
    assert json.loads(nmf(*words).stdout)["tasks"]["computed"] == 6
    ours, *theirs = study.rows()
    for row in theirs:
        assert [task.queries for task in row.details()] == [task.queries for task in ours.details()]
        assert row.measures["relative_error"] == pytest.approx(ours.measures["relative_error"], rel=0.15)
    for file in files:
        file.write_text(file.read_text().replace("100", "99").replace("30", "29"))
    counts = json.loads(nmf(*words).stdout)["tasks"]
    assert (counts["computed"], counts["cached"]) == (4, 2)
    assert len(study.rows()) == 3


def octave(body):
    return ".m", f"function [W, H] = NAME(X, k, options)\n{body}\nend\n"


def r(body):
    return ".R", f"NAME <- function(X, k, options) {{ {body} }}\n"


def python(body):
    return ".py", f"def factorize(X, rank, seed):\n    {body}\n"


def written(folder, source):
    """Return a method's file, whose name is new to this process."""
    suffix, text = source
    name = f"m{abs(hash(str(folder)))}"
    (folder / f"{name}{suffix}").write_text(text.replace("NAME", name))
    return str(folder / f"{name}{suffix}")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (octave("error('no luck');"), "failed: no luck"),
        (octave("W = ones(k, size(X, 1)); H = ones(k, size(X, 2));"), "must be 12 × 3, and is 3 × 12"),
        (octave("W = nan(size(X, 1), k); H = ones(k, size(X, 2));"), "NaN or infinite"),
        (octave("exit(3);"), "status 3"),
        (r("stop('no luck')"), "failed: no luck"),
        (r("list(W = matrix(1, nrow(X), k), H = matrix(1, ncol(X), k))"), "must be 3 × 40, and is 40 × 3"),
        (r("X"), "must return list"),
        (python("return X[:, :rank].T, X[:rank]"), "must be 40 × 3, and is 3 × 40"),
        (python("return X"), "must return two arrays"),
    ],
)
def test_a_faulty_file_is_a_failed_task_that_names_the_cause(programs, study, tmp_path, source, cause):
    tally = study.run(methods=[written(tmp_path, source), "raw"], rank=3, repeats=1)
    (found,) = tally.causes
    assert cause in found
    assert [row.is_complete for row in study.rows()] == [False, True]


@pytest.mark.parametrize("source", [octave("while true, pause(1); end"), r("repeat Sys.sleep(1)")])
def test_a_file_that_hangs_is_stopped(programs, study, tmp_path, source):
    tally = study.run(methods=[written(tmp_path, source)], set={"time_limit": 0.5}, repeats=1)
    assert "ran past its limit of 0.5 s" in " ".join(tally.causes)


@pytest.mark.parametrize(
    "source",
    [
        octave("error('%d %d %d %g %s', size(X), numel(options.labels), options.weight, options.word);"),
        r("stop(paste(nrow(X), ncol(X), length(options$labels), options$weight, options$word))"),
    ],
)
def test_a_program_gets_the_training_samples_as_columns_and_its_parameters(programs, study, tmp_path, source):
    tally = study.run(methods=[written(tmp_path, source)], set={"weight": 0.5, "word": 'it\'s `a` "b"'}, repeats=1)
    assert '12 40 40 0.5 it\'s `a` "b"' in " ".join(tally.causes)


def test_a_helper_beside_an_octave_file_is_part_of_its_hash(programs, tmp_path):
    (tmp_path / "helper.m").write_text("function x = helper()\nx = 1;\nend\n")
    (tmp_path / "stranger.m").write_text("")
    file = Path(written(tmp_path, octave("W = helper();")))
    assert sources_of(file) == [file, tmp_path / "helper.m"]


@pytest.mark.slow
def test_a_transformer_scores_as_the_control_that_does_the_same(study):
    study.run(methods=["pca", "sklearn.decomposition.PCA"], rank=3)
    assert scores(study)["sklearn.PCA"] == scores(study)["pca"]
    study.run(methods=["sklearn.decomposition.PCA"], rank=3, set={"whiten": True})
    assert study.rows()[-1].scores != study.rows()[0].scores


def test_a_plain_function_has_its_arguments_as_parameters(study, tmp_path):
    file = written(tmp_path, (".py", FUNCTION))
    study.run(methods=[file], rank=12, set={"power": [1, 0.5]}, repeats=1)
    exact, other = (row.measures["relative_error"] for row in study.rows())
    assert exact < 1e-3 < other
    with pytest.raises(InputError, match="power"):
        study.run(methods=[file], set={"powr": 2})


@pytest.mark.slow
def test_given_codes_are_scored_and_marked(study, tmp_path):
    labels = np.load(study.data)["y"]
    pd.DataFrame(np.eye(4)[labels] + 0.5, columns=list("abcd")).to_csv(tmp_path / "leak.csv", index=False)
    study.run(methods=[f"codes:{tmp_path}/leak.csv", "raw"], task=["classify", "cluster"])
    assert {row.mean for row in study.rows() if row.name == "codes:leak"} == {100}
    assert "codes:leak (unchecked for leaks) has the best accuracy" in study.verdict()
    assert study.rows()[0].as_json()["unchecked"]
    with pytest.raises(InputError, match="clean samples"):
        study.run(methods=[f"codes:{tmp_path}/leak.csv"], corrupt="missing:0.1")
    np.save(tmp_path / "short.npy", np.ones((7, 3)))
    with pytest.raises(InputError, match="80"):
        study.run(methods=[f"codes:{tmp_path}/short.npy"])
