"""A weight does what its help says, and means the same at any size."""

import re

import numpy as np
import pytest

from nmfcli.core.hashing import random_stream
from nmfcli.methods.fitting import factorize
from nmfcli.methods.guide import Guide
from nmfcli.methods.registry import METHODS
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.training import Training
from tests.methods.test_contract import BY_NAME, STRONG
from tests.support import blobs

X, Y = blobs(classes=4, each=15, features=30)


def fit(name, params, solver="auto", samples=X, labels=Y, start=None, max_iter=300):
    solving = SolverOptions(solver, max_iter=max_iter, tol=0, dtype="float64")
    guide = Guide(basis=start[0], codes=start[1]) if start else Guide()
    return factorize(BY_NAME[name], Training(samples, labels), 6, params, solving, random_stream(0), guide)


SPARSITY = {
    "nmf": ("l1", (0, 0.01, 0.03, 0.1)),
    "kl-nmf": ("l1", (0, 0.01, 0.1, 1)),
    "nedmf": ("lam", (0, 0.01, 0.1, 1)),
    "dsnmf-l1": ("mu", (0, 0.01, 0.1, 0.3)),
}


@pytest.mark.parametrize(("name", "solver"), [(name, solver) for name in SPARSITY for solver in BY_NAME[name].solvers])
def test_sparseness_rises_with_a_sparsity_weight(name, solver):
    key, weights = SPARSITY[name]
    found = [fit(name, {key: weight}, solver).summary.coefficient_sparseness for weight in weights]
    assert np.diff(found).min() > 0 and found[-1] > found[0] + 0.05


def test_every_weight_that_claims_sparsity_is_checked():
    claims = {
        (m.name, p.name) for m in METHODS for p in m.params if re.search("sparsity|coefficients sparse|L1", p.help)
    }
    assert claims == {(name, key) for name, (key, _) in SPARSITY.items()}


@pytest.mark.parametrize("name", ["nmf", "kl-nmf", "gnmf", "dsnmf", "dsnmf-l1", "nedmf", "dnmf", "ndmf"])
def test_repeating_the_features_changes_no_fit(name):
    W, H = random_stream(1).random((6, 30)) / 3, random_stream(2).random((60, 6))
    narrow = fit(name, STRONG.get(name, {}), "mu", start=(W, H), max_iter=30)
    wide = fit(name, STRONG.get(name, {}), "mu", np.tile(X, 4), start=(np.tile(W, 4) / 2, 2 * H), max_iter=30)
    assert wide.summary.objective == pytest.approx(narrow.summary.objective, rel=1e-3)  # dsnmf estimates its unit


@pytest.mark.parametrize("name", ["nmf", "kl-nmf"])
def test_repeating_the_samples_changes_no_fit(name):
    W, H = random_stream(1).random((6, 30)), random_stream(2).random((60, 6))
    few = fit(name, STRONG[name], "mu", start=(W, H), max_iter=30)
    many = fit(name, STRONG[name], "mu", np.tile(X, (5, 1)), None, (W, np.tile(H, (5, 1))), max_iter=30)
    np.testing.assert_allclose(many.basis, few.basis, atol=1e-7)
