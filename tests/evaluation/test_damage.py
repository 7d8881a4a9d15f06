"""Corruptions, the task `reconstruct`, gaps in an evaluation, and preprocessing."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array, issparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

from nmfcli.core.arrays import dense
from nmfcli.core.errors import InputError
from nmfcli.data.dataset import build_dataset
from nmfcli.evaluation import corruptions
from nmfcli.learners.steps import STEPS, UnitLength
from nmfcli.runner.experiment import parse
from tests.solvers.test_losses import planted
from tests.support import accuracy, arrays_of, blobs, pictures, scored, tasks_of

DATA = pictures(shape=(20, 20))


def error(data, method, **typed):
    return scored(data, method, task="reconstruct", **typed)[0].result.scores["error"]


def damaged(data, corrupt, repeat=0):
    task = tasks_of(data, "raw", task="reconstruct", corrupt=corrupt, repeats=2)[repeat]
    return corruptions.damaged(data, np.arange(len(data)), task.config.protocol, (0, *task.split.identifier)).samples


@pytest.mark.parametrize(("corrupt", "share"), [("salt-pepper:0.2", 0.2), ("missing:0.3", 0.3), ("block:0.09", 0.09)])
def test_a_corruption_strikes_its_share_anew_in_each_repeat(corrupt, share):
    first, again, second = (damaged(DATA, corrupt, i) != DATA.samples for i in (0, 0, 1))
    assert first.mean() == pytest.approx(share, abs=0.003)
    assert np.array_equal(first, again) and not np.array_equal(first, second)


def test_salt_and_pepper_are_the_ends_and_gaussian_noise_is_a_share_of_the_peak():
    struck, peak = damaged(DATA, "salt-pepper:0.2"), DATA.samples.max()
    assert set(struck[struck != DATA.samples]) == {0, peak}
    assert np.std(damaged(DATA, "gaussian:0.01") - DATA.samples) == pytest.approx(0.01 * peak, rel=0.05)


def test_the_error_is_against_the_clean_data_and_over_the_gaps_alone():
    clean, noisy, holed = DATA.samples, damaged(DATA, "salt-pepper:0.2"), damaged(DATA, "missing:0.3")
    expected = 100 * np.linalg.norm(noisy - clean) / np.linalg.norm(clean)
    assert error(DATA, "raw", corrupt="salt-pepper:0.2") == pytest.approx(expected, rel=1e-4)
    gaps = np.isnan(holed)
    expected = 100 * np.linalg.norm((np.nanmean(holed, axis=0) - clean)[gaps]) / np.linalg.norm(clean[gaps])
    assert error(DATA, "raw", corrupt="missing:0.3", normalize="none") == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("method", ["raw", "pca", "nmf", "kl-nmf", "gnmf", "dsnmf"])
@pytest.mark.parametrize("steps", [{}, {"preprocess": "log1p+scale"}, {"normalize": "none", "preprocess": "tfidf"}])
def test_hidden_values_reach_no_model(method, steps):
    gaps = np.isnan(damaged(DATA, "missing:0.3"))
    other = replace(DATA, samples=np.where(gaps, 1e4, DATA.samples).astype(DATA.samples.dtype))
    first, second = (
        scored(own, method, task="reconstruct", corrupt="missing:0.3", rank=4, **steps)[0] for own in (DATA, other)
    )
    np.testing.assert_equal(arrays_of(first.model), arrays_of(second.model))
    assert first.result.scores["error"] < 60 < second.result.scores["error"]


@pytest.mark.parametrize("corrupt", ["salt-pepper:0.2", "gaussian:0.1", "missing:0.3"])
def test_a_test_sample_does_not_set_the_damage_of_the_training_samples(corrupt):
    task = tasks_of(DATA, "nmf", corrupt=corrupt)[0]
    samples = DATA.samples.copy()
    samples[task.split.indices(DATA, task.config.protocol)[1]] *= 50
    first, second = (scored(own, "nmf", corrupt=corrupt, rank=4)[0] for own in (DATA, replace(DATA, samples=samples)))
    np.testing.assert_equal(arrays_of(first.model), arrays_of(second.model))


@pytest.mark.parametrize("encoder", ["pinv", "nnls", "regression", "robust"])
def test_every_encoder_takes_gaps_and_outliers(encoder):
    data = pictures(each=20, shape=(20, 20))
    assert accuracy(data, "dsnmf", rank=4, corrupt="missing:0.5", encoder=encoder) == 100
    assert accuracy(data, "dsnmf", rank=4, corrupt="salt-pepper:0.2", loss="cauchy", encoder=encoder) == 100


def test_a_robust_loss_denoises_unlabelled_data():
    data = build_dataset(planted(), None)
    plain, robust = (error(data, "nmf", rank=4, corrupt="salt-pepper:0.1", loss=own) for own in ("frobenius", "cauchy"))
    assert robust < 5 and plain > 20


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"corrupt": "block:0.1"}, "images"),
        ({"corrupt": "salt:0.1"}, "salt-pepper"),
        ({"corrupt": "missing:20"}, "missing"),
        ({"preprocess": "log"}, "log1p"),
        ({"loss": "beta:9"}, "from −1 to 3"),
        ({"task": "reconstruct", "train": 3}, "--train"),
    ],
)
def test_refusals(typed, message):
    with pytest.raises(InputError, match=message):
        tasks_of(build_dataset(*blobs()), "nmf", **parse({"data": "digits", "method": "nmf"} | typed).points[0].typed)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("log1p", lambda train, new: np.log1p(new)),
        ("tfidf", lambda train, new: TfidfTransformer(norm=None).fit(train).transform(new).toarray()),
        ("scale", lambda train, new: StandardScaler(with_mean=False).fit(train).transform(new)),
    ],
)
def test_a_step_equals_its_reference_and_can_be_undone(form, name, reference):
    counts = np.random.default_rng(0).poisson(0.8, (40, 9)).astype(float)
    counts[:30, 2] = 0
    step, new = STEPS[name](form(counts[:30])), form(counts[30:])
    assert issparse(step(new)) == issparse(new)
    np.testing.assert_allclose(dense(step(new)), reference(counts[:30], counts[30:]))
    np.testing.assert_allclose(step.undo(dense(step(new)), new), counts[30:])


def test_gaps_do_not_inflate_a_sample_of_unit_length():
    np.testing.assert_allclose(UnitLength()(np.array([[3, np.nan, 3, np.nan]])), [[0.5, np.nan, 0.5, np.nan]])
