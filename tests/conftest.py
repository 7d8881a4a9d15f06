import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from nmfcli.core.threads import use_one_thread
from tests import forked

use_one_thread()  # tests run side by side

pytest_plugins = ["tests.fixtures"]

ROOT = Path(__file__).parent.parent
RAW = (ROOT / os.environ.get("NMF_RAW_DIR", "../shared/data")).resolve()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
if not shutil.which("nvidia-smi"):
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is first imported, which any test may do


def skip_outside_ci(reason):
    """Skip for something that this machine lacks. CI has everything, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    os.environ.update(NMF_OFFLINE="1", NMF_RAW_DIR=str(RAW), NMF_DATA_DIR=str(tmp_path_factory.mktemp("nmf-data")))
    if not os.environ.get("NMF_TEST_SLURM"):  # keep the tests away from this machine's own cluster
        folder = slurm_that_is_down(tmp_path_factory.mktemp("slurm"))
        os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def slurm_that_is_down(folder):
    for name in ("sbatch", "scontrol", "squeue"):
        (folder / name).write_text("#!/bin/sh\necho no controller >&2\nexit 1\n")
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def raw():
    """The folder of real data."""
    if not (RAW / "att_faces.zip").exists():
        skip_outside_ci("the real data sets are absent: set NMF_RAW_DIR (see datasets/README.md)")
    return RAW


@pytest.fixture(scope="session")
def torch():
    try:
        import torch
    except ImportError:
        skip_outside_ci("the [deep] extra is absent: run make deep")
    return torch


@pytest.fixture
def eager_sketch(monkeypatch):
    """Let the solver sketch take cheap steps on data that is too small to repay them."""
    monkeypatch.setattr("nmfcli.solvers.sketching.MIN_SAVING", 0)


@pytest.fixture
def nmf(tmp_path):
    """Run the real command in an empty folder, and check its exit code.

    Python itself starts anew where `env` has a variable that it or a library may read.
    """

    def run(*args, code=0, env=None):
        words = list(map(str, args))
        environment = os.environ | (env or {})
        if all(name.startswith("NMF_") for name in env or ()):
            done = forked.run(words, tmp_path, environment)
        else:
            line = [sys.executable, "-m", "nmfcli", *words]
            done = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
