"""Worker processes, each on one BLAS thread. One's death loses only the item that it held."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, cast

from nmfcli.core import progress
from nmfcli.core.threads import use_one_thread


@dataclass(frozen=True)
class Death:
    code: int | None

    def __str__(self) -> str:
        if self.code is None or self.code >= 0:
            return f"the worker exited with code {self.code}"
        hint = ", as when memory runs out" if self.code == -9 else ""
        return f"the worker was killed by signal {-self.code} ({signal.strsignal(-self.code)}){hint}"


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os._exit(1)


def _block_signals(block: bool) -> None:
    """A worker starts with these blocked, so that one which comes early can't find it with the parent's handlers."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if block else signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})


def _start(process: Any) -> None:
    _block_signals(True)
    try:
        process.start()
    finally:
        _block_signals(False)


def _serve(pipe: Connection, work: Callable[[Any, int], Any], slot: int, items: Sequence[Any] | Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _block_signals(False)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    progress.show_with(progress.silent)
    progress.log.handlers.clear()
    use_one_thread()
    if isinstance(items, Path):
        import joblib

        items = joblib.load(items, mmap_mode="r")
    assert not isinstance(items, Path)
    try:
        while True:
            pipe.send(work(items[pipe.recv()], slot))
    except (EOFError, BrokenPipeError, ConnectionResetError):
        os._exit(1)


def can_fork() -> bool:
    """Forking starts a worker in milliseconds, but macOS's libraries and torch's threads don't survive it."""
    return sys.platform == "linux" and "torch" not in sys.modules


def run_all(
    work: Callable[[Any, int], Any], items: Sequence[Any], count: int
) -> Generator[tuple[int, Any], None, None]:
    """Yield each item's index with `work(item, slot)`, or with a Death, as they finish.

    A worker's slot is its number, below `count`, which no other living worker has. The items' arrays are shared, not
    copied: through the fork, or else through a mapped file. No worker outlives the iterator.
    """
    context: Any = multiprocessing.get_context("fork" if can_fork() else "spawn")
    waiting = list(range(len(items)))[::-1]
    processes: dict[Connection, Any] = {}
    slots: dict[Connection, int] = {}
    holding: dict[Connection, int] = {}
    with ExitStack() as stack:
        shared: Sequence[Any] | Path = items
        if items and not can_fork():
            import joblib

            shared = Path(stack.enter_context(tempfile.TemporaryDirectory()), "items")
            joblib.dump(items, shared)
        try:
            while waiting or holding:
                while waiting and len(holding) < count:
                    pipe = next((pipe for pipe in processes if pipe not in holding), None)
                    if pipe is None:
                        pipe, theirs = context.Pipe()
                        slots[pipe] = min(set(range(count)) - {slots[living] for living in processes})
                        arguments = (theirs, work, slots[pipe], shared)
                        processes[pipe] = context.Process(target=_serve, args=arguments, daemon=True)
                        _start(processes[pipe])
                        theirs.close()
                    try:
                        pipe.send(waiting[-1])
                        holding[pipe] = waiting.pop()
                    except OSError:  # it died while idle
                        processes.pop(pipe).join()
                for ready in cast(list[Connection], wait(list(holding))):  # on Windows, a PipeConnection
                    try:
                        answer = ready.recv()
                    except (EOFError, OSError):
                        process = processes.pop(ready)
                        process.join()
                        answer = Death(process.exitcode)
                    yield holding.pop(ready), answer
        finally:
            started = [process for process in processes.values() if process.pid]
            for process in started:
                process.kill()
            for process in started:
                process.join()
