"""The verdict, its intervals, the choice of methods, and the tables for a paper."""

import json
import re
import shutil
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

from nmfcli.core.memo import Memo, accounting
from nmfcli.evaluation import statistics
from nmfcli.evaluation.tasks import evaluate
from nmfcli.report.formats import latex
from nmfcli.solvers import graphs
from tests.conftest import skip_outside_ci
from tests.support import pictures, tasks_of, toy_file


@pytest.mark.parametrize("count", [6, 9, 12])
def test_the_interval_over_groups_is_what_the_sign_flip_test_keeps(count):
    rng = np.random.default_rng(count)
    sizes = rng.integers(3, 9, count)
    gains = sizes * rng.normal(2, 5, count)
    low, high = statistics.sign_flip_interval(gains, sizes)
    kept = [
        statistics.sign_flip(gains - own * sizes) >= 0.05 for own in (low - 1e-4, low + 1e-4, high - 1e-4, high + 1e-4)
    ]
    assert kept == [False, True, True, False] and statistics.sign_flip_interval(gains[:5], sizes[:5]) is None


def test_the_interval_of_one_split_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    ends = np.array([statistics.mcnemar_interval(*(rng.random((2, 150)) < [[0.9], [0.8]])) for _ in range(2000)])
    assert 0.935 < np.mean((ends[:, 0] < 10) & (ends[:, 1] > 10)) < 0.97


@pytest.mark.slow
def test_the_verdict_the_marks_and_the_papers_table(nmf, tmp_path):
    toy_file(tmp_path, each=30, classes=4, noise=1.5)
    (tmp_path / "mine.yaml").write_text("data: toy.npz\nmethods: [raw, {method: nmf, rank: 1}, dsnmf, lda]")
    scores = {
        row["method"]: np.array(row["scores"])
        for row in json.loads(nmf("run", "mine.yaml", "--json").stdout)["results"]
    }
    done = nmf("report", "--only", "raw,nmf,gsdnmf", "--rename", "nmf=Ours & co_1", "--format", "all", "-o", "out")
    text, behind = " ".join(done.stdout.split()), scores["lda"] - scores["nmf"]
    assert scores["lda"].mean() > scores["raw"].mean()
    half = 2.093 * np.sqrt((1 / 20 + 1) * behind.var(ddof=1))
    found = re.search(
        r"Ours & co_1 is ([\d.]+) points behind [^(]* lda[^(]*\(95% interval ([\d.]+) to ([\d.]+)\)\. ", text
    )
    assert list(map(float, found.groups())) == pytest.approx(behind.mean() + np.array([0, -half, half]), abs=0.01)
    assert text.startswith("On toy") and "can't tell them apart" in text and "lda" not in text.partition("─")[2]
    table = (tmp_path / "out/tables/mine-1.tex").read_text()
    assert re.findall(r"^(\S+) .*&.* \\\\$", table, re.M)[1:] == ["raw", "Ours", "dsnmf"]
    lead = scores["dsnmf"] - scores["raw"]
    is_raw_worse = lead.mean() > 2.093 * np.sqrt((1 / 20 + 1) * lead.var(ddof=1))
    assert re.findall(r"^(\S+) .*textsuperscript", table, re.M) == ["raw"] * int(is_raw_worse) + ["Ours"]
    assert table.count(r"\textbf") == 1 and "nmf run" not in table
    assert (
        "p =" not in (page := (tmp_path / "out/report.md").read_text())
        and "p <" not in page
        and "Published" not in page
    )
    assert pd.read_csv(tmp_path / "out/results.csv").set_index("method").p_holm["nmf"] < 0.001
    assert re.search("<details>.*p &lt; 0.001.*</details>", (tmp_path / "out/report.html").read_text(), re.S)
    if not shutil.which("pdflatex"):
        skip_outside_ci("pdflatex is absent")
    paper = (
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{out/tables/mine-1}\end{document}"
    )
    (tmp_path / "paper.tex").write_text(paper)
    assert (
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True).returncode == 0
    )
    (tmp_path / "out/tables/mine-1.tex").write_text(table.replace("raw", "Pixels"))
    assert "--force" in nmf("report", "--format", "tex", "-o", "out", code=2).stderr
    for words in (("--only", "pca"), ("--rename", "nmf"), ("--rename", "nmf=raw")):
        nmf("report", *words, code=2)


def test_shared_work_is_charged_once_to_each_user(monkeypatch):
    clock, thing = [0], Memo()
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def work(key, seconds, inside=()):
        return thing.once(key, lambda: [clock.__setitem__(0, clock[0] + seconds), *(work(*own) for own in inside)])

    for _ in range(2):
        with accounting() as account:
            began = clock[0]
            work("outer", 1, [("inner", 10)]), work("inner", 10), work("other", 100, [("inner", 10)])
        assert clock[0] - began + account.saved_seconds == 111


def test_a_fits_seconds_include_a_graph_that_another_built(monkeypatch):
    clock, build, built = [0], graphs.knn_graph, []
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(graphs, "knn_graph", lambda *given: built.append(clock.__setitem__(0, 7)) or build(*given))
    data = pictures()
    (first,), (second,) = (tasks_of(data, "gnmf", rank=rank) for rank in (3, 4))
    second = type(second)(second.config, first.split, True)
    assert [next(evaluate([task]))[0].seconds for task in (first, second)] == [7, 7] and len(built) == 1


@pytest.mark.slow
def test_many_columns_are_counted_and_an_ablation_names_only_what_it_changes(nmf, tmp_path):
    toy_file(tmp_path, each=30, classes=4, noise=1.5)
    changes = "".join(f", {{method: dsnmf, set: {{{name}: 0}}}}" for name in ("lam", "beta", "mu"))
    (tmp_path / "a.yaml").write_text(f"data: toy.npz\nrank: 1\nmethods: [raw, dsnmf{changes}]")
    (tmp_path / "b.yaml").write_text("data: toy.npz\nrank: 1\ntrain: [0.5, 0.6, 0.7, 0.8]\nmethods: [raw, nmf]")
    nmf("run", "a.yaml"), nmf("run", "b.yaml")
    (verdict,) = json.loads(nmf("report", "--json", "--format", "md").stdout)["verdict"]
    assert "5 comparisons" in verdict and "is clearly behind in 5 of the 5 comparisons" in verdict
    assert "not counting ties, go to raw (5)." in verdict
    tables = (tmp_path / "results/report/report.md").read_text().partition("### Running times")[0]
    names = re.findall(r"^\| (dsnmf.*?) \|", tables, re.M)
    assert names == ["dsnmf", "dsnmf lam=0§", "dsnmf beta=0§", "dsnmf mu=0§"]


@pytest.mark.parametrize(("text", "escaped"), [("a-b", "a-b"), ("--rank", "-{}-rank"), ("a---b", "a-{}-{}-b")])
def test_latex_joins_no_hyphens_into_a_dash(text, escaped):
    assert latex._escape(text) == escaped
