"""The report's last section: the data, the settings and the software behind its figures."""

from nmfcli.data.dataset import KIND_DEFAULTS
from nmfcli.options.record import settings_text
from nmfcli.report import wording
from nmfcli.report.document import Entry, Section, Table
from nmfcli.report.gather import Results
from nmfcli.report.rows import Row, grouped
from nmfcli.runner.manifest import TUNED


def versions(rows: list[Row]) -> dict[str, str]:
    """Return the version of each part of the software and the hardware, or all its versions if they differ."""
    used = {item for row in rows for result in row.done for item in result.provenance.items()}
    by_part = grouped(sorted(used), lambda item: item[0])
    return {part: ", ".join(version for _, version in items) for part, items in by_part.items()}


def _data_table(rows: list[Row]) -> Table:
    sets = {row.config.origin: row.data for row in rows}.values()
    lines = [[Entry(data.title), Entry(data.description.split(": ", 1)[-1]), Entry(data.digest)] for data in sets]
    return Table("Data", ["data set", "content", "hash"], lines, text_columns=3)


def _defaults_text(row: Row, measuring: set[str]) -> str:
    """Return the settings that a row has unless its name states others."""
    config = row.config
    defaults = {name: value for name, value in config.defaults.items() if value is not None}
    if config.method not in measuring:
        defaults.pop("distance", None)
    defaults |= {name: value for name, value in (config.params | config.flat).items() if value == TUNED}
    return settings_text(defaults)


def _settings_table(rows: list[Row]) -> Table:
    measuring = {row.config.method for row in rows if row.config.distance}
    lines = []
    for name, of_method in grouped(rows, lambda row: f"{row.name} {wording.tuning_text(row)}".strip()).items():
        by_text = grouped(of_method, lambda row: _defaults_text(row, measuring))
        for text, alike in by_text.items():
            uses = dict.fromkeys(f"{row.data.title} ({row.protocol.task})" for row in alike)
            lines.append([Entry(f"{name} on {wording.listing(uses)}" if len(by_text) > 1 else name), Entry(text)])
    options = {name for row in rows for name, value in row.config.flat.items() if value not in (None, TUNED)}
    options -= {"solver", "distance"}
    common = {name: value for name, value in wording.USUAL.items() if value is not None and name in options}
    kinds = {row.data.kind for row in rows}
    notes = [f"All methods: {settings_text(common)}."]
    notes += [
        f"For {kind}: {settings_text(usual)}." for kind, usual in KIND_DEFAULTS.items() if usual and kind in kinds
    ]
    notes.append("A row's name states any other.")
    return Table("Settings", ["method", "settings"], lines, text_columns=2, notes=notes)


def provenance_section(results: Results) -> Section:
    lines = [[Entry(part), Entry(version)] for part, version in versions(results.rows).items()]
    software = Table("Software and hardware", ["part", "version"], lines, text_columns=2)
    tables = [_data_table(results.rows), _settings_table(results.rows), software]
    return Section("Provenance", tables=[table for table in tables if table.rows])
