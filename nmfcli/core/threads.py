"""How many threads the numerical libraries get. Theirs spin while they wait, so on a busy machine a second thread can
multiply a fit's CPU time, and it pays only where each product is long."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from nmfcli.core.settings import allowed_cpus

VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
THREADED_FROM = 1e9  # samples × features × rank


def use_one_thread() -> int:
    """For the libraries that are loaded and those still to come. Gives the threads that the environment allowed."""
    asked = [int(value) for name in VARIABLES if (value := os.environ.get(name, "")).isdigit() and int(value)]
    if asked != [1] * len(VARIABLES):
        os.environ.update(dict.fromkeys(VARIABLES, "1"))
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # an idle thread sleeps after 2**16 cycles, not 2**28
        if "numpy" in sys.modules:
            _controller().limit(limits=1)
    return min([allowed_cpus(), *asked])


def _controller() -> Any:
    return _controller_of(len(sys.modules))


@cache
def _controller_of(modules: int) -> Any:
    """It knows the libraries that are loaded, so it is made again after any import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    """None leaves them as they are."""
    with _controller().limit(limits=count):
        yield
