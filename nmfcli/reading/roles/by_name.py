"""Gets labels or groups by the samples' names: from a pattern in those, or from a second file."""

import re
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import PurePosixPath

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.columns import Column
from nmfcli.reading.lists import Listing

ABSENT = -1  # the row of a sample that a listing omits


def from_pattern(pattern: str, names: Sequence[str], role: str, optional: Array) -> Column:
    """Return what the regular expression's first parentheses match in each name. `optional` samples need not match."""
    try:
        rule = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--{role} {pattern!r} is no file, no column and no valid pattern: {error}") from error
    if not rule.groups or not names:
        raise InputError(f"--{role} {pattern!r} is no file and no column; a pattern needs samples that have names")
    values = []
    for name, may_lack in zip(names, optional, strict=True):
        match = rule.search(name) or rule.search(PurePosixPath(name).name)
        value = match[1] if match else None
        if not value and not may_lack:
            raise InputError(f"--{role} {pattern!r} does not match {name!r}")
        values.append(value or "")
    return Column("", "", np.array(values, object), text=True, literal=True)


def from_listing(
    listing: Listing, namings: Sequence[Sequence[str]], optional: Array, options: ReadOptions
) -> tuple[Column, dict[str, Array]]:
    """Return each sample's value, and the listing's other columns. Names are matched where both files have them.

    Args:
        listing: The second file.
        namings: Each column that names the samples.
        optional: For each sample, whether the listing may omit it.
        options: The reading options. Only `match` is used.
    """
    if namings and listing.others and options.match != "order":
        rows = _rows_by_name(listing, namings, optional, options)
    else:
        fitting = listing.fitting(len(optional))
        if not fitting:
            raise InputError(
                f"{listing.path} has {len(listing.values):,} {listing.role} for {counted(len(optional), 'sample')}; "
                "check --samples and --header"
            )
        listing = fitting
        rows = _rows_by_order(listing, options)

    def in_sample_order(values: list[str]) -> Array:
        return np.array([*values, ""], object)[rows]

    other_columns = {name: in_sample_order(values) for name, values in listing.others.items()}
    return Column("", "", in_sample_order(listing.values), text=True), other_columns


def _rows_by_name(listing: Listing, namings: Sequence[Sequence[str]], optional: Array, options: ReadOptions) -> Array:
    """Return each sample's row in the listing. Raise if a sample that needs a row has none."""
    rows = _best_pairing(listing, namings, optional)
    remedy = "--match order only if you know that both have the same order"
    if rows is None:
        lacking = namings[0][0]
    else:
        absent = (rows == ABSENT) & ~optional
        if not absent.any() or options.match == "ids":
            return rows
        lacking = namings[0][int(absent.argmax())]
        remedy = f"--match ids to leave such samples without, or {remedy}"
    example = next(iter(listing.others.values()))[0]
    raise InputError(
        f"{listing.path} must name each sample once, but has no single row for {lacking!r}; its names are such as "
        f"{example!r}. Mend them, or use {remedy}"
    )


def _plain(name: str) -> str:
    """Return 7 for 007 and 7.0, and a/1.png for ./a\\1.png."""
    path = name.strip().replace("\\", "/").removeprefix("./")
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", path)


def _last_parts(count: int, name: str) -> str:
    return "/".join(_plain(name).split("/")[-count:])


def _stem(name: str) -> str:
    return _plain(re.sub(r"\.[A-Za-z]\w{1,3}$", "", _last_parts(1, name)))


def _as_in_r(name: str) -> str:
    """Return the name as R writes it: with dots for other marks, and, as in Seurat, without a barcode's final -1."""
    return re.sub(r"\W", ".", name).removesuffix(".1")


# The ways in which a listing and the samples may write a name alike, the strictest first.
FORMS: tuple[Callable[[str], str], ...] = (str, _plain, *(partial(_last_parts, n) for n in (3, 2, 1)), _stem, _as_in_r)


def _best_pairing(listing: Listing, namings: Sequence[Sequence[str]], optional: Array) -> Array | None:
    """Return each sample's row in the listing, under the pairing of names that finds the most."""
    best = None
    best_match_count = 0
    for form, listed, names in product(FORMS, listing.others.values(), namings):
        keys = list(map(form, listed))
        row_of = {name: row for row, name in enumerate(keys)}
        if len(set(zip(keys, listing.values, strict=True))) > len(row_of):
            continue  # a name has two values
        all_rows = np.array([row_of.get(form(name), ABSENT) for name in names])
        # Test files are often numbered like the training files, which alone the listing is about.
        for rows in (all_rows, np.where(optional, ABSENT, all_rows)):
            pairs = {(name, row) for name, row in zip(names, rows.tolist(), strict=True) if row != ABSENT}
            is_one_to_one = len(pairs) == len({row for _, row in pairs})
            if is_one_to_one and len(pairs) > best_match_count:
                best = rows
                best_match_count = len(pairs)
        if best is not None and ABSENT not in best:
            break
    return best


def _rows_by_order(listing: Listing, options: ReadOptions) -> Array:
    """Return the rows in the file's order, or under --match ids in the order of its row numbers."""
    in_order = np.arange(len(listing.values))
    numberings = [_numbering(names) for names in listing.others.values()]
    orders = [order for order in numberings if order is not None]
    if options.match == "ids":
        if not orders:
            raise InputError(
                f"--match ids needs samples that have names, or row numbers in {shlex.quote(str(listing.path))}"
            )
        return orders[0]
    if orders and not options.match and not any(np.array_equal(order, in_order) for order in orders):
        raise InputError(
            f"{listing.path} numbers its {listing.role} out of order, and the samples have no names. Use --match ids "
            "if those are the data's row numbers, or --match order if both files have the same order."
        )
    return in_order


def _numbering(names: Sequence[str]) -> Array | None:
    """Return the order of names such as 3, 1, 2 or S3, S1, S2, if they number the samples."""
    prefixes = set()
    numbers = []
    for name in names:
        match = re.fullmatch(r"(\D*)(\d{1,18})(\.\w+)?", name)
        if not match:
            return None
        prefixes.add(match[1])
        numbers.append(int(match[2]))
    are_consecutive = max(numbers) - min(numbers) + 1 == len(numbers) == len(set(numbers))
    if are_consecutive and len(prefixes) == 1:
        return np.argsort(numbers)
    return None
