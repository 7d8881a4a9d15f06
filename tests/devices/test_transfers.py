"""How often a fit copies between the host and a device. Each copy from a GPU makes the host wait for it."""

from collections import Counter
from contextlib import contextmanager
from itertools import islice

import array_api_strict
import numpy as np
import pytest

from nmfcli.core.hashing import random_stream
from nmfcli.methods.fitting import pose, settled, solve
from nmfcli.options.fitting import SolverOptions
from nmfcli.solvers.training import Training
from tests.methods.test_contract import BY_NAME, STRONG, WIDE, Y
from tests.places import put

# All that an array of this library offers for getting a value to the host.
WAYS_BACK = ("to_device", "__float__", "__int__", "__bool__", "__index__")
HOLED = np.where(np.random.default_rng(0).random(WIDE.shape) < 0.2, np.nan, WIDE)


@contextmanager
def counted_transfers():
    counts = Counter()

    def counting(original, direction, is_counted):
        def function(array, *arguments, **options):
            counts[direction] += is_counted(array)
            return original(array, *arguments, **options)

        return function

    kind = type(array_api_strict.zeros(0))
    with pytest.MonkeyPatch.context() as patch:
        for name in WAYS_BACK:
            patch.setattr(kind, name, counting(getattr(kind, name), "down", lambda array: True))
        patch.setattr(array_api_strict, "asarray", counting(array_api_strict.asarray, "up", is_numpys))
        yield counts


def is_numpys(array):
    return isinstance(array, np.ndarray)


def transfers(name, samples=WIDE, **options):
    """Return the copies in five iterations after the first two, and the steps that those took."""
    method = BY_NAME[name]
    solving = settled(method, SolverOptions(**options))
    problem, _ = pose(method, Training(put(samples, "strict"), Y), 3, STRONG.get(name, {}), solving, random_stream(0))
    iterations, _ = solve(method, problem, solving)
    list(islice(iterations, 2))
    with counted_transfers() as counts:
        steps = sum(fit.steps for fit in islice(iterations, 5))
    return counts["down"], counts["up"], steps


@pytest.mark.parametrize(
    ("name", "solver"), [(name, solver) for name in BY_NAME for solver in BY_NAME[name].solvers if solver != "sketch"]
)
def test_an_iteration_fetches_its_objective_and_nothing_else(name, solver):
    assert transfers(name, solver=solver) == (5, 0, 5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nmf", "gnmf", "dsnmf"])
def test_the_sketch_fetches_once_for_each_of_its_steps(name, eager_sketch, monkeypatch):
    monkeypatch.setattr("nmfcli.solvers.exchange.STALL_GAIN", 0)  # an exchange is no step
    down, up, steps = transfers(name, dtype="float64")
    assert (down, up) == (steps, 0) and steps > 5


@pytest.mark.parametrize(("name", "loss"), [("nmf", "is"), ("gnmf", "beta:0.5"), ("dsnmf", "kl"), ("kl-nmf", None)])
def test_a_divergence_with_gaps_fetches_once(name, loss):
    assert transfers(name, HOLED, loss=loss) == (5, 0, 5)


@pytest.mark.slow
@pytest.mark.parametrize("loss", [None, "cauchy"])
def test_reweighting_also_fetches_the_objective_of_the_filled_in_data_before_and_after_the_step(loss):
    assert transfers("nmf", HOLED, loss=loss, solver="hals") == (15, 0, 5)
