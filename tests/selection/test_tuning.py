"""Grids, the table of what was tried, and tuning and tests in clustering."""

from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import build_dataset
from nmfcli.evaluation import statistics
from nmfcli.evaluation.metrics import f_score
from nmfcli.evaluation.tasks import prepare_split
from nmfcli.learners.clusters import kmeans
from tests.support import blobs, scored, tasks_of

GRID = (("lam", (0.01, 0.1, 1.0, 10.0, 100.0)),)


def table(X, y):
    return replace(build_dataset(X, y), name="toy", origin="toy")


@pytest.mark.slow
def test_the_table_shows_what_each_method_could_try_and_chose(study):
    study.run(methods=["gnmf", "dsnmf", "l21-nmf"], grid={"lam": [2, 1, 3]}, rank=3, repeats=2, encoder="nnls")
    tuning = study.table("Tuning")
    names, allowed, chosen, counts = zip(*([entry.text for entry in line] for line in tuning.rows), strict=True)
    assert [name.partition(" encoder")[0] for name in names] == ["gnmf tuned", "dsnmf tuned", "l21-nmf scoring-tuned"]
    assert counts == ("3", "3", "1")
    assert allowed[0] == allowed[1] == "lam 1, 2, 3; distance euclidean, cosine"
    for row, text in zip(study.rows()[:2], chosen, strict=False):
        for lam in {choice["params"]["lam"] for choice in row.chosen}:
            assert f"{lam:g}{'' if lam == 2 else '*'} ×" in text
    assert "The tuning is unequal" in tuning.notes[-1]
    assert "lam=tuned" in study.table("Settings").rows[0][1].text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"lamb": [1, 2]}}, "lamb"),
        ({"grid": {"lam": [1, -2]}}, "lam"),
        ({"grid": {"lam": [1, 2]}, "set": {"lam": 3}}, "both set and in the grid"),
        ({"validation": 0.2}, "is for --task cluster"),
    ],
)
def test_a_grid_that_cannot_be_meant_is_refused(study, options, message):
    with pytest.raises(InputError, match=message):
        study.run(methods=["gnmf"], **options)


def test_an_entrys_grid_is_for_those_of_its_methods_that_have_the_parameter(study):
    study.run(methods=[{"method": ["gnmf", "raw"], "grid": {"lam": [1, 2]}}], repeats=1)
    assert [(row.config.tune, row.config.grid) for row in study.rows()] == [(True, {"lam": [1, 2]}), (True, {})]


def test_clustering_is_tuned_on_labels_that_are_not_scored():
    X, y = blobs(3, 20, noise=1.5)
    (task,) = tasks_of(table(X, y), "gnmf", task="cluster", tune=True, grid=GRID)
    stage = prepare_split(task.config.data, task.config.protocol, task.split)
    assert np.bincount(y[stage.validation]).tolist() == [4, 4, 4]
    assert sorted([*stage.validation, *stage.test]) == list(range(60))
    assert stage.training_set.labels is None or (stage.training_set.labels < 0).all()
    (outcome,) = scored(table(X, y), "gnmf", task="cluster", tune=True, grid=GRID)
    assert outcome.result.queries == stage.test.tolist()


@pytest.mark.slow
def test_tuned_clustering_of_noise_stays_at_chance():
    """Choosing by the scored samples, as papers often do, does not."""
    tuned, peeking = [], []
    options = {"task": "cluster", "max_iter": 15, "validation": 0.3}
    for seed in range(25):
        data = table(np.random.default_rng(seed).random((40, 8)), np.arange(40) % 2)
        tuned += scored(data, "gnmf", tune=True, grid=GRID, seed=seed, **options)
        cells = [scored(data, "gnmf", {"lam": lam}, seed=seed, **options)[0] for lam in GRID[0][1]]
        peeking.append(max(cell.result.scores["ari"] for cell in cells))
    assert scipy.stats.ttest_1samp([outcome.result.scores["ari"] for outcome in tuned], 0).pvalue > 0.05
    assert scipy.stats.ttest_1samp(peeking, 0, alternative="greater").pvalue < 0.05


def false_alarms(test, trials):
    pairs = [[SimpleNamespace(scores=scores) for scores in trial] for trial in trials]
    return sum(test.p(*pair) < statistics.SIGNIFICANCE_LEVEL for pair in pairs)


@pytest.mark.parametrize("repeats", [2, 3, 5, 8, 20])
def test_the_test_over_seeds_raises_at_most_5_percent_false_alarms(repeats):
    """Both methods draw from one pool: real scores of k-means, or two or three local optima."""
    X, y = blobs(6, 8, noise=1.2)
    real = [100 * f_score(y, kmeans(X[:, seed % 3 :], 6, np.random.default_rng(seed))) for seed in range(9)]
    for pool in (real, [70, 80], [70, 75, 80]):
        trials = np.random.default_rng(0).choice(pool, (2000, 2, repeats))
        assert false_alarms(statistics.OVER_SEEDS, trials) <= 0.05 * len(trials)
        assert repeats < 8 or false_alarms(statistics.OVER_SEEDS, trials[:100] + np.array([[0], [20]])) > 90


@pytest.mark.parametrize("repeats", [3, 20])
def test_the_test_over_drawn_classes_keeps_its_level(repeats):
    """A draw is easy or hard for both methods."""
    rng = np.random.default_rng(0)
    trials = rng.uniform(50, 90, (2000, 1, repeats)) - rng.gamma(2, 2, (2000, 2, repeats))
    assert false_alarms(statistics.OVER_REPEATS, trials) <= 0.05 * len(trials)
    assert false_alarms(statistics.OVER_REPEATS, trials[:100] + np.array([[0], [20]])) > 80


def test_the_f_score_counts_pairs():
    truth, found = np.random.default_rng(0).integers(3, size=(2, 25))
    pairs = list(combinations(range(25), 2))
    alike, joined = (np.array([labels[i] == labels[j] for i, j in pairs]) for labels in (truth, found))
    precision, recall = alike[joined].mean(), joined[alike].mean()
    assert f_score(truth, found) == pytest.approx(2 * precision * recall / (precision + recall))
