"""No fit or tuning sees a test sample, a test label or a hidden label."""

from dataclasses import replace

import numpy as np
import pytest

from nmfcli.core.hashing import random_stream
from nmfcli.data import sources
from nmfcli.evaluation import corruptions, sampling, tasks
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines import catalogue
from tests.support import accuracy, arrays_of, pictures, scored, tasks_of

DATA = pictures(noise=2.5)
TRAIN, TEST = np.arange(0, 32, 2), np.arange(1, 32, 2)
NAMES = [method.name for method in catalogue.BUILT_IN if "matrices" in getattr(method, "takes", ["matrices"])]
NAMES = [name for name in NAMES if not catalogue.declaration(name).only_clusters]
SMALL = {"rank": 4, "max_iter": 12, "split": "fixed"}


def outcome(data, method, **typed):
    return scored(replace(data, splits={"fixed": (TRAIN, TEST)}), method, **SMALL | typed)[0]


def same_model(first, second):
    a, b = arrays_of(first.model), arrays_of(second.model)
    return a.keys() == b.keys() and all(np.array_equal(a[key], b[key]) for key in a)


def changed(rows):
    samples, labels = DATA.samples.copy(), DATA.labels.copy()
    samples[rows], labels[rows] = (900 * np.random.default_rng(0).random(samples[rows].shape), np.roll(labels[rows], 5))
    return replace(DATA, samples=samples, labels=labels)


@pytest.mark.parametrize(
    ("method", "typed"),
    [(name, {"tune": tune}) for name in NAMES for tune in (False, True)]
    + [("drnmf", {"blocks": "2x2+whole"}), ("nmf", {"rank": "auto"}), ("pca", {"preprocess": "log1p+tfidf+scale"})]
    + [("dsnmf", {"loss": "cauchy", "restarts": 2})],
)
def test_other_queries_and_query_labels_leave_the_model_and_the_tuning_unchanged(method, typed):
    first, second = outcome(DATA, method, **typed), outcome(changed(TEST), method, **typed)
    assert same_model(first, second) and first.result.chosen == second.result.chosen
    assert not same_model(first, outcome(changed(TRAIN[:3]), method, **typed))


def test_tuning_fits_training_samples_only_and_shares_a_fit_among_scorings(monkeypatch):
    seen, fit = [], catalogue.fit
    monkeypatch.setattr(
        catalogue, "fit", lambda recipe, train, seed: seen.append(train.samples) or fit(recipe, train, seed)
    )
    outcome(DATA, "dsnmf", tune=True)
    assert len(seen) == 3 * (1 + len(catalogue.declaration("dsnmf").grid)) + 1
    assert {tuple(row) for samples in seen for row in samples} == {tuple(row) for row in DATA.samples[TRAIN]}


def test_tuning_keeps_typed_options_and_gives_ties_to_the_default():
    easy = pictures(noise=0.05)
    method = catalogue.declaration("dsnmf")
    assert outcome(easy, "dsnmf", tune=True, max_iter=100).result.chosen == {
        "params": method.resolve({}),
        "encoder": "pinv",
        "distance": "euclidean",
    }
    choice = tasks_of(DATA, "dsnmf", {"lam": 0.07}, tune=True, encoder="nnls")[0].config.candidates
    assert {recipe.params["lam"] for recipe in choice.recipes} == {0.07} and {s.encoder for s in choice.scorings} == {
        "nnls"
    }
    assert {recipe.params["scatter"] for recipe in choice.recipes} == {"data", "codes"}


def test_tuning_finds_the_distance_that_the_data_needs():
    data = pictures(noise=0.3)
    data = replace(data, samples=data.samples * np.random.default_rng(0).lognormal(0, 2, (32, 1)))
    assert outcome(data, "raw", tune=True, normalize="none").result.chosen["distance"] == "cosine"


@pytest.mark.parametrize(
    ("method", "typed"), [(name, {}) for name in NAMES] + [("drnmf", {"blocks": "2x2", "tune": True})]
)
def test_scrambling_the_hidden_labels_changes_no_prediction(monkeypatch, method, typed):
    """Which labels are kept is drawn class by class, so the draw is held fixed while the others change."""
    keep = np.arange(16) % 4 < 2
    monkeypatch.setattr(sampling, "draw_from_each_class", lambda *args, **kwargs: keep)
    labels = DATA.labels.copy()
    labels[TRAIN[~keep]] = np.roll(labels[TRAIN[~keep]], 3)
    first, second = (outcome(data, method, labelled=0.5, **typed) for data in (DATA, replace(DATA, labels=labels)))
    assert first.result.predictions == second.result.predictions and same_model(first, second)


def test_each_class_keeps_a_label():
    assert sorted(sampling.hide_labels(DATA, 0.01, random_stream(0)).labels)[-5:] == [-1, 0, 1, 2, 3]


@pytest.mark.parametrize("method", ["dsnmf", "drnmf", "deep-drnmf", "lda"])
def test_shuffled_labels_score_at_chance(method):
    digits = sources.find("digits", ReadOptions())
    shuffled = replace(digits, labels=np.random.default_rng(0).permutation(digits.labels))
    assert 7 < accuracy(shuffled, method, repeats=2, rank=16) < 13
    assert accuracy(digits, method, rank=16) > 92


def test_no_label_reaches_a_clustering_fit(monkeypatch):
    seen, fit = [], catalogue.fit
    monkeypatch.setattr(catalogue, "fit", lambda recipe, train, seed: seen.append(train) or fit(recipe, train, seed))
    facts = scored(pictures(noise=0.3), "gnmf", task="cluster")[0].result.scores
    assert [(train.labels, len(train)) for train in seen] == [(None, 32)]
    assert facts["accuracy"] == 100 and facts["nmi"] == pytest.approx(100)


def test_queries_carry_no_labels_and_a_shared_fit_changes_no_score():
    group = [
        tasks_of(DATA, "nmf", rank=4, **typed)[0] for typed in ({}, {"encoder": "nnls", "knn": 3}, {"occlude": 0.4})
    ]
    assert len({task.config.fit_key for task in group}) == 1 and len({task.key for task in group}) == 3
    assert corruptions.corrupted_queries(DATA, TEST, group[2].config.protocol).labels is None
    together, alone = tasks.evaluate(group), (next(tasks.evaluate([task])) for task in group)
    assert [replace(result, seconds=0) for result, _ in together] == [replace(result, seconds=0) for result, _ in alone]
