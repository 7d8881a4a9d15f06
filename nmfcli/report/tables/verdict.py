"""What the tables show, in sentences that can each be quoted alone.

A *control* is a simple baseline, such as the raw samples or PCA. In this module, a *method* is any other row.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from nmfcli.core.text import counted
from nmfcli.evaluation import protocols, statistics
from nmfcli.evaluation.controls import DataTraits, standard_controls
from nmfcli.evaluation.metrics import METRICS, main_metric
from nmfcli.evaluation.task_kinds import TASKS
from nmfcli.report import wording
from nmfcli.report.rows import Row, grouped
from nmfcli.report.tables.score_tables import ScoreTable
from nmfcli.report.tables.significance import Difference, score_difference

MAX_METHODS_NAMED = 4  # in the verdict of one column, besides the user's methods
MAX_COLUMNS_IN_OPENING = 4  # with more columns, the report opens with a summary, and each verdict is under its table
MAX_WINNERS_NAMED = 3  # in that summary
OUTCOME_TEXTS = {"ahead": "clearly ahead", "behind": "clearly behind", "close": "too close to tell"}


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table, seen as a contest between its methods and all controls that are comparable with them."""

    table: ScoreTable
    column_index: int  # its index in the table's columns
    all_controls: list[Row]  # in the whole folder of results

    @cached_property
    def complete_rows(self) -> list[Row]:
        """The complete rows that the table shows in this column."""
        return [row for row in self.table.column_rows(self.column_index) if row.is_complete]

    @cached_property
    def unshown_controls(self) -> list[Row]:
        """The complete controls that the table leaves out, though they have this column's data, protocol and metric."""
        first = self.complete_rows[0]
        identities_in_table = {row.config.identity for row in self.table.rows}
        repeats = max(len(row.results) for row in self.complete_rows)
        ranks_of_other_columns = set()
        if self.table.across == "rank":
            ranks_of_other_columns = set(self.table.columns) - {self.table.columns[self.column_index]}

        controls = []
        for row in self.all_controls:
            is_comparable = row.data_and_protocol == first.data_and_protocol and row.metric == first.metric
            belongs_elsewhere = row.config.identity in identities_in_table or row.config.rank in ranks_of_other_columns
            if is_comparable and not belongs_elsewhere:
                controls.append(row.first_splits(repeats))
        return [row for row in controls if row.is_complete]

    @cached_property
    def ranked(self) -> list[Row]:
        """All rows in the contest, the best first. Grid cells take no part."""
        rows = [row for row in self.complete_rows if not row.is_grid_cell] + self.unshown_controls
        return sorted(rows, key=lambda row: -row.merit)

    @cached_property
    def best_control(self) -> Row | None:
        """The best control."""
        return next((row for row in self.ranked if row.config.control), None)

    @property
    def methods(self) -> list[Row]:
        """The rows in the contest that are no controls, the best first."""
        return [row for row in self.ranked if not row.config.control]

    @cached_property
    def lead(self) -> Difference | None:
        """The best method's score minus the best control's, if they can be compared."""
        if self.best_control is None or not self.methods:
            return None
        return score_difference(self.methods[0], self.best_control)

    @property
    def outcome(self) -> str | None:
        """Whether the best method is "ahead" of the best control, "behind" or "close", if they can be compared."""
        if self.lead is None or self.best_control is None:
            return None
        if not self.lead.is_significant:
            return "close"
        return "ahead" if self.methods[0].merit > self.best_control.merit else "behind"

    @cached_property
    def missing_controls(self) -> list[str]:
        """The standard controls that have no complete results on this column's data and protocol."""
        first = self.complete_rows[0]
        traits = first.data.traits or DataTraits(first.data.kind)
        settings_run = [row.config.flat | row.config.params | {"method": row.config.method} for row in self.ranked]
        missing = []
        for control in standard_controls(traits, first.protocol):
            if not any(control.is_met_by(settings) for settings in settings_run):
                missing.append(str(control))
        return missing

    @property
    def conditions(self) -> str:
        """Its data set and protocol in words, and its rank if the table's columns are ranks."""
        first = self.complete_rows[0]
        text = protocols.describe(first.protocol)
        if self.table.across == "rank":
            text += f", rank {self.table.columns[self.column_index]}"
        return f"{first.data.title} ({text})"

    def name(self, row: Row) -> str:
        """Return the row's label, with its rank if another row in the contest has the same label."""
        label = wording.label(row, self.table.shared_settings)
        namesakes = [other for other in self.ranked if wording.label(other) == wording.label(row)]
        return wording.with_rank(label, row) if len(namesakes) > 1 else label


