"""The words in and under a figure: names that fit, and the sentences that captions share."""

from nmfcli.evaluation import protocols
from nmfcli.report import wording
from nmfcli.report.figures.style import safe_label
from nmfcli.report.rows import Row
from nmfcli.report.settings import departures


def short_name(row: Row) -> str:
    """Return the row's method and rank, without its settings."""
    return wording.with_rank(safe_label(row.name, 20), row)


def shortened_label(label: str, row: Row, max_length: int) -> str:
    """Return the label, cut to `max_length`. A label that is too long first loses the settings at their defaults."""
    words = label.split(" ")
    if len(label) > max_length:
        at_default = row.varied_settings - departures(row).keys()
        prefixes = tuple(f"{setting}=" for setting in at_default)
        words = [word for word in words if not word.startswith(prefixes)]
    return safe_label(" ".join(words), max_length)


def conditions_text(rows: list[Row]) -> str:
    """Return the end of a caption: the protocol of these rows, and the settings that their short names leave out."""
    protocol = f" Protocol: {protocols.describe(rows[0].protocol, [rows[0].config.shares])}."
    with_settings = [row for row in rows if wording.label(row) != row.name]
    if not with_settings:
        return protocol
    settings = {wording.label(row).removeprefix(f"{row.name} ") for row in with_settings}
    method_count = sum(not row.config.control for row in rows)
    if len(settings) == 1 and method_count > 1 and len(with_settings) == method_count:
        return f"{protocol} All methods: {settings.pop()}."
    labels = "; ".join(wording.label(row) for row in with_settings)
    return f"{protocol} Settings: {labels}."
