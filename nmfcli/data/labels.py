"""From a column's values to classes or groups, and such values from a second file or from the samples' names."""

import re
import shlex
import unicodedata
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import PurePosixPath

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError
from nmfcli.core.text import counted
from nmfcli.data.dataset import categories
from nmfcli.data.readers.lists import Listing
from nmfcli.data.vocabulary import NO_LABEL, key
from nmfcli.options.reading import ReadOptions, items


def _spelling(name: str) -> str:
    """The same for names that are one word typed in two ways."""
    visible = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    return key(visible).rstrip(".") or key(name)


def classes_of(values: Array, role: str, options: ReadOptions) -> tuple[Array, tuple[str, ...], list[str]]:
    """Each sample's index, the names, and notes. One rule holds wherever the values come from."""
    typed = options.unlabelled if role == "labels" else "none"
    marks = NO_LABEL if typed is None else {""} if typed == "none" else {"", *map(key, items(typed))}
    spellings: dict[str, list[str]] = {}

    def rename(name: str) -> str:
        same = spellings.setdefault(_spelling(name), [])
        same += [name] if name not in same else []
        return "" if key(name) in marks else same[0] if options.case == "ignore" else name

    codes, names = categories(values, rename)
    alike = [own for name, own in spellings.items() if len(own) > 1 and name not in marks]
    # Single letters in two cases are classes of their own, as in character recognition.
    if not options.case and (words := [own for own in alike if max(map(len, own)) > 1]):
        raise InputError(
            f"the {role} {words[0][0]!r} and {words[0][1]!r} differ only in case, spacing or a full stop; use --case "
            "ignore to merge such names, or --case keep if they are different"
        )
    seen = [own[0] for name, own in spellings.items() if name and name in marks]
    notes = [f"{' and '.join(seen)} taken as no label (--unlabelled none makes a class of it)"] if seen else []
    return codes, names, notes if typed is None else []


def from_pattern(pattern: str, names: Sequence[str], role: str, optional: Array) -> Array:
    """What the regular expression's first parentheses match in each name. `optional` samples need not match."""
    try:
        rule = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--{role} {pattern!r} is no file, no column and no valid pattern: {error}") from error
    if not rule.groups or not names:
        raise InputError(f"--{role} {pattern!r} is no file and no column; a pattern needs samples that have names")
    values = []
    for name, spared in zip(names, optional, strict=True):
        found = rule.search(name) or rule.search(PurePosixPath(name).name)
        if not (found and found[1]) and not spared:
            raise InputError(f"--{role} {pattern!r} does not match {name!r}")
        values.append(found[1] or "" if found else "")
    return np.array(values, object)


def _plain(name: str) -> str:
    """As both sides of a match may write it: 7 for 007 and 7.0, and a/1.png for ./a\\1.png."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", name.strip().replace("\\", "/").removeprefix("./"))


def _as_in_r(name: str) -> str:
    """R makes dots of other marks, and Seurat drops the -1 that ends a barcode."""
    return re.sub(r"\W", ".", name).removesuffix(".1")


# How the listing's and the samples' names may be written alike, the strictest first.
FORMS: tuple[Callable[[str], str], ...] = (
    str,
    _plain,
    *(lambda name, parts=parts: "/".join(_plain(name).split("/")[-parts:]) for parts in (3, 2, 1)),
    lambda name: _plain(re.sub(r"\.[A-Za-z]\w{1,3}$", "", _plain(name).rpartition("/")[2])),
    _as_in_r,
)


def _by_name(listing: Listing, namings: Sequence[Sequence[str]], optional: Array) -> Array | None:
    """Each sample's row in the listing, or −1, under the pairing of names that finds the most."""
    best, most = None, 0
    for form, keys, names in product(FORMS, listing.others.values(), namings):
        rows = {form(name): row for row, name in enumerate(keys)}
        if len(set(zip(map(form, keys), listing.values, strict=True))) > len(rows):
            continue  # a name with two values
        found = np.array([rows.get(form(name), -1) for name in names])
        # Test files are often numbered like the training files, which alone the listing is about.
        for own in (found, np.where(optional, -1, found)):
            pairs = {(name, row) for name, row in zip(names, own.tolist(), strict=True) if row >= 0}
            if len(pairs) == len({row for _, row in pairs}) > most:
                best, most = own, len(pairs)
        if best is not None and best.min() >= 0:
            break
    return best


def _numbering(keys: Sequence[str]) -> Array | None:
    """The order of names such as 3, 1, 2 or S3, S1, S2, if they number the samples."""
    parts = [re.fullmatch(r"(\D*)(\d{1,18})(\.\w+)?", name) for name in keys]
    if not all(parts) or len({part[1] for part in parts if part}) > 1:
        return None
    numbers = np.array([int(part[2]) for part in parts if part])
    return np.argsort(numbers) if np.ptp(numbers) + 1 == len(numbers) == len(set(numbers)) else None


def from_listing(
    listing: Listing, namings: Sequence[Sequence[str]], optional: Array, options: ReadOptions
) -> tuple[Array, dict[str, Array]]:
    """Each sample's value, and the listing's other columns. Names are matched where both sides have them.

    Args:
        listing: The second file.
        namings: Each column that names the samples.
        optional: For each sample, whether the listing may omit it.
        options: Of which `match` counts.
    """
    count, path, role = len(optional), listing.path, listing.role
    if namings and listing.others and options.match != "order":
        rows = _by_name(listing, namings, optional)
        absent = np.ones(count, bool) if rows is None else (rows < 0) & ~optional
        if rows is None or (absent.any() and options.match != "ids"):
            rest = "--match order only if you know that both have the same order"
            rest = rest if rows is None else f"--match ids to leave such samples without, or {rest}"
            name = namings[0][int(absent.argmax())]
            raise InputError(
                f"{path} must name each sample once, but has no single row for {name!r}; its names are such as "
                f"{next(iter(listing.others.values()))[0]!r}. Mend them, or use {rest}"
            )
    else:
        if not (fitting := listing.fitting(count)):
            raise InputError(
                f"{path} has {len(listing.values):,} {role} for {counted(count, 'sample')}; "
                "check --samples and --header"
            )
        listing, rows = fitting, np.arange(count)
        orders = [order for keys in listing.others.values() if (order := _numbering(keys)) is not None]
        if options.match == "ids":
            if not orders:
                raise InputError(
                    f"--match ids needs samples that have names, or row numbers in {shlex.quote(str(path))}"
                )
            rows = orders[0]
        elif orders and not options.match and not any((order == rows).all() for order in orders):
            raise InputError(
                f"{path} numbers its {role} out of order, and the samples have no names. Use --match ids if those are "
                "the data's row numbers, or --match order if both files have the same order."
            )

    def column(values: list[str]) -> Array:
        return np.array([*values, ""], object)[rows]

    return column(listing.values), {name: column(own) for name, own in listing.others.items()}
