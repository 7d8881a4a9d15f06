"""What users of scikit-learn expect, and `nmfcli.load`."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import kl_div
from sklearn.model_selection import GridSearchCV

import nmfcli
from tests.count_tables import COUNTS, DRAW, KNOWN, NAMES, write
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("options", [{}, {"loss": "kl"}, {"encoder": "pinv"}, {"loss": "huber"}])
@pytest.mark.parametrize("how", ["set", "in place", "unfitted"])
def test_transform_uses_the_components_that_were_set(options, how):
    model = nmfcli.NMF(4, max_iter=3, **options)
    if how != "unfitted":
        model.fit(DRAW.samples[:, ::-1])
    if how == "in place":
        model.components_[:] = DRAW.basis
    else:
        model.components_ = DRAW.basis
    codes = model.transform(DRAW.clean)
    np.testing.assert_allclose(codes, DRAW.codes, atol=0.01 * DRAW.codes.mean())
    np.testing.assert_allclose(model.inverse_transform(codes), codes @ DRAW.basis)


def test_components_that_are_set_may_have_another_rank_but_not_another_width():
    model = nmfcli.NMF(2).fit(DRAW.samples)
    model.components_ = DRAW.basis
    assert model.transform(DRAW.samples).shape == (60, 4) and len(model.get_feature_names_out()) == 4
    model.components_ = DRAW.basis.T
    with pytest.raises(ValueError, match="components × features"):
        model.transform(DRAW.samples)


def test_a_regression_that_was_learnt_for_other_components_is_refused():
    model = nmfcli.NMF(4, encoder="regression").fit(DRAW.samples)
    model.components_ = DRAW.basis
    with pytest.raises(ValueError, match='encoder="nnls"'):
        model.transform(DRAW.samples)


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_a_custom_start_goes_on_from_where_it_is(loss):
    done = nmfcli.NMF(4, loss=loss).fit(DRAW.samples)
    start = {"W": done.coefficients_[:, ::-1] / 50, "H": 50 * done.components_[::-1]}
    copies = {name: factor.copy() for name, factor in start.items()}
    again = nmfcli.NMF(init="custom", loss=loss, max_iter=1).fit(DRAW.samples, **start)
    assert again.objective_[-1] == pytest.approx(done.objective_[-1], rel=1e-2)
    np.testing.assert_allclose(again.components_, done.components_[::-1], atol=1e-3)
    assert all(np.array_equal(start[name], copies[name]) for name in start)


@pytest.mark.parametrize(
    ("options", "start", "message"),
    [
        ({"init": "custom"}, {}, "needs the basis"),
        ({}, {"H": DRAW.basis}, 'need init="custom"'),
        ({"init": "custom"}, {"H": DRAW.basis, "W": DRAW.codes.T}, "samples × rank"),
        ({"init": "start.csv"}, {}, "unknown init"),
        ({"known_basis": -DRAW.basis}, {}, "negative"),
    ],
)
def test_a_wrong_start_is_named(options, start, message):
    with pytest.raises(ValueError, match=message):
        nmfcli.NMF(**options).fit(DRAW.samples, **start)


def test_a_data_frame_of_known_components_is_matched_by_name_and_names_the_output():
    model = nmfcli.NMF(known_basis=KNOWN.T.iloc[::-1]).set_output(transform="pandas")
    codes = model.fit_transform(COUNTS)
    assert list(codes) == NAMES and np.array_equal(model.components_, KNOWN.values)
    np.testing.assert_allclose(model.amounts(COUNTS).sum(axis=1), COUNTS.sum(axis=1))
    np.testing.assert_allclose(model.shares(COUNTS).sum(axis=1), 1)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_the_score_is_minus_a_samples_mean_loss(form):
    for loss, formula in (("frobenius", lambda x, y: (x - y) ** 2), ("kl", kl_div)):
        model = nmfcli.NMF(4, loss=loss).fit(DRAW.samples[:40])
        fitted = model.inverse_transform(model.transform(DRAW.samples[40:]))
        expected = -formula(DRAW.samples[40:], fitted).sum() / 20
        assert model.score(form(DRAW.samples[40:])) == pytest.approx(expected, rel=1e-4)


def test_a_search_needs_no_scorer():
    assert GridSearchCV(nmfcli.NMF(4), {"l1": [0.2, 0]}, cv=2).fit(DRAW.samples).best_params_ == {"l1": 0}


@pytest.mark.slow
def test_a_loaded_model_gives_what_the_command_gives(command):
    write()
    command("fit --data x.csv --rank 4 --preprocess scale --normalize l2 -o m.npz")
    model = nmfcli.load("m.npz")
    shuffled = COUNTS.iloc[:, ::-1].assign(note="text")
    for units, method in (("codes", model.transform), ("amounts", model.amounts), ("shares", model.shares)):
        expected = command(f"transform m.npz x.csv --units {units}")[units]
        for given in (COUNTS.values, csr_array(COUNTS.values), shuffled, "x.csv"):
            np.testing.assert_allclose(method(given), expected, atol=1e-8)
    seen = nmfcli.unit_rows((COUNTS / COUNTS.std(ddof=0)).values)
    residual = seen - model.inverse_transform(model.transform(COUNTS))
    assert model.score(COUNTS) == pytest.approx(-np.sum(residual**2) / 60)
    with pytest.raises(ValueError, match="lacks 1 of the 40"):
        model.transform(COUNTS.drop(columns="g3"))
    with pytest.raises(AttributeError):
        model.components_ = DRAW.basis


@pytest.mark.slow
def test_a_loaded_model_predicts(command):
    X, y = blobs(noise=0.1)
    labels = np.array(["cat", "dog", "eel"])[y]
    pd.DataFrame(X).add_prefix("x").assign(label=labels).to_csv("x.csv", index=False)
    command("fit --data x.csv --rank 3 -o m.npz")
    assert list(nmfcli.load("m.npz").predict(X)) == list(labels)
