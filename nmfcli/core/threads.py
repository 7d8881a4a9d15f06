"""How many threads the numerical libraries get.

Their threads spin while they wait, so on a busy machine a second thread can multiply a fit's CPU time. More threads
pay only for a large fit on idle CPUs.
"""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from nmfcli.core.environment import allowed_cpus

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
MIN_THREADED_SIZE = 1e9  # samples × features × rank: a smaller fit gets one thread
PROBE_SECONDS = 0.05  # how long matrix products run to find out whether CPUs are idle
PROBE_MATRIX_SIDE = 512
MIN_CPU_PER_THREAD = 0.8  # threads that get less of a CPU each in the probe are too many
_CURRENT_COUNT = ContextVar("threads", default=1)
T = TypeVar("T")
R = TypeVar("R")


def use_one_thread() -> int:
    """Limit the libraries to one thread, also those loaded later. Return how many the environment had allowed."""
    requested_counts = []
    for name in THREAD_VARIABLES:
        value = os.environ.get(name, "")
        if value.isdigit() and int(value) > 0:
            requested_counts.append(int(value))
    is_already_limited = requested_counts == [1] * len(THREAD_VARIABLES)
    if not is_already_limited:
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
        if "numpy" in sys.modules:
            _controller().limit(limits=1)
    return min([allowed_cpus(), *requested_counts])


def _controller() -> Any:
    """Return threadpoolctl's controller. One knows only the libraries loaded before it, so any import renews it."""
    return _cached_controller(len(sys.modules))


@cache
def _cached_controller(module_count: int) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def threads_for_fit(size: float, max_count: int | None = None, exactly: int | None = None) -> Iterator[None]:
    """Set the number of threads for a fit: one, or for a large fit as many as really get a CPU each.

    Args:
        size: The fit's samples × features × rank.
        max_count: The most threads to use. By default that is the number that the libraries have now.
        exactly: Use this many threads, whatever the size.
    """
    if exactly:
        count = exactly
    elif size >= MIN_THREADED_SIZE:
        count = _usable_thread_count(max_count or _library_thread_count())
    else:
        count = 1
    token = _CURRENT_COUNT.set(count)
    try:
        with _controller().limit(limits=count):
            yield
    finally:
        _CURRENT_COUNT.reset(token)


def _library_thread_count() -> int:
    """Return the most threads that any loaded library has now."""
    return max((library["num_threads"] for library in _controller().info()), default=1)


def _usable_thread_count(count: int) -> int:
    """Halve this number of threads until each gets a CPU, and return it."""
    while count > 1 and _measure_cpus(count) < MIN_CPU_PER_THREAD * count:
        count //= 2
    return count


def _measure_cpus(thread_count: int) -> float:
    """Return how many CPUs this many threads really get, as CPU time over wall time in a short run of products."""
    import numpy as np

    square = np.ones((PROBE_MATRIX_SIDE, PROBE_MATRIX_SIDE), np.float32)
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    with _controller().limit(limits=thread_count):
        wall_seconds = time.perf_counter() - wall_start
        while wall_seconds < PROBE_SECONDS:
            square @ square
            wall_seconds = time.perf_counter() - wall_start
    return (time.process_time() - cpu_start) / wall_seconds


def thread_slices(count: int) -> list[slice]:
    """Cut `range(count)` into one slice for each of the current fit's threads."""
    step = max(1, math.ceil(count / _CURRENT_COUNT.get()))
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]


def map_in_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `work` of each item, computed by the current fit's threads. That pays if `work` releases the GIL."""
    thread_count = min(_CURRENT_COUNT.get(), len(items))
    if thread_count < 2:
        return list(map(work, items))
    from concurrent.futures import ThreadPoolExecutor

    with _controller().limit(limits=1), ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(work, items))
