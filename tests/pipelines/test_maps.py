"""--preprocess local, and what is built on maps."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.fft import dctn

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.data.dataset import Layout, build_dataset
from nmfcli.features.local import Local
from nmfcli.models.model import fit_model, load_model
from nmfcli.options.reading import ReadOptions
from nmfcli.runner.experiment import parse
from nmfcli.selection.defaults import choose_candidates
from tests.support import accuracy, arrays_of, blobs, pictures, save_images, scored, tasks_of

DATA = pictures(shape=(16, 12))
IMAGES = DATA.samples.reshape(-1, 16, 12)


def literal(image, cell=4):
    padded, (height, width) = np.pad(image / image.mean(), 2, "symmetric"), image.shape
    maps = np.zeros((height // cell, width // cell, 28))
    for y, x in np.ndindex(height, width):
        patch = padded[y : y + 5, x : x + 5]
        spectrum = dctn((patch - patch.mean()) / np.sqrt(patch.var() + 0.02**2), norm="ortho")
        responses = np.array([spectrum[i, j] for i in range(5) for j in range(5) if 0 < i + j < 5])
        place = np.clip((np.array([y, x]) + 0.5) / cell - 0.5, 0, np.array(maps.shape[:2]) - 1)
        for where in np.ndindex(maps.shape[:2]):
            maps[where] += np.prod(np.maximum(1 - abs(place - where), 0)) * np.maximum([*responses, *-responses], 0)
    return np.sqrt(maps / maps.sum(axis=2, keepdims=True))


def test_local_features_follow_their_definition():
    np.testing.assert_allclose(np.sort(Local(5, 14, 4)(IMAGES)[3]), np.sort(literal(IMAGES[3])), atol=2e-5)


def test_local_features_ignore_brightness_and_other_images():
    local = Local(5, 14, 3)
    np.testing.assert_allclose(local(1e-40 * IMAGES[5:6]), local(IMAGES)[5:6], atol=1e-4)
    assert not local(np.zeros((1, 9, 9))).any() and local(np.ones((1, 1, 2))).shape == (1, 1, 1, 28)


@pytest.mark.parametrize(
    ("method", "typed"),
    [
        *((name, {}) for name in ("nmf", "dsnmf", "raw", "pca", "lda", "ridge", "deep-drnmf")),
        ("drnmf", {"blocks": "2x3+whole"}),
        ("nmf", {"encoder": "robust"}),
        ("kl-nmf", {"preprocess": "log1p+local+scale"}),
        ("ridge", {"preprocess": "scale+local", "blocks": "2x1"}),
    ],
)
def test_any_method_is_fitted_on_maps_and_stored(tmp_path, method, typed):
    train, new = DATA.take(np.flatnonzero(np.arange(32) % 4)), DATA.take(np.arange(0, 32, 4))
    typed = {"preprocess": "local", "rank": 6, "max_iter": 40} | typed
    model = fit_model(train, choose_candidates(method, typed, {"local.cell": 2}, train, 24), 0)
    model.save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz").predictor
    assert np.array_equal(loaded.encode(new), model.predictor.encode(new))
    assert np.array_equal(loaded.predict(new.unlabelled()), new.labels)


def test_pixels_by_columns_and_signed_images_give_the_same_maps():
    turned = replace(DATA, samples=IMAGES.transpose(0, 2, 1).reshape(32, -1), layout=Layout(192, (16, 12), True))
    one, other = (scored(own, "raw", preprocess="local")[0].model.predictor.encode(own) for own in (DATA, turned))
    assert np.allclose(one, other) and one.shape == (32, 4 * 3 * 28)
    assert accuracy(replace(DATA, samples=DATA.samples - 50), "nmf", preprocess="local", rank=4) > 90


def test_a_step_before_the_map_sees_no_test_image():
    (task,) = tasks_of(DATA, "drnmf")
    samples = DATA.samples.copy()
    samples[task.split.indices(DATA, task.config.protocol)[1]] **= 2
    one, other = (
        arrays_of(scored(own, "drnmf", preprocess="scale+local", blocks="2x1")[0].model)
        for own in (DATA, replace(DATA, samples=samples))
    )
    assert all(np.array_equal(one[name], other[name]) for name in one)


def test_a_steps_parameter_is_an_axis_where_that_step_is():
    points = parse({"method": "raw", "preprocess": ["none", "local"], "set": {"local.cell": [2, 3]}}).points
    assert [point.params for point in points] == [{}, {}, {"local.cell": 2}, {"local.cell": 3}]
    keys = {tasks_of(DATA, "raw", own, preprocess="local")[0].key for own in ({}, {"local.cell": 4}, {"local.cell": 3})}
    assert len(keys) == 2
    for given, message in (({"local.cell": 3}, "nothing has --preprocess local"), ({"local.cel": 3}, "local.cell")):
        with pytest.raises(InputError, match=message):
            parse({"method": "raw", "set": given})


@pytest.mark.parametrize(
    ("data", "typed", "message"),
    [
        (build_dataset(*blobs()), {}, "need images"),
        (DATA, {"blocks": "5x1"}, "maps of 4 × 3"),
        (DATA, {"preprocess": "local+local"}, "can't follow"),
        (DATA, {"task": "reconstruct"}, "can't be undone"),
        (replace(DATA, samples=np.where(DATA.samples > 140, np.nan, DATA.samples)), {}, "missing values"),
    ],
)
def test_what_cannot_be_mapped_is_refused(data, typed, message):
    with pytest.raises(InputError, match=message):
        tasks_of(data, "nmf", **{"preprocess": "local"} | typed)


@pytest.mark.slow
def test_the_other_commands_take_a_model_on_maps(nmf, tmp_path):
    data = ("--data", save_images(tmp_path / "faces", DATA), "--size", "native", "--preprocess", "local")
    nmf("fit", *data, "--rank", 4, "-o", "m.npz", "--plot", "m.png")
    assert np.min(json.loads(nmf("transform", "m.npz", "faces", "--json").stdout)["codes"]) >= 0
    assert len(json.loads(nmf("inspect", "m.npz", "-o", "page", "--json").stdout)["components"]) == 4
    assert json.loads(nmf("rank", *data, "--rank", "2-6", "--restarts", 3, "--json").stdout)["suggested"] == 4
    assert "can't be undone" in nmf("reconstruct", "m.npz", "faces", "-o", "out", code=2).stderr


@pytest.mark.slow
def test_the_stack_holds_up_under_occlusion(raw):
    faces = sources.find("pie", ReadOptions())
    faces = replace(faces.take(np.flatnonzero(faces.labels < 20)), class_names=faces.class_names[:20])
    assert accuracy(faces, "deep-drnmf", occlude=0.3) > 97 > 85 > accuracy(faces, "drnmf", occlude=0.3)
