"""Which rows of a table's column differ significantly from its best row, by the test that suits their protocol."""

from dataclasses import dataclass

from nmfcli.evaluation import statistics
from nmfcli.report.rows import Row

ROUNDING_ERROR = 1e-9  # in percentage points. A smaller difference counts as 0


@dataclass(frozen=True)
class Standing:
    """How one row compares with the best row of its column."""

    is_best: bool = False  # it is that row, or ties with it
    p: float | None = None  # after Holm's adjustment. None for the best row itself, and for one that was not tested
    test: statistics.Test | None = None
    is_ahead: bool = False  # its score is better than the best row's, as a grid cell's can be

    @property
    def is_worse(self) -> bool:
        """Whether it is significantly worse than the best row."""
        return self.p is not None and self.p < statistics.SIGNIFICANCE_LEVEL and not self.is_ahead


@dataclass(frozen=True)
class Difference:
    """One row's score minus another's, in percentage points."""

    points: float
    interval: statistics.Interval | None  # at 95%. None if there are too few splits or groups

    @property
    def is_significant(self) -> bool:
        """Whether the interval excludes 0."""
        if self.interval is None:
            return False
        low, high = self.interval
        return low > ROUNDING_ERROR or high < -ROUNDING_ERROR


def score_difference(row: Row, other: Row) -> Difference | None:
    """Return `row`'s score minus `other`'s, on the splits that both have. Return None if their test samples differ."""
    if not _have_same_test_sets(row, other):
        return None
    shared_splits = min(len(row.results), len(other.results))
    row = row.first_splits(shared_splits)
    other = other.first_splits(shared_splits)
    test = statistics.suitable_test(row.test, row, other)
    return Difference((row.mean or 0) - (other.mean or 0), test.interval(row, other))


def _have_same_test_sets(first: Row, second: Row) -> bool:
    """Return whether two rows of one data set and protocol were tested on the same samples.

    That is in doubt only for stored splits in a manifest of format 1, which does not say what they held.
    """
    if first.protocol.kind not in ("named", "stored"):
        return True
    if first.config.splits and second.config.splits:
        return True
    return all(one.queries == other.queries for one, other in zip(first.details(), second.details(), strict=False))


def standings(column: list[Row]) -> dict[Row, Standing]:
    """Test each complete row against the best, on the splits that both have. A grid cell is never the best."""
    standing_of = dict.fromkeys(column, Standing())
    complete = [row for row in column if row.is_complete]
    candidates = [row for row in complete if not row.is_grid_cell]
    if len(complete) < 2 or not candidates:
        return standing_of

    best = max(candidates, key=lambda row: row.merit)
    standing_of[best] = Standing(is_best=True)
    rivals = [row for row in complete if row is not best and _have_same_test_sets(best, row)]
    tests = [statistics.suitable_test(best.test, best, row) for row in rivals]
    p_values = [test.p(best, row) for test, row in zip(tests, rivals, strict=True)]
    for row, test, p in zip(rivals, tests, statistics.holm(p_values), strict=True):
        is_tied = row.merit == best.merit and not row.is_grid_cell
        standing_of[row] = Standing(is_best=is_tied, p=p, test=test, is_ahead=row.merit > best.merit)
    return standing_of
