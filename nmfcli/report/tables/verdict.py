"""What the tables show, in sentences that can each be quoted alone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from nmfcli.core.text import counted
from nmfcli.evaluation import protocols, statistics
from nmfcli.evaluation.controls import DataTraits, standard_controls
from nmfcli.evaluation.metrics import METRICS, main_metric
from nmfcli.report import wording
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables.score_tables import ScoreTable
from nmfcli.report.tables.significance import Gap, gap

MOST_METHODS = 4  # that a verdict names, besides the user's own
MOST_COLUMNS = 4  # whose verdicts open the report. Past that, each stands under its table


@dataclass(frozen=True, eq=False)
class Column:
    table: ScoreTable
    place: int
    all_controls: list[Row]  # in the folder

    @cached_property
    def shown(self) -> list[Row]:
        """Its complete rows."""
        return [row for line in self.table.lines if (row := line[self.place]) and row.complete]

    @cached_property
    def unshown_controls(self) -> list[Row]:
        """The folder's other complete controls for the same data and protocol, but not those of another column."""
        first = self.shown[0]
        in_table = {row.config.identity for row in self.table.rows}
        repeats = max(len(row.results) for row in self.shown)
        rivals = [row for row in self.all_controls if (row.stage, row.metric) == (first.stage, first.metric)]
        if self.table.across == "rank":
            other_ranks = set(self.table.columns) - {self.table.columns[self.place]}
            rivals = [row for row in rivals if row.config.rank not in other_ranks]
        rivals = [row.limited(repeats) for row in rivals if row.config.identity not in in_table]
        return [row for row in rivals if row.complete]

    @cached_property
    def ranked(self) -> list[Row]:
        """The rows that count as scores, the best first."""
        rows = [row for row in self.shown if not row.is_cell] + self.unshown_controls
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

    @property
    def outcome(self) -> str | None:
        """Where the best method stands against the best control, if they can be compared."""
        if not self.lead or not self.control:
            return None
        if not self.lead.clear:
            return "close"
        return "ahead" if self.methods[0].merit > self.control.merit else "behind"

    @cached_property
    def missing_controls(self) -> list[str]:
        """The standard controls that have no finished results here."""
        first = self.shown[0]
        run = [row.config.flat | row.config.params | {"method": row.config.method} for row in self.ranked]
        standard = standard_controls(first.data.traits or DataTraits(first.data.kind), first.protocol)
        return [str(setup) for setup in standard if not any(setup.is_met_by(settings) for settings in run)]

    @property
    def setting(self) -> str:
        first = self.shown[0]
        rank = f", rank {self.table.columns[self.place]}" if self.table.across == "rank" else ""
        return f"{first.data.title} ({protocols.describe(first.protocol)}{rank})"

    def name(self, row: Row) -> str:
        label = wording.label(row, self.table.shared)
        namesakes = [other for other in self.ranked if wording.label(other) == wording.label(row)]
        return wording.with_rank(label, row) if len(namesakes) > 1 else label

    def sentences(self, most: int) -> Iterator[str]:
        """Yield who is best, and how far the first `most` methods are from the best control."""
        yield self._best_text()
        if self.control:
            rival = f"the best control, {self.name(self.control)}"
            if self.control in self.unshown_controls:
                rival += ", which the table leaves out"
            named = [row for number, row in enumerate(self.methods) if number < most or row.is_own]
            pairs = [(row, self.control, rival) for row in named]
        else:
            pairs = [(self.ranked[0], second, self.name(second)) for second in self.ranked[1:2]]
        for row, other, rival in pairs:
            difference = gap(row, other)
            if difference:
                yield f"{self.name(row)} is {_distance(row, difference, rival)}."
        unscored = {row.name for row in self.shown if row.is_cell} - {row.name for row in self.ranked}
        if unscored:
            names = wording.listing(sorted(unscored))
            yield f"The cells of a parameter grid give {names} no score; --tune with --grid does."

    def _best_text(self) -> str:
        metric = self.shown[0].metric_title
        if not self.ranked:
            return f"On {self.setting}, no row is a score."
        best = self.ranked[0]
        if len(self.ranked) == 1:
            score = f"the {metric} of {self.name(best)} is {best.mean:.2f}"
            return f"On {self.setting}, {score}, with nothing to compare it with."
        tied = [self.name(row) for row in self.ranked if row.merit == best.merit]
        verb = "has" if len(tied) == 1 else "have"
        return f"On {self.setting}, {wording.listing(tied)} {verb} the best {metric}, {best.mean:.2f}."


