"""`minvol-nmf`, and scenes."""

from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from scipy.optimize import minimize

import nmfcli
from nmfcli.core.backend import to_host
from nmfcli.data import sources
from nmfcli.data.dataset import Truth
from nmfcli.evaluation import recovery
from nmfcli.models.model import load_model
from nmfcli.options.reading import ReadOptions
from nmfcli.report.model.components import Components
from nmfcli.report.model.page import model_figure
from nmfcli.report.model.pictures import views
from nmfcli.solvers import nnls
from tests.count_tables import write
from tests.places import every_device, put
from tests.support import scored

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
PURE = 0.3 + RNG.random((4, 30))
ABUNDANCES = RNG.dirichlet([0.4] * 4, 600)
ABUNDANCES = ABUNDANCES[ABUNDANCES.max(axis=1) < 0.8][:300]
MIXED = RNG.normal(ABUNDANCES @ PURE, 0.005)


def angle(model):
    return 100 * recovery.angle(recovery.match_components(Truth(PURE), model.components_, model.coefficients_))


@pytest.mark.slow
def test_the_corners_are_found_where_no_sample_is_pure_and_plain_nmf_can_not():
    model = nmfcli.MinVolNMF(4).fit(MIXED)
    assert angle(model) < 1 and angle(nmfcli.NMF(4).fit(MIXED)) > 3
    order = np.linalg.norm(PURE[:, None] - model.components_, axis=2).argmin(axis=1)
    np.testing.assert_allclose(model.transform(MIXED)[:, order], ABUNDANCES, atol=0.03)


@pytest.mark.parametrize("loss", ["frobenius", "kl", "is", "cauchy"])
@pytest.mark.parametrize("encoder_sees", ["whole", "gaps"])
def test_the_codes_of_the_fit_and_of_new_samples_sum_to_one(loss, encoder_sees):
    samples = np.where(np.eye(300, 30, dtype=bool) & (encoder_sees == "gaps"), np.nan, MIXED)
    model = nmfcli.MinVolNMF(4, loss=loss, missing="ignore", max_iter=30).fit(samples)
    np.testing.assert_allclose(model.coefficients_.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(model.transform(1.5 * samples).sum(axis=1), 1)
    assert np.abs(model.inverse_transform(model.transform(samples)) - MIXED).mean() < 0.03


@every_device
def test_the_codes_on_the_simplex_are_the_exact_minimisers(place):
    samples = 2 * RNG.random((6, 30)) + np.vstack([PURE, PURE[:2] / 9])
    weights = RNG.random(samples.shape)
    codes = to_host(nnls.on_simplex(*(put(array, place) for array in (samples, weights, PURE, np.ones((6, 4))))))
    on_simplex = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda h: h.sum() - 1}, "tol": 1e-12}
    for x, w, found in zip(samples, weights, codes, strict=True):
        best = minimize(lambda h, x=x, w=w: w @ (x - h @ PURE) ** 2, np.full(4, 0.25), **on_simplex)
        np.testing.assert_allclose(found, best.x, atol=1e-5)


@pytest.mark.slow
def test_samson_from_several_seeds(raw):
    outcomes = scored(sources.find("samson", ReadOptions()), "minvol-nmf", task="recover", repeats=3)
    assert max(outcome.result.scores["angle"] for outcome in outcomes) <= 4.5


@pytest.mark.parametrize("layout", ["cube", "matlab", "typed"])
def test_a_scenes_maps_are_upright(command, layout):
    left = np.zeros((6, 10))
    left[:2, :7] = 1
    cube = left[..., None] * PURE[0] + (1 - left[..., None]) * PURE[1]
    np.save("cube.npy", cube)
    np.save("rows.npy", cube.reshape(60, 30))
    savemat("scene.mat", {"V": cube.reshape(60, 30, order="F").T, "nRow": 6, "nCol": 10})
    data = {
        "cube": "cube.npy --samples pixels",
        "matlab": "scene.mat --samples columns",
        "typed": "rows.npy --scene 6x10",
    }
    command(f"fit --data {data[layout]} --method minvol-nmf --rank 2 -o m.npz")
    figure = model_figure(load_model(Path("m.npz")))
    maps = [np.asarray(axes.images[0].get_array()) for axes in figure.axes if axes.images]
    assert len(maps) == 2 and min(np.abs(picture - left).max() for picture in maps) < 0.02


def test_a_component_with_few_named_features_is_drawn_whole(command):
    write()
    command("fit --data x.csv --basis known.csv -o m.npz")
    model = load_model(Path("m.npz"))
    assert views(model, Components.of(model))[0].title == "Components"
    panels = [axes for axes in model_figure(model).axes if axes.patches]
    assert [(axes.get_title("right")[0], len(axes.patches)) for axes in panels] == [(name, 40) for name in "ABCD"]
