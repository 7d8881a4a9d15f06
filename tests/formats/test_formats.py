"""What a release stored must open, whole, in every later one. Each format's folder is written once, from
made-up data, and never changed."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nmfcli
from nmfcli.core.errors import InputError
from nmfcli.core.files import write_arrays
from nmfcli.data import sources
from nmfcli.models.model import load_model
from nmfcli.options.reading import ReadOptions
from nmfcli.report.gather import gather
from nmfcli.report.model.components import Components
from nmfcli.report.write import write_report

HERE = Path(__file__).parent
EXPECTED = {version: json.loads((HERE / version / "expected.json").read_text()) for version in "12345"}


def every(kind):
    return pytest.mark.parametrize(("version", "name"), [(v, name) for v in EXPECTED for name in EXPECTED[v][kind]])


@pytest.fixture
def folder(version, tmp_path, monkeypatch):
    monkeypatch.setenv("NMF_DATA_DIR", str(shutil.copytree(HERE / version / "data", tmp_path / "data")))
    return HERE / version


@every("sets")
def test_a_prepared_set(folder, version, name):
    data = sources.find(name, ReadOptions())
    assert [data.describe(), data.digest, list(data.sample_names)] == EXPECTED[version]["sets"][name]
    assert [len(clip.frames()) for clip in getattr(data, "clips", ())] == ([8] * 4 if name == "clips" else [])


@pytest.mark.parametrize("version", ["2"])
def test_names_unused_columns_and_a_division(folder):
    data = sources.find("divided", ReadOptions(groups="batch"))
    assert data.layout.feature_names == tuple(f"gene{i}" for i in range(6)) and list(data.splits) == ["given"]
    assert list(data.groups[:4]) == [0, 2, 2, 0]
    about = load_model(folder / "models/steps.npz").about
    assert about.layout.feature_names == data.layout.feature_names and set(about.sample_names) == set(data.sample_names)


@every("models")
def test_a_model(folder, version, name, request):
    if name in ("lstm", "network"):
        request.getfixturevalue("torch")
    model, expected = load_model(folder / "models" / f"{name}.npz"), EXPECTED[version]["models"][name]
    predictor = model.predictor
    if name == "network":
        predictor = replace(predictor, mapper=replace(predictor.mapper, name=str(folder / "network")))
    data = model.read([expected["set"]], ReadOptions())
    assert [model.about.class_names[i] for i in predictor.predict(data)] == expected["labels"]
    # Optical flow differs between machines. The β codes on record for `gaps` are 2e-4 short of their minimum.
    tolerance = 1e-2 if data.kind == "video" else 3e-4 if name == "gaps" else 1e-4
    np.testing.assert_allclose(predictor.predict_proba(data)[0], expected["evidence"], atol=tolerance)
    if "confidences" in expected:
        found = model.calibration(predictor.predict_proba(data))[0]
        np.testing.assert_allclose(found, expected["confidences"], atol=10 * tolerance)
        assert not model.calibration.rejects(predictor, data, 0).any()


@pytest.mark.parametrize(("version", "failed"), [("1", 1), ("2", 0), ("3", 0), ("4", 0), ("5", 0)])
def test_results(folder, version, failed, tmp_path):
    results = gather(folder / "results")
    assert [row.scores for row in results.rows] == EXPECTED[version]["scores"] and results.counts["failed"] == failed
    assert write_report(results, ["html"], tmp_path)[0].stat().st_size > 10_000


@pytest.mark.parametrize("version", ["5"])
@pytest.mark.parametrize("name", ["known", "agreed", "unmixed"])
def test_amounts_names_stability_and_a_scene(folder, version, name):
    expected = EXPECTED[version]["models"][name]
    saved = nmfcli.load(folder / "models" / f"{name}.npz")
    parts = Components.of(saved.model)
    np.testing.assert_allclose(saved.amounts("scene")[0], expected["amounts"], rtol=1e-4)
    np.testing.assert_allclose(parts.sizes[0], expected["training_amounts"])
    assert [[entry["name"], entry.get("stability")] for entry in parts.json_entries(1)] == expected["components"]
    assert saved.model.about.scene.shape == sources.find("scene", ReadOptions()).scene.shape == (3, 6)


def test_a_model_from_a_newer_release_is_named_as_such(tmp_path):
    write_arrays(tmp_path / "model.npz", "model", 99, {}, {})
    with pytest.raises(InputError, match="newer nmfcli"):
        load_model(tmp_path / "model.npz")
