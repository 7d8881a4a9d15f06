"""The standard controls, and the steps and the distance that they need."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from nmfcli.core.errors import InputError
from nmfcli.data.dataset import Layout
from nmfcli.evaluation.controls import DataTraits, standard_controls
from nmfcli.learners.restoring import Interpolate, Median, fit_extremes, fit_impute
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.solvers.neighbours import distance_blocks
from tests.support import pictures, scored

IMAGES = DataTraits("images", side=32)
TABLE = DataTraits("matrices")


@pytest.mark.parametrize(
    ("data", "protocol", "wanted", "unwanted"),
    [
        (IMAGES, {}, ["raw", "pca", "lda", "ridge"], "preprocess"),
        (IMAGES, {"corrupt": "salt-pepper:0.2"}, ["ridge preprocess=median median.size=3"], "impute"),
        (IMAGES, {"corrupt": "salt-pepper:0.2"}, ["raw classifier=knn distance=manhattan"], "spectral"),
        (IMAGES, {"corrupt": "missing:0.3"}, ["ridge preprocess=interpolate"], "median"),
        (IMAGES, {"occlude": 0.3}, ["ridge blocks=4x4"], "median"),
        (TABLE, {"corrupt": "missing:0.3"}, ["ridge preprocess=impute"], "interpolate"),
        (TABLE, {"corrupt": "salt-pepper:0.2"}, ["ridge preprocess=extremes+impute"], "median"),
        (TABLE, {"labelled": 0.1}, ["lda", "ridge", "label-spreading"], "spectral"),
        (TABLE, {"task": "cluster"}, ["raw", "pca", "spectral"], "ridge"),
        (TABLE, {"task": "cluster", "labelled": 0.1}, ["lda", "ridge", "label-spreading"], "manhattan"),
        (TABLE, {"task": "reconstruct"}, ["pca"], "raw"),
        (TABLE, {"task": "recover"}, ["kmeans", "purest", "ica"], "raw"),
    ],
)
def test_the_controls_suit_the_protocol_and_the_data(data, protocol, wanted, unwanted):
    names = list(map(str, standard_controls(data, ProtocolOptions(**protocol))))
    assert set(wanted) <= set(names)
    assert unwanted not in " ".join(names)


@pytest.mark.slow
@pytest.mark.parametrize(
    "protocol",
    [
        {"train": 1},
        {"labelled": 0.2},
        {"tune": True},
        {"corrupt": "salt-pepper:0.2"},
        {"corrupt": "missing:0.2", "task": ["classify", "cluster", "reconstruct"]},
        {"corrupt": "gaussian:0.1", "task": "reconstruct"},
        {"task": "cluster", "labelled": 0.2},
        {"classifier": "logistic", "corrupt": "salt-pepper:0.2"},
    ],
)
@pytest.mark.parametrize("reading", [{}, {"shape": "4x3"}])
def test_every_control_runs_and_the_verdict_misses_none(study, protocol, reading):
    tally = study.run(methods=["controls"], repeats=1, **protocol, **reading)
    assert not tally.causes
    assert all(row.config.control for row in study.rows())
    assert "standard controls" not in study.verdict()


def test_controls_is_no_single_method():
    with pytest.raises(InputError, match="for nmf eval and nmf run"):
        scored(pictures(), "controls")


@pytest.mark.parametrize("by_columns", [False, True])
def test_the_median_and_interpolation_restore_a_ramp(by_columns):
    pixels = Layout(63, (7, 9), by_columns).pixels
    ramp = np.empty((1, 63))
    ramp[0, pixels] = np.tile(np.arange(9.0), (7, 1))
    inner = pixels[1:-1, 1:-1].ravel()
    damaged = ramp.copy()
    damaged[0, [pixels[2, 3], pixels[5, 6]]] = 100
    assert Median(pixels)(damaged)[0, inner] == pytest.approx(ramp[0, inner])
    damaged[damaged == 100] = np.nan
    assert Interpolate(pixels)(damaged) == pytest.approx(ramp)


def test_imputing_takes_its_values_from_the_training_samples_alone():
    training = np.repeat([[1.0, 10], [5, 50]], 5, axis=0)
    queries = np.array([[1.2, np.nan], [1.2, 999], [4.0, np.nan]])
    assert fit_impute(training)(queries)[:, 1] == pytest.approx([10, 999, 50])


def test_extremes_are_those_of_the_training_samples():
    step = fit_extremes(np.array([[0.0, 3], [9, 4]]))
    assert np.isnan(step(np.array([[0.0, 1, 8, 9, 20]]))).tolist() == [[True, False, False, True, True]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_manhattan_distance_is_scipys(form):
    queries, gallery = np.random.default_rng(0).poisson(0.7, (2, 9, 6)).astype(float)
    found = np.vstack([block for _, block in distance_blocks(form(queries), form(gallery), "manhattan")])
    assert found * gallery.max() == pytest.approx(cdist(queries, gallery, "cityblock"))
