"""What the tables show, in plain sentences."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from nmfcli.core.text import counted
from nmfcli.evaluation import protocols
from nmfcli.evaluation.metrics import METRICS
from nmfcli.report import wording
from nmfcli.report.comparison import Gap, gap
from nmfcli.report.rows import Row
from nmfcli.report.tables import ScoreTable, heading

# A verdict names this many methods at most, and the report opens with those of this many columns at most.
MOST_METHODS, MOST_COLUMNS = 4, 4


@dataclass(frozen=True, eq=False)
class Column:
    table: ScoreTable
    place: int

    @cached_property
    def ranked(self) -> list[Row]:
        """Its complete rows, the best first."""
        rows = (row for line in self.table.lines if (row := line[self.place]) and row.complete)
        return sorted(rows, key=lambda row: -row.merit)

    @cached_property
    def control(self) -> Row | None:
        return next((row for row in self.ranked if row.config.control), None)

    @property
    def methods(self) -> list[Row]:
        return [row for row in self.ranked if not row.config.control]

    @cached_property
    def lead(self) -> Gap | None:
        """Of the best method over the best control."""
        return gap(self.methods[0], self.control) if self.control and self.methods else None

    def name(self, row: Row) -> str:
        label = wording.label(row, self.table.shared)
        return (
            wording.with_rank(label, row)
            if sum(wording.label(own) == wording.label(row) for own in self.ranked) > 1
            else label
        )

    def sentences(self, most: int) -> Iterator[str]:
        best, *others = self.ranked
        if not others:
            yield f"{self.name(best)} has {best.mean:.2f}, with nothing to compare it with."
            return
        tied = [self.name(row) for row in self.ranked if row.merit == best.merit]
        who = f"{tied[0]} is" if len(tied) == 1 else f"{', '.join(tied[:-1])} and {tied[-1]} are"
        yield f"{who} best, at {best.mean:.2f}."
        if not self.control:
            if (lead := gap(best, others[0])) and not tied[1:]:
                yield f"It is {_distance(best, lead, self.name(others[0]))}"
            return
        named = [row for i, row in enumerate(self.methods) if i < most or row.is_own]
        for i, row in enumerate(named):
            if own := gap(row, self.control):
                rival = self.name(self.control) if i else f"the best control, {self.name(self.control)}"
                subject = "It" if row is best and not tied[1:] else self.name(row)
                yield f"{subject} is {_distance(row, own, rival)}"


def _distance(row: Row, found: Gap, rival: str) -> str:
    ahead = METRICS[row.metric].sign * found.points
    how = f"{abs(ahead):.2f} points {'ahead of' if ahead > 0 else 'behind'}" if round(ahead, 2) else "level with"
    if not row.splitter.test:
        return f"{how} {rival}; repeats on the same samples give no interval."
    if not found.interval:
        units = "draws" if row.splitter.units == "draws" else "groups"
        return f"{how} {rival}; so few {units} can't tell them apart."
    low, high = sorted((1 if ahead >= 0 else -1) * METRICS[row.metric].sign * end for end in found.interval)
    interval = f"(95% interval {low:z.2f} to {high:z.2f})".replace("-", "−")
    return f"{how} {rival} {interval}" + (
        "." if found.clear else f"; these {row.splitter.units} can't tell them apart."
    )


def columns(table: ScoreTable) -> list[Column]:
    return [own for place in range(len(table.columns)) if (own := Column(table, place)).ranked]


def of_table(table: ScoreTable) -> list[str]:
    """A few sentences for each column; where there are several, on the best method alone."""
    if len(table.columns) == 1:
        return [" ".join(own.sentences(MOST_METHODS)) for own in columns(table)]
    return [f"{heading(table, table.columns[own.place])}: {' '.join(own.sentences(1))}" for own in columns(table)]


def says_all(tables: list[ScoreTable]) -> bool:
    """Whether the opening has each column's verdict."""
    return sum(len(table.columns) for table in _main(tables)) <= MOST_COLUMNS


def _main(tables: list[ScoreTable]) -> list[ScoreTable]:
    return [table for table in tables if METRICS[table.rows[0].metric].charted] or tables


def opening(tables: list[ScoreTable]) -> list[str]:
    """Each table's verdict or, if those would be many, a count of them."""
    tables = _main(tables)
    every = [own for table in tables for own in columns(table)]
    if says_all(tables):
        found = []
        for table in tables:
            subject, texts = f"{_subject(table)}.", of_table(table)
            found += [subject, *texts] if texts[1:] else [f"{subject} {text}" for text in texts]
        return found
    return [" ".join(_tally(every))]


def _tally(every: list[Column]) -> Iterator[str]:
    yield f"The main tables have {counted(len(every), 'column')}, and the page gives each its own verdict."
    tested, untested = Counter[str](), list[bool]()
    for own in every:
        if own.lead and own.control:
            ahead = own.methods[0].merit > own.control.merit
            if own.control.splitter.test:
                tested["close" if not own.lead.clear else "ahead" if ahead else "behind"] += 1
            else:
                untested.append(ahead)
    if tested:
        yield (
            f"Tested against the best control, the best method is clearly ahead in {tested['ahead']}, clearly behind "
            f"in {tested['behind']}, and too close to tell in {tested['close']}."
        )
    if untested:
        yield f"Where no test is possible, it is ahead of the best control in {sum(untested)} of {len(untested)}."
    winners = Counter(
        own.ranked[0].name for own in every if own.ranked[1:] and own.ranked[0].merit > own.ranked[1].merit
    )
    if often := [f"{name} in {count}" for name, count in winners.most_common(3)]:
        yield f"Best most often: {', '.join(often)}."


def _subject(table: ScoreTable) -> str:
    metric = table.rows[0].metric_title
    return f"{metric[0].upper()}{metric[1:]} on {table.title} ({protocols.describe(table.protocol)})"
