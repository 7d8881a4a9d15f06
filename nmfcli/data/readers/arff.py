"""Weka's ARFF, dense or sparse."""

import re
from dataclasses import replace
from pathlib import Path

from nmfcli.core.errors import InputError
from nmfcli.core.text import read_text
from nmfcli.data.dataset import Layout, spelt
from nmfcli.data.header import under
from nmfcli.data.readers import cells
from nmfcli.data.readers.arrays import parsing
from nmfcli.data.table import Table
from nmfcli.data.vocabulary import LABEL, LIKELY_LABEL, key
from nmfcli.options.reading import ReadOptions

# Weka allows a comment or a range after a declaration, and dates. The library does not.
REMARK = re.compile(
    r"^(@attribute\s.*(?:\}|\sreal|\snumeric|\sinteger|\sstring))[ \t]*[%\[].*", re.IGNORECASE | re.MULTILINE
)
DATE = re.compile(r"""^(@attribute\s+(?:'.*?'|".*?"|\S+)\s+)date\b.*""", re.IGNORECASE | re.MULTILINE)


def read(path: Path, options: ReadOptions, like: Layout | None = None) -> list[Table]:
    """By Weka's custom the last attribute is the class, if it is nominal and no other is named as one."""
    import arff
    import pandas as pd

    with parsing(path, "ARFF"):
        text = DATE.sub(r"\1string", REMARK.sub(r"\1", read_text(path, options.encoding)))
        content = arff.load(text.splitlines())
    if not content["data"]:
        raise InputError(f"{path} has a header but no samples")
    names, kinds = zip(*content["attributes"], strict=True)
    frame = pd.DataFrame(content["data"], pd.RangeIndex(1, len(content["data"]) + 1))
    table = under(cells.table_of(str(path), (0, spelt(names)), frame, "."), names)
    named = any(rule.fullmatch(key(name)) for name in names for rule in (LABEL, LIKELY_LABEL))
    stated = {"labels": names[-1]} if isinstance(kinds[-1], list) and not named else {}
    return [replace(table, samples="rows", stated=stated)]
