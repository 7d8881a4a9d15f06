"""How many threads the numerical libraries get. Theirs spin while they wait, so on a busy machine a second thread can
multiply a fit's CPU time, and it pays only for a large fit on idle CPUs."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from nmfcli.core.environment import allowed_cpus

VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
THREADED_FROM = 1e9  # samples × features × rank
PROBE_SECONDS = 0.05
_GRANTED = ContextVar("threads", default=1)
T = TypeVar("T")
R = TypeVar("R")


def use_one_thread() -> int:
    """For the libraries that are loaded and those still to come. Gives the threads that the environment allowed."""
    asked = [int(value) for name in VARIABLES if (value := os.environ.get(name, "")).isdigit() and int(value)]
    if asked != [1] * len(VARIABLES):
        os.environ.update(dict.fromkeys(VARIABLES, "1"))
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
def threads(size: float, most: int | None = None, exactly: int | None = None) -> Iterator[None]:
    """For a fit of this size: one thread, or if it is large, as many up to `most` as really get a CPU each.

    Without `most`, that is what the libraries have now.
    """
    count = exactly or 1
    if not exactly and size >= THREADED_FROM:
        count = most or max((library["num_threads"] for library in _controller().info()), default=1)
        while count > 1 and _cpus_used(count) < 0.8 * count:
            count //= 2
    token = _GRANTED.set(count)
    try:
        with _controller().limit(limits=count):
            yield
    finally:
        _GRANTED.reset(token)


def shares(count: int) -> list[slice]:
    """`range(count)` cut into a part for each of the current fit's threads."""
    step = -(-count // _GRANTED.get()) or 1
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]


def in_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on each item, with the current fit's threads. It pays where that work releases Python's lock."""
    if (count := min(_GRANTED.get(), len(items))) < 2:
        return list(map(work, items))
    from concurrent.futures import ThreadPoolExecutor

    with _controller().limit(limits=1), ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, items))


def _cpus_used(count: int) -> float:
    import numpy as np

    square, began, used = np.ones((512, 512), np.float32), time.perf_counter(), time.process_time()
    with _controller().limit(limits=count):
        while (seconds := time.perf_counter() - began) < PROBE_SECONDS:
            square @ square
    return (time.process_time() - used) / seconds
