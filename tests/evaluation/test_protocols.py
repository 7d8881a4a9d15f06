from dataclasses import replace

import numpy as np
import pytest
import scipy.io

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Layout, build_dataset
from nmfcli.evaluation import corruptions, task_kinds
from nmfcli.evaluation.metrics import metrics_of
from nmfcli.evaluation.protocols import design_splits
from nmfcli.options.protocol import ProtocolOptions
from tests.support import pictures, scored, tasks_of

UNEVEN = build_dataset(np.ones((22, 3)), [0] * 2 + [1] * 9 + [2] * 11)


def occluded(data, rows, share, disguise, seed):
    return corruptions.corrupted_queries(data, rows, ProtocolOptions(seed=seed, occlude=share, disguise=disguise))


def sides(data, **typed):
    plan = design_splits(data, typed)
    return [split.indices(data, plan.protocol) for split in plan.splits()]


@pytest.mark.parametrize(
    ("train", "sizes"), [(None, [1, 4, 5]), (0.01, [1, 1, 1]), (0.99, [1, 8, 10]), (1.0, [1, 1, 1])]
)
def test_a_share_rounds_down_and_leaves_a_sample_on_each_side(train, sizes):
    for training, test in sides(UNEVEN, train=train):
        assert np.bincount(UNEVEN.labels[training]).tolist() == sizes
        assert sorted([*training, *test]) == list(range(22))


def test_a_split_depends_on_the_seed_its_index_and_the_labels_alone():
    few, many = sides(UNEVEN, repeats=3), sides(replace(UNEVEN, samples=np.zeros((22, 9))), repeats=9)
    assert np.array_equal([train for train, _ in few], [train for train, _ in many[:3]])
    assert len({tuple(train) for train, _ in many + sides(UNEVEN, repeats=9, seed=1)}) == 18


def test_groups_are_left_out_by_default_and_can_be_thinned():
    data = build_dataset(np.ones((24, 3)), np.arange(24) % 2, np.arange(24) // 6)
    assert [set(data.groups[test]) for _, test in sides(data)] == [{0}, {1}, {2}, {3}]
    for train, test in sides(data, train=2.0):
        assert len(train) == 4 and not set(data.groups[train]) & set(data.groups[test])
    assert len(sides(data, repeats=2)) == 8 and len(sides(data, split="random")) == 20


@pytest.mark.parametrize(
    ("data", "typed", "message"),
    [
        (UNEVEN, {"train": 2.0}, "class '0'.* has 2 sample.*needs 3"),
        (UNEVEN, {"train": 1.5}, "share below 1 or a whole count"),
        (build_dataset(np.ones((3, 2)), ["a", "a", "b"]), {}, "class 'b'"),
        (build_dataset(np.ones((3, 2))), {}, "no labels"),
        (UNEVEN, {"split": "groups"}, "two groups"),
        (UNEVEN, {"split": "grups"}, "Did you mean 'groups'"),
        (UNEVEN, {"occlude": 0.3}, "need images"),
        (UNEVEN, {"task": "cluster", "train": 0.5}, "no --train"),
        (UNEVEN, {"task": "cluster", "tune": True, "rank": "auto"}, "--rank auto"),
        (build_dataset(np.ones((4, 2)), [0, 0, 1, 1], [0, 0, 1, 1]), {}, "each class lies in one group"),
    ],
)
def test_what_cannot_work_is_refused(data, typed, message):
    with pytest.raises(InputError, match=message):
        tasks_of(data, "raw", **typed)


def test_stored_splits_come_in_numeric_order_and_are_checked(tmp_path):
    for name in (1, 2, 10):
        scipy.io.savemat(tmp_path / f"{name}.mat", {"trainIdx": [name], "testIdx": [21, 22]})
    assert [train.tolist() for train, _ in sides(UNEVEN, split=str(tmp_path))] == [[0], [1], [9]]
    for train, message in (([0], "from 1 to 22"), ([21], "both training and testing")):
        scipy.io.savemat(tmp_path / "2.mat", {"trainIdx": train, "testIdx": [21, 22]})
        with pytest.raises(InputError, match=message):
            sides(UNEVEN, split=str(tmp_path))


@pytest.mark.parametrize("by_columns", [False, True])
@pytest.mark.parametrize(("share", "box"), [(0.25, (10, 10)), (0.9, (22, 16))])
def test_an_occlusion_is_a_seeded_box_of_that_share(by_columns, share, box):
    data = replace(pictures(shape=(25, 16)), layout=Layout(400, (25, 16), by_columns))
    before = data.samples.copy()
    covered = occluded(data, np.array([3, 7]), share, "none", 0).samples
    rows, columns = np.nonzero((covered[1] != before[7])[data.layout.pixels])
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1) == box and len(rows) == box[0] * box[1]
    assert np.array_equal(covered[1], occluded(data, np.array([7]), share, "none", 0).samples[0])
    assert not np.array_equal(covered, occluded(data, np.array([3, 7]), share, "none", 1).samples)
    assert np.array_equal(data.samples, before)


def test_disguises_cover_the_eyes_or_the_lower_half():
    data = pictures(shape=(20, 10))
    eyes, mouth = (occluded(data, np.array([0]), 0, kind, 0).samples.reshape(20, 10) for kind in ("eyes", "mouth"))
    image = data.samples[0].reshape(20, 10)
    assert eyes[5:9].max() < 0.13 * data.samples.max() and np.array_equal(eyes[11:], image[11:])
    assert np.array_equal(mouth[:10], image[:10]) and (mouth[10:] != image[10:]).all()


def test_scores(monkeypatch):
    truth, predicted = np.array([0, 0, 0, 2]), np.array([0, 0, 0, 1])
    found = {name: score(truth, predicted) for name, score in metrics_of("classify").items()}
    assert found == {"accuracy": 75, "balanced_accuracy": 50}
    # Three classes in two clusters: the mutual information is the clusters' entropy, over the classes' log 3.
    monkeypatch.setattr(task_kinds, "kmeans", lambda *_: np.array([1, 1, 1, 1, 0, 0]))
    found = scored(build_dataset(np.eye(6), [0, 0, 1, 1, 2, 2]), "raw", task="cluster")[0].result.scores
    assert found["accuracy"] == pytest.approx(400 / 6)
    assert found["nmi"] == pytest.approx(100 * (np.log(3) - 2 / 3 * np.log(2)) / np.log(3))
