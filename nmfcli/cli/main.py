"""The `nmf` command. Nothing numerical is imported until a command needs it."""

import gc
import os
import signal
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Annotated, NoReturn

import typer

from nmfcli import __version__
from nmfcli.cli import output
from nmfcli.cli.commands import (
    datasets,
    evaluate,
    fit,
    inspect,
    methods,
    predict,
    prepare,
    rank,
    reconstruct,
    report,
    run,
    saliency,
    status,
    transform,
)
from nmfcli.cli.flags import with_quiet
from nmfcli.cli.help import Command, Commands
from nmfcli.core.errors import InputError, NmfError, near

app = typer.Typer(
    cls=Commands,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
COMMANDS = (
    prepare.prepare,
    datasets.datasets,
    methods.methods,
    rank.rank,
    fit.fit,
    inspect.inspect,
    transform.transform,
    predict.predict,
    reconstruct.reconstruct,
    evaluate.evaluate,
    run.run,
    status.status,
    report.report,
    saliency.saliency,
)
NAMED = {"eval" if command is evaluate.evaluate else command.__name__: command for command in COMMANDS}


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Run experiments with non-negative matrix factorization.

    \b
    Example:
      nmf fit --method dsnmf
      nmf eval --repeats 20
      nmf report
    """
    if version or context.invoked_subcommand is None:
        output.result(f"nmf {__version__}" if version else context.get_help())
        raise typer.Exit


class Stopped(BaseException):
    """A signal asked the command to end."""


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    for name in (signal.SIGINT, signal.SIGTERM):  # a second one must not cut the clean-up short
        signal.signal(name, signal.SIG_IGN)
    raise Stopped(number)


def _fail(text: object, code: int) -> int:
    output.warning(f"error: {text}", keep_lines=True)
    if "--json" in sys.argv:
        output.document({"error": str(text)})
    return code


def register(names: Iterable[str]) -> None:
    for name in names:
        app.command(name, cls=Command)(with_quiet(NAMED[name]))


def _run() -> int:
    register(NAMED.keys() & sys.argv[1:2] or NAMED)  # setting up the others would take a fiftieth of a second
    try:
        code = app(prog_name="nmf", standalone_mode=False)
        sys.stdout.flush()
        return int(code or 0)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        if slips := getattr(error, "possibilities", None):
            vars(error)["possibilities"] = near(vars(error)["option_name"], slips)
        return _fail(f"{error.format_message()}\nSee {context.command_path if context else 'nmf'} --help.", 2)
    except NmfError as error:
        return _fail(error, 2 if isinstance(error, InputError) else 1)
    except Stopped as stop:
        output.warning("stopped; finished work is kept, and the same command goes on from there")
        os._exit(128 + int(stop.args[0]))  # the workers are gone; don't wait for a thread that is busy with a clip
    except BrokenPipeError:
        output.silence()
        return 0
    except MemoryError as error:
        return _fail(f"out of memory: {error}", 1)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    gc.set_threshold(100_000)  # imports make many objects, and little garbage
    output.attach()
    sys.exit(_run())
