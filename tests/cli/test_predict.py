"""Confidences, accuracy and unknown samples."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nmfcli.data import sources
from nmfcli.data.dataset import build_dataset
from nmfcli.models.model import fit_model, with_calibration
from nmfcli.models.predictions import prediction_document
from nmfcli.options.reading import ReadOptions
from nmfcli.selection.defaults import choose_candidates
from tests.conftest import ROOT
from tests.support import blobs, pictures, save_images


def predicted(train, new, method, reject=0, **typed):
    model = with_calibration(fit_model(train, choose_candidates(method, typed, {}, train, len(train)), 0), train)
    found = pd.DataFrame(
        prediction_document(model, replace(new, sample_names=("",) * len(new)), None, reject)["predictions"]
    )
    return found.assign(right=found.label == np.array(new.class_names)[new.labels])


@pytest.mark.parametrize(("method", "typed"), [("nmf", {}), ("nmf", {"classifier": "logistic"}), ("drnmf", {})])
def test_confidence_matches_accuracy_also_where_the_fit_learns_its_labels_by_heart(method, typed):
    sets, train = [build_dataset(*blobs(4, 400, 200, seed, noise=9)) for seed in range(4)], np.arange(1600) % 5 == 0
    sides = np.flatnonzero(train), np.flatnonzero(~train)
    found = pd.concat([predicted(*map(data.take, sides), method, **typed) for data in sets])
    assert 0.3 < found.right.mean() < 0.9 and abs(found.confidence.mean() - found.right.mean()) < 0.1
    assert not found.unknown.any()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["nmf", "dsnmf", "drnmf"])
def test_on_faces_sure_answers_are_right_and_strangers_are_rejected_more(raw, method):
    faces = sources.find("orl", ReadOptions())
    train, new = faces.take(np.arange(0, 300, 2)), faces.take(np.arange(1, 400, 2))
    found = predicted(train, new, method, reject=0.1)
    known, strangers = found[:150], found[150:]
    assert known[known.confidence > 0.9].right.mean() >= 0.9 and (known.confidence > 0.9).mean() > 0.5
    assert strangers.unknown.mean() > 2 * known.unknown.mean() and known.unknown.mean() < 0.15
    noise = replace(new, samples=255 * np.random.default_rng(0).random(new.samples.shape))
    assert predicted(train, noise, method).unknown.all() and not predicted(train, new, method).unknown.any()


def test_images_in_class_folders_a_blank_one_and_the_top_labels(nmf, tmp_path):
    nmf("fit", "--data", save_images(tmp_path / "faces", pictures()), "--size", "native", "-o", "m.npz")
    shutil.move(tmp_path / "faces/c3", tmp_path / "faces/other")
    shutil.move(tmp_path / "faces/c0/0.png", tmp_path / "faces/c1")
    found = json.loads(nmf("predict", "m.npz", "faces", "--top", 9, "--json").stdout)
    assert (found["accuracy"], found["scored"], found["strangers"]) == (pytest.approx(100 * 23 / 24), 24, 8)
    first = found["predictions"][0]
    chances = [own["confidence"] for own in first["top"]]
    assert first["top"][0] == {"label": "c0", "confidence": first["confidence"]} and 0.9 < chances[0] < 1
    assert chances == sorted(chances, reverse=True) and len(chances) == 4 and sum(chances) == pytest.approx(1)
    for level in (0, 128):
        Image.new("L", (50, 70), level).save(tmp_path / f"{level}.png")
    assert nmf("predict", "m.npz", "0.png", "128.png").stdout == "0.png\tunknown\n128.png\tunknown\n"
    nmf("predict", "m.npz", "0.png", "faces/c0/1.png", "--top", 2, "-o", "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table) == ["sample", "label", "confidence", "label_2", "confidence_2"]
    assert list(table.label) == ["unknown", "c0"] and list(table.confidence > 0.9) == [False, True]


@pytest.mark.slow
def test_a_tables_labels_are_found_again_and_a_far_row_is_unknown(nmf, tmp_path):
    X, y = blobs(each=20)
    table = pd.DataFrame(X).add_prefix("x").assign(animal=np.array(["cat", "dog", "unknown"])[y])
    table[::2].to_csv(tmp_path / "train.csv", index=False)
    new = table[1::2].copy()
    new.iloc[0, 0] = 500
    new.to_csv(tmp_path / "new.csv", index=False)
    new.drop(columns="animal").to_csv(tmp_path / "bare.csv", index=False)
    (tmp_path / "labels.txt").write_text("\n".join(new.animal))
    nmf("fit", "--data", "train.csv", "-o", "m.npz")
    for inputs in (["new.csv"], ["bare.csv", "--labels", "labels.txt"]):
        done = nmf("predict", "m.npz", *inputs)
        assert done.stdout.startswith("1\t(unknown)\n2\tcat\n") and "accuracy 96.67% on 30" in done.stderr
    assert "accuracy" not in json.loads(nmf("predict", "m.npz", "bare.csv", "--json").stdout)


def test_a_model_without_confidences_still_names_nobody_for_a_blank_image(nmf, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "black.png")
    model = ROOT / "tests/formats/1/models/pinv.npz"
    assert nmf("predict", model, "black.png").stdout == "black.png\tunknown\n"
    assert "nmf fit" in nmf("predict", model, "black.png", "--top", 2, code=2).stderr
