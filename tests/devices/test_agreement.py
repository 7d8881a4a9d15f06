"""Every method, loss and encoder gives on the arrays of another library what it gives on NumPy's."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from nmfcli.core.backend import is_on_host, to_host
from nmfcli.learners.encoders import basis_encoder, regression_encoder
from nmfcli.methods.registry import METHODS
from nmfcli.solvers.neighbours import nearest
from nmfcli.solvers.training import Training
from tests.methods.test_contract import BY_NAME, STRONG, X, Y, fit
from tests.places import every_device, put
from tests.solvers.test_losses import FORMULAS, GAPS

FORMS = pytest.mark.parametrize("form", [np.asarray, csr_array], ids=["dense", "sparse"])


@pytest.mark.slow
@every_device
@pytest.mark.parametrize(
    ("method", "solver"), [(m, s) for m in METHODS for s in m.solvers], ids=lambda v: getattr(v, "name", v)
)
def test_a_fit(place, method, solver):
    assert_fits_agree(place, method, solver, max_iter=5)


@every_device
@pytest.mark.parametrize("method", [m for m in METHODS if "sketch" in m.solvers], ids=lambda method: method.name)
def test_a_fit_by_cheap_steps(place, method, eager_sketch):
    assert_fits_agree(place, method, "sketch", max_iter=2)  # one on the first sketch, and one on a later one


def assert_fits_agree(place, method, solver, max_iter):
    params = STRONG.get(method.name, {}) | ({"pretrain": 5} if method.name.startswith("deep") else {})
    for dtype, tolerance in (("float64", 1e-6), ("float32", 5e-3)):
        here, there = (
            fit(method, params=params, place=where, solver=solver, dtype=dtype, max_iter=max_iter)
            for where in ("numpy", place)
        )
        assert there.basis.dtype == ("float64" if method.units_in_basis else dtype)
        assert there.summary.objective == pytest.approx(here.summary.objective, rel=tolerance)
        np.testing.assert_allclose(there.coefficients @ there.basis, here.coefficients @ here.basis, atol=tolerance)


@pytest.mark.slow
@every_device
@FORMS
@pytest.mark.parametrize("loss", FORMULAS)
@pytest.mark.parametrize("has_gaps", [False, True], ids=["whole", "gaps"])
def test_a_loss_in_a_fit_and_in_the_codes(place, form, loss, has_gaps):
    samples = X if loss == "is" or form is np.asarray else X * (X > 0.75)
    samples = form(np.where(GAPS, np.nan, samples) if has_gaps else samples)
    here, there = (
        fit(BY_NAME["nmf"], samples, place=where, loss=loss, dtype="float64", max_iter=5) for where in ("numpy", place)
    )
    np.testing.assert_allclose(there.basis, here.basis, atol=1e-5)
    assert there.summary.relative_error == pytest.approx(here.summary.relative_error, rel=1e-5)
    codes = here.completion.codes(put(samples, place))
    assert not is_on_host(codes)
    np.testing.assert_allclose(to_host(codes), here.completion.codes(samples), atol=1e-6)


@every_device
@FORMS
@pytest.mark.parametrize("name", ["pinv", "nnls", "robust", "regression", "pruned"])
@pytest.mark.parametrize("count", [8, 24])
def test_an_encoder(place, form, name, count):
    samples = form((X * (X > 0.3))[:count].astype(np.float32))
    found = fit(BY_NAME["nmf"], rank=5)

    def codes(samples):
        if name == "regression":
            labels = np.where(np.arange(count) % 4, Y[:count], -1)
            return regression_encoder(Training(samples, labels), found.coefficients[:count], supervised=True)(samples)
        return basis_encoder(name, found.completion, (3, 4))(samples)

    np.testing.assert_allclose(to_host(codes(put(samples, place))), codes(samples), atol=1e-5)


@every_device
@FORMS
@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("k", [3, 40])
def test_the_neighbour_search(place, form, distance, k):
    samples = form(np.tile(X * (X > 0.3), (2, 1)))  # with ties
    there = put(samples, place)
    assert np.array_equal(nearest(there, there, k, distance, True), nearest(samples, samples, k, distance, True))
