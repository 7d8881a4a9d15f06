"""The main job from an installed copy, outside the checkout. Nothing is downloaded: the copy borrows this
environment's other packages."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.docs.test_tutorials import followed


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git without a compiler"])
def test_the_main_job_works_as_typed(tmp_path, way):
    source, venv, empty = tmp_path / "source", tmp_path / "venv", tmp_path / "empty"
    shutil.copytree(ROOT / "nmfcli", source / "nmfcli", ignore=shutil.ignore_patterns("__pycache__", "*.so", "*.pyd"))
    needed = [path.relative_to(source) for path in source.rglob("*.*") if path.suffix != ".c"]
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, source)
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    Path(sysconfig.get_path("purelib", vars={"base": venv}), "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip, offline = (
        [venv / "bin/python", "-m", "pip"],
        ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"],
    )
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NMF_RAW_DIR")} | {
        "NMF_DATA_DIR": str(tmp_path / "data")
    }
    if way == "wheel":
        call(*pip, "wheel", *offline, "-w", tmp_path, source, env=env)
        (target,) = tmp_path.glob("*.whl")
    else:
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m source"):
            call("git", *step.split(), cwd=source)
        target, env["CC"] = f"git+{source.as_uri()}", "false"
    call(*pip, "install", "--ignore-installed", *offline, target, env=env, cwd=venv)
    empty.mkdir()
    for line in ("fit --method dsnmf", "eval --repeats 20", "report"):
        printed = call(venv / "bin/nmf", *line.split(), cwd=empty, env=env)
    assert "dsnmf" in printed and "<table>" in (empty / "results/report/report.html").read_text()
    rows = json.loads(call(venv / "bin/nmf", "report", "--json", cwd=empty, env=env))["results"]
    assert [(row["method"], row["n"], row["mean"] > 97) for row in rows] == [
        (name, 20, True) for name in ("raw", "nmf", "dsnmf")
    ]
    assert str(venv) in call(venv / "bin/python", "-c", "import nmfcli; print(nmfcli.__file__)", cwd=empty, env=env)
    installed = Path(sysconfig.get_path("platlib", vars={"platbase": venv}))
    assert [name for name in needed if not (installed / name).exists()] == []
    assert "─" in followed(ROOT / "docs/tutorials/refit-known-components.md", empty, venv / "bin", env)
    sweep = json.loads(next(empty.glob("results/tasks/*/*.json")).read_text())["provenance"]["sweep"]
    assert sweep == ("compiled" if way == "wheel" and shutil.which("cc") else "numpy")
