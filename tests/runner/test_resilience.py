"""No work is ever lost."""

import errno
import json
import os
import random
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from nmfcli.core import environment, files
from nmfcli.runner import workers
from nmfcli.runner.experiment import read_experiment
from nmfcli.runner.local import run_jobs
from nmfcli.runner.plan import make_plan
from nmfcli.runner.store import Store
from tests.runner.conftest import until
from tests.support import plug_in

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these watch processes through /proc")


@pytest.fixture
def faulty(grid, tmp_path):
    grid.write_text("data: toy.npz\nrepeats: 3\nrank: [3, 2]\nmethods: [faulty]\n")
    return plug_in(tmp_path, "faulty", Path(__file__).with_name("faulty.py"))


def fits(folder):
    path = folder / "fits.log"
    return [tuple(map(int, line.split())) for line in path.read_text().splitlines()] if path.exists() else []


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"), [("raise", "ZeroDivisionError: on purpose"), ("die", "killed by signal 9")]
)
def test_a_failure_is_recorded_stops_nothing_and_is_tried_again(nmf, grid, faulty, fault, cause):
    failed = nmf("run", grid, "--json", code=1, env=faulty | {"FAULT": fault})
    assert json.loads(failed.stdout)["tasks"] == {"computed": 3, "cached": 0, "failed": 3} and cause in failed.stderr
    status = nmf("status", grid, env=faulty).stdout
    assert "3 done, 3 failed, 0 pending" in status and cause in status
    assert "incomplete: 0/3" in nmf("report", "--format", "none").stdout
    assert json.loads(nmf("run", grid, "--json", env=faulty).stdout)["tasks"] == {
        "computed": 3,
        "cached": 3,
        "failed": 0,
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "code", "whole_group"),
    [(signal.SIGINT, 130, True), (signal.SIGTERM, 143, False), (signal.SIGKILL, -9, False)],
)
def test_a_signal_ends_every_worker_and_keeps_finished_tasks(
    nmf, start, grid, faulty, tmp_path, number, code, whole_group
):
    process = start(
        "run", grid, "--jobs", 2, env=faulty | {"FAULT": "hang", "OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    )
    until(lambda: len(fits(tmp_path)) == 4, "both workers to hang")
    (os.killpg if whole_group else os.kill)(process.pid, number)
    assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == code
    until(lambda: not any(alive(pid) for pid, _ in fits(tmp_path)), "the workers to end")
    assert {threads for _, threads in fits(tmp_path)} == {1}
    assert json.loads(nmf("run", grid, "--json", env=faulty).stdout)["tasks"] == {
        "computed": 4,
        "cached": 2,
        "failed": 0,
    }


@pytest.mark.slow
def test_twenty_kills_and_a_cut_file_change_nothing(nmf, start, grid, scores, tmp_path):
    grid.write_text("data: toy.npz\nrepeats: 100\nrank: [2, 3]\nmethods: [nmf, dsnmf]\ntol: 0\nmax_iter: 60\n")
    nmf("run", grid, "--out", "calm")
    rng, seen = random.Random(0), {}

    def written():
        found = {path: path.stat() for path in tmp_path.glob("results/tasks/*/*.json")}
        return {path: (facts.st_ino, facts.st_mtime_ns) for path, facts in found.items() if facts.st_size > 50}

    for attempt in range(20):
        process = start("run", grid, "--jobs", 2)
        if attempt % 4:
            until(
                lambda process=process, seen=seen: process.poll() is not None or len(written()) > len(seen), "a result"
            )
        time.sleep(rng.uniform(0, 0.02 if attempt % 4 else 0.4))
        assert process.poll() is None, "the experiment ended before the kill"
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        assert seen.items() <= written().items(), "an intact task was written again"
        seen = written()
        if attempt == 10:
            cut = min(seen)
            cut.write_bytes(cut.read_bytes()[:50])
            del seen[cut]
    assert json.loads(nmf("run", grid, "--json").stdout)["tasks"] == {
        "computed": 400 - len(seen),
        "cached": len(seen),
        "failed": 0,
    }
    assert seen.items() <= written().items() and scores() == scores("calm")


@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_and_spoils_nothing(grid, tmp_path, monkeypatch):
    jobs, store, replace = make_plan(read_experiment(grid)).jobs(), Store(tmp_path / "results"), os.replace

    def full(source, target):
        if len(list(tmp_path.glob("results/tasks/*/*.json"))) >= 7:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "can_fork", lambda: True)  # so that the worker has the full disk too
        patch.setattr(os, "replace", full)
        with pytest.raises(files.WriteError, match=r"No space left on device\. Finished tasks are kept"):
            run_jobs(jobs, store, 1)
    assert not list(tmp_path.rglob("*.partial"))
    assert run_jobs(jobs, store, 2).counts == {"computed": 13, "cached": 7, "failed": 0}


@pytest.mark.slow
def test_four_processes_share_a_results_folder_and_an_unprepared_set(raw, start, nmf, scores, tmp_path):
    env, command = (
        {"NMF_DATA_DIR": str(tmp_path / "data")},
        ("eval", "--data", "orl", "--method", "nmf", "--rank", 8, "--repeats", 6),
    )
    for process in [start(*command, env=env) for _ in range(4)]:
        errors = process.communicate()[1]
        assert process.returncode == 0, errors
    nmf(*command, "--out", "alone")
    assert scores() == scores("alone")


def place(item, slot):
    return item.ctypes.data, isinstance(item, np.memmap), float(item.sum())


@pytest.mark.parametrize("fork", [True, False])
def test_workers_share_the_data(monkeypatch, fork):
    monkeypatch.setattr(workers, "can_fork", lambda: fork)
    data = np.ones(10**6)
    answers = [answer for _, answer in workers.run_all(place, [data], 2)]
    assert answers == [(data.ctypes.data if fork else answers[0][0], not fork, 10**6)]


def test_workers_follow_the_affinity_and_slurms_allocation(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)))
    for variable, value, expected in (
        ("OTHER", "1", 8),
        ("SLURM_CPUS_ON_NODE", "64", 8),
        ("SLURM_CPUS_PER_TASK", "2", 2),
    ):
        monkeypatch.setenv(variable, value)
        assert environment.allowed_cpus() == expected
