"""Answers that a one-node test cluster can't give, from stand-ins for Slurm's commands."""

import json
import os
import subprocess
import sys

import pytest

from tests.runner.conftest import until
from tests.support import toy_file

STAND_IN = """#!{python}
import json, os, pathlib, sys
name, arguments, state = pathlib.Path(sys.argv[0]).name, sys.argv[1:], pathlib.Path("queue")
if name == "sbatch":
    job = next(word for word in arguments if word.startswith("--job-name=")).split("=")[1]
    if os.environ.get("ACCEPTS", "yes") == "yes":
        state.write_text(f"77 0 {{job}}\\n")
    print(os.environ["ANSWER"], file=sys.stderr if "timed out" in os.environ["ANSWER"] else sys.stdout)
    sys.exit("timed out" in os.environ["ANSWER"])
if name == "squeue" and state.exists() and (";far" in os.environ["ANSWER"]) == ("--clusters=far" in arguments):
    print("CLUSTER: far\\n" + state.read_text())
"""
TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
SUBMIT = ("run", "grid.yaml", "--backend", "slurm", "--array", 1)


@pytest.fixture
def path(tmp_path, grid):
    (tmp_path / "bin").mkdir()
    for name in ("sbatch", "squeue", "scontrol"):
        (tmp_path / "bin" / name).write_text(STAND_IN.format(python=sys.executable))
        (tmp_path / "bin" / name).chmod(0o755)
    return {"PATH": str(tmp_path / "bin")}


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["77", "77;far", "a site's greeting\n77", TIMED_OUT])
def test_an_accepted_job_is_found_again(nmf, path, answer):
    env = path | {"ANSWER": answer}
    assert nmf(*SUBMIT, "--detach", env=env).stdout == "77\n"
    assert "nothing to submit" in nmf(*SUBMIT, "--detach", env=env).stderr


@pytest.mark.slow
def test_a_job_that_shows_only_after_the_time_out_is_not_submitted_twice(nmf, path, tmp_path):
    env = path | {"ANSWER": TIMED_OUT, "ACCEPTS": "late"}
    assert "Run the command again" in nmf(*SUBMIT, code=1, env=env).stderr
    (script,) = tmp_path.glob("results/slurm/*.sh")
    (tmp_path / "queue").write_text(f"77 0 {script.stem}\n")
    assert "nothing to submit" in nmf(*SUBMIT, "--detach", env=env).stderr


@pytest.mark.slow
def test_an_answer_without_an_id_is_an_error(nmf, path):
    assert "gave no job id" in nmf(*SUBMIT, code=1, env=path | {"ANSWER": ""}).stderr


@pytest.mark.slow
def test_results_that_show_after_the_job_has_ended_are_waited_for(nmf, start, path):
    waiter = start(*SUBMIT, "--json", env=path | {"ANSWER": "77", "ACCEPTS": "and ends"})
    until(lambda: "waiting up to" in waiter.stderr.readline(), "the job to end")
    nmf("run", "grid.yaml")
    assert json.loads(waiter.communicate()[0])["tasks"] == {"computed": 20, "cached": 0, "failed": 0}


@pytest.mark.slow
def test_the_script_runs_what_was_submitted(nmf, grid, scores, tmp_path):
    def job():
        env = os.environ | {"SLURM_ARRAY_TASK_ID": "0"}
        return subprocess.run(["bash", "job.sh"], cwd=tmp_path, env=env, capture_output=True, text=True)

    (tmp_path / "mine.py").write_text("from helper import METHOD\n")
    (tmp_path / "helper.py").write_text(
        "import dataclasses\nfrom nmfcli.methods import nmf\nMETHOD = dataclasses.replace(nmf.METHOD, name='mine')\n"
    )
    grid.write_text(grid.read_text().replace("dsnmf", "mine.py") + "description: |\n  $(touch x)\n  SUBMITTED\n")
    (tmp_path / "job.sh").write_text(nmf(*SUBMIT, "--dry-run").stdout)
    nmf("run", grid, "--out", "local")
    for name in ("grid.yaml", "helper.py", "mine.py"):
        (tmp_path / name).write_text("edited, and broken")
    assert job().returncode == 0 and scores() == scores("local") and not (tmp_path / "x").exists()
    toy_file(tmp_path, seed=1)
    assert "changed since it was submitted" in job().stderr


@pytest.mark.slow
def test_a_script_is_written_again_unless_it_was_edited(nmf, path, tmp_path):
    env = path | {"ANSWER": "77", "ACCEPTS": "and ends"}
    for _ in range(2):
        assert nmf(*SUBMIT, "--detach", env=env).stdout == "77\n"
    (script,) = tmp_path.glob("results/slurm/*.sh")
    mine = script.read_text().replace("#SBATCH", "#SBATCH --mem=9G\n#SBATCH", 1)
    script.write_text(mine)
    assert "--force" in nmf(*SUBMIT, "--detach", code=2, env=env).stderr and script.read_text() == mine
    nmf(*SUBMIT, "--detach", "--force", env=env)
