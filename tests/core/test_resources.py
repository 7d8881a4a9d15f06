"""The threads and the memory that a command takes for granted."""

import resource

import pytest

from nmfcli.core import environment, limits
from nmfcli.core.errors import InputError
from tests.conftest import ROOT
from tests.support import toy_file

CAPS = {
    "cgroup 2": ("0::/job/step\n", {"job/memory.max": 2**30, "job/step/memory.max": "max"}, {}, "container or job"),
    "cgroup 1": ("4:memory:/job\n", {"memory/job/memory.limit_in_bytes": 2**30}, {}, "container or job"),
    "node": ("", {}, {"SLURM_MEM_PER_NODE": "1024"}, "Slurm job"),
    "cpu": ("", {}, {"SLURM_MEM_PER_CPU": "256", "SLURM_CPUS_ON_NODE": "4"}, "Slurm job"),
    "ulimit": ("", {}, {}, "ulimit"),
}


@pytest.mark.parametrize("name", CAPS)
def test_the_memory_guard_knows_each_cap(tmp_path, monkeypatch, name):
    own, files, variables, source = CAPS[name]
    for path, text in {"own": own, **files}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(str(text))
    monkeypatch.setattr(environment, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(environment, "CGROUPS", tmp_path)
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (2**30 if name == "ulimit" else resource.RLIM_INFINITY, 0))
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    limits.require_memory(0.7 * 2**30, "this")
    with pytest.raises(InputError, match=f"limit is 0.80 GiB.*{source}"):
        limits.require_memory(0.9 * 2**30, "this")


def test_a_containers_quota_limits_the_cpus(tmp_path, monkeypatch):
    (tmp_path / "own").write_text("0::/\n"), (tmp_path / "cpu.max").write_text("150000 100000\n")
    monkeypatch.setattr(environment, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(environment, "CGROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    assert environment.allowed_cpus() == 2


@pytest.mark.slow
@pytest.mark.parametrize(("more", "threads"), [([], 1), (["--jobs", 2], 2)])
def test_a_small_fit_takes_one_thread_unless_asked(nmf, tmp_path, more, threads):
    method, env = ROOT / "tests/runner/faulty.py", {"OMP_NUM_THREADS": "4", "OPENBLAS_NUM_THREADS": "4"}
    nmf("fit", "--data", toy_file(tmp_path), "--method", method, *more, env=env)
    assert (tmp_path / "fits.log").read_text().split()[1] == str(threads)
