"""What a report may claim, and how its tables show what is no fair score."""

import numpy as np
import pytest

from nmfcli.core.errors import InputError
from nmfcli.report.tables.quoted import read_quotes


def texts(table):
    return [[entry.text + entry.mark for entry in line] for line in table.rows]


def bold(table):
    return [line[0].text for line in table.rows if any(entry.bold for entry in line)]


def test_a_hidden_control_still_counts(study):
    study.run(methods=["nmf", "controls"], rank=2)
    best = max((row for row in study.rows() if row.config.control), key=lambda row: row.mean)
    assert best.name != "pca"
    verdict = study.verdict(only=["nmf", "pca"])
    assert f"the best accuracy, {best.mean:.2f}" in verdict
    assert f"behind the best control, {best.name}" in verdict and "which the table leaves out" in verdict
    assert "standard controls" not in verdict
    assert [line[0] for line in texts(study.table("Accuracy", only=["nmf", "pca"]))] == ["nmf", "pca"]


def test_a_control_of_another_experiment_counts(study):
    study.run(name="ours", methods=["nmf", "pca"], rank=1)
    study.run(name="theirs", methods=["ridge"])
    assert "behind the best control, ridge, which the table leaves out" in study.report().verdict[0]


def test_missing_standard_controls_are_named(study):
    study.run(methods=["nmf", "raw", "pca"], labelled=0.2)
    assert "--method controls adds lda, ridge, label-spreading and raw preprocess=scale." in study.verdict()


@pytest.mark.slow
def test_a_baseline_of_ones_own_can_be_a_control(study):
    study.run(methods=[{"method": "nmf", "rank": 1}, {"method": "sklearn.decomposition.PCA", "control": True}])
    assert "behind the best control, sklearn.PCA" in study.verdict()


def test_a_grids_cells_are_no_scores(study):
    study.run(methods=[{"method": "dsnmf", "set": {"lam": [0.1, 1]}}, {"method": "pca", "rank": 1}])
    assert max(study.rows(), key=lambda row: row.mean).name == "dsnmf"
    assert "the accuracy of pca is" in study.verdict() and "There is no score for dsnmf" in study.verdict()
    table = study.table("Accuracy")
    assert bold(table) == ["pca"]
    assert [line[0] for line in texts(table)] == ["dsnmf lam=0.1§", "dsnmf lam=1§", "pca"]
    assert "†" not in str(texts(table))


@pytest.mark.slow
def test_the_default_within_a_grid_is_a_score(study):
    study.run(methods=[{"method": "dsnmf", "set": {"lam": [0.1, 0.3, 1]}}, {"method": "pca", "rank": 1}])
    assert "dsnmf lam=0.3 has the best accuracy" in study.verdict()
    assert bold(study.table("Accuracy")) == ["dsnmf lam=0.3"]


@pytest.mark.slow
def test_a_grid_adds_no_wins_to_the_count(study):
    study.run(name="main", methods=["raw", "nmf"], rank=1, train=[3, 4, 5, 6])
    study.run(name="grid", methods=[{"method": "gnmf", "set": {"lam": [1, 2]}}], seed=[1, 2])
    assert study.verdict().endswith("not counting ties, go to raw (4).")


def test_two_grids_of_one_method_get_two_names(study):
    study.run(methods=[{"method": "gnmf", "grid": {"lam": values}} for values in ([1, 2], [3, 4])], repeats=1)
    assert [line[0] for line in texts(study.table("Accuracy"))] == ["gnmf tuned lam=1/2", "gnmf tuned lam=3/4"]


def test_a_name_with_other_defaults_in_another_column_says_so(study):
    study.run(data=[study.data, "digits"], methods=["nmf"], rank=3, repeats=1)
    assert "nmf has encoder=regression for toy; encoder=pinv for digits." in study.table("Accuracy").notes


@pytest.mark.slow
def test_metrics_stand_side_by_side_and_only_the_first_has_a_verdict(study):
    study.run(methods=["nmf", "controls"], task="cluster")
    table = study.table("Accuracy, NMI, ARI, purity and F-score on toy")
    assert table.header == ["method", "rank", "accuracy", "NMI", "ARI", "purity", "F-score"]
    means = [f"{row.mean:.2f}" for row in study.rows() if row.name == "nmf"]
    assert [text.split()[0] for text in texts(table)[0][2:]] == means
    assert len(study.report().verdict) == 1 and not table.verdict
    assert "for these samples only" in study.verdict()


@pytest.mark.slow
def test_several_columns_and_metrics_become_blocks(study):
    study.run(methods=["nmf", "raw"], task="cluster", classes=[2, 3], repeats=2)
    lines = texts(study.table("Accuracy, NMI"))
    assert [line[:2] for line in lines] == [["2 classes", "nmf"], ["", "raw"], ["3 classes", "nmf"], ["", "raw"]]
    scores = {(row.protocol.classes, row.name): row.mean for row in study.rows() if row.metric == "nmi"}
    assert lines[2][4].startswith(f"{scores[3, 'nmf']:.2f}")


def test_the_running_times_are_medians(study):
    study.run(methods=["nmf"], rank=2)
    (row,) = study.rows()
    median = np.median([result.seconds for result in row.done])
    assert texts(study.table("Running times")) == [["nmf at rank 2", f"{median:.3f}"]]


def test_a_quoted_figure_is_marked_and_wins_nothing(study):
    quotes = [
        {"name": "Theirs", "value": 99.9, "source": "a paper", "where": {"rank": 3}},
        {"name": "Vague", "value": 50, "source": "another"},
    ]
    study.run(name="mine", methods=["nmf", "raw"], rank=[2, 3], quoted=quotes)
    table = study.table("Accuracy")
    assert texts(table)[-1] == ["Theirs‡", "", "99.9‡"]
    assert "Theirs" not in bold(table) and "Theirs" not in study.verdict()
    assert "Theirs from a paper" in table.notes[-1]
    assert "quoted for Vague is left out: its `where` fits 2 columns" in " ".join(study.report().notes)
    with pytest.raises(InputError, match="source"):
        read_quotes([{"name": "Theirs", "value": 1}])


@pytest.mark.slow
def test_the_controls_of_one_column_stay_in_its_table(study):
    study.run(methods=["nmf", "controls"], corrupt=["none", "salt-pepper:0.1"], repeats=1)
    lines = {line[0]: line[2:] for line in texts(study.table("Accuracy"))}
    assert [bool(text) for text in lines["raw distance=manhattan"]] == [False, True]


def test_a_survey_of_ranks_is_no_comparison_of_methods(study):
    study.run(method="nmf", task="rank", rank=[1, 2, 3, 4, 5], repeats=2)
    assert study.verdict() == "" and study.report().named_tables
    study.run(method=["nmf", "raw"], rank=3)
    assert study.verdict().startswith("On toy (random splits") and "held-out" not in study.verdict()