def _distance(row: Row, difference: Gap, rival: str) -> str:
    sign = METRICS[row.metric].sign
    ahead = sign * difference.points
    if round(ahead, 2):
        text = f"{abs(ahead):.2f} points {'ahead of' if ahead > 0 else 'behind'} {rival}"
    else:
        text = f"level with {rival}"
    units = row.splitter.units
    if not difference.interval:
        return f"{text}; so few {units if units in ('draws', 'repeats') else 'groups'} can't tell them apart"
    direction = sign if ahead >= 0 else -sign
    low, high = sorted(direction * end for end in difference.interval)
    limit = ", for these samples only" if row.test in statistics.ON_THESE_SAMPLES else ""
    text += f" (95% interval {low:z.2f} to {high:z.2f}{limit})".replace("-", "−")
    return text if difference.clear else f"{text}; these {units} can't tell them apart"


def columns(table: ScoreTable, controls: list[Row]) -> list[Column]:
    every = [Column(table, place, controls) for place in range(len(table.columns))]
    return [column for column in every if column.shown]


def main_tables(tables: list[ScoreTable]) -> list[ScoreTable]:
    """Return the tables of each task's first metric, which alone get verdicts."""
    return [table for table in tables if table.rows[0].metric == main_metric(table.protocol.task)]


def _missing_texts(every: list[Column]) -> list[str]:
    """Return a sentence for each set of standard controls that some columns lack."""
    texts = []
    for missing, alike in grouped(every, lambda column: tuple(column.missing_controls)).items():
        if missing:
            titles = wording.listing(dict.fromkeys(column.shown[0].data.title for column in alike))
            where = titles if len(alike) == len(every) else f"{titles} in {counted(len(alike), 'column')}"
            texts.append(
                f"Not all standard controls were run on {where}, so a simpler method may do better. "
                f"--method controls adds {wording.listing(missing)}."
            )
    return texts


def of_table(table: ScoreTable, controls: list[Row]) -> list[str]:
    """Return a paragraph for each column. Where there are several, each is on its best method alone."""
    every = columns(table, controls)
    most = MOST_METHODS if len(table.columns) == 1 else 1
    return [" ".join(column.sentences(most)) for column in every] + _missing_texts(every)


def says_all(tables: list[ScoreTable]) -> bool:
    """Return whether the opening has each column's verdict."""
    return sum(len(table.columns) for table in main_tables(tables)) <= MOST_COLUMNS


def opening(tables: list[ScoreTable], controls: list[Row]) -> list[str]:
    """Return each table's verdicts or, if those would be many, a count of them."""
    if says_all(tables):
        return list(dict.fromkeys(text for table in main_tables(tables) for text in of_table(table, controls)))
    every = [column for table in main_tables(tables) for column in columns(table, controls)]
    contests = {(column.setting, *(row.config.identity for row in column.shown)): column for column in every}
    return [" ".join(_tally(list(contests.values())))]


def _tally(every: list[Column]) -> Iterator[str]:
    yield f"The main tables have {counted(len(every), 'column')}, and the page gives each its own verdict."
    outcomes = Counter(column.outcome for column in every if column.outcome)
    if outcomes:
        yield (
            f"Tested against the best control, the best method is clearly ahead in {outcomes['ahead']}, clearly behind "
            f"in {outcomes['behind']}, and too close to tell in {outcomes['close']}."
        )
    weak = sum(bool(column.missing_controls) for column in every)
    if weak:
        yield f"In {counted(weak, 'column')}, not all standard controls were run; --method controls adds them."
    contests = [column.ranked for column in every if len(column.ranked) > 1]
    winners = Counter(ranked[0].name for ranked in contests if ranked[0].merit > ranked[1].merit)
    if winners:
        yield f"Best most often: {', '.join(f'{name} in {count}' for name, count in winners.most_common(3))}."
