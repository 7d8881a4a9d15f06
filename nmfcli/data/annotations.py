"""Labels and groups that come from a second file, or from the samples' names."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from nmfcli.core.errors import InputError
from nmfcli.data import matrices

ROLE_NAMES = {
    "labels": matrices.LABEL_NAMES,
    "groups": (*matrices.GROUP_NAMES, "subject", "person", "session", "scene"),
}
# v_Class_g01_c01.avi: clips of one group were cut from one video.
UCF = re.compile(r"(?:^|/)v_.+_(g\d+)_c\d+")


@dataclass(frozen=True)
class Annotation:
    path: Path
    role: str
    values: list[Any]
    keys: list[list[str]]  # the file's other columns, one of which may name the samples
    headed: bool  # whether a header was recognised and removed

    def for_samples(self, names: tuple[str, ...], count: int) -> list[Any]:
        """Matched by name where the file and the data both have names, or else taken in order."""
        for keys in self.keys if names else []:
            by_key = dict(zip(keys, self.values, strict=True))
            if len(set(zip(keys, self.values, strict=True))) > len(by_key):
                continue  # a key with two values
            paths = [PurePosixPath(name) for name in names]
            for wanted in (list(names), [path.name for path in paths], [path.stem for path in paths]):
                if len(set(wanted)) == count and all(name in by_key for name in wanted):
                    return [by_key[name] for name in wanted]
        if names and self.keys:
            absent = next((name for name in names if name not in self.keys[0]), names[0])
            raise InputError(f"{self.path} must name each sample once, but has no single row for {absent!r}")
        values = self.values
        if (
            len(values) == count + 1
            and not self.headed
            and values.count(values[0]) == 1
            and not str(values[0]).isdigit()
        ):
            values = values[1:]
        if len(values) != count:
            raise InputError(f"{self.path} has {len(values):,} {self.role} for {count:,} samples; check --samples")
        return values


def read_annotation(path: Path, role: str) -> Annotation:
    if matrices.is_matrix_file(path):
        found = matrices.variables(path)
        names = [name for name in found if name.lower() in ROLE_NAMES[role]] or list(found)
        if len(names) != 1:
            raise InputError(f"cannot tell which array in {path} holds the {role}: it has {', '.join(found)}")
        return Annotation(path, role, matrices.vector(found[names[0]]), [], headed=True)
    from nmfcli.data.cells import read_cells

    text = read_cells(path, spaces=False).text
    text = text.T if len(text) == 1 else text
    named = [i for i, cell in enumerate(text[0]) if cell.lower() in ROLE_NAMES[role] and cell not in text[1:, i]]
    if not named and text.shape[1] > 2:
        raise InputError(f"{path} has several columns, but none named {role[:-1]}")
    columns = text[bool(named) :].T.tolist()
    values = columns.pop(named[0] if named else -1)
    return Annotation(path, role, values, columns, headed=bool(named))


def from_pattern(pattern: str, names: tuple[str, ...], role: str) -> list[str]:
    """What the regular expression's first parentheses match in each name."""
    try:
        rule = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--{role} {pattern!r} is no file and no valid pattern: {error}") from error
    if not rule.groups or not names:
        raise InputError(
            rf"--{role} {pattern!r} is no file; a pattern for sample names needs parentheses: 'person(\d+)'"
        )
    values = []
    for name in names:
        if not (found := rule.search(name) or rule.search(PurePosixPath(name).name)) or not found[1]:
            raise InputError(f"--{role} {pattern!r} does not match {name!r}")
        values.append(found[1])
    return values
