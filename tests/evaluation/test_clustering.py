"""Subsets of classes, and clustering with a few labels."""

from dataclasses import replace

import numpy as np
import pytest

from nmfcli.core.errors import InputError
from nmfcli.evaluation import tasks
from nmfcli.evaluation.metrics import METRICS
from tests.support import arrays_of, pictures, scored, tasks_of

DATA = pictures(classes=7, each=10, noise=2)


def test_purity_and_ari_on_a_worked_example():
    truth, clusters = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 2, 2])
    assert METRICS["purity"](truth, clusters) == 100 and METRICS["purity"](clusters, truth) == pytest.approx(400 / 6)
    assert METRICS["ari"](truth, clusters) == pytest.approx(100 * (3 - 7 * 3 / 15) / (5 - 7 * 3 / 15))


@pytest.mark.parametrize("task", ["cluster", "classify"])
def test_each_repeat_draws_its_classes_alike_for_every_method(task):
    raw, nmf = (scored(DATA, method, task=task, classes=3, repeats=5) for method in ("raw", "nmf"))
    drawn = [frozenset(own.result.truth) for own in raw]
    assert [own.result.queries for own in raw] == [own.result.queries for own in nmf]
    assert set(map(len, drawn)) == {3} and len(set(drawn)) > 2
    assert {own.result.trained for own in nmf} == {30 if task == "cluster" else 15}
    assert task != "cluster" or len(nmf[0].model.predictor.basis) == len(set(nmf[0].result.predictions)) == 3


@pytest.mark.parametrize("method", ["constrained-nmf", "label-spreading", "dsnmf", "ridge", "nmf"])
@pytest.mark.parametrize("classes", [None, 4])
def test_a_fit_gets_only_labels_that_are_not_scored(method, classes, monkeypatch):
    typed, seen, fit = {"task": "cluster", "labelled": 0.2, "classes": classes}, [], tasks.catalogue.fit
    monkeypatch.setattr(tasks.catalogue, "fit", lambda *given: seen.append(given[1]) or fit(*given))
    (first,), count = scored(DATA, method, **typed), classes or 7
    known = {tuple(row) for row in seen[0].samples[seen[0].labels >= 0]}
    assert (len(known), first.result.tested) == (2 * count, 8 * count)
    assert not known & {tuple(row) for row in DATA.samples[first.result.queries]}
    other = DATA.labels.copy()
    other[first.result.queries] = np.roll(other[first.result.queries], 9)
    stage = tasks.prepare_split(DATA, *((task := tasks_of(DATA, method, **typed)[0]).config.protocol, task.split))
    monkeypatch.setattr(tasks, "prepare_split", lambda *_: stage._replace(data=replace(DATA, labels=other)))
    (second,) = scored(DATA, method, **typed)
    np.testing.assert_equal(arrays_of(first.model), arrays_of(second.model))
    assert first.result.scores != second.result.scores


def test_noise_reaches_a_clustering():
    clean, noisy = (scored(DATA, "raw", task="cluster", corrupt=own)[0] for own in ("none", "salt-pepper:0.8"))
    assert clean.result.scores["ari"] > 50 > noisy.result.scores["ari"]


@pytest.mark.parametrize(
    ("data", "typed", "message"),
    [
        (DATA, {"classes": 8}, "more than the 7 classes"),
        (DATA, {"classes": 2, "task": "reconstruct"}, "takes no --classes"),
        (replace(DATA, splits={"given": (np.arange(0, 70, 2), np.arange(1, 70, 2))}), {"classes": 2}, "--split random"),
        (DATA, {"classes": 2, "rank": 11}, "a fit has 10 samples"),
    ],
)
def test_refusals(data, typed, message):
    with pytest.raises(InputError, match=message):
        tasks_of(data, "nmf", **typed)
