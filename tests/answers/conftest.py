import contextlib
import io
import json

import pytest
from typer.main import get_command

from nmfcli.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command with --json in this process and in an empty folder, and return its document."""
    monkeypatch.chdir(tmp_path)
    main.register(main.NAMED)

    def run(line):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            get_command(main.app).main([*line.split(), "--json"], standalone_mode=False)
        return json.loads(printed.getvalue())

    return run
