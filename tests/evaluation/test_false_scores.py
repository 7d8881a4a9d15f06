"""Data whose labels are noise must score like noise, or be refused."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.io

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.evaluation.protocols import design_splits
from nmfcli.options.reading import ReadOptions
from tests.support import accuracy, labels_of, save_noise, scored

RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.random((120, 6)).round(3)).add_prefix("f")
KINDS = np.repeat(["cat", "dog", "emu"], 40)
PATIENT = np.arange(120) // 4
ALIKE = (NOISE.iloc[PATIENT].reset_index(drop=True) + RNG.random((120, 6)) / 100).round(4)
TRAIN = PATIENT % 2 == 0


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda path, **options: sources.find(str(path), ReadOptions(**options))


def write_divided(form, folder):
    X, (a, b) = ALIKE.to_numpy(), (TRAIN, ~TRAIN)
    if form == "t.npz":
        np.savez(form, x_train=X[a], y_train=KINDS[a], x_test=X[b], y_test=KINDS[b])
    elif form == "t.mat":
        y = np.arange(120) // 40
        scipy.io.savemat(form, {"Y_train": X[a].T, "label_train": y[a], "Y_test": X[b].T, "label_test": y[b]})
    elif form == "index.mat":
        sides = {"trainIdx": np.flatnonzero(a) + 1, "testIdx": np.flatnonzero(b) + 1}
        scipy.io.savemat(form, {"fea": X, "gnd": np.arange(120) // 40, **sides})
    elif form == "t.csv":
        ALIKE.assign(label=KINDS, usage=np.where(TRAIN, "Training", "PublicTest")).to_csv(form, index=False)
    else:
        for side, rows in (("train", a), ("test", b)):
            (folder / form / side).mkdir(parents=True)
            if form == "tables":
                ALIKE.assign(label=KINDS)[rows].iloc[:, :: 1 if side == "train" else -1].to_csv(
                    f"{form}/{side}.csv", index=False
                )
            elif form == "lists":
                np.savetxt(f"{form}/{side}/X_{side}.txt", X[rows])
                np.savetxt(f"{form}/{side}/y_{side}.txt", KINDS[rows], "%s")
            for i in np.flatnonzero(rows) if form == "images" else ():
                save_noise(folder / f"{form}/{side}/{KINDS[i]}/{i}.png", seed=PATIENT[i], jitter=i)


@pytest.mark.parametrize("form", ["t.npz", "t.mat", "index.mat", "t.csv", "tables", "lists", "images"])
def test_divided_data_keeps_its_division(load, tmp_path, form):
    write_divided(form, tmp_path)
    data = load(form)
    train, test = data.splits["given"]
    assert (len(train), len(test), len(data.class_names)) == (60, 60, 3) and design_splits(
        data, {}
    ).protocol.split == "given"
    assert form == "images" or np.array_equal(data.samples[test], ALIKE[~TRAIN])
    assert accuracy(data, "raw") < 60 and accuracy(data, "raw", split="random") > 80


def test_validation_trains_or_stands_in_for_a_test_side_without_labels(load):
    X, y = NOISE.to_numpy(), np.arange(120) % 3
    sides = {"x_train": X[:60], "y_train": y[:60], "x_val": X[60:80], "y_val": y[60:80], "x_test": X[80:]}
    for more, sizes in (({"y_test": y[80:]}, [80, 40]), ({}, [60, 20]), ({"y_test": np.full(40, -1)}, [60, 20])):
        np.savez("t.npz", **sides, **more)
        data = load("t.npz")
        assert [len(side) for side in data.splits["given"]] == sizes and len(data) == sum(sizes)
    assert labels_of(load("t.npz", variable="x_val")) == list(map(str, y[60:80]))


@pytest.mark.parametrize("test", ["test", "test/test", "test/unknown"])
def test_unlabelled_test_images_are_only_for_predict(nmf, load, tmp_path, test):
    for i in range(12):
        save_noise(tmp_path / f"set/train/{KINDS[10 * i]}/{i}.png", seed=i)
        save_noise(tmp_path / f"set/{test}/{i}.png", seed=100 + i)
    data = load("set")
    assert (len(data), data.class_names, data.splits) == (12, ("cat", "dog", "emu"), {})
    if test == "test":
        nmf("fit", "--data", "set", "--method", "raw", "-o", "m.npz")
        assert [len(nmf("predict", "m.npz", path).stdout.splitlines()) for path in ("set/test", "set")] == [12, 24]


def test_a_class_named_train_divides_nothing(load, tmp_path):
    for name in ("bus", "car", "train"):
        save_noise(tmp_path / f"set/{name}/1.png")
    assert load("set").class_names == ("bus", "car", "train")


def test_fit_sees_only_the_training_side(nmf, load, tmp_path):
    write_divided("t.npz", tmp_path)
    for options, rows in (([], 60), (["--split", "all"], 120)):
        nmf("fit", "--data", "t.npz", "--rank", 2, "-o", "m.npz", *options)
        assert len(np.load("m.npz")["coefficients"]) == rows


@pytest.mark.parametrize("name", ["patient", "patient_id", "id", "animal", "codes", "array", "listed", "folder"])
def test_one_patient_is_never_on_both_sides(load, tmp_path, name):
    path, options = "t.csv", {}
    if name == "array":
        np.savez(path := "t.npz", X=ALIKE, y=KINDS, array=PATIENT)
    elif name == "listed":
        ALIKE.to_csv(path, index_label="id")
        pd.DataFrame({"label": KINDS, name: PATIENT}).to_csv("l.csv", index_label="id")
        options = {"labels": "l.csv"}
    elif name == "folder":
        for i in range(120):
            save_noise(tmp_path / f"set/p{PATIENT[i]}/{KINDS[i]}{i}.png", seed=PATIENT[i], jitter=i)
        path, options = "set", {"labels": "(cat|dog|emu)"}
    else:
        ALIKE.assign(label=KINDS, **{name: 7 * PATIENT if name == "codes" else [f"P{p}" for p in PATIENT]}).to_csv(
            path, index=False
        )
    with pytest.raises(InputError, match=f"--groups {name}"):
        design_splits(load(path, **options), {})
    assert accuracy(load(path, groups=name, **options), "raw") < 60
    if name != "codes":
        assert accuracy(load(path, groups="none", **options), "raw") > 80


def test_columns_that_cut_across_the_classes_ask_nothing(load):
    NOISE.assign(
        label=KINDS, sex=["f", "m"] * 60, kind=np.char.upper(KINDS), day=[f"d{i % 20}" for i in range(120)]
    ).to_csv("t.csv")
    assert len(design_splits(load("t.csv"), {})) == 20


def test_a_division_that_cuts_a_group_is_asked_about(load):
    ALIKE.assign(label=KINDS, id=PATIENT, split=["train", "test"] * 60).to_csv("t.csv", index=False)
    for groups, message in ((None, "--groups id"), ("id", "--split groups .* --split given")):
        with pytest.raises(InputError, match=message):
            design_splits(load("t.csv", groups=groups), {})
    ALIKE.assign(label=KINDS, id=PATIENT, split=np.where(TRAIN, "train", "test")).to_csv("t.csv", index=False)
    assert len(design_splits(load("t.csv"), {})) == 1


def test_a_copy_of_the_labels_is_no_feature(load):
    codes = np.arange(120) // 40
    NOISE.assign(label=KINDS, label_encoded=codes).to_csv("encoded.csv", index=False)
    NOISE.assign(label=KINDS).join(pd.get_dummies(KINDS, dtype=int)).to_csv("dummies.csv", index=False)
    np.savetxt("ints.csv", np.c_[RNG.integers(1, 4, (120, 6)), codes], "%d", ",")
    np.savetxt("labels.txt", codes, "%d")
    scipy.io.savemat("sparse.mat", {"X": scipy.sparse.csc_array(np.c_[NOISE, 0.5 * codes]), "Y": codes})
    for name, labels, columns in (
        ("encoded.csv", None, "label_encoded"),
        ("dummies.csv", None, "cat,dog,emu"),
        ("ints.csv", "labels.txt", "7"),
        ("sparse.mat", None, "7"),
    ):
        with pytest.raises(InputError, match=f"a copy of the labels.*--drop {columns}, or --keep {columns}"):
            load(name, labels=labels)
        assert accuracy(load(name, labels=labels, drop=columns), "raw") < 50
        assert len(design_splits(load(name, labels=labels, keep=columns), {})) == 20


def test_copies_of_a_sample_stay_on_one_side(load):
    twice = pd.concat([NOISE.assign(label=KINDS)] * 2)
    twice.to_csv("t.csv", index=False)
    data = load("t.csv")
    plan = design_splits(data, {})
    assert "120 samples are copies" in plan.notes[0] and accuracy(data, "raw", repeats=5) < 45
    for train, test in (split.indices(data, plan.protocol) for split in plan.splits()):
        assert len(train) == len(test) == 120 and not set(train % 120) & set(test % 120)
    assert accuracy(load("t.csv", duplicates="apart"), "raw", repeats=5) > 60
    twice.assign(split=["train"] * 60 + ["test"] * 120 + ["train"] * 60)[:210].to_csv("t.csv", index=False)
    assert scored(load("t.csv"), "raw")[0].result.queries == list(range(90, 120))


def test_chance_duplicates_change_nothing(load):
    few = NOISE.copy()
    few.iloc[:3] = few.iloc[3:6].to_numpy()
    for X in (NOISE, few, pd.DataFrame(RNG.integers(0, 3, (120, 4))).add_prefix("f")):
        X.assign(label=KINDS).to_csv("t.csv", index=False)
        plan = design_splits(load("t.csv"), {})
        assert not plan.notes and plan.splits()[0].identifier == (0,)


def test_names_are_no_classes(nmf, raw):
    data, names = (raw / f"text/ALL_AML_{name}.txt" for name in ("data", "samples"))
    assert "38 classes for 38" in nmf("eval", "--data", data, "--labels", names, "--task", "cluster", code=2).stderr


def test_a_class_of_one_trains_and_is_never_tested(nmf, load):
    scipy.io.savemat("t.mat", {"fea": NOISE.to_numpy(), "gnd": [*np.arange(119) % 3, 9]})
    for typed in ({}, {"train": 5.0}):
        plan = design_splits(data := load("t.mat"), typed)
        assert all(119 in split.indices(data, plan.protocol)[0] for split in plan.splits())
    assert "never tested: '9'" in nmf("eval", "--data", "t.mat", "--method", "raw", "--repeats", 2).stderr
    assert "never tested: '9'" in json.loads(nmf("report", "--json").stdout)["notes"][0]


@pytest.mark.parametrize("typed", [{}, {"split": "groups"}, {"task": "cluster"}, {"tune": True}, {"labelled": 0.5}])
def test_unlabelled_samples_take_part_and_are_never_scored(load, typed):
    hidden = np.arange(120) % 4 == 0
    table = (NOISE + 3 * np.eye(6)[np.arange(120) // 40]).assign(
        label=np.where(hidden, "", KINDS), day=np.arange(120) % 3
    )
    table.to_csv("t.csv", index=False)
    data = load("t.csv", **{"groups" if "split" in typed else "drop": "day"})
    for one in scored(data, "gnmf" if "task" in typed else "dsnmf", rank=3, **typed):
        assert not hidden[one.result.queries].any() and one.result.scores["accuracy"] > 95
        assert one.result.trained == {"split": 80, "task": 120}.get(next(iter(typed), ""), 75)
