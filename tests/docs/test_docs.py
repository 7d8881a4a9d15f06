"""The docs' commands run, their links lead somewhere, and their tables match the code."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pandas as pd
import pytest

from nmfcli.core import limits
from nmfcli.data.known import KNOWN
from nmfcli.methods.registry import METHODS
from nmfcli.pipelines.catalogue import BUILT_IN
from nmfcli.report.tables.published import read_studies
from nmfcli.report.targets import read_targets
from nmfcli.runner.experiment import read_experiment
from tests.conftest import ROOT
from tests.support import action_frames, blobs, plug_in, write_video

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "datasets/README.md"])
EXPERIMENTS = sorted(path for path in ROOT.glob("experiments/**/*.yaml") if path.parent.name != "published")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def run(command, folder, env=None):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path} | (env or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.stem)
def test_the_commands_on_a_page_run(page, tmp_path, request):
    """`bash` blocks install things or need a scheduler; test_install and test_slurm cover those."""
    X, y = blobs()
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(tmp_path / "samples.csv", index_label="id")
    (tmp_path / "grid.yaml").write_text(blocks(ROOT / "docs/reference/experiment-file.md", "yaml")[0])
    if page.stem == "video":
        request.getfixturevalue("torch")
        for i, action in enumerate(["hop", "sway"] * 2):
            shutil.copy(
                write_video(tmp_path / f"clips/{action}/take_g{i // 2}.avi", action_frames(action, i)),
                tmp_path / "new.avi",
            )
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    assert run(["bash", "-ec", "".join(blocks(page, "sh"))], tmp_path)
    if page.stem == "add-a-method":
        rows = json.loads(run(["nmf", "report", "--json"], tmp_path))["results"]
        assert rows[1]["method"] == "orthogonal" and rows[1]["params"] == {"lam": 0.5} and rows[1]["mean"] > 90
        (tmp_path / "graph.py").write_text(blocks(page, "python")[0])
        line = "nmf eval --method graph.py --solver hals,mu --rank 16 --repeats 1 --json"
        assert [row["mean"] > 90 for row in json.loads(run(line.split(), tmp_path))["results"]] == [True, True]
        env = plug_in(tmp_path, "orthogonal", ROOT / "docs/examples/orthogonal.py")
        assert "overlap" in run(["nmf", "methods", "orthogonal"], tmp_path, env)
        assert "lam=0.1" in run(
            [sys.executable, "-c", "from nmfcli import Orthogonal; print(f'lam={Orthogonal().lam}')"], tmp_path, env
        )


@pytest.mark.slow
def test_the_python_examples_run_and_the_pipeline_gives_evals_scores(nmf, tmp_path):
    search, pipeline = blocks(ROOT / "docs/python.md", "python")
    assert "(16, 64)" in run([sys.executable, "-c", search], tmp_path)
    line = re.search(r"`nmf (eval --method.*?)`", (ROOT / "docs/python.md").read_text())[1]
    (row,) = json.loads(nmf(*line.split(), "--json").stdout)["results"]
    assert list(map(float, run([sys.executable, "-c", pipeline], tmp_path).split())) == pytest.approx(
        row["scores"], abs=1e-9
    )
    nmf("fit", "-o", "model.npz")
    assert run([sys.executable, "-c", *blocks(ROOT / "docs/files.md", "python")], tmp_path) == "(1797, 64)\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for target, anchor in re.findall(r'\]\((?!http)([^)# ]*)#?([^) ]*)(?: "[^"]*")?\)', page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_experiments_that_help_and_docs_name_exist_and_reproduce_runs_them_all():
    texts = (path.read_text() for path in [*PAGES, *ROOT.glob("nmfcli/cli/**/*.py")])
    named = {name for text in texts for name in re.findall(r"experiments/[\w/-]+\.yaml", text)}
    assert named and [name for name in named if not (ROOT / name).exists()] == []
    recipe = run(["make", "--dry-run", "reproduce", "FULL=1"], ROOT)
    files = [*ROOT.glob("experiments/*.yaml"), *ROOT.glob("experiments/full/*.yaml")]
    assert sorted(ROOT / name for name in re.findall(r"experiments/[\w/-]+\.yaml", recipe)) == sorted(files)


def test_the_docs_name_every_method_data_set_and_limit():
    for name, words in {
        "docs/methods/README.md": [f"`{method.name}`" for method in BUILT_IN],
        "docs/reference/python.md": [f"`{method.estimator}`" for method in METHODS],
        "datasets/README.md": [f"`{name}`" for name in KNOWN],
        "docs/own-data.md": [
            *(
                f"{n:,}"
                for n in (
                    limits.MAX_IMAGE_PIXELS,
                    limits.MAX_ARCHIVE_MEMBERS,
                    limits.MAX_YAML_NODES,
                    limits.MAX_GRID_TASKS,
                    limits.MAX_DENSE_SCATTER_FEATURES,
                )
            ),
            f"{limits.MAX_ARCHIVE_RATIO} times",
            f"{limits.SMALL_ARCHIVE_BYTES >> 20} MiB",
            f"{limits.MAX_ARCHIVE_BYTES >> 30} GiB",
            f"{limits.MAX_YAML_BYTES >> 20} MiB",
            f"{limits.MAX_MEMORY_SHARE:.0%}",
        ],
    }.items():
        assert [word for word in words if word not in (ROOT / name).read_text()] == []


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_experiment_files_are_valid(path):
    experiment = read_experiment(path)
    assert {point.data for point in experiment.points} <= set(KNOWN)
    assert bool(read_studies(experiment.published)) == ("published:" in path.read_text())
    assert bool(read_targets(experiment.targets)) == (path.parent.name == "accept")
