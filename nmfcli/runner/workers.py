"""Worker processes, each on one BLAS thread.

The standard library's pools hang or break as a whole when a worker dies, as one does when memory runs out. Here each
worker has a pipe to itself and holds one item at a time, so its death loses only that item.

No worker outlives the main process. On an error, Ctrl-C or SIGTERM, the main process kills the workers. If it is killed
before it can do that, each worker notices and exits.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, cast

from nmfcli.core import progress
from nmfcli.core.threads import use_one_thread

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
SIGKILL = 9  # by number, since Windows has no such constant

Work = Callable[[Any, int], Any]  # it gets an item and the worker's slot
SharedItems = Sequence[Any] | Path  # the items, or a file that holds them


@dataclass(frozen=True)
class WorkerDeath:
    """What stands in for an item's answer if its worker died."""

    exit_code: int | None  # negative for the number of the signal that killed it

    def __str__(self) -> str:
        if self.exit_code is None or self.exit_code >= 0:
            return f"the worker exited with code {self.exit_code}"
        number = -self.exit_code
        message = f"the worker was killed by signal {number} ({signal.strsignal(number)})"
        if number == SIGKILL:
            message += ", as when memory runs out"
        return message


def can_fork() -> bool:
    """Return whether workers may be forked.

    Forking starts a worker in milliseconds, but macOS's libraries and torch's threads don't survive it.
    """
    return sys.platform == "linux" and "torch" not in sys.modules


def run_all(work: Work, items: Sequence[Any], count: int) -> Generator[tuple[int, Any], None, None]:
    """Yield each item's index with `work(item, slot)`, or with a WorkerDeath, as the `count` workers finish them.

    A worker's slot is a number below `count` that no other living worker has. The items' arrays are shared, not copied:
    through the fork, or else through a mapped file. No worker outlives the generator.
    """
    is_forked = can_fork()
    waiting = deque(range(len(items)))
    with ExitStack() as stack:
        shared_items: SharedItems = items
        if items and not is_forked:
            import joblib

            folder = stack.enter_context(tempfile.TemporaryDirectory())
            shared_items = Path(folder, "items")
            joblib.dump(items, shared_items)

        start_method = "fork" if is_forked else "spawn"
        pool = _Pool(start_method, work, shared_items, count)
        try:
            while waiting or pool.busy:
                pool.hand_out(waiting)
                yield from pool.collect_answers()
        finally:  # before the folder is removed, since the workers have its file mapped
            pool.kill_all()


@dataclass(frozen=True)
class _Worker:
    process: BaseProcess
    slot: int


class _Pool:
    """The main process's side of the workers. It knows each by its pipe, and starts one only when an item needs it."""

    def __init__(self, start_method: str, work: Work, items: SharedItems, size: int) -> None:
        self.context: Any = multiprocessing.get_context(start_method)
        self.work = work
        self.items = items
        self.size = size
        self.workers: dict[Connection, _Worker] = {}  # all that are not known to be dead
        self.busy: dict[Connection, int] = {}  # for each worker that holds an item, the item's index

    def hand_out(self, waiting: deque[int]) -> None:
        """Send waiting indices to workers, until none is waiting or the pool is fully busy."""
        while waiting and len(self.busy) < self.size:
            pipe = self._idle_worker()
            if pipe is None:
                pipe = self._start_worker()
            try:
                pipe.send(waiting[0])
            except OSError:  # the worker died while it was idle, so the item stays waiting for another
                self._remove_dead_worker(pipe)
            else:
                self.busy[pipe] = waiting.popleft()

    def collect_answers(self) -> Iterator[tuple[int, Any]]:
        """Wait until a busy worker has answered or died. Yield the index and the answer of each one that has."""
        ready_pipes = cast(list[Connection], wait(list(self.busy)))  # on Windows, they are PipeConnections
        for pipe in ready_pipes:
            try:
                answer = pipe.recv()
            except (EOFError, OSError):
                answer = self._remove_dead_worker(pipe)
            index = self.busy.pop(pipe)
            yield index, answer

    def kill_all(self) -> None:
        """End all workers. Each is killed before any is waited for, so an interrupted wait leaves none running."""
        started = [worker.process for worker in self.workers.values() if worker.process.pid]
        for process in started:
            process.kill()
        for process in started:
            process.join()

    def _idle_worker(self) -> Connection | None:
        for pipe in self.workers:
            if pipe not in self.busy:
                return pipe
        return None

    def _start_worker(self) -> Connection:
        pipe, workers_end = self.context.Pipe()
        taken_slots = {worker.slot for worker in self.workers.values()}
        slot = min(set(range(self.size)) - taken_slots)
        process = self.context.Process(target=_serve, args=(workers_end, self.work, slot, self.items), daemon=True)
        # It is listed before it starts, so that `kill_all` finds it however soon a signal comes.
        self.workers[pipe] = _Worker(process, slot)

        # A worker starts with the signals blocked. Otherwise an early one would run the main process's handler in it.
        _block_stop_signals()
        try:
            process.start()
        finally:
            _unblock_stop_signals()
        workers_end.close()  # now only the worker has that end, so its death shows as the end of the pipe
        return cast(Connection, pipe)

    def _remove_dead_worker(self, pipe: Connection) -> WorkerDeath:
        process = self.workers.pop(pipe).process
        process.join()
        return WorkerDeath(process.exitcode)


def _block_stop_signals() -> None:
    if hasattr(signal, "pthread_sigmask"):  # Windows lacks it
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)


def _unblock_stop_signals() -> None:
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def _serve(pipe: Connection, work: Work, slot: int, shared_items: SharedItems) -> None:
    """Be a worker: receive the index of an item and send back its answer, until killed."""
    # The handlers are replaced first, and only then are the signals let through.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the main one decides what to do
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _unblock_stop_signals()
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    progress.set_display(progress.silent_display)
    progress.log.handlers.clear()
    use_one_thread()
    if isinstance(shared_items, Path):
        import joblib

        items = joblib.load(shared_items, mmap_mode="r")
    else:
        items = shared_items

    try:
        while True:
            index = pipe.recv()
            pipe.send(work(items[index], slot))
    except (EOFError, BrokenPipeError, ConnectionResetError):  # the main process is gone
        os._exit(1)


def _exit_with_parent() -> None:
    """Wait until the main process has ended, and then end this worker at once, even in the middle of a fit."""
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os._exit(1)
