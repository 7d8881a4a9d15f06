"""What each method was given: the settings that tuning could try, and the time that its fits took."""

from statistics import median

from nmfcli.options.record import as_text
from nmfcli.report import wording
from nmfcli.report.document import Entry, Table
from nmfcli.report.rows import Row, grouped


def _name(row: Row) -> str:
    return wording.with_rank(wording.label(row), row)


def _allowed_text(row: Row) -> str:
    return "; ".join(f"{name} {', '.join(map(as_text, values))}" for name, values in row.config.tried.items())


def tuning_table(rows: list[Row]) -> Table:
    """Return what each method could try and what it chose. It has no rows where nothing was tuned."""
    tuned = [row for row in rows if row.config.tune or row.config.auto_rank]
    lines = []
    for row in tuned:
        count = str(row.config.settings_tried or "not recorded")
        name = f"{_name(row)} on {row.data.title}"
        lines.append((name, _allowed_text(row) or "–", wording.chosen_text(row) or "–", count))
    lines = list(dict.fromkeys(lines))  # metrics and occlusions share their fits
    notes = ["Settings: the sets of parameters that were tried. × counts the splits."]
    if any(wording.EDGE in chosen for _, _, chosen, _ in lines):
        notes.append(wording.EDGE_NOTE)
    stages = {row.stage for row in tuned if row.config.tune}
    methods = [row for row in rows if row.stage in stages and not row.config.control and not row.is_cell]
    counts = {_name(row): row.config.settings_tried for row in methods if row.config.settings_tried}
    if len(set(counts.values())) > 1:
        least = min(counts, key=counts.__getitem__)
        most = max(counts, key=counts.__getitem__)
        notes.append(
            f"The tuning is unequal: {most} tried {counts[most]} settings, and {least} only "
            f"{counts[least]}. --grid gives any method values to try."
        )
    header = ["method", "allowed", "chosen", "settings"]
    return Table("Tuning", header, [list(map(Entry, line)) for line in lines], text_columns=3, notes=notes)


def times_table(rows: list[Row]) -> Table:
    """Return each method's median seconds of training on each data set."""
    timed = [row for row in rows if row.done and not row.is_cell and not row.is_unchecked]
    has_several_tasks = len({row.protocol.task for row in timed}) > 1

    def heading(row: Row) -> str:
        return f"{row.data.title}, {row.protocol.task}" if has_several_tasks else row.data.title

    titles = list(dict.fromkeys(map(heading, timed)))
    lines = []
    for name, of_method in grouped(timed, _name).items():
        line = [Entry(name)]
        for title in titles:
            seconds = [result.seconds for row in of_method if heading(row) == title for result in row.done]
            line.append(Entry(f"{median(seconds):,.3f}" if seconds else ""))
        lines.append(line)
    note = "The median over all its tasks of the seconds that a method trained, with any tuning."
    return Table("Running times", ["method", *titles], lines, notes=[note])
