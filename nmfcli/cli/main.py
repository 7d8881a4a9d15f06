"""The `nmf` command. Nothing numerical is imported until a command needs it."""

import gc
import os
import signal
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Annotated, Any, NoReturn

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
from nmfcli.cli.flags import CommandFunction, with_quiet
from nmfcli.cli.help import HELP_WIDTH, Command, CommandGroup
from nmfcli.core.errors import InputError, NmfError, close_matches

EXIT_FAILED = 1  # the work failed
EXIT_BAD_INPUT = 2  # the command line or an input is wrong
EXIT_SIGNAL_BASE = 128  # plus the number of the signal that stopped the command, as in shells
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
GC_THRESHOLD = 100_000  # new objects between garbage collections. Imports make many objects, and little garbage

COMMANDS_BY_NAME: dict[str, CommandFunction] = {
    "prepare": prepare.prepare,
    "datasets": datasets.datasets,
    "methods": methods.methods,
    "rank": rank.rank,
    "fit": fit.fit,
    "inspect": inspect.inspect,
    "transform": transform.transform,
    "predict": predict.predict,
    "reconstruct": reconstruct.reconstruct,
    "eval": evaluate.evaluate,
    "run": run.run,
    "status": status.status,
    "report": report.report,
    "saliency": saliency.saliency,
}

app = typer.Typer(
    cls=CommandGroup,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": HELP_WIDTH},
)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Fit and compare models of non-negative matrix factorization (NMF).

    nmf COMMAND --help explains each command.

    \b
    Example:
      nmf fit --method dsnmf
      nmf eval --repeats 20
      nmf report
    """
    if version:
        output.result(f"nmf {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        output.result(context.get_help())
        raise typer.Exit


class Stopped(BaseException):
    """A signal asked the command to end. Its argument is the signal's number."""


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its code."""
    for number in STOP_SIGNALS:
        signal.signal(number, _raise_stopped)
    gc.set_threshold(GC_THRESHOLD)
    output.set_up()
    if len(sys.argv) > 1 and sys.argv[1] in COMMANDS_BY_NAME:
        register([sys.argv[1]])  # setting up the other commands would take a fiftieth of a second
    else:
        register(COMMANDS_BY_NAME)
    sys.exit(_run_command())


def register(names: Iterable[str]) -> None:
    """Add the commands with these names to `app`."""
    for name in names:
        add_command = app.command(name, cls=Command)
        add_command(with_quiet(COMMANDS_BY_NAME[name]))


def _raise_stopped(signal_number: int, frame: FrameType | None) -> NoReturn:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # a second signal must not cut the clean-up short
    raise Stopped(signal_number)


def _run_command() -> int:
    """Run the command, and return its exit code. An error with a known cause is printed without a traceback."""
    try:
        exit_code = app(prog_name="nmf", standalone_mode=False)
        sys.stdout.flush()
        return int(exit_code or 0)
    except typer.TyperException as error:
        _print_error(_usage_error_text(error))
        return EXIT_BAD_INPUT
    except InputError as error:
        _print_error(str(error))
        return EXIT_BAD_INPUT
    except NmfError as error:
        _print_error(str(error))
        return EXIT_FAILED
    except Stopped as stop:
        output.warning("stopped; finished work is kept, and the same command goes on from there")
        # The workers are gone. Unlike sys.exit, this does not wait for a thread that is busy with a video clip.
        os._exit(EXIT_SIGNAL_BASE + int(stop.args[0]))
    except BrokenPipeError:
        output.discard(sys.stdout)
        return 0
    except MemoryError as error:
        _print_error(f"out of memory: {error}")
        return EXIT_FAILED
    except OSError as error:
        text = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        _print_error(text)
        return EXIT_FAILED


def _usage_error_text(error: Any) -> str:
    """Return Typer's message on a wrong command line, and where to find help.

    For an unknown option, Typer suggests even distant ones. Only a likely slip is kept.
    """
    if getattr(error, "possibilities", None):
        error.possibilities = close_matches(error.option_name, error.possibilities)
    context = getattr(error, "ctx", None)
    command = context.command_path if context else "nmf"
    return f"{error.format_message()}\nSee {command} --help."


def _print_error(text: str) -> None:
    """Print an error to standard error, and under --json also as a document to standard output."""
    output.warning(f"error: {text}", keep_lines=True)
    if "--json" in sys.argv:
        output.document({"error": text})
