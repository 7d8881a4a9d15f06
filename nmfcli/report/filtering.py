"""`--only` and `--rename`."""

from collections.abc import Sequence
from dataclasses import replace

from nmfcli.core.errors import InputError, unknown
from nmfcli.pipelines.catalogue import BUILT_IN
from nmfcli.report.gather import Results


def selected(results: Results, only: Sequence[str], renames: Sequence[str]) -> Results:
    """Methods come in the order of `only`, or else those that are renamed come first."""
    methods = dict.fromkeys(row.config.method for row in results.rows)
    aliases = {alias: own.name for own in BUILT_IN for alias in own.aliases}

    def method(text: str) -> str:
        for name in (text := text.strip(), text.lower(), aliases.get(text.lower())):
            if name in methods:
                return name
        raise unknown("method in these results,", text, methods)

    names: dict[str, str] = {}
    for old, _, new in (text.partition("=") for text in renames):
        if not new.strip():
            raise InputError(f"--rename takes METHOD=NAME, such as dsnmf=Ours, not {old!r}")
        names[method(old)] = new.strip()
    order = list(dict.fromkeys(map(method, only) if only else names))
    rows = [
        replace(row, alias=names.get(own), place=order.index(own) if own in order else len(order))
        for row in results.rows
        if (own := row.config.method) in order or not only
    ]
    if len({row.name for row in rows}) < len({row.config.method for row in rows}):
        raise InputError("--rename would give two methods one name")
    sets = list(dict.fromkeys(row.config.origin for row in rows))
    if order:
        rows.sort(key=lambda row: (sets.index(row.config.origin), row.place))
    hidden = [row for row in results.rows if only and row.config.method not in order]
    notes = list(results.notes)
    if hidden:
        left_out = ", ".join(dict.fromkeys(row.config.method for row in hidden))
        notes.append(f"Left out by --only: {left_out}. The verdicts still weigh every control.")
    selection = [f"--only={name}" for name in order if only] + [f"--rename={old}={new}" for old, new in names.items()]
    return replace(results, rows=rows, notes=notes, hidden=hidden, selection=selection)
