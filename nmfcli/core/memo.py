"""A cache for work on an object that never changes, such as the graph of a training set.

The first fit that needs a result computes it, and later fits reuse it. So that the order of fits does not decide their
reported times, an `Account` tells how many seconds the cache has saved a fit.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

T = TypeVar("T")


@dataclass(eq=False)
class Cost:
    """The time that one cached result took to compute. It is equal only to itself."""

    seconds: float  # without the time of other cached results that were computed inside it


@dataclass
class Account:
    """The cached results that a piece of code has used."""

    needed: set[Cost] = field(default_factory=set)  # all of them
    paid: set[Cost] = field(default_factory=set)  # those whose time is already counted, as by computing them

    @property
    def saved_seconds(self) -> float:
        """The seconds that the code would have taken longer with an empty cache."""
        return sum(cost.seconds for cost in self.needed - self.paid)


_ACCOUNT: ContextVar[Account | None] = ContextVar("account", default=None)


@contextmanager
def accounting(before: Account | None = None) -> Iterator[Account]:
    """Yield an account of the cached results that the `with` block uses. Those that `before` used count as paid."""
    account = Account()
    if before:
        account.paid |= before.needed
    token = _ACCOUNT.set(account)
    try:
        yield account
    finally:
        _ACCOUNT.reset(token)


class Memo:
    """A base class that gives each object a cache, even a frozen dataclass."""

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, and keep it for the next caller. It must depend on nothing but this object and `key`."""
        cache: dict[Hashable, tuple[Any, set[Cost]]] = vars(self).setdefault("_kept", {})
        account = _ACCOUNT.get() or Account()
        if key not in cache:
            began = time.perf_counter()
            with accounting() as nested:
                value = compute()
            elapsed = time.perf_counter() - began
            nested_seconds = sum(cost.seconds for cost in nested.paid)
            cost = Cost(elapsed - nested_seconds)
            cache[key] = (value, nested.needed | {cost})
            account.paid |= nested.paid | {cost}
        value, costs = cache[key]
        account.needed |= costs
        return cast(T, value)
