"""The start from least squares."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from nmfcli.core.hashing import random_stream
from nmfcli.methods.fitting import factorize
from nmfcli.options.fitting import SolverOptions
from nmfcli.pipelines.catalogue import declaration
from nmfcli.solvers.training import Training


def objective(name, X, rank, seed=0, **options):
    fit = factorize(declaration(name), Training(X), rank, {}, SolverOptions(tol=0, **options), random_stream(seed))
    return fit.summary.objective[-1]


@pytest.mark.parametrize(("name", "loss"), [("kl-nmf", None), ("nmf", "kl"), ("nmf", "beta:1.5")])
def test_ten_iterations_pass_a_hundred_of_the_rule(name, loss):
    X = load_digits().data[:500]
    assert objective(name, X, 16, loss=loss, max_iter=10) < objective(name, X, 16, loss=loss, solver="mu", max_iter=100)


@pytest.mark.parametrize("seed", range(3))
def test_a_quiet_part_is_not_lost_to_the_noise_of_a_loud_one(seed):
    rng, blocks = np.random.default_rng(seed), np.kron(np.diag([1e4, 10, 10]), np.ones((30, 20)))
    X = rng.poisson(blocks).astype(float)
    noise = np.count_nonzero(blocks) / 2 / X.sum(axis=1).mean()  # the divergence of the true rates
    assert objective("kl-nmf", X, 3, seed, max_iter=30, restarts=5) < noise
