"""What users tell of their values: uncertainties, unknown zeros and absent features. And the advice that they get."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite
from scipy.sparse import csr_array
from sklearn.datasets import load_iris, load_wine

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.data.dataset import build_dataset
from nmfcli.data.unknown_values import with_features
from nmfcli.models.model import fit_model, with_calibration
from nmfcli.options.reading import ReadOptions
from nmfcli.selection.advice import advice
from nmfcli.selection.defaults import choose_candidates
from tests.solvers.test_losses import off, planted
from tests.truth.test_fits import uncertain

CLEAN, SAMPLES, DEVIATIONS = uncertain()
SPECIES = list("ABCDEFGHIJKL")
DAYS = pd.Index([f"day {number}x" for number in range(60)], name="sample")


def model_of(data, method="nmf", **typed):
    return fit_model(data, choose_candidates(method, {"rank": 3} | typed, {}, data, len(data)), 0, any_encoder=True)


@pytest.fixture
def deviations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(SAMPLES, DAYS, SPECIES).to_csv("x.csv")
    return pd.DataFrame(DEVIATIONS, DAYS, SPECIES)


def test_uncertainties_from_the_file_to_the_codes(nmf, deviations):
    deviations.iloc[::-1, ::-1].to_csv("u.csv")
    fitted = nmf("fit", "--data", "x.csv", "--uncertainty", "u.csv", "--rank", 3, "-o", "m.npz", "--json")
    loss = json.loads(fitted.stdout)["weighted_loss"]
    assert loss < np.sum(((SAMPLES - CLEAN) / DEVIATIONS) ** 2) and "--preprocess" not in fitted.stderr
    nmf("reconstruct", "m.npz", "x.csv", "--uncertainty", "u.csv", "-o", "fit.npy")
    assert np.sum(((SAMPLES - np.load("fit.npy")) / DEVIATIONS) ** 2) == pytest.approx(loss, rel=0.01)


def test_new_samples_without_uncertainties_get_the_features_typical_ones(deviations):
    deviations.to_csv("u.csv")
    model = model_of(sources.find("x.csv", ReadOptions(uncertainty="u.csv"))).with_encoder(None)
    for options, most in ((ReadOptions(uncertainty="u.csv"), 0.02), (ReadOptions(), 0.05)):
        fitted = model.predictor.encode(model.read(["x.csv"], options)) @ model.predictor.basis
        assert np.median(np.abs(fitted / CLEAN - 1)[:, :4]) < most


def test_uncertainties_may_be_an_array_beside_the_data_and_are_kept_by_prepare(deviations, tmp_path):
    np.savez("both.npz", X=SAMPLES.T, sigma=DEVIATIONS.T)
    sources.prepare("weighed", tmp_path / "both.npz", ReadOptions(uncertainty="both.npz:sigma", samples="columns"))
    np.testing.assert_array_equal(sources.find("weighed", ReadOptions()).uncertainty, DEVIATIONS)
    with pytest.raises(InputError, match="the data itself"):
        sources.find("both.npz", ReadOptions(uncertainty="both.npz"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.assign(C=0.0), r"60 values of 0.*row 1 \('day 0x'\), column 3 \('C'\)"),
        (lambda table: table.assign(C=table.C.shift()), "1 value of 0, below 0 or missing"),
        (lambda table: table.iloc[1:], "59 × 12"),
        (lambda table: table.drop(columns="C"), "lacks 1 of the 12 features"),
        (lambda table: table.rename(index={"day 3x": "night"}), "no row for the sample 'day 3x'"),
    ],
)
def test_uncertainties_that_do_not_fit_are_refused(deviations, spoil, message):
    spoil(deviations).to_csv("u.csv")
    with pytest.raises(InputError, match=message):
        sources.find("x.csv", ReadOptions(uncertainty="u.csv"))


@pytest.mark.parametrize(("method", "typed"), [("nmf", {"preprocess": "scale"}), ("kl-nmf", {}), ("cf", {})])
def test_a_fit_that_would_misuse_uncertainties_is_refused(method, typed):
    with pytest.raises(InputError, match="uncertainties"):
        model_of(replace(build_dataset(SAMPLES), uncertainty=DEVIATIONS), method, **typed)


def test_ratings_are_asked_about_and_then_filled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = planted(60, 40, 3)
    is_rated = np.random.default_rng(0).random(truth.shape) < 0.4
    mmwrite("ratings.mtx", csr_array(truth * is_rated))
    with pytest.raises(InputError, match="--zeros missing"):
        sources.find("ratings.mtx", ReadOptions(missing="ignore"))
    assert not sources.find("ratings.mtx", ReadOptions(missing="ignore", zeros="keep")).has_gaps
    model = model_of(sources.find("ratings.mtx", ReadOptions(zeros="missing")))
    fitted = model.predictor.reconstruct(model.read(["ratings.mtx"], ReadOptions()))
    assert off(fitted[~is_rated], truth[~is_rated]) < 0.02


@pytest.mark.parametrize("turn", [lambda table: table, lambda table: table.T], ids=["as is", "turned"])
def test_new_samples_may_lack_features(tmp_path, monkeypatch, turn):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(planted(60, 12, 3), DAYS, SPECIES)
    table.to_csv("all.csv")
    turn(table.iloc[:, :1:-1].assign(other=1.0)).to_csv("fewer.csv")
    model = model_of(sources.find("all.csv", ReadOptions())).with_encoder(None)
    with pytest.raises(InputError, match=r"lacks 2 of the 12 features.*--missing ignore"):
        model.read(["fewer.csv"], ReadOptions())
    whole, fewer = model.read(["all.csv"], ReadOptions()), model.read(["fewer.csv"], ReadOptions(missing="ignore"))
    assert off(model.predictor.encode(fewer), model.predictor.encode(whole)) < 0.01
    assert "lacks 2 of the model's 12 features" in fewer.describe()
    assert not model.read(["fewer.csv"], ReadOptions(missing="zero")).samples[:, :2].any()


def test_sparse_samples_that_lack_features_stay_sparse():
    found = with_features(build_dataset(csr_array([[1.0, 0], [0, 2]])), [1, None, 0], np.nan).samples
    np.testing.assert_array_equal(found.toarray(), [[0, np.nan, 1], [2, np.nan, 0]])


def test_confidences_are_calibrated_where_many_samples_are_the_same():
    rng = np.random.default_rng(0)
    samples = rng.integers(2, size=(900, 4)).astype(float)
    labels = (samples[:, 0] + (rng.random(900) < 0.12)).astype(int) % 2
    train, test = build_dataset(samples[:300], labels[:300]), build_dataset(samples[300:])
    model = with_calibration(model_of(train), train)
    chosen = model.predictor.predict(test)
    confidences = model.calibration(model.predictor.predict_proba(test))[np.arange(600), chosen]
    assert np.array_equal(chosen, samples[300:, 0])
    assert abs(confidences.mean() - np.mean(samples[:300, 0] == labels[:300])) < 0.05  # as often right as in training


def advice_on(data, method="nmf", **typed):
    return advice(data, choose_candidates(method, typed, {}, data, len(data)).recipe, typed) or ""


def test_advice_comes_where_the_data_calls_for_it_and_the_user_chose_nothing():
    wine, counts = build_dataset(load_wine().data), sources.find("planted-counts", ReadOptions())
    assert "--preprocess scale" in advice_on(wine) and "--loss kl" in advice_on(counts)
    assert "--method kl-nmf" in advice_on(counts, "cf")
    assert not advice_on(wine, preprocess="none") and not advice_on(counts, loss="frobenius")
    assert not advice_on(counts, "kl-nmf") and not advice_on(counts, "pca")
    assert not advice_on(build_dataset(load_iris().data)) and not advice_on(
        build_dataset(np.ceil(5 * np.random.default_rng(0).random((30, 9))))
    )
    for name in ("digits", "planted-spectra", "planted-mixtures"):
        assert not advice_on(sources.find(name, ReadOptions()))
