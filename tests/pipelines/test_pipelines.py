from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from nmfcli.core.errors import InputError, Unavailable
from nmfcli.data import sources
from nmfcli.data.dataset import Layout, build_dataset
from nmfcli.features import network
from nmfcli.models.model import fit_model, load_model
from nmfcli.options.reading import ReadOptions
from nmfcli.pipelines import blocks, catalogue
from nmfcli.selection.defaults import choose_candidates
from tests.conftest import skip_outside_ci
from tests.support import accuracy, blobs, pictures, scored

DATA = pictures()
NAMES = [method.name for method in catalogue.BUILT_IN if "matrices" in getattr(method, "takes", ["matrices"])]
NAMES = [name for name in NAMES if not catalogue.declaration(name).only_clusters]


def fitted(data, method, params=None, **typed):
    return fit_model(data, choose_candidates(method, {"max_iter": 20} | typed, params or {}, data, len(data)), 0)


@pytest.mark.parametrize(
    ("method", "params", "typed"),
    [(name, {}, {"blocks": grid}) for name in NAMES for grid in (None, "2x3+whole")]
    + [
        ("nmf", {}, {"encoder": "robust"}),
        ("kl-nmf", {}, {"encoder": "nnls", "classifier": "logistic"}),
        ("deep-drnmf", {"depth": 3, "widths": "8-6-4"}, {}),
    ],
)
def test_a_saved_model_gives_the_same_codes_and_labels(tmp_path, method, params, typed):
    train, new = DATA.take(np.flatnonzero(np.arange(32) % 4)), DATA.take(np.arange(0, 32, 4))
    model = fitted(train, method, params, rank=5, **typed)
    model.save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.about == model.about
    assert np.array_equal(loaded.predictor.encode(new), model.predictor.encode(new))
    assert np.array_equal(loaded.predictor.predict(new.unlabelled()), new.labels)


@pytest.mark.parametrize("by_columns", [False, True])
def test_blocks_cover_an_image_that_is_no_multiple_of_the_grid(by_columns):
    layout = Layout(42 * 30, (42, 30), by_columns)
    found = blocks.regions(layout, "4x4")
    assert sorted(np.concatenate([region.ravel() for region in found])) == list(range(1260))
    assert {region.shape for region in found} == {(11, 8), (11, 7), (10, 8), (10, 7)}
    assert np.array_equal(found[0], layout.pixels[:11, :8])


@pytest.mark.parametrize("method", ["drnmf", "nmf", "nedmf", "lda", "deep-drnmf"])
def test_black_blocks_have_no_say(method):
    samples = DATA.samples.reshape(-1, 12, 10).copy()
    samples[:, :6, :5] = 0
    model = fitted(
        replace(DATA, samples=samples.reshape(32, -1)).take(np.arange(1, 32, 2)), method, blocks="2x2", rank=4
    )
    samples[:, 6:] = 0
    samples[0] = 0
    queries = replace(DATA, samples=samples.reshape(32, -1))
    assert np.array_equal(model.predictor.predict(queries)[1:], DATA.labels[1:])
    assert np.allclose(model.predictor.predict_proba(queries)[0], 0.25)


@pytest.mark.parametrize("method", ["nmf", "kl-nmf", "gnmf", "dsnmf", "raw", "pca", "lda", "ridge"])
def test_sparse_data_stays_sparse(monkeypatch, tmp_path, method):
    samples, labels = blobs(features=60, noise=0.3)
    data = build_dataset(csr_array(samples * (samples > 0.5)), labels)
    to_array = csr_array.toarray

    def guarded(matrix, *args, **kwargs):
        assert matrix.shape[1] != 60 or matrix.shape[0] <= 2, "more than a block of the samples was made dense"
        return to_array(matrix, *args, **kwargs)

    monkeypatch.setattr(csr_array, "toarray", guarded)
    monkeypatch.setattr("nmfcli.core.blocks.BLOCK_ENTRIES", 1)
    monkeypatch.setattr("nmfcli.solvers.coding.MIN_WEIGHTED_ROWS", 2)
    for encoder in catalogue.declaration(method).encoders or ["pinv"]:
        one = scored(data, method, rank=3, encoder=encoder)[0]
        one.model.save(tmp_path / "model.npz")
        new = one.result.queries
        assert one.result.scores["accuracy"] > 80
        assert np.mean(load_model(tmp_path / "model.npz").predictor.predict(data)[new] == labels[new]) > 0.8
    if not catalogue.declaration(method).supervised:
        assert accuracy(data, method, task="cluster") > 80


