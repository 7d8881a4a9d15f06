"""The comparators are the methods that they are named after, and no penalty can be escaped."""

from itertools import islice

import numpy as np
import pytest

from nmfcli.core.hashing import random_stream
from nmfcli.data import sources
from nmfcli.methods.fitting import pose
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.solvers.training import Training
from tests.methods.test_contract import BY_NAME, STRONG, X, Y, fit
from tests.support import scored


@pytest.fixture(scope="module")
def faces(raw):
    return sources.find("orl-crops", ReadOptions())


def clustered(data, method, params=None, **typed):
    (outcome,) = scored(data, method, params, task="cluster", **typed)
    return outcome.result


@pytest.mark.slow
def test_lnmf_finds_local_parts_of_faces(faces):
    result = clustered(faces, "lnmf")
    assert 0.7 < result.basis_sparseness < 0.85 and result.scores["nmi"] > 68


def test_semi_nmf_clusters_faces_as_from_dings_start(faces):
    assert clustered(faces, "semi-nmf").scores["nmi"] > 73


def test_cais_settings_give_nearly_constant_codes_that_still_cluster(faces):
    assert clustered(faces, "gnmf", {"lam": 100}, solver="mu", tol=0.0).scores["nmi"] > 60


def test_cais_rule_has_its_own_number_of_steps():
    short, long = (fit(BY_NAME["gnmf"], solver="mu", tol=0, max_iter=cap) for cap in (150, 2000))
    assert np.array_equal(short.coefficients, long.coefficients) and long.summary.converged
    assert fit(BY_NAME["gnmf"], params={"mu_steps": 120}, solver="mu", tol=0, max_iter=999).summary.iterations == 120


PENALISED = [
    (method, solver)
    for method in METHODS
    for solver in method.solvers
    if (method.name in STRONG or method.name in ("gnmf", "onmf", "lccf", "ndmf", "deep-dmnmf"))
    and solver != "sketch"
    and (method.name, solver) != ("gnmf", "mu")
]


@pytest.mark.parametrize(("method", "solver"), PENALISED, ids=lambda value: getattr(value, "name", value))
def test_no_penalty_is_escaped_by_passing_scale_to_the_other_factor(method, solver):
    params = STRONG.get(method.name, {"lam": 10} if method.name == "lccf" else {})
    problem, _ = pose(method, Training(X, Y), 3, params, SolverOptions(dtype="float64"), random_stream(0))
    early, late = islice(method.solvers[solver](problem), 300, 901, 600)
    assert len(late.terms) > 1
    assert np.linalg.norm(late.basis) == pytest.approx(np.linalg.norm(early.basis), rel=0.1)
