"""Results go to standard output; messages and progress go to standard error."""

import io
import json
import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from nmfcli.core import progress
from nmfcli.core.text import printable

LOG_INTERVAL = 5.0  # seconds between progress lines in a log


def result(text: str) -> None:
    """A reader that has left, such as `head`, stops the output but not the work."""
    try:
        sys.stdout.write(text.removesuffix("\n") + "\n")
        sys.stdout.flush()
    except BrokenPipeError:
        silence()


def silence() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def document(value: object) -> None:
    result(json.dumps(value, allow_nan=False))


def message(text: str) -> None:
    """One that --quiet leaves out."""
    progress.log.info("%s", text)


def be_quiet(wanted: bool) -> None:
    if wanted:
        progress.log.setLevel(logging.WARNING)
        progress.show_with(progress.silent)


def warning(text: str, keep_lines: bool = False) -> None:
    lines = text.split("\n") if keep_lines else [text]
    try:
        sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))
        sys.stderr.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> None:
    """Aligned columns that are never cut or wrapped, so that a log holds every figure whole."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    if all(cell.isascii() or "±" in cell for row in cells for cell in row):
        width = len
    else:
        from rich.cells import cell_len as width  # type: ignore[assignment]
    sizes = [max(width(row[i]) for row in cells) for i in range(len(header))]
    cells.insert(1, ["─" * size for size in sizes])
    lines = []
    for row in cells:
        gaps = [" " * (size - width(cell)) for cell, size in zip(row, sizes, strict=True)]
        lines.append(
            "  ".join(
                gap + cell if i in right else cell + gap for i, (cell, gap) in enumerate(zip(row, gaps, strict=True))
            ).rstrip()
        )
    result("\n".join(lines))


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning(record.getMessage())


@contextmanager
def _bar(label: str, total: int) -> Iterator[progress.Advance]:
    """Drawn from the caller's thread: a drawing thread could hold a lock while a worker is forked."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task, drawn = bar.add_task(label, total=total), 0.0

        def advance() -> None:
            nonlocal drawn
            bar.advance(task)
            if time.monotonic() - drawn > 0.1:
                bar.refresh()
                drawn = time.monotonic()

        yield advance


@contextmanager
def _lines(label: str, total: int) -> Iterator[progress.Advance]:
    done, due, spoke = 0, time.monotonic() + 1, False

    def advance() -> None:
        nonlocal done, due, spoke
        done += 1
        if time.monotonic() >= due or (spoke and done == total):
            message(f"{label}: {done}/{total}")
            due, spoke = time.monotonic() + LOG_INTERVAL, True

    yield advance


def attach() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    progress.log.addHandler(_Messages())
    progress.log.setLevel(logging.INFO)
    progress.log.propagate = False
    progress.show_with(_bar if sys.stderr.isatty() else _lines)
