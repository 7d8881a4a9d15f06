"""Which rows of one column can be told from its best, by the test that suits their protocol."""

from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.report import statistics
from nmfcli.report.rows import Row

TESTS = {
    "splits": "a paired t-test with the Nadeau–Bengio correction for overlapping splits",
    "one": "McNemar's exact test on the first shared split",
    "groups": "a bootstrap over the groups",
}


@dataclass(frozen=True)
class Standing:
    best: bool = False
    p: float | None = None  # against the best, after Holm's adjustment
    test: str | None = None

    @property
    def bold(self) -> bool:
        return self.best or (self.p is not None and self.p >= statistics.LEVEL)


def size_ratio(row: Row) -> float:
    return sum(result["tested"] for result in row.done) / sum(int(result["trained"]) for result in row.done)


def _right(row: Row) -> Array:
    (task,) = row.details(1)
    return np.asarray(np.equal(task["truth"], task["predictions"]))


def _against(best: Row, other: Row) -> tuple[float, str]:
    """Complete rows of one protocol share their splits, up to the smaller number of repeats."""
    shared, kind = min(len(best.scores), len(other.scores)), best.protocol["kind"]
    differences = np.subtract(best.scores[:shared], other.scores[:shared])
    if kind == "groups":
        groups, sizes = (np.array([result[name] for result in best.done[:shared]]) for name in ("group", "tested"))
        totals = np.bincount(groups, sizes)
        return statistics.group_bootstrap(np.bincount(groups, differences * sizes) / totals, totals), "groups"
    if kind == "named" or shared == 1:
        return statistics.mcnemar(_right(best), _right(other)), "one"
    return statistics.corrected_t_test(differences, size_ratio(best)), "splits"


def standings(column: list[Row]) -> dict[Row, Standing]:
    """An incomplete row is neither the best nor tested. Clustering has no test: its repeats are seeds, not samples."""
    whole = [row for row in column if row.complete]
    found = dict.fromkeys(column, Standing())
    if len(whole) < 2:
        return found
    best = max(whole, key=lambda row: row.mean or 0)
    if best.protocol["task"] == "cluster":
        return found | {row: Standing(best=True) for row in whole if row.mean == best.mean}
    others = [row for row in whole if row is not best]
    raw, tests = zip(*(_against(best, row) for row in others), strict=True)
    found |= {row: Standing(p=p, test=test) for row, p, test in zip(others, statistics.holm(raw), tests, strict=True)}
    return found | {best: Standing(best=True)}
