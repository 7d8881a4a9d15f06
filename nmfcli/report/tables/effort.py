"""The effort that went into each method: the settings that tuning could try, and the time that its fits took."""

from statistics import median

from nmfcli.options.record import as_text
from nmfcli.report import wording
from nmfcli.report.document import Entry, Table
from nmfcli.report.rows import Row, grouped


def _label_with_rank(row: Row) -> str:
    return wording.with_rank(wording.label(row), row)


def tuning_table(rows: list[Row]) -> Table:
    """Return what each method could try and what it chose. The table has no rows if nothing was tuned."""
    tuned_rows = [row for row in rows if row.config.tune or row.config.auto_rank]
    lines = dict.fromkeys(map(_tuning_line, tuned_rows))  # each once, since metrics and occlusions share their fits
    notes = [
        "Allowed: the values that tuning could choose from.",
        "Chosen: each value that tuning chose, × the number of splits on which it was chosen.",
        "Settings: how many combinations of the method's parameters were tried.",
    ]
    if any(wording.EDGE_MARK in wording.chosen_text(row) for row in tuned_rows):
        notes.append(wording.EDGE_NOTE)
    unequal_note = _unequal_tuning_note(rows)
    if unequal_note:
        notes.append(unequal_note)
    header = ["method", "allowed", "chosen", "settings"]
    return Table("Tuning", header, [list(line) for line in lines], text_columns=3, notes=notes)


def _tuning_line(row: Row) -> tuple[Entry, ...]:
    allowed = [f"{name} {', '.join(map(as_text, values))}" for name, values in row.config.tried.items()]
    return (
        Entry(f"{_label_with_rank(row)} on {row.data.title}"),
        Entry("; ".join(allowed) or "–"),
        Entry(wording.chosen_text(row) or "–"),
        Entry(str(row.config.settings_tried or "not recorded")),
    )


def _unequal_tuning_note(rows: list[Row]) -> str | None:
    """Return a note if a tuned method is compared with methods that tried another number of settings."""
    with_tuning = {row.data_and_protocol for row in rows if row.config.tune}
    counts = {}
    for row in rows:
        is_compared = row.data_and_protocol in with_tuning and not row.config.control and not row.is_grid_cell
        if is_compared and row.config.settings_tried:
            counts[_label_with_rank(row)] = row.config.settings_tried
    if len(set(counts.values())) < 2:
        return None
    least_tuned = min(counts, key=lambda name: counts[name])
    most_tuned = max(counts, key=lambda name: counts[name])
    return (
        f"The tuning is unequal: {most_tuned} tried {counts[most_tuned]} settings, and {least_tuned} only "
        f"{counts[least_tuned]}. Use --grid to give a method more values to try."
    )


def times_table(rows: list[Row]) -> Table:
    """Return each method's median seconds of training on each data set."""
    timed_rows = [row for row in rows if row.done and not row.is_grid_cell and not row.is_unchecked]
    has_several_tasks = len({row.protocol.task for row in timed_rows}) > 1

    def heading_of(row: Row) -> str:
        return f"{row.data.title}, {row.protocol.task}" if has_several_tasks else row.data.title

    headings = list(dict.fromkeys(map(heading_of, timed_rows)))
    lines = []
    for name, method_rows in grouped(timed_rows, _label_with_rank).items():
        by_heading = grouped(method_rows, heading_of)
        times = [_median_seconds_entry(by_heading.get(heading, [])) for heading in headings]
        lines.append([Entry(name), *times])
    note = "Each entry is the median time, in seconds, to train the method once, including any tuning."
    return Table("Running times", ["method", *headings], lines, notes=[note])


def _median_seconds_entry(rows: list[Row]) -> Entry:
    seconds = []
    for row in rows:
        seconds += [result.seconds for result in row.done]
    if not seconds:
        return Entry("")
    return Entry(f"{median(seconds):,.3f}")
