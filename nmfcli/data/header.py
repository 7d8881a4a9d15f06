"""Whether the first row of a table of cells holds names."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.data.table import Table, loosely, places_of
from nmfcli.data.vocabulary import FEATURE_ID, GROUP, ID, LABEL, LIKELY_LABEL, NO_NUMBER, POSSIBLE_ID, key

SAMPLED_CELLS = 200_000


def under(table: Table, first: Sequence[str]) -> Table:
    """With its first row as the names."""
    body = table.rows(slice(1, None))
    return replace(body, names=tuple(first), text={c: cells for c, cells in body.text.items() if any(cells)})


def has_header(table: Table, first: Sequence[str], features: Sequence[str], typed: Collection[str], how: str) -> bool:
    """Raises InputError where the row could be either.

    Args:
        table: The cells, with the row in question as their first.
        first: That row's text.
        features: The feature names of a model that the table is meant for.
        typed: The column names in the user's options.
        how: The options that would settle it, for the message.
    """
    if features and None not in places_of(features, first):
        return True
    spread = slice(1, None, max(1, table.values.size // SAMPLED_CELLS))
    body, top = table.values[spread], table.values[0]
    words = np.array([np.isnan(top[c]) and cell.lower() not in NO_NUMBER for c, cell in enumerate(first)])
    counted = np.isfinite(body).sum(axis=0)
    numeric = counted > [table.words(c, spread).sum() if c in table.text else 0 for c in range(table.width)]
    if 2 * (words & numeric).sum() > numeric.sum():
        return True
    worded = [int(c) for c in np.flatnonzero(words & ~numeric)]
    below = {c: Counter(table.cells(c)[1:].tolist()) for c in worded}
    like_the_rest = any(first[c] in below[c] for c in worded)
    known = {key(name) for name in (*(features if words.sum() > 1 else ()), *typed)}
    rules = (LABEL, LIKELY_LABEL, GROUP, ID, POSSIBLE_ID, FEATURE_ID)
    named = (key(cell) for cell, word in zip(first, words, strict=True) if word)
    if not like_the_rest and any(name in known or any(rule.fullmatch(name) for rule in rules) for name in named):
        return True
    if not len(body):
        return bool(words.all())
    if not first[0] and not like_the_rest and all(first[1:]) and _distinct_names(table):
        return True  # the empty corner that pandas and R leave over row names
    numbered = numeric & np.isfinite(top)
    ordered, alien = _ordered(top[numbered], body[:, numbered]), _alien(top[numbered], body[:, numbered])
    counts = _counts(top[numbered], body[:, numbered])
    # Numbers serve as names only if they are distinct, and whole or in order.
    nominal = len(np.unique(top[numbered])) == numbered.sum() and (ordered or not (top[numbered] % 1).any())
    lone = [c for c in worded if nominal and not like_the_rest and _stands_out(first[c], below[c])]
    stray = [int(c) for c in np.flatnonzero(words & numeric)]
    if not like_the_rest and (counts > 1 or (ordered and (alien or lone or stray))):
        return True
    if odd := stray + lone:
        unlike = "is text among numbers" if stray else "is unlike the rest of its column"
        raise InputError(
            f"{table.source}, {table.place(0, odd[0])}: {first[odd[0]]!r} {unlike}, so this may or may not be a "
            f"header; correct the value, or use {how}"
        )
    if not like_the_rest and (alien or counts or ordered > 1 or _mostly(features, first)):
        shown = ", ".join(first[:3])
        raise InputError(
            f"{table.source} starts with {shown}, …, unlike its other numbers, so this may or may not be a header; "
            f"use {how}"
        )
    return False


def _mostly(features: Sequence[str], first: Sequence[str]) -> bool:
    return len(features) > 3 and 2 * len(set(map(loosely, features)) & set(map(loosely, first))) > len(features)


def _distinct_names(table: Table) -> bool:
    numbers = table.numbers(0)[1:]
    return bool(
        table.words(0)[1:].all() or (0 in table.text and np.isnan(numbers).all() and all(table.text[0][1:]))
    ) or (len(numbers) > 2 and bool((numbers % 1 == 0).all()) and len(np.unique(numbers)) == len(numbers))


def _stands_out(word: str, others: Counter[object]) -> bool:
    """The one value that does not repeat, or the one name without a number."""
    if others.total() < 4 or not all(isinstance(other, str) for other in others):
        return False
    numbered = not re.search(r"\d", word) and all(re.search(r"\d", str(other)) for other in others)
    return numbered or min(others.values()) > 1


def _ordered(top: Array, body: Array) -> int:
    """0 unless the row rises or falls throughout; 2 if no other row does so, and chance would not explain it."""
    steps = np.diff(top)
    if len(top) < 3 or not ((steps > 0).all() or (steps < 0).all()):
        return 0
    others = np.diff(body, axis=1)
    if len(top) > 3 and _even(steps[None])[0]:
        return 1 + int(not _even(others).any())
    return 1 + int(len(top) > 7 and not (others * steps[0] > 0).all(axis=1).any())


def _even(steps: Array) -> Array:
    return np.asarray(np.isclose(steps, steps[:, :1], rtol=0.02, atol=0).all(axis=1) & (steps[:, 0] != 0))


def _counts(top: Array, body: Array) -> int:
    """0 unless the row is 1, 2, 3, …, or 0, 1, 2, … as pandas writes for no names; 2 if no sample would be that."""
    if (
        len(top) < 2
        or top[0] not in (0, 1)
        or (np.diff(top) != 1).any()
        or (np.diff(body) == 1).all(axis=1).mean() > 0.5
    ):
        return 0
    fractions = (np.nan_to_num(body) % 1 != 0).any(axis=0).mean() > 0.5
    return 2 if fractions or len(top) > (3 if top[0] == 0 else 5) else int(len(top) > 2)


def _alien(top: Array, body: Array) -> bool:
    """Distinct numbers that nearly all lie far outside their columns, or are whole over columns of fractions."""
    if len(top) < 2 or len(body) < 3 or body.size < 12 or len(np.unique(top)) < len(top):
        return False
    low, high = np.nanmin(body, axis=0), np.nanmax(body, axis=0)
    margin = (high - low) * (1 if len(body) > 9 else 4)
    far = ((top > high + margin) | (top < low - margin)) & (high > low)
    return bool(far.mean() > 0.8 or (len(top) > 2 and (top % 1 == 0).all() and (body % 1 != 0).mean() > 0.9))
