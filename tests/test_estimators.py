import pickle

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import nmfcli
from nmfcli.methods.registry import METHODS
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = blobs()
every = pytest.mark.parametrize("name", [method.estimator for method in METHODS])


@pytest.mark.slow
@every
def test_scikit_learns_checks(name):
    results = check_estimator(getattr(nmfcli, name)(max_iter=15), on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert {r["check_name"] for r in results if r["status"] == "skipped"} <= {"check_array_api_input"}


@every
def test_fit_transform_is_fit_then_transform_also_after_pickling(name):
    estimator = getattr(nmfcli, name)(5, max_iter=20)
    codes = estimator.fit_transform(X, Y)
    assert np.array_equal(codes, pickle.loads(pickle.dumps(estimator.fit(X, Y))).transform(X))
    assert estimator.encoder == "regression" or codes.min() >= 0
    count = 3 if name in ("DRNMF", "ConstrainedNMF") else 5  # it has one for each class, as its docstring says
    assert (estimator.components_.shape, codes.shape, estimator.n_components_) == ((count, 12), (24, count), count)
    assert ("one component for each class" in estimator.__doc__) == (count == 3) and estimator.n_iter_ <= 20


def test_drnmfs_rank_is_the_width_of_its_inner_factor():
    ranks = [np.linalg.matrix_rank(nmfcli.DRNMF(width).fit(X, Y).components_, 1e-4) for width in (2, 3, 9)]
    assert ranks == [2, 3, 3]


def test_in_a_grid_search():
    pipeline = make_pipeline(nmfcli.DSNMF(), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"dsnmf__n_components": [1, 3], "dsnmf__lam": [0.1, 1]}, cv=3, error_score="raise")
    assert search.fit(csr_matrix(X), np.array(list("abc"))[Y]).best_params_["dsnmf__n_components"] == 3


def test_nmf_reconstructs_in_the_datas_units():
    model = nmfcli.NMF(4).fit(100 * X)
    error = np.linalg.norm(100 * X - model.inverse_transform(model.transform(100 * X)))
    assert model.reconstruction_err_ == pytest.approx(error, rel=1e-2)


@pytest.mark.parametrize("dtype", [np.float32, np.dtype("float32"), np.float64, float])
def test_a_dtype_may_be_numpys(dtype):
    assert np.array_equal(*(nmfcli.NMF(3, dtype=own).fit(X).components_ for own in (dtype, np.dtype(dtype).name)))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="lam must be"):
        nmfcli.GNMF(lam=-1).fit(X)
    with pytest.raises(TypeError, match="beta_loss"):
        nmfcli.NMF(beta_loss="kl")
    with pytest.raises(ImportError):
        from nmfcli import Nothing  # noqa: F401
