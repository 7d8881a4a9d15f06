"""Which rows of one column can be told from its best, by the test that suits their protocol."""

from dataclasses import dataclass

from nmfcli.evaluation import statistics
from nmfcli.report.rows import Row


@dataclass(frozen=True)
class Standing:
    best: bool = False
    p: float | None = None  # against the best, after Holm's adjustment
    test: statistics.Test | None = None
    is_ahead: bool = False  # of the best, as a grid's cell can be

    @property
    def worse(self) -> bool:
        return self.p is not None and self.p < statistics.LEVEL and not self.is_ahead


@dataclass(frozen=True)
class Gap:
    points: float
    interval: statistics.Interval | None

    @property
    def clear(self) -> bool:
        return self.interval is not None and (self.interval[0] > 1e-9 or self.interval[1] < -1e-9)


def gap(row: Row, other: Row) -> Gap | None:
    """`row`'s score less `other`'s, on the splits that both have. None if their test samples differ."""
    if not _same_test_sets(row, other):
        return None
    row, other = (own.limited(min(len(row.results), len(other.results))) for own in (row, other))
    test = statistics.suitable(row.test, row, other)
    return Gap((row.mean or 0) - (other.mean or 0), test.interval(row, other))


def _same_test_sets(first: Row, second: Row) -> bool:
    """A manifest of format 1 does not say what its stored splits held, so there the results must."""
    if bool(first.config.splits and second.config.splits) or first.protocol.kind not in ("named", "stored"):
        return True
    return all(one.queries == other.queries for one, other in zip(first.details(), second.details(), strict=False))


def standings(column: list[Row]) -> dict[Row, Standing]:
    """Test each complete row against the best, on the splits that both have. A grid's cell is never the best."""
    complete = [row for row in column if row.complete]
    scores = [row for row in complete if not row.is_cell]
    found = dict.fromkeys(column, Standing())
    if len(complete) < 2 or not scores:
        return found
    best = max(scores, key=lambda row: row.merit)
    others = [row for row in complete if row is not best and _same_test_sets(best, row)]
    tests = [statistics.suitable(best.test, best, row) for row in others]
    adjusted = statistics.holm([test.p(best, row) for test, row in zip(tests, others, strict=True)])
    for row, p, test in zip(others, adjusted, tests, strict=True):
        is_tied = row.merit == best.merit and not row.is_cell
        found[row] = Standing(is_tied, p, test, is_ahead=row.merit > best.merit)
    found[best] = Standing(best=True)
    return found
