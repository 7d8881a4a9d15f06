"""What a release stored must open, whole, in every later one. Each format's folder is written once, from
made-up data, and never changed."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nmfcli.core.errors import InputError
from nmfcli.core.files import write_arrays
from nmfcli.data import sources
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines.model import load_model
from nmfcli.report.gather import gather
from nmfcli.report.write import write_report

FIRST = Path(__file__).with_name("1")
EXPECTED = json.loads((FIRST / "expected.json").read_text())


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NMF_DATA_DIR", str(shutil.copytree(FIRST / "data", tmp_path / "data")))


@pytest.mark.parametrize("name", EXPECTED["sets"])
def test_a_prepared_set(name):
    data = sources.find(name, ReadOptions())
    assert [data.describe(), data.digest, list(data.sample_names)] == EXPECTED["sets"][name]
    assert all(len(clip.frames()) == 8 for clip in getattr(data, "clips", ()))


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_model(name, request):
    if name in ("lstm", "network"):
        request.getfixturevalue("torch")
    model, expected = load_model(FIRST / "models" / f"{name}.npz"), EXPECTED["models"][name]
    predictor = model.predictor
    if name == "network":
        predictor = replace(predictor, network=replace(predictor.network, name=str(FIRST / "network")))
    data = model.read([expected["set"]], ReadOptions())
    assert [model.about.class_names[i] for i in predictor.predict(data)] == expected["labels"]
    np.testing.assert_allclose(
        predictor.predict_proba(data)[0], expected["evidence"], atol=1e-2 if data.kind == "video" else 1e-4
    )


def test_results(tmp_path):
    results = gather(FIRST / "results")
    assert [row.scores for row in results.rows] == EXPECTED["scores"] and results.counts["failed"] == 1
    assert write_report(results, ["html"], tmp_path)[0].stat().st_size > 10_000


def test_a_model_from_a_newer_release_is_named_as_such(tmp_path):
    write_arrays(tmp_path / "model.npz", "model", 99, {}, {})
    with pytest.raises(InputError, match="newer nmfcli"):
        load_model(tmp_path / "model.npz")
