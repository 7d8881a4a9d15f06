"""docs/reference follows from the declarations. `make docs` writes it."""

import inspect
import pkgutil
import re

import pytest
import typer

import nmfcli
from nmfcli.cli import main
from nmfcli.cli.help import COMMAND_TOPICS, TOPICS, topic_of
from nmfcli.methods.registry import METHODS
from nmfcli.options.record import flag
from nmfcli.options.registry_names import REGISTERED
from nmfcli.runner.experiment import TOP_KEYS
from tests.conftest import ROOT

FOLDER = ROOT / "docs/reference"
NAMES = '''"""The names in each registry, so that help and completion import no NumPy. `make docs` writes this file."""

# ruff: noqa: E501'''
OPTIONS = """# Options

These are shared by several [commands](commands.md), and each is also a key of an
[experiment file](experiment-file.md). In `eval`, commas make a list of any but `--tol`, paths and columns.
A switch such as `--tune` has the opposite `--no-tune`.
"""
COMMANDS = """# Commands

Every command takes `--help`, `--json` and `--quiet`. [Using the commands](../commands.md) has what they share:
output, exit codes and variables.
"""
ESTIMATORS = """# Python API

All of these come from `nmfcli`. [Python](../python.md) explains the arguments and attributes that they share,
and `nmf methods NAME` each parameter.
"""


def table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) + "\n"


def options():
    def row(own):
        return (f"`{f'{flag(own.name)} {own.placeholder}'.strip()}`", own.default_text, own.help_with_choices)

    header = ("Option", "Default", "Meaning")
    return "\n".join([OPTIONS, *(f"## {title}\n\n{table(header, map(row, own))}" for title, own in TOPICS.items())])


def commands():
    main.register(main.COMMANDS_BY_NAME)
    group, blocks = typer.main.get_command(main.app), [COMMANDS]
    for name in (name for names in COMMAND_TOPICS.values() for name in names):
        context = (command := group.commands[name]).context_class(command, info_name=f"nmf {name}")
        about, _, example = command.help.partition("\b")
        usage = " ".join(["nmf", name, *command.collect_usage_pieces(context)[1:]])
        lines = [line.strip() for line in example.strip().splitlines()[1:]]
        blocks.append(
            f"## `nmf {name}`\n\n{about.strip()}\n\n"
            + "".join(f"    {line}\n" for line in dict.fromkeys([usage, *lines]))
        )
        flags = [
            own for own in command.params if own.param_type_name == "option" and own.name not in ("as_json", "quiet")
        ]
        records = filter(None, (own.get_help_record(context) for own in flags if not topic_of(own)))
        if rows := [(f"`{names}`", " ".join(text.split()).replace("<", "&lt;")) for names, text in records]:
            blocks.append(table(("Option", "Meaning"), rows))
        if topics := dict.fromkeys(filter(None, map(topic_of, flags))):
            links = (f"[{title}](options.md#{title.lower().replace(' ', '-')})" for title in topics)
            blocks.append(f"It also takes options under {', '.join(links)}.\n")
    return "\n".join(blocks)


def python():
    def row(method):
        params = ", ".join(f"{own.name}={own.default!r}" for own in method.params)
        return (
            f"`{method.estimator}`",
            f"`{method.name}`",
            "yes" * method.supervised,
            f"`{params}`" * bool(params),
            ", ".join(method.solvers),
        )

    blocks = [
        ESTIMATORS,
        "## Estimators\n",
        table(("Class", "Method", "Needs `y`", "Parameters", "Solvers"), map(row, METHODS)),
    ]
    named = {
        f"NMF.{name}": getattr(nmfcli.NMF(), name)
        for name in ("fit", "partial_fit", "transform", "amounts", "shares", "score", "inverse_transform")
    }
    for name, function in (
        named | {"load": nmfcli.load, "random_splits": nmfcli.random_splits, "unit_rows": nmfcli.unit_rows}
    ).items():
        own = inspect.signature(function).parameters.values()
        arguments = ", ".join(p.name if p.default is p.empty else f"{p.name}={p.default!r}" for p in own)
        text = re.sub(r"^    (\w+):", r"- `\1`:", inspect.getdoc(function).replace("Args:\n", ""), flags=re.M)
        blocks.append(f"## `{name}({arguments})`\n\n{text}\n")
    return "\n".join(blocks)


def registered():
    sources = {own.registry or own.suggests for options in TOPICS.values() for own in options} - {""}
    return {source: tuple(pkgutil.resolve_name(source)) for source in sorted(sources)}


def test_help_offers_what_the_registries_hold():
    assert {source: tuple(names.split()) for source, names in REGISTERED.items()} == registered(), "run make docs"


PAGES = {"options.md": options, "commands.md": commands, "python.md": python}


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_current(name):
    assert (FOLDER / name).read_text() == PAGES[name](), "run make docs"


def test_the_experiment_files_page_has_every_key_of_its_own():
    assert [key for key in TOP_KEYS if f"`{key}`" not in (FOLDER / "experiment-file.md").read_text()] == []


if __name__ == "__main__":
    REGISTERED.update({source: " ".join(names) for source, names in registered().items()})
    lines = "".join(f'    "{source}": "{REGISTERED[source]}",\n' for source in registered())
    (ROOT / "nmfcli/options/registry_names.py").write_text(f"{NAMES}\nREGISTERED = {{\n{lines}}}\n")
    for name, page in PAGES.items():
        (FOLDER / name).write_text(page())
