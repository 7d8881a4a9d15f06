"""A method for the runner's tests. It logs each fit, and at rank 2 does what FAULT says."""

import os
import time

from threadpoolctl import threadpool_info

from nmfcli.methods import nmf
from nmfcli.methods.method import Method


def solve(problem):
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, after the worker has started)

    with open("fits.log", "a") as log:
        log.write(f"{os.getpid()} {max(pool['num_threads'] for pool in threadpool_info())}\n")
    fault = os.environ.get("FAULT") if problem.rank == 2 else None
    if fault == "raise":
        raise ZeroDivisionError("on purpose")
    if fault == "die":
        os.kill(os.getpid(), 9)
    time.sleep(1000 if fault == "hang" else 0)
    return nmf.METHOD.solvers["hals"](problem)


METHOD = Method(
    name="faulty",
    estimator="Faulty",
    title="",
    objective="",
    source="",
    params=nmf.METHOD.params,
    solvers={"hals": solve},
)
