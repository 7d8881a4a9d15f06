"""The report's last section: the data, the settings and the software behind its scores."""

from nmfcli.data.kind_defaults import KIND_DEFAULTS
from nmfcli.options.record import settings_text
from nmfcli.report import settings, wording
from nmfcli.report.document import PROVENANCE, Entry, Section, Table
from nmfcli.report.gather import Results
from nmfcli.report.rows import Row, grouped
from nmfcli.runner.manifest import TUNED

METHOD_SPECIFIC_OPTIONS = {"solver", "distance"}  # their defaults stand in each method's line


def provenance_section(results: Results) -> Section:
    tables = [_data_table(results.rows), _settings_table(results.rows), _software_table(results.rows)]
    return Section(PROVENANCE, tables=[table for table in tables if table.rows])


def versions(rows: list[Row]) -> dict[str, str]:
    """Return the version of each part of the software and the hardware, or all its versions if they differ."""
    versions_by_part: dict[str, set[str]] = {}
    for row in rows:
        for result in row.done:
            for part, version in result.provenance.items():
                versions_by_part.setdefault(part, set()).add(version)
    return {part: ", ".join(sorted(versions_by_part[part])) for part in sorted(versions_by_part)}


def _software_table(rows: list[Row]) -> Table:
    lines = [[Entry(part), Entry(version)] for part, version in versions(rows).items()]
    return Table("Software and hardware", ["part", "version"], lines, text_columns=2)


def _data_table(rows: list[Row]) -> Table:
    datasets = {row.config.origin: row.data for row in rows}
    lines = []
    for data in datasets.values():
        content = data.description.split(": ", 1)[-1]  # the description starts with the title
        lines.append([Entry(data.title), Entry(content), Entry(data.digest)])
    return Table("Data", ["data set", "content", "hash"], lines, text_columns=3)


def _settings_table(rows: list[Row]) -> Table:
    """Return a line with each method's default settings, or several lines if they depend on the data or the task."""
    methods_with_distance = {row.config.method for row in rows if row.config.distance}
    by_name = grouped(rows, lambda row: f"{row.name} {wording.tuning_text(row)}".strip())
    lines = []
    for name, method_rows in by_name.items():
        by_defaults = grouped(method_rows, lambda row: _defaults_text(row, methods_with_distance))
        for defaults, rows_with_defaults in by_defaults.items():
            subject = name
            if len(by_defaults) > 1:
                uses = dict.fromkeys(f"{row.data.title} ({row.protocol.task})" for row in rows_with_defaults)
                subject = f"{name} on {wording.listing(uses)}"
            lines.append([Entry(subject), Entry(defaults)])
    return Table("Settings", ["method", "settings"], lines, text_columns=2, notes=_common_defaults_notes(rows))


def _defaults_text(row: Row, methods_with_distance: set[str]) -> str:
    """Return the settings that a row has unless its label states others."""
    defaults = {name: value for name, value in row.config.defaults.items() if value is not None}
    if row.config.method not in methods_with_distance:
        defaults.pop("distance", None)
    for name in settings.tuned_settings(row):
        defaults[name] = TUNED
    return settings_text(defaults)


def _common_defaults_notes(rows: list[Row]) -> list[str]:
    """Return notes with the defaults that hold for all methods: in general, and on each kind of data in these rows."""
    used_options = set()
    for row in rows:
        used_options |= {name for name, value in row.config.flat.items() if settings.is_fixed(value)}
    used_options -= METHOD_SPECIFIC_OPTIONS
    common = {
        name: value for name, value in settings.DEFAULT_OPTIONS.items() if value is not None and name in used_options
    }
    notes = [f"Defaults for all methods: {settings_text(common)}."]
    used_kinds = {row.data.kind for row in rows}
    for kind, defaults in KIND_DEFAULTS.items():
        if defaults and kind in used_kinds:
            notes.append(f"On {kind}, the defaults are {settings_text(defaults)}.")
    notes.append("If a row in the tables above has other settings, its name states them.")
    return notes
