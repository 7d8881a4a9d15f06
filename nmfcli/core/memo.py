"""Work that is done once for an object that never changes, and what sharing it has saved."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

T = TypeVar("T")


@dataclass(eq=False)
class Cost:
    seconds: float  # without those of the shared work inside it


@dataclass
class Account:
    """The shared work that a piece of code has needed, and the part of it that it did itself."""

    needed: set[Cost] = field(default_factory=set)
    done: set[Cost] = field(default_factory=set)

    @property
    def saved(self) -> float:
        """The seconds that it would have taken longer, had it come first."""
        return sum(cost.seconds for cost in self.needed - self.done)


_ACCOUNT: ContextVar[Account | None] = ContextVar("account", default=None)


@contextmanager
def accounting(before: Account | None = None) -> Iterator[Account]:
    """With `before`, what that has needed is taken as paid for."""
    token = _ACCOUNT.set(account := Account(done=set(before.needed) if before else set()))
    try:
        yield account
    finally:
        _ACCOUNT.reset(token)


class Memo:
    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, kept for the next caller. It must depend on nothing but this object and `key`."""
        kept: dict[Hashable, tuple[Any, set[Cost]]] = vars(self).setdefault("_kept", {})
        account = _ACCOUNT.get() or Account()
        if key not in kept:
            began = time.perf_counter()
            with accounting() as inner:
                value = compute()
            own = Cost(time.perf_counter() - began - sum(cost.seconds for cost in inner.done))
            kept[key] = value, inner.needed | {own}
            account.done |= inner.done | {own}
        account.needed |= kept[key][1]
        return cast(T, kept[key][0])