def columns(table: ScoreTable, controls: list[Row]) -> list[Column]:
    """Return the table's columns that have any complete row."""
    all_columns = [Column(table, index, controls) for index in range(len(table.columns))]
    return [column for column in all_columns if column.complete_rows]


def main_tables(tables: list[ScoreTable]) -> list[ScoreTable]:
    """Return the tables that get verdicts: those of the main metric, in each task that compares methods."""
    comparisons = [table for table in tables if TASKS[table.protocol.task].compares_methods]
    return [table for table in comparisons if table.metric == main_metric(table.protocol.task)]


def opening_has_every_verdict(tables: list[ScoreTable]) -> bool:
    """Return whether the tables have so few columns that the report opens with the verdict on each."""
    return sum(len(table.columns) for table in main_tables(tables)) <= MAX_COLUMNS_IN_OPENING


def opening(tables: list[ScoreTable], controls: list[Row]) -> list[str]:
    """Return the paragraphs that open a report: the verdict on each column or, if those would be many, a summary."""
    if opening_has_every_verdict(tables):
        paragraphs = []
        for table in main_tables(tables):
            paragraphs += table_verdict(table, controls)
        return list(dict.fromkeys(paragraphs))

    distinct_columns = {}  # two tables may show the same contest, which must count once
    for table in main_tables(tables):
        for column in columns(table, controls):
            identities = tuple(row.config.identity for row in column.complete_rows)
            distinct_columns[column.conditions, identities] = column
    return [_summary(list(distinct_columns.values()))]


def table_verdict(table: ScoreTable, controls: list[Row]) -> list[str]:
    """Return a paragraph on each column, and then any on missing controls.

    If the table has several columns, each paragraph is only on the best method and the user's methods.
    """
    table_columns = columns(table, controls)
    max_methods = MAX_METHODS_NAMED if len(table.columns) == 1 else 1
    paragraphs = [_column_verdict(column, max_methods) for column in table_columns]
    return paragraphs + _missing_control_warnings(table_columns)


def _column_verdict(column: Column, max_methods: int) -> str:
    """Return a paragraph on which row is best, and how far the first `max_methods` methods are from their rival."""
    sentences = [_winner_sentence(column), *_comparison_sentences(column, max_methods)]
    names_of_grid_cells = {row.name for row in column.complete_rows if row.is_grid_cell}
    unscored = names_of_grid_cells - {row.name for row in column.ranked}
    if unscored:
        names = wording.listing(sorted(unscored))
        sentences.append(
            f"There is no score for {names}, since picking the best cell of a parameter grid would use the test "
            "samples. To choose parameters without them, use --tune with --grid."
        )
    return " ".join(sentences)


def _winner_sentence(column: Column) -> str:
    if not column.ranked:
        return f"On {column.conditions}, every complete row is a cell of a parameter grid, so there is no winner."
    metric = column.table.metric_title
    best = column.ranked[0]
    if len(column.ranked) == 1:
        score = f"the {metric} of {column.name(best)} is {best.mean:.2f}"
        return f"On {column.conditions}, {score}, with nothing to compare it with."
    winners = [column.name(row) for row in column.ranked if row.merit == best.merit]
    verb = "has" if len(winners) == 1 else "have"
    return f"On {column.conditions}, {wording.listing(winners)} {verb} the best {metric}, {best.mean:.2f}."


