"""Runs the command in a process that is forked from one which has the package and its large libraries loaded.

Loading them anew would take most of each command's time, and the tests run thousands.
"""

import atexit
import contextlib
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.preloaded"])


def command(words, folder, environment, outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.path.insert(0, str(folder))
    if Path("nmfcli").is_dir():  # a test has put a changed copy of the package there
        for name in [name for name in sys.modules if name.partition(".")[0] == "nmfcli"]:
            del sys.modules[name]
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
        with contextlib.chdir(Path(__file__).parent.parent):  # where the server, if it is new, finds what it preloads
            process.start()
        process.join()
        return subprocess.CompletedProcess(words, process.exitcode, *(path.read_text() for path in outputs))
