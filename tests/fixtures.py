"""Fixtures that the tests of several folders share."""

import contextlib
import io
import json
import shutil

import pytest
from typer.main import get_command

from nmfcli.cli import main
from nmfcli.report.compose import compose
from nmfcli.report.filtering import filter_and_rename
from nmfcli.report.gather import gather
from nmfcli.report.parts import parts_of
from nmfcli.runner.experiment import parse
from nmfcli.runner.local import run_jobs
from nmfcli.runner.manifest import manifest_of
from nmfcli.runner.plan import make_plan
from nmfcli.runner.store import Store
from tests.conftest import skip_outside_ci
from tests.support import action_frames, toy_file, write_video

ACTIONS = ("hop", "sway", "swell")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command with --json in this process and in an empty folder, and return its document.

    Figures are built but not rendered, which would take most of the time.
    """
    monkeypatch.setattr("nmfcli.report.figures.style.rendered", lambda figure, kind: b"")
    monkeypatch.chdir(tmp_path)
    main.register(main.COMMANDS_BY_NAME)

    def run(line):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            get_command(main.app).main([*line.split(), "--json"], standalone_mode=False)
        return json.loads(printed.getvalue())

    return run


class Study:
    """Runs experiments into one folder, in this process, and reads their report."""

    def __init__(self, folder):
        self.folder = folder / "results"
        self.data = str(toy_file(folder, each=20, classes=4, noise=1.5))

    def run(self, **options):
        plan = make_plan(parse({"data": self.data, "repeats": 4} | options))
        store = Store(self.folder)
        store.put_manifest(manifest_of(plan, ["nmf", "eval"], self.folder))
        return run_jobs(plan.jobs(), store, 1)

    def rows(self):
        return gather(self.folder).rows

    def report(self, only=()):
        results = filter_and_rename(gather(self.folder), only, [])
        return compose(results, parts_of(results), with_data=False)

    def verdict(self, only=()):
        return " ".join(self.report(only).verdict)

    def table(self, start, only=()):
        (found,) = [table for table in self.report(only).named_tables.values() if table.caption.startswith(start)]
        return found


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr("nmfcli.report.compose._pictures", lambda *given: [])
    return Study(tmp_path)


@pytest.fixture(scope="session")
def programs():
    if not (shutil.which("octave") and shutil.which("Rscript")):
        skip_outside_ci("Octave or R is absent")


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Three actions by four people, named as in UCF's sets."""
    folder = tmp_path_factory.mktemp("videos") / "actions"
    for action in ACTIONS:
        for person in range(4):
            write_video(folder / action / f"v_{action}_g0{person}_c01.avi", action_frames(action, person))
    return folder
