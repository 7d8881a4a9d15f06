"""Runs the command in a process that is forked from one which has the large libraries loaded.

Loading them anew would take most of each command's time, and the tests run thousands.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

LIBRARIES = """h5py jinja2 matplotlib.backends.backend_agg matplotlib.figure natsort pandas PIL.Image pydantic scipy.io
scipy.optimize scipy.stats sklearn.cluster sklearn.datasets sklearn.linear_model sklearn.manifold typer yaml"""
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(LIBRARIES.split())


def command(words, folder, environment, outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.path.insert(0, str(folder))
    sys.argv = ["nmf", *words]
    try:
        runpy.run_module("nmfcli", run_name="__main__")
    finally:
        atexit._run_exitfuncs()


def run(words, folder, environment):
    """Return what `subprocess.run` would for `python -m nmfcli` with these words."""
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = CONTEXT.Process(target=command, args=(words, folder, environment, outputs))
        process.start()
        process.join()
        return subprocess.CompletedProcess(words, process.exitcode, *(path.read_text() for path in outputs))
