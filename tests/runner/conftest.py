import json
import os
import subprocess
import sys
import time

import pytest

from tests.support import toy_file

GRID = "data: toy.npz\nrepeats: 4\nrank: [2, 3]\nmethods: [raw, nmf, dsnmf]\n"


@pytest.fixture
def grid(tmp_path):
    """An experiment of 20 tasks."""
    toy_file(tmp_path)
    (tmp_path / "grid.yaml").write_text(GRID)
    return tmp_path / "grid.yaml"


@pytest.fixture
def scores(nmf):
    def read(folder="results"):
        rows = json.loads(nmf("report", folder, "--json").stdout)["results"]
        assert all(row["n"] == row["expected"] for row in rows)
        return {(row["method"], row["rank"]): (row["scores"], row["relative_error"]) for row in rows}

    return read


@pytest.fixture
def start(tmp_path):
    """Start the command in a process group of its own."""
    started = []

    def run(*args, env=None):
        command = [sys.executable, "-m", "nmfcli", *map(str, args)]
        started.append(
            subprocess.Popen(
                command,
                cwd=tmp_path,
                env=os.environ | (env or {}),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def until(condition, what):
    """The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value
