"""How the library reports without printing: `log` for messages, `track` for long loops."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

log = logging.getLogger("nmfcli")

Advance = Callable[[], None]  # is called after each step of a loop
Display = Callable[[str, int], AbstractContextManager[Advance]]  # takes a loop's label and its number of steps


@contextmanager
def silent_display(label: str, total: int) -> Iterator[Advance]:
    """Show no progress."""
    yield lambda: None


_display: Display = silent_display


def set_display(display: Display) -> None:
    """Make `track` report to this display from now on."""
    global _display
    _display = display


@contextmanager
def track(label: str, total: int) -> Iterator[Advance]:
    """Yield a function to call after each of `total` steps. Only the outermost loop is shown."""
    display = _display
    set_display(silent_display)
    try:
        with display(label, total) as advance:
            yield advance
    finally:
        set_display(display)
