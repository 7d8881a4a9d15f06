"""The tutorials and the README, followed as a reader would. `make docs` renews their output and pictures.

A block under a line that ends in "as `NAME`:" is a file. In a `console` block, each command has its output beneath it;
a last line of "…" stands for its tables.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from itertools import starmap, takewhile
from pathlib import Path

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/tutorials/*.md"))]
BLOCK = re.compile(r"(?:as `([\w.-]+)`:\n\n)?```(\w+)\n(.*?)```", re.S)
PICTURE = re.compile(r'!\[[^]]*\]\((\S+) "([^"]+)"\)')  # its title is the file that the commands made


def followed(page, folder, scripts=None, env=os.environ):
    """The page with the output that its commands give."""
    env = {**env, "PATH": f"{scripts or sysconfig.get_path('scripts')}{os.pathsep}{env['PATH']}"}

    def run(line, shown):
        done = subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        text = done.stdout.rstrip()
        if shown.endswith("…\n"):
            text = "\n\n".join(takewhile(lambda part: "─" not in part, text.split("\n\n"))) + "\n…"
        return f"$ {line}\n" + f"{text.lstrip()}\n" * bool(text)

    def renewed(block):
        if block[1]:
            (folder / block[1]).write_text(block[3])
        if block[2] != "console":
            return block[0]
        commands = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block[3], re.M)
        return "```console\n" + "".join(starmap(run, commands)) + "```"

    text = BLOCK.sub(renewed, page.read_text())
    assert [made for _, made in PICTURE.findall(text) if not (folder / made).exists()] == []
    return text


def outline(text):
    """The commands, and each table's header. Numbers, and with them the verdicts' words, differ between machines."""
    return [" ".join(line.split()) for line in re.findall(r"^(\$ .*|.*(?=\n─))", text, re.M)]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_what_its_commands_print(page, tmp_path):
    assert outline(followed(page, tmp_path)) == outline(page.read_text()) != []


if __name__ == "__main__":
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder:
            page.write_text(text := followed(page, Path(folder)))
            for shown, made in PICTURE.findall(text):
                shutil.copy(Path(folder, made), page.parent / shown)
