"""Work that is done once for an object that never changes."""

from collections.abc import Callable, Hashable
from typing import TypeVar, cast

T = TypeVar("T")


class Memo:
    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, kept for the next caller. It must depend on nothing but this object and `key`."""
        kept = vars(self).setdefault("_kept", {})
        if key not in kept:
            kept[key] = compute()
        return cast(T, kept[key])