@pytest.mark.parametrize(
    ("method", "params", "typed", "data", "message"),
    [
        ("nmf", {}, {"rank": 33}, DATA, "limit is 32"),
        ("nmf", {}, {"rank": 10, "blocks": "4x3"}, DATA, "limit is 9"),
        ("nmf", {}, {"blocks": "13x1"}, DATA, "don't fit"),
        ("nmf", {}, {"blocks": "2x2"}, build_dataset(*blobs()), "needs images"),
        ("dsnmf", {}, {}, DATA.unlabelled(), "supervised"),
        ("lnmf", {}, {"solver": "hals"}, DATA, "no solver 'hals'"),
        ("deep-drnmf", {"widths": "8-6-4"}, {}, DATA, "set depth=3"),
        ("ptl-ltm", {}, {}, DATA, "takes video"),
        ("dsnmf", {}, {"solver": "mu"}, build_dataset(np.ones((4, 20_000)), [0, 0, 1, 1]), "limit is 16,384 features"),
        (
            "nmf",
            {},
            {},
            build_dataset(np.array([[1, 2], [3, -0.001]])),
            r"1 negative.*-0.001.*row 2, column 2(.|\n)*--negatives clip.*semi-nmf",
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused(method, params, typed, data, message):
    with pytest.raises(InputError, match=message):
        choose_candidates(method, typed, params, data, len(data))


@pytest.fixture
def faces(raw, torch):
    try:
        network.locate(network.DEFAULT_NETWORK)
    except Unavailable:
        skip_outside_ci("the default network is not cached: run make deep")
    return sources.find("orl", ReadOptions(size="native")).take(np.array([0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23]))


@pytest.mark.slow
def test_the_real_network_runs_once_an_image_and_never_lends_clean_features_to_an_occluded_one(
    faces, monkeypatch, tmp_path
):
    faces, counts, run = replace(faces, class_names=faces.class_names[:3]), [], network.Network._run
    monkeypatch.setattr(network.Network, "_run", lambda self, images: counts.append(len(images)) or run(self, images))
    outcomes = scored(faces, "dnn-drnmf", repeats=2) + scored(faces, "dnn-raw")
    assert sum(counts) == 12 and all(one.result.scores["accuracy"] > 80 for one in outcomes)
    scored(faces, "dnn-drnmf", occlude=0.3)
    assert sum(counts) == 18
    outcomes[0].model.save(tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").predictor.encode(faces).shape == (12, 3)
    features = outcomes[2].model.predictor.encode(faces)
    assert features.shape[1] >= 384 and features.min() >= 0


def test_a_network_from_a_folder_is_known_by_its_weights(faces, torch, tmp_path):
    from transformers import ResNetConfig, ResNetModel

    for name in ("a", "b"):
        ResNetModel(ResNetConfig(embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1])).save_pretrained(
            tmp_path / name
        )
    versions = [choose_candidates("dnn-raw", {}, {"network": str(tmp_path / name)}, faces, 12).version for name in "ab"]
    assert versions[0] != versions[1]
    codes = fitted(faces, "dnn-raw", {"network": str(tmp_path / "a"), "side": 32}).predictor.encode(faces)
    step = fitted(faces, "raw", {"network": str(tmp_path / "a"), "network.side": 32}, preprocess="network")
    assert codes.shape == (12, 4 * 4 * 24) and np.array_equal(step.predictor.encode(faces), codes)
    with pytest.raises(Unavailable, match="NMF_OFFLINE"):
        network.locate("nobody/nothing")
