import csv
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from contextlib import chdir
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt

from nmfcli.data import sources
from nmfcli.data.dataset import Layout
from nmfcli.evaluation import statistics
from nmfcli.models.model import fit_model
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines import matrix
from nmfcli.report.figures import charts, drawing, of_models
from nmfcli.report.figures.selection import one_per_method
from nmfcli.report.gather import gather
from nmfcli.report.notes import failure_notes
from nmfcli.report.parts import parts_of
from nmfcli.report.tables import published, verdict
from nmfcli.report.tables.presentation import table_of
from nmfcli.report.write import write_report
from nmfcli.runner.experiment import parse
from nmfcli.runner.local import run_jobs
from nmfcli.runner.manifest import manifest_of
from nmfcli.runner.plan import make_plan
from nmfcli.runner.store import Store
from nmfcli.selection.defaults import choose_candidates
from tests.conftest import ROOT, skip_outside_ci
from tests.support import blobs, scored, toy_file
from tests.support import pictures as toy_pictures

NAMES = ["<script>alert(1)</script>", "=1+1", "a_b&c%", "../x", r"$\bad{ #|*x* [y](z) ~^", "猫\x1b[31m"]
KINDS = ["html", "md", "csv", "tex", "json"]


def run(folder, most=None, **options):
    plan, store = make_plan(parse({"rank": 3, "max_iter": 20} | options)), Store(folder)
    store.put_manifest(manifest_of(plan, ["nmf", "run", str(options.get("name"))], folder))
    run_jobs(plan.jobs()[:most], store, 1)