def _comparison_sentences(column: Column, max_methods: int) -> list[str]:
    """Compare the leading methods and the user's methods with the best control, or else the best with the second."""
    if column.best_control is not None:
        rows = column.methods[:max_methods] + [row for row in column.methods[max_methods:] if row.is_user_method]
        rival = column.best_control
        rival_name = f"the best control, {column.name(rival)}"
        if rival in column.unshown_controls:
            rival_name += ", which the table leaves out"
    elif len(column.ranked) > 1:
        rows = column.ranked[:1]
        rival = column.ranked[1]
        rival_name = column.name(rival)
    else:
        return []

    sentences = []
    for row in rows:
        difference = score_difference(row, rival)
        if difference is not None:
            sentences.append(f"{column.name(row)} is {_difference_text(row, difference, rival_name)}.")
    return sentences


def _difference_text(row: Row, difference: Difference, rival_name: str) -> str:
    """Return a text such as `1.20 points ahead of pca (95% interval 0.40 to 2.00)`."""
    sign = METRICS[row.metric].sign
    advantage = sign * difference.points  # positive if the row is the better one
    if round(advantage, 2) == 0:
        text = f"level with {rival_name}"
    elif advantage > 0:
        text = f"{advantage:.2f} points ahead of {rival_name}"
    else:
        text = f"{-advantage:.2f} points behind {rival_name}"

    units = row.splitter.units  # what the test counts, such as splits
    if difference.interval is None:
        if units not in ("draws", "repeats"):
            units = "groups"  # a test over splits lacks an interval only if it is done over groups
        return f"{text}; there are too few {units} to tell them apart"

    # The interval is of the number in the text: how far the row is ahead, or how far it is behind.
    direction = sign if advantage >= 0 else -sign
    low, high = sorted(direction * end for end in difference.interval)
    interval = wording.with_minus_signs(f"95% interval {low:z.2f} to {high:z.2f}")
    if row.test in statistics.ON_THESE_SAMPLES:
        interval += ", for these samples only"
    text += f" ({interval})"
    if not difference.is_significant:
        text += f"; these {units} can't tell them apart"
    return text


def _missing_control_warnings(table_columns: list[Column]) -> list[str]:
    """Return a paragraph for each set of standard controls that some of a table's columns lack."""
    warnings = []
    for missing, lacking_columns in grouped(table_columns, lambda column: tuple(column.missing_controls)).items():
        if not missing:
            continue
        where = wording.listing(dict.fromkeys(column.complete_rows[0].data.title for column in lacking_columns))
        if len(lacking_columns) < len(table_columns):
            where += f" in {len(lacking_columns)} of the table's {len(table_columns)} columns"
        warnings.append(
            f"Not all standard controls were run on {where}, so a simpler method may do better. "
            f"--method controls adds {wording.listing(missing)}."
        )
    return warnings


def _summary(all_columns: list[Column]) -> str:
    """Return a paragraph that counts the outcomes and the winners of many columns."""
    comparisons = counted(len(all_columns), "comparison")
    sentences = [
        f"The report makes {comparisons}, one in each column of its main tables. The verdicts are under those tables."
    ]
    outcomes = Counter(column.outcome for column in all_columns)
    clauses = [f"{text} in {outcomes[outcome]}" for outcome, text in OUTCOME_TEXTS.items() if outcomes[outcome]]
    if clauses:
        sentences.append(
            "Against the best control (a simple baseline), the best method is "
            f"{wording.listing(clauses)} of the {comparisons}."
        )
    lacking_controls = [column for column in all_columns if column.missing_controls]
    if lacking_controls:
        count = counted(len(lacking_controls), "comparison")
        sentences.append(f"In {count}, not all standard controls were run; --method controls adds them.")
    wins = _outright_wins(all_columns)
    if wins:
        winners = wording.listing(f"{name} ({count})" for name, count in wins.most_common(MAX_WINNERS_NAMED))
        sentences.append(f"The most wins, not counting ties, go to {winners}.")
    return " ".join(sentences)


def _outright_wins(all_columns: list[Column]) -> Counter[str]:
    """Count, by name, the columns in which a method or a control beats all other rows. A tie counts for nobody."""
    wins: Counter[str] = Counter()
    for column in all_columns:
        if len(column.ranked) < 2:
            continue
        best, second = column.ranked[:2]
        if best.merit > second.merit:
            wins[best.name] += 1
    return wins
