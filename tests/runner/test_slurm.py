"""Those with the `slurm` fixture run on a real Slurm, which .ci/slurm starts on loopback."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sysconfig

import pytest

from nmfcli.runner.slurm.script import ranges
from tests.conftest import ROOT, skip_outside_ci, slurm_that_is_down
from tests.runner.conftest import until

ON_PATH = {"PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def slurm():
    """Only the test cluster is used, so that `make test` on a login node submits nothing."""
    if not os.environ.get("NMF_TEST_SLURM"):
        skip_outside_ci("no test Slurm is running: use .ci/slurm make test")


def documented(start):
    """The block of docs/clusters.md that starts so."""
    return next(
        block
        for block in re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S)
        if block.startswith(start)
    )


def shell(text, folder):
    return subprocess.run(
        ["bash", "-ec", text],
        cwd=folder,
        env=os.environ | ON_PATH,
        check=True,
        capture_output=True,
        text=True,
        timeout=200,
    ).stdout


def test_the_script_takes_options_from_the_file_and_the_command(nmf, grid, tmp_path):
    grid.write_text(
        grid.read_text()
        + "name: $(touch x); y\n"
        + "slurm: {partition: slow, time: 1:30:00, array: 3%2, "
        + "sbatch: [--qos=short, --wait-all-nodes=1], setup: [module load a]}\n"
    )
    text = nmf(
        "run",
        grid,
        "--backend",
        "slurm",
        "--dry-run",
        "--partition",
        "fast",
        "--mem",
        "2G",
        "--cpus",
        2,
        "--sbatch=--comment=a #b",
        "--out",
        "it's 50%",
    ).stdout
    for line in (
        "--array=0-2%2",
        "--partition=fast",
        "--time=1:30:00",
        "--mem=2G",
        "--cpus-per-task=2",
        "--qos=short",
        '--comment="a #b"',
    ):
        assert f"#SBATCH {line}\n" in text
    assert (
        "\nmodule load a\n" in text
        and "$(" not in re.sub(r"(?s)<<'SUBMITTED'.*\nSUBMITTED", "", text)
        and "50%%/slurm/" in text
    )
    assert shlex.split(text.splitlines()[-1])[-4:] == [
        "--out",
        str(tmp_path / "it's 50%"),
        "--shard",
        "$SLURM_ARRAY_TASK_ID/3",
    ]
    assert {path.name for path in tmp_path.iterdir()} == {"toy.npz", "grid.yaml"}
    assert ranges([7, 0, 1, 2, 9, 10]) == "0-2,7,9-10"


@pytest.mark.parametrize(
    ("more", "args", "cause"),
    [
        ("slurm: {partiton: x}", [], "Did you mean 'partition'"),
        ("", ["--account", "a\nrm x"], "account must be"),
        *(
            ("", [f"--sbatch={option}"], "is reserved for nmf")
            for option in ("--array=1-2", "--arr=1", "-a1-2", "-Ha1", "-Jx", "--cluster=x", "-M x", "--test-only", "-Q")
        ),
        ("", ["--shard", "0/2"], "makes the shards itself"),
    ],
)
def test_faulty_slurm_options_are_named(nmf, grid, more, args, cause):
    grid.write_text(grid.read_text() + more)
    assert cause in nmf("run", grid, "--backend", "slurm", "--dry-run", *args, code=2).stderr


@pytest.mark.slow
def test_without_slurm_the_backend_says_so(nmf, grid):
    assert "sbatch is not on the PATH" in nmf("run", grid, "--backend", "slurm", code=2, env={"PATH": ""}).stderr


@pytest.mark.slow
def test_a_slurm_that_is_down_stops_a_submission_but_not_a_dry_run(nmf, grid, tmp_path):
    command, env = ("run", grid, "--backend", "slurm"), {"PATH": str(slurm_that_is_down(tmp_path))}
    done = nmf(*command, "--dry-run", env=env)
    assert "#SBATCH --array=0-" in done.stdout and "no controller" in done.stderr
    assert "error: scontrol failed: no controller" in nmf(*command, code=1, env=env).stderr


@pytest.mark.slow
def test_the_backend_and_the_documented_script_give_the_local_scores(slurm, nmf, grid, scores, tmp_path):
    nmf("run", grid, "--out", "local")
    out = "a b'c\"d%j$x"
    done = json.loads(nmf("run", grid, "--backend", "slurm", "--array", 3, "--out", out, "--json").stdout)
    assert (
        done["tasks"] == {"computed": 20, "cached": 0, "failed": 0}
        and len(list((tmp_path / out).glob("slurm/*.log"))) == 3
    )
    assert "nothing to submit" in nmf("run", grid, "--backend", "slurm", "--out", out).stderr
    (tmp_path / "array.sh").write_text(documented("#!/bin/bash"))
    shell("sbatch --wait array.sh", tmp_path)
    assert scores(out) == scores() == scores("local")


@pytest.mark.slow
def test_a_method_from_a_file_runs_on_the_nodes(slurm, nmf, grid, scores, tmp_path):
    shutil.copy(ROOT / "docs/examples/orthogonal.py", tmp_path)
    grid.write_text(grid.read_text().replace("raw, nmf, dsnmf", "orthogonal.py"))
    nmf("run", grid, "--out", "local")
    assert "8 computed" in nmf("run", grid, "--backend", "slurm", "--array", 2).stderr and scores() == scores("local")


@pytest.mark.slow
def test_running_again_submits_only_what_is_neither_done_nor_queued(slurm, nmf, grid, tmp_path):
    def submit(*more):
        return json.loads(
            nmf("run", grid, "--backend", "slurm", "--array", 3, "--detach", "--sbatch=--hold", "--json", *more).stdout
        )

    nmf("run", grid, "--shard", "0/3")
    first = submit()
    assert first["shards"] == [1, 2] and submit()["job"] is None
    shell(f"scancel {first['job']}_2", tmp_path)
    second = until(lambda: (found := submit())["job"] and found, "the cancelled shard to leave the queue")
    assert second["shards"] == [2]
    shell(f"scontrol release {first['job']}_1 {second['job']}", tmp_path)
    assert "0 shards to submit" in nmf("run", grid, "--backend", "slurm", "--array", 3).stderr
    assert json.loads(nmf("status", grid, "--json").stdout)["done"] == 20


@pytest.mark.slow
def test_the_environment_neither_beats_an_option_nor_hides_a_job(slurm, nmf, grid, tmp_path):
    env = {"SBATCH_PARTITION": "absent", "SBATCH_ARRAY_INX": "7", "SBATCH_WAIT": "1", "SBATCH_TIMELIMIT": "9"}
    env |= {"SQUEUE_STATES": "RUNNING", "SQUEUE_PARTITION": "absent", "SQUEUE_FORMAT2": "name"}
    line = ("run", grid, "--backend", "slurm", "--partition", "test", "--time", 5, "--array", "3%2", "--detach")
    line += ("--sbatch=-H", "--sbatch=--comment a b", "--sbatch=-c 1")
    job = nmf(*line, env=env).stdout.strip()
    assert shell(f"squeue -h -j {job} -o '%i|%P|%l|%k'", tmp_path) == f"{job}_[0-2%2]|test|5:00|a b\n"
    assert "nothing to submit" in nmf(*line, env=env).stderr
    grid.write_text("edited while the job waits")
    shell(f"scontrol release {job}", tmp_path)
    until(lambda: len(list(tmp_path.glob("results/tasks/*/*.json"))) == 20, "the submitted experiment's results")


@pytest.mark.slow
def test_a_job_that_ends_without_results_is_a_failure(slurm, nmf, grid):
    assert (
        "ended without a result"
        in nmf("run", grid, "--backend", "slurm", "--array", 1, "--setup", "false", "--grace", 1, code=1).stderr
    )
    assert "sbatch failed" in nmf("run", grid, "--backend", "slurm", "--partition", "absent", code=1).stderr


def test_the_array_stays_within_the_sites_limit(slurm, nmf, grid):
    grid.write_text(grid.read_text().replace("repeats: 4", "repeats: 400"))
    assert "--array=0-99\n" in nmf("run", grid, "--backend", "slurm", "--array", 5000, "--dry-run").stdout


@pytest.mark.slow
def test_the_documented_parallel_line(nmf, grid, scores, tmp_path):
    if not shutil.which("parallel"):
        skip_outside_ci("GNU parallel is not installed")
    nmf("run", grid, "--out", "local")
    shell(documented("parallel"), tmp_path)
    assert scores() == scores("local")


@pytest.mark.slow
def test_a_choice_of_rank_on_the_cluster_is_the_local_one(slurm, nmf, grid):
    command = ("rank", "--data", "toy.npz", "--rank", "2-4", "--restarts", 3, "--json")
    local, queued = (
        json.loads(nmf(*command, *more).stdout) for more in (("--out", "local"), ("--backend", "slurm", "--array", 2))
    )
    assert queued == local and local["tasks"]["computed"] == 9
