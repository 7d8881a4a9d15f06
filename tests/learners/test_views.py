"""Several views of the same samples."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from nmfcli.core.errors import InputError
from nmfcli.data import sources
from nmfcli.learners.steps import fit_views
from nmfcli.options.reading import ReadOptions
from nmfcli.solvers.training import Training
from tests.support import blobs


@pytest.fixture
def file(tmp_path):
    """A telling view in small units, and one of noise in large ones, also as a MATLAB cell array."""
    telling, labels = blobs(3, 15, 6, noise=0.1)
    noise = 1000 * np.random.default_rng(1).random((45, 4))
    cells = np.empty((1, 2), object)
    cells[0] = telling, noise
    savemat(tmp_path / "views.mat", {"telling": telling, "noise": noise, "X": cells, "gnd": labels, "few": noise[:9]})
    return str(tmp_path / "views.mat")


@pytest.mark.parametrize("variable", ["telling,noise", "X:1,X:2", "X:all"])
def test_views_lie_side_by_side(file, variable):
    data = sources.find(file, ReadOptions(variable=variable))
    alone = [sources.find(file, ReadOptions(variable=name)).samples for name in ("telling", "noise")]
    assert np.array_equal(data.samples, np.hstack(alone))
    assert list(data.layout.view_columns.values()) == [slice(0, 6), slice(6, 10)]


@pytest.mark.parametrize(("variable", "message"), [("noise,few", "few"), ("noise,noise", "twice"), ("noise,x", "x")])
def test_views_that_do_not_go_together_are_refused(file, variable, message):
    with pytest.raises(InputError, match=message):
        sources.find(file, ReadOptions(variable=variable))


def test_the_step_gives_each_view_one_weight(file):
    data = sources.find(file, ReadOptions(variable="X:all"))
    weighted = fit_views(Training(data.samples, layout=data.layout))(data.samples)
    assert [np.sum(weighted[:, :6] ** 2), np.sum(weighted[:, 6:] ** 2)] == pytest.approx([45, 45], rel=1e-5)


@pytest.mark.slow
def test_each_view_alone_is_a_control(study, file):
    study.run(data=file, variable="telling,noise", methods=["controls"], task="cluster", repeats=1)
    raw = {row.config.params.get("view.name"): row.mean for row in study.rows()[::-1] if row.name == "raw"}
    assert raw["telling"] == 100 and raw["noise"] < 60 and raw[None] < 60


SPY = """from nmfcli.methods.method import Method
def objective(problem):
    raise ValueError(f"views {[(view.start, view.stop) for view in problem.views]}")
METHOD = Method(name="spy", estimator="Spy", title="Spy", objective="none", source="none", solvers={"own": objective})
"""


def test_a_plug_in_sees_the_views_in_its_problem(study, file, tmp_path):
    (tmp_path / "spy.py").write_text(SPY)
    tally = study.run(data=file, variable="X:all", methods=[str(tmp_path / "spy.py")], preprocess="views", repeats=1)
    assert "views [(0, 6), (6, 10)]" in " ".join(tally.causes)


def test_a_model_and_a_prepared_set_remember_the_views(nmf, file):
    nmf("fit", "--data", file, "--variable", "noise,telling", "--preprocess", "views", "-o", "model.npz")
    assert json.loads(nmf("predict", "model.npz", file, "--json").stdout)["accuracy"] == 100
    sources.prepare("two-views", Path(file), ReadOptions(variable="noise,telling"))
    assert sources.find("two-views", ReadOptions()).layout.views == (("noise", 4), ("telling", 6))


def test_the_known_set_has_five_views(raw):
    views = dict(sources.find("handwritten", ReadOptions()).layout.views)
    assert views == {"fourier": 76, "pixel": 240, "profile": 216, "zer": 47, "mor": 6}
