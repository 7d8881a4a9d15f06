"""All printing. Results go to standard output; messages and progress go to standard error."""

import io
import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO

from nmfcli.core import progress
from nmfcli.core.text import printable

REDRAW_INTERVAL = 0.1  # seconds between updates of a progress bar
LOG_DELAY = 1.0  # seconds before the first progress line in a log, so that quick work prints none
LOG_INTERVAL = 5.0  # seconds between progress lines in a log


def set_up() -> None:
    """Send the library's messages and progress to standard error, and escape what a stream cannot encode."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    progress.log.addHandler(_StandardErrorHandler())
    progress.log.setLevel(logging.INFO)
    progress.log.propagate = False
    if sys.stderr.isatty():
        progress.set_display(_progress_bar)
    else:
        progress.set_display(_progress_lines)


def set_quiet(is_quiet: bool) -> None:
    """Turn off messages and progress if --quiet was typed."""
    if is_quiet:
        progress.log.setLevel(logging.WARNING)
        progress.set_display(progress.silent_display)


def discard(stream: TextIO) -> None:
    """Throw away all that is written to this stream from now on."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def result(text: str) -> None:
    """Print text to standard output. If the reader of a pipe has left, as `head` does, the work goes on in silence."""
    try:
        sys.stdout.write(text.removesuffix("\n") + "\n")
        sys.stdout.flush()
    except BrokenPipeError:
        discard(sys.stdout)


def document(value: object) -> None:
    """Print a value to standard output as JSON."""
    result(json.dumps(value, allow_nan=False))


def message(text: str) -> None:
    """Print a note to standard error, unless --quiet was typed."""
    progress.log.info("%s", text)


def warning(text: str, keep_lines: bool = False) -> None:
    """Print text to standard error, even under --quiet. Its line breaks are escaped, unless `keep_lines` is set."""
    lines = text.split("\n") if keep_lines else [text]
    try:
        sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))
        sys.stderr.flush()
    except OSError:
        with suppress(OSError):
            discard(sys.stderr)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], right_aligned: Sequence[int] = ()) -> None:
    """Print aligned columns. They are never cut or wrapped, so that a log holds every figure whole.

    `right_aligned` has the indices of the columns that are aligned to the right.
    """
    printable_rows = []
    for row in (header, *rows):
        printable_rows.append([printable(cell) for cell in row])
    width_of = _width_function(printable_rows)
    column_widths = []
    for column in range(len(header)):
        column_widths.append(max(width_of(row[column]) for row in printable_rows))
    printable_rows.insert(1, ["─" * width for width in column_widths])

    lines = []
    for row in printable_rows:
        padded_cells = []
        for column, (cell, width) in enumerate(zip(row, column_widths, strict=True)):
            padding = " " * (width - width_of(cell))
            if column in right_aligned:
                padded_cells.append(padding + cell)
            else:
                padded_cells.append(cell + padding)
        lines.append("  ".join(padded_cells).rstrip())
    result("\n".join(lines))


def _width_function(rows: list[list[str]]) -> Callable[[str], int]:
    """Return a function that gives a cell's width on a terminal.

    Rich knows which characters are wide, but takes time to import. ASCII text and scores with ± don't need it.
    """
    for row in rows:
        if not all(cell.isascii() or "±" in cell for cell in row):
            from rich.cells import cell_len

            return cell_len
    return len


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning(record.getMessage())


@contextmanager
def _progress_bar(label: str, total: int) -> Iterator[progress.Advance]:
    """Show progress as a bar on a terminal.

    The caller's thread draws the bar, since a drawing thread could hold a lock while a worker is forked.
    """
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
    with bar:
        task = bar.add_task(label, total=total)
        last_drawn = 0.0

        def advance() -> None:
            nonlocal last_drawn
            bar.advance(task)
            if time.monotonic() - last_drawn > REDRAW_INTERVAL:
                bar.refresh()
                last_drawn = time.monotonic()

        yield advance


@contextmanager
def _progress_lines(label: str, total: int) -> Iterator[progress.Advance]:
    """Show progress as an occasional line, for a log. If any line was printed, the end gets a line too."""
    done = 0
    next_line_time = time.monotonic() + LOG_DELAY
    has_printed = False

    def advance() -> None:
        nonlocal done, next_line_time, has_printed
        done += 1
        if time.monotonic() >= next_line_time or (has_printed and done == total):
            message(f"{label}: {done}/{total}")
            next_line_time = time.monotonic() + LOG_INTERVAL
            has_printed = True

    yield advance
