"""Turns labels and groups, as files give them, into integer codes and names."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array

HIDDEN = -1  # the code of a sample that has no label, or whose label a fit may not see

Values = Sequence[Any] | Array  # a column of a file: text, numbers or both


def as_strings(values: Values) -> list[str]:
    """Return the values as text. A whole number has no decimal point, and NaN and None are blank."""
    # A float32 stays one, since as a Python float 0.1 would be written 0.10000000149.
    if isinstance(values, np.ndarray) and values.dtype != np.float32:
        values = values.tolist()
    texts = []
    for value in values:
        text = value if type(value) is str else _as_text(value)  # most are text already, and a call is slow
        texts.append(text)
    return texts


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        if float(value).is_integer():
            return str(int(value))
    return str(value)


def categories(values: Values, rename: Callable[[str], str] = str) -> tuple[Array, tuple[str, ...]]:
    """Return each value's code, and the names that the codes index, in natural order.

    A blank value gets the code HIDDEN. Values that `rename` gives the same name get the same code.
    """
    from natsort import natsorted

    distinct, inverse = _distinct(values)
    texts = [rename(_normalized(text)) for text in as_strings(distinct)]
    names = tuple(natsorted(sorted(set(texts) - {""})))
    code_of = {name: code for code, name in enumerate(names)}
    distinct_codes = np.array([code_of.get(text, HIDDEN) for text in texts], np.int64)
    return distinct_codes[inverse], names


def _distinct(values: Values) -> tuple[Values, Array]:
    """Return the distinct values, and each value's index among them."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "biuf":
            return np.unique(values, return_inverse=True)
        values = values.tolist()
    distinct = list(dict.fromkeys(values))
    index_of = {value: index for index, value in enumerate(distinct)}
    return distinct, np.fromiter(map(index_of.__getitem__, values), np.int64, len(values))


def _normalized(text: str) -> str:
    """Return the text without outer spaces, with 3 for 3.0, and with its accents in one Unicode form."""
    text = re.sub(r"^(-?\d+)\.0$", r"\1", text.strip())
    return unicodedata.normalize("NFC", text)
