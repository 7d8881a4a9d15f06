"""`--task recover`: its metrics, its controls, and the files of true components."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.data.dataset import Truth
from nmfcli.data.known import PLANTED, planted
from nmfcli.evaluation import recovery
from nmfcli.evaluation.tasks import prepare_split
from nmfcli.options.reading import ReadOptions
from tests.support import scored, tasks_of

TRUTH = Truth(np.array([[2.0, 0, 0, 0], [0, 1, 1, 0]]), np.array([[1.0, 0], [1, 3]]))
DRAW = planted.draw(planted.Design("counts", 30, 8, 3, "poisson", 500), np.random.default_rng(0))
GENES, CELLS, PROGRAMS = (
    [f"{word}{letter}" for letter in "abcdefghijklmnopqrstuvwxyzABCD"[:count]]
    for word, count in (("gene_", 8), ("cell_", 30), ("program_", 3))
)


def metrics(basis, codes):
    match = recovery.match_components(TRUTH, np.array(basis, float), np.array(codes, float))
    return recovery.cosine(match), recovery.angle(match), recovery.misassigned(match)


def test_the_metrics_ignore_order_and_scale():
    assert metrics([[0, 5, 5, 0], [1, 0, 0, 0]], [[0, 2], [0.6, 2]]) == pytest.approx((1, 0, 0), abs=1e-7)


def test_the_metrics_on_worked_examples():
    # The second sample's true shares are 1/4 and 3/4.
    tilted = metrics([[1, 0, 0, 0], [0, 1, 0, 0]], [[1, 0], [1, 1]])
    assert tilted == pytest.approx(((1 + 0.5**0.5) / 2, np.arccos(3**-0.5) / np.pi / 2, 0.25 / 2), abs=1e-7)
    assert metrics([[1, 0, 0, 0]], [[1], [1]]) == pytest.approx((0.5, 0.25, 0.75 / 2), abs=1e-7)
    with_a_spare = metrics([[0, 0, 0, 1], *TRUTH.basis], [[2, 1, 0], [0, 1, 3]])
    assert with_a_spare == pytest.approx((1, 0, 0.5 / 2), abs=1e-7)


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_set_is_as_it_is_described_and_is_drawn_anew_without_its_truth(name):
    data = sources.find(name, ReadOptions())
    assert PLANTED[name].startswith(f"{len(data):,} ") and str(data.layout.features) in PLANTED[name]
    first, second = (
        prepare_split(data, task.config.protocol, task.split)
        for task in tasks_of(data, "nmf", task="recover", repeats=2)
    )
    assert not np.array_equal(first.data.truth.basis, second.data.truth.basis) and first.training_set.truth is None
    clean = first.data.truth.codes @ first.data.truth.basis
    assert np.linalg.norm(first.training_set.samples - clean) < 0.5 * np.linalg.norm(clean)


@pytest.mark.parametrize(
    ("method", "name", "least"),
    [("kmeans", "planted-counts", 97), ("purest", "planted-spectra", 99), ("ica", "planted-mixtures", 98)],
)
def test_each_control_finds_the_components_that_it_suits(method, name, least):
    (outcome,) = scored(sources.find(name, ReadOptions()), method, task="recover")
    assert outcome.result.scores["cosine"] > least and outcome.result.scores["misassigned"] < 15


@pytest.mark.parametrize("typed", [{}, {"preprocess": "scale"}, {"normalize": "l2"}, {"corrupt": "missing:0.3"}])
def test_components_are_compared_in_the_datas_units(typed):
    (outcome,) = scored(sources.find("planted-mixtures", ReadOptions()), "nmf", task="recover", **typed)
    assert outcome.result.scores["cosine"] > 99.8 and outcome.result.scores["misassigned"] < 5


def test_samson(raw):
    (outcome,) = scored(sources.find("samson", ReadOptions()), "nmf", task="recover")
    assert outcome.model.about.recipe.rank == 3 and outcome.result.scores["cosine"] > 90


@pytest.mark.parametrize(
    ("name", "method", "message"), [("digits", "nmf", "--true-basis"), ("planted-counts", "pca", "no components")]
)
def test_what_can_not_be_scored_is_refused(name, method, message):
    with pytest.raises(InputError, match=message):
        tasks_of(sources.find(name, ReadOptions()), method, task="recover")


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(DRAW.samples, pd.Index(CELLS, name="sample"), GENES).to_csv("x.csv")
    return pd.DataFrame(DRAW.basis, PROGRAMS, GENES), pd.DataFrame(DRAW.codes, CELLS, PROGRAMS)


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("turn", [lambda table: table, lambda table: table.T], ids=["as is", "turned"])
def test_true_components_may_lie_either_way_and_are_matched_by_name(tables, turn, is_named):
    basis, codes = tables
    if is_named:
        basis, codes = basis.iloc[:, ::-1], codes.iloc[::-1, ::-1]
    turn(basis).to_csv("basis.csv", index=is_named, header=is_named)
    turn(codes).to_csv("codes.csv", index=is_named, header=is_named)
    truth = sources.find("x.csv", ReadOptions(true_basis="basis.csv", true_codes="codes.csv")).truth
    np.testing.assert_allclose(truth.basis, DRAW.basis)
    np.testing.assert_allclose(truth.codes, DRAW.codes)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda basis: basis.rename(columns={"gene_a": "other"}), "gene_a"),
        (lambda basis: basis.add_prefix("x").T, "differ"),
        (lambda basis: basis.iloc[:2], "has 3 components, but .* has 2"),
    ],
)
def test_true_components_that_do_not_fit_are_refused(tables, spoil, message):
    spoil(tables[0]).to_csv("basis.csv")
    tables[1].to_csv("codes.csv")
    with pytest.raises(InputError, match=message):
        sources.find("x.csv", ReadOptions(true_basis="basis.csv", true_codes="codes.csv"))


def test_the_truth_is_in_the_hash():
    data = sources.find("planted-counts", ReadOptions())
    assert replace(data, truth=replace(data.truth, basis=data.truth.basis[::-1])).digest != data.digest


@pytest.mark.slow
def test_the_task_has_tables_a_verdict_and_a_figure(nmf, tmp_path):
    run = nmf("eval", "--task", "recover", "--data", "planted-counts", "--repeats", 3, "--jobs", 1, "--json")
    rows = json.loads(run.stdout)["results"]
    assert {(row["method"], row["metric"], row["rank"]) for row in rows} == {
        (method, metric, 6)
        for method in ("kmeans", "purest", "ica", "nmf")
        for metric in ("cosine", "angle", "misassigned")
    }
    assert run.stderr.count("raw counts") == 1
    assert "95% interval" in " ".join(nmf("report", "results", "--format", "md", "-o", "report").stdout.split())
    assert "paired t-test over the draws" in (tmp_path / "report/report.md").read_text()
    assert (tmp_path / "report/figures/eval-recovered-1.png").stat().st_size > 20_000
