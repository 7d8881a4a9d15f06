"""The daily loop of a method's author: edit the file, run it, and find out why it failed."""

import json
import os
import pty
import subprocess
import sys
from functools import cache

import pytest

from nmfcli.core.errors import InputError
from nmfcli.methods import plugins
from tests.conftest import ROOT
from tests.support import pictures, plug_in, tasks_of, toy_file

EXAMPLE = (ROOT / "docs/examples/orthogonal.py").read_text()
LAM = '    lam = problem.params["lam"]\n'
LINE = EXAMPLE[: EXAMPLE.index(LAM)].count("\n") + 1
EVAL = ("eval", "--data", "toy.npz", "--rank", 3, "--repeats", 2, "--max-iter", 20, "--json", "--method")


@pytest.fixture
def mine(tmp_path):
    toy_file(tmp_path)
    (tmp_path / "my code").mkdir()
    (tmp_path / "my code/mine.py").write_text(EXAMPLE)
    return tmp_path / "my code/mine.py"


@pytest.mark.slow
@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.parametrize("edited", ["mine.py", "helper.py"])
def test_an_edit_is_never_answered_from_the_cache(nmf, mine, tmp_path, installed, edited):
    mine.write_text(EXAMPLE.replace(LAM, "    from helper import GAIN\n    lam = 1 * GAIN\n"))
    env, folder, name = {}, mine.parent, "./my code/mine.py"
    if installed:
        env, folder, name = plug_in(tmp_path, "orthogonal", mine), tmp_path / "site", "orthogonal"
    (folder / "helper.py").write_text("GAIN = 1 * 0.1\n")
    first, again = (json.loads(nmf(*EVAL, name, env=env).stdout) for _ in range(2))
    assert (first["tasks"]["computed"], again["tasks"]["cached"]) == (2, 2)
    stamp = (folder / edited).stat()
    (folder / edited).write_text((folder / edited).read_text().replace("1 *", "9 *"))
    os.utime(folder / edited, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # as for an edit within the same second
    after = json.loads(nmf(*EVAL, name, env=env).stdout)
    assert after["tasks"]["computed"] == 2
    assert after["results"][0]["relative_error"] != first["results"][0]["relative_error"]
    report = json.loads(nmf("report", "--json").stdout)
    assert report["results"] == after["results"] and report["tasks"]["superseded"] == 2


@pytest.mark.slow
def test_a_file_works_in_every_command_and_its_model_needs_it_no_more(nmf, mine, tmp_path):
    (mine.parent / "e.yaml").write_text(
        "data: ../toy.npz\nrepeats: 2\nmethods: [nmf, mine.py]\nset: {orthogonal.lam: 1}"
    )
    row = json.loads(nmf("run", "my code/e.yaml", "--json").stdout)["results"][1]
    assert (row["method"], row["params"], row["n"]) == ("orthogonal", {"lam": 1}, 2) and str(mine) in row["command"]
    assert "overlap" in nmf("methods", mine).stdout
    nmf("fit", "--data", "toy.npz", "--method", mine, "--rank", 3, "-o", "m.npz")
    mine.rename(mine.with_name("moved.py"))
    assert len(nmf("predict", "m.npz", "toy.npz").stdout.splitlines()) == 30
    assert "no such method file" in nmf("run", "my code/e.yaml", code=2).stderr


def test_a_failure_names_the_line_and_keeps_its_traceback(nmf, mine, tmp_path):
    mine.write_text(EXAMPLE.replace(LAM, "    lam = problem.mix(W)\n"))
    (tmp_path / "e.yaml").write_text("data: toy.npz\nrepeats: 2\nrank: 3\nmethod: my code/mine.py")
    assert f"({mine}, line {LINE}); --debug" in nmf("run", "e.yaml", code=1).stderr
    (failure,) = json.loads(nmf("status", "e.yaml", "--json").stdout)["failures"]
    assert failure["tasks"] == 2 and "lam = problem.mix(W)" in failure["traceback"]


@pytest.mark.parametrize(("line", "code"), [("    lam = 1 / (len(W) - 3)\n", 1), ("    lam = 1; breakpoint()\n", 0)])
def test_debug_opens_the_debugger_in_the_solver(mine, tmp_path, line, code):
    mine.write_text(EXAMPLE.replace(LAM, line))
    ours, theirs = pty.openpty()
    os.write(ours, b"p W.shape\nc\nc\n")
    command = [sys.executable, "-m", "nmfcli", *map(str, EVAL), mine, "--debug"]
    done = subprocess.run(command, cwd=tmp_path, stdin=theirs, capture_output=True, text=True)
    os.close(ours), os.close(theirs)
    assert "(3, 12)" in done.stdout and done.returncode == code and ("Traceback" in done.stderr) == bool(code)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (LAM, "    lam = (\n", "SyntaxError.*mine.py, line"),
        ("from collections.abc", "from nowhere", r"ModuleNotFoundError.*mine.py, line 3\)"),
        ("METHOD =", "OTHER =", "name it METHOD"),
        ('name="orthogonal"', 'name="gnmf"', "so does a built-in method"),
        ("from collections.abc", "import csv\nfrom collections.abc", "csv.py is hidden by"),
    ],
)
def test_a_faulty_file_is_named(mine, old, new, message):
    mine.write_text(EXAMPLE.replace(old, new))
    mine.with_name("csv.py").touch()
    with pytest.raises(InputError, match=message):
        tasks_of(pictures(), str(mine))


def test_two_files_may_not_share_a_name(nmf, mine):
    mine.with_name("copy.py").write_text(EXAMPLE)
    assert "a name of its own" in nmf(*EVAL, f"{mine},{mine.with_name('copy.py')}", code=2).stderr


def test_a_fresh_worker_refuses_a_file_that_changed_since_the_plan(mine, monkeypatch):
    monkeypatch.setattr(plugins, "LOADED", {})
    monkeypatch.setattr(plugins, "from_file", cache(plugins.from_file.__wrapped__))  # other tests keep their plug-ins
    candidates = tasks_of(pictures(), str(mine))[0].config.candidates
    for text in (EXAMPLE, EXAMPLE + "\n"):
        mine.write_text(text), plugins.LOADED.clear(), plugins.from_file.cache_clear()
        if text == EXAMPLE:
            candidates.load_method()
    with pytest.raises(InputError, match="edited during the run"):
        candidates.load_method()