def tables(folder):
    return [table_of([grid]) for part in parts_of(gather(folder)) for grid in part.tables]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Of every kind of table and figure, on data sets, classes and experiments with awkward names."""
    folder = tmp_path_factory.mktemp("report")
    X, y = blobs(6, 6, 64, noise=2)
    np.savez(folder / "a.npz", X=X.reshape(-1, 8, 8), y=np.array(NAMES)[y])
    for name in NAMES:
        sources.prepare(name, folder / "a.npz", ReadOptions())
    with chdir(folder):  # or whatever lies beside the checkout could have one of these names
        run(folder, name=NAMES[0], description=" ".join(NAMES), data=NAMES, repeats=2, methods=["raw", "nmf"])
    run(folder, name=NAMES[4], data=NAMES[4], repeats=2, rank=[2, 3], methods=["raw", "nmf", "dsnmf"])
    run(
        folder,
        name=NAMES[3],
        data=NAMES[2],
        repeats=2,
        occlude=[0, 0.3],
        methods=[{"method": "gnmf", "set": {"lam": [0, 0.1, 1]}}],
    )
    write_report(gather(folder), KINDS, folder / "report")
    assert {path.name for path in folder.iterdir()} == {"a.npz", "runs", "tasks", "task-models", "report"}
    return folder / "report"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_in_the_page_and_in_markdown(report):
    markdown = MarkdownIt("commonmark").enable("table").render((report / "report.md").read_text())
    for page, local in ((Page((report / "report.html").read_text()), ("data:", "#")), (Page(markdown), "figures/")):
        assert not {"script", "em"} & page.tags and "table" in page.tags
        assert all(name in page.text for name in NAMES[:5]) and all(link.startswith(local) for link in page.links)
    assert all((report / link).exists() for link in page.links)
    assert {re.sub(r".*-(\w+)-\d+.png", r"\1", link) for link in page.links} == {
        "sweep",
        "ranks",
        "tsne",
        "sensitivity",
        "time",
        "convergence",
        "confusion",
        "basis",
    }


def test_names_stay_text_in_a_spreadsheet_and_numbers_stay_numbers(report):
    summary, scores = (
        list(csv.DictReader((report / name).open(encoding="utf-8"))) for name in ("results.csv", "scores.csv")
    )
    assert {row["dataset"] for row in summary} == {*NAMES, "'=1+1"} - {"=1+1"}
    assert not any(value.startswith(("=", "+", "-", "@")) for row in summary + scores for value in row.values())
    for row, stored in zip(summary, json.loads((report / "results.json").read_text())["results"], strict=True):
        own = [float(score["score"]) for score in scores if score["configuration"] == row["configuration"]]
        assert own == stored["scores"] and float(row["mean"]) == pytest.approx(np.mean(own))


def test_names_cannot_steer_the_terminal(report, nmf):
    printed = nmf("report", report.parent, "--format", "none").stdout
    assert "\x1b" not in printed and all(name in printed for name in NAMES[:5])


def program(name):
    return shutil.which(name) or skip_outside_ci(f"{name} is not installed")


def test_pdflatex_takes_the_tables(report):
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "-no-shell-escape", "report.tex"],
        cwd=report,
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert (report / "report.pdf").stat().st_size > 10_000


def test_the_page_opens_with_no_console_message(report, tmp_path):
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    quiet += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}"] + ["--no-sandbox"] * (
        hasattr(os, "geteuid") and os.geteuid() == 0
    )

    def opened(path):
        return subprocess.run(
            [program("chromium"), "--headless", *quiet, "--enable-logging=stderr", "--dump-dom", path.as_uri()],
            capture_output=True,
            text=True,
            timeout=120,
        )

    done = opened(report / "report.html")
    assert "Provenance" in done.stdout and "CONSOLE" not in done.stderr
    # The page's policy turns any request for another file into a console error.
    (tmp_path / "asks.html").write_text(
        (report / "report.html").read_text().replace("<h1>", '<img src="other.png"><h1>')
    )
    assert "CONSOLE" in opened(tmp_path / "asks.html").stderr


@pytest.mark.slow
def test_bold_marks_the_best_and_what_cannot_be_told_from_it(tmp_path):
    run(
        tmp_path,
        data=str(toy_file(tmp_path, each=40, classes=5, noise=1)),
        repeats=8,
        methods=["raw", {"method": "pca", "rank": [1, 12]}],
    )
    (part,) = parts_of(gather(tmp_path))
    raw, poor, full = part.rows
    (table,) = tables(tmp_path)
    assert table.header == ["method", "rank 1", "rank 12"]
    assert [[entry.bold for entry in line[1:]] for line in table.rows] == [
        [True, True],
        [False, True],
    ] and raw.scores == full.scores
    p = statistics.corrected_t_test(np.subtract(raw.scores, poor.scores), 1)
    assert part.tables[0].standings[0][poor].p == pytest.approx(p)


@pytest.mark.slow
def test_protocols_are_never_mixed_and_each_gets_its_own_test(tmp_path):
    X, y = blobs(each=12, noise=2)
    np.savez(tmp_path / "a.npz", X=X, y=y, groups=np.arange(36) % 5)
    for options in (
        {},
        {"split": "random", "repeats": 3},
        {"split": "random", "repeats": 1, "train": 2, "seed": 1},
        {"task": "cluster", "repeats": 2},
    ):
        run(tmp_path, data=str(tmp_path / "a.npz"), methods=["raw", "nmf"], **options)
    notes = [" ".join(table.notes) for table in tables(tmp_path)]
    for note, words in zip(
        notes,
        ["sign-flip test over the groups,", "Nadeau–Bengio", "groups in the first", *["for these samples only"] * 5],
        strict=True,
    ):
        assert words in note
    assert "no ±" in notes[2]
    pooled = gather(tmp_path).rows[0]
    assert pooled.mean == pytest.approx(
        100 * np.mean(np.concatenate([np.equal(t.truth, t.predictions) for t in pooled.details()]))
    )
    assert len(write_report(gather(tmp_path), KINDS, tmp_path / "report")) == 9


@pytest.mark.slow
@pytest.mark.parametrize("done", [0, 5])
def test_a_half_finished_run_is_marked_and_never_ranked(tmp_path, done):
    run(tmp_path, done, data=str(toy_file(tmp_path)), repeats=3, methods=["raw", "nmf"])
    write_report(gather(tmp_path), KINDS, tmp_path / "report")
    for name in ("report.html", "report.md", "report.tex"):
        assert f"incomplete: {done // 2}/3" in (tmp_path / "report" / name).read_text()
    assert not any(entry.bold for line in tables(tmp_path)[0].rows for entry in line)


@pytest.mark.slow
def test_controls_from_another_run_join_and_ranks_are_averaged(tmp_path):
    sets = [str(toy_file(tmp_path, f"{seed}.npz", seed=seed)) for seed in range(2)]
    run(tmp_path, name="methods", data=sets, repeats=2, rank=1, methods=["nmf"])
    assert "--method controls adds raw" in verdict.opening(parts_of(gather(tmp_path))[0].tables, [])[-1]
    run(tmp_path, data=sets, repeats=2, methods=["raw"])
    (ranks,) = (ranking.table() for ranking in parts_of(gather(tmp_path))[0].rankings)
    assert [[entry.text for entry in line] for line in ranks.rows] == [
        ["raw", "1.00", "1.00", "1.00"],
        ["nmf max_iter=20", "2.00", "2.00", "2.00"],
    ]


def test_ranks_that_differ_by_data_set_line_up_with_their_columns(tmp_path):
    sets = [{"data": str(toy_file(tmp_path, f"{i}.npz", seed=i)), "rank": rank} for i, rank in enumerate((2, 2, 3))]
    run(tmp_path, data=sets, repeats=2, methods=["pca", "raw"])
    assert [line[1].text for line in tables(tmp_path)[0].rows] == ["2 / 2 / 3", "–"]


@pytest.mark.slow
def test_an_experiment_keeps_its_own_number_of_repeats(tmp_path):
    for name, repeats in (("few", 2), ("many", 4)):
        run(tmp_path, name=name, data=str(toy_file(tmp_path)), repeats=repeats, methods=["raw", "nmf"])
    assert [[len(row.scores) for row in part.rows] for part in parts_of(gather(tmp_path))] == [[2, 2], [4, 4]]
    assert len(write_report(gather(tmp_path), KINDS, tmp_path / "report")) == 9


@pytest.mark.slow
def test_two_configurations_never_share_a_line(tmp_path):
    for options in ({}, {"distance": "euclidean"}):
        run(tmp_path, data=str(toy_file(tmp_path)), repeats=2, methods=["nmf"], tune=True, **options)
    assert len(tables(tmp_path)[0].rows) == 2
    write_report(gather(tmp_path), ["md"], tmp_path)
    assert re.search(
        r"\| nmf tuned max_iter=20 distance=euclidean at rank 3 on toy \| l2 .*encoder .*×",
        (tmp_path / "report.md").read_text(),
    )


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [(6.1, 6.3), (0.02, 0.021), (0.6, 7), (1e-3, 900)])
def test_the_time_axis_has_readable_ticks_for_any_range(tmp_path, seconds):
    run(tmp_path, data=str(toy_file(tmp_path)), repeats=1, methods=["nmf", "gnmf"])
    rows = gather(tmp_path).rows
    for row, own in zip(rows, seconds, strict=True):
        row.results[0] = replace(row.results[0], seconds=own)
    ((_, figure),) = charts.times(rows)
    low, high = figure.axes[0].get_xlim()
    assert 3 <= sum(low <= tick <= high for tick in figure.axes[0].get_xticks()) <= 12


@pytest.mark.slow
def test_a_figure_of_several_methods_keeps_to_one_protocol_and_names_it(tmp_path):
    X, y = blobs(features=64)
    np.savez(tmp_path / "a.npz", X=X.reshape(-1, 8, 8), y=y)
    methods = [{"method": "nmf", "occlude": [0, 0.2]}, {"method": ["gnmf", "raw"], "occlude": 0.2}]
    run(tmp_path, data=str(tmp_path / "a.npz"), repeats=2, methods=methods)
    rows = gather(tmp_path).rows
    assert [row.protocol.occlude for row in one_per_method(rows)] == [0.2] * 3
    for chart in (charts.times, charts.convergence, charts.confusion, of_models.bases):
        assert next(chart(rows))[0].endswith("seed 0, 20% occluded. All methods: max_iter=20.")


def test_seconds_include_what_is_trained_after_the_fit(monkeypatch):
    clock, train = [0], matrix.train_classifier

    def slow(*arguments):
        clock[0] += 7
        return train(*arguments)

    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    monkeypatch.setattr(matrix, "train_classifier", slow)
    assert scored(toy_pictures(), "nmf", rank=3)[0].result.seconds == 7


def test_failures_that_differ_in_a_number_make_one_note():
    causes = Counter({"at rank 9: only 1 left": 2, "at rank 16: only 3 left": 5, "out of memory": 1})
    assert failure_notes(causes) == [
        "failed (7 tasks), such as: at rank 16: only 3 left",
        "failed (1 task): out of memory",
    ]


def test_mixed_provenance_is_flagged(tmp_path, monkeypatch):
    for repeats, cpu in ((1, "one"), (2, "another")):
        monkeypatch.setattr("nmfcli.runner.workers.can_fork", lambda: True)
        monkeypatch.setattr("nmfcli.runner.provenance._cpu", lambda cpu=cpu: cpu)
        run(tmp_path, data=str(toy_file(tmp_path)), repeats=repeats, methods=["raw"])
    assert "cpu another and one" in " ".join(gather(tmp_path).notes)


@pytest.mark.slow
def test_a_published_figure_stands_only_beside_its_own_protocol(raw, tmp_path):
    named = {name: {"published": str(ROOT / f"experiments/published/{name}.yaml")} for name in ("yale", "gsdnmf")}
    run(tmp_path / "unnamed", data="yale", split="2Train", methods=["raw"])
    assert not published.sections(gather(tmp_path / "unnamed"))
    run(tmp_path, data="yale", split="2Train", methods=["raw"], normalize="none", **named["yale"])
    assert not published.sections(gather(tmp_path))[0].tables
    run(tmp_path, data="yale", split="2Train", methods=["raw"])
    run(tmp_path, data="coil20", repeats=1, rank=36, max_iter=300, methods=["nmf"], **named["gsdnmf"])
    yale, coil = published.sections(gather(tmp_path))[0].tables
    assert [entry.text for entry in yale.rows[0]][1:] == ["43.4", "43.44 ± 3.94", "+0.0"] and yale.rows[1][
        2
    ].text == "not measured"
    (line,) = [line for line in coil.rows if line[4].text != "not measured"]
    assert line[0].text == "nmf, rank 36" and ("not reached" in line[5].text) == (float(line[4].text) < 98.44)


@pytest.mark.parametrize("blocks", [None, "2x1"])
def test_basis_images_are_the_right_way_up(blocks):
    data, image = toy_pictures(), np.outer(np.tile(np.arange(1.0, 7), 2), np.arange(1.0, 11))
    data = replace(
        data, samples=np.tile(image.ravel(order="F"), (32, 1)), layout=Layout(120, (12, 10), by_columns=True)
    )
    model = fit_model(data, choose_candidates("nmf", {"rank": 1, "blocks": blocks}, {}, data, 32), 0)
    np.testing.assert_allclose(drawing.basis_images(model)[0], image / 60, atol=1e-4)
