"""Only a new version of the same thing takes results out of a report."""

import json
import shutil

import numpy as np
import pytest

from nmfcli.report.gather import gather
from nmfcli.report.tables.significance import standings
from tests.support import toy_file


def reported(nmf):
    report = json.loads(nmf("report", "--json").stdout)
    return [(row["method"], row["n"]) for row in report["results"]], report["tasks"]["superseded"]


@pytest.mark.slow
def test_unrelated_files_of_one_name_both_count(nmf, tmp_path):
    toy_file(tmp_path)
    for folder, method in (("a", "raw"), ("b", "pca"), ("b", "lda")):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "config.yaml").write_text(f"data: ../toy.npz\nrepeats: 2\nmethod: {method}")
        assert ("supersedes 2 results" in nmf("run", f"{folder}/config.yaml").stderr) == (method == "lda")
    assert reported(nmf) == ([("raw", 2), ("lda", 2)], 2)
    nmf("report", "--format", "md")
    text = (tmp_path / "results/report/report.md").read_text()
    assert "## config (a/config.yaml)" in text and "## config (b/config.yaml)" in text


@pytest.mark.slow
def test_other_repeats_on_the_command_line_hide_nothing(nmf, grid):
    grid.write_text("data: toy.npz\nrepeats: 10\nmethod: raw")
    for more, shown in (([], 10), (["--repeats", 2], 10), (["--repeats", 12], 12), ([], 12)):
        nmf("run", grid, *more)
        assert reported(nmf) == ([("raw", shown)], 0)


def test_a_stored_split_is_known_by_its_content(nmf, tmp_path):
    def evaluate(method, split="split.npz"):
        nmf("eval", "--data", toy_file(tmp_path), "--method", method, "--split", split)

    for method, step in (("raw", 2), ("pca", 3)):
        np.savez(tmp_path / "split.npz", train=np.flatnonzero(np.arange(30) % step), test=np.arange(0, 30, step))
        evaluate(method)
    assert reported(nmf) == ([("pca", 1)], 1)
    evaluate("lda", shutil.copy(tmp_path / "split.npz", tmp_path / "copy.npz"))
    pca, lda = gather(tmp_path / "results").rows
    assert pca.protocol == lda.protocol and any(own.test for own in standings([pca, lda]).values())
    for path in tmp_path.glob("results/runs/*.json"):  # as format 1 wrote them
        manifest = json.loads(path.read_text())
        manifest["cells"][0].pop("splits")
        path.write_text(json.dumps(manifest))
    raw, pca, _ = gather(tmp_path / "results").rows
    assert not any(own.test for own in standings([raw, pca]).values())


def test_an_edited_division_supersedes_too(nmf, tmp_path):
    data = dict(np.load(toy_file(tmp_path)))
    for method, step in (("raw", 2), ("pca", 3)):
        np.savez(
            tmp_path / "t.npz", **data, train_idx=np.flatnonzero(np.arange(30) % step), test_idx=np.arange(0, 30, step)
        )
        nmf("eval", "--data", "t.npz", "--method", method)
    assert reported(nmf) == ([("pca", 1)], 1)
