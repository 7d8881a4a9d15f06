"""The options `--only` and `--rename`, which choose, order and name the methods that a report shows."""

from collections.abc import Sequence
from dataclasses import replace

from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.pipelines.catalogue import BUILT_IN
from nmfcli.report.gather import Results
from nmfcli.report.rows import Row


def filter_and_rename(results: Results, only: Sequence[str], renames: Sequence[str]) -> Results:
    """Return the results with only the methods in `only`, if it names any, and with the new names in `renames`.

    The methods come in the order of `only`. Without it, the renamed methods come first.
    """
    methods = _methods_of(results.rows)
    new_names = _parse_renames(renames, methods)
    if only:
        order = list(dict.fromkeys(_find_method(text, methods) for text in only))
        shown = [row for row in results.rows if row.config.method in order]
        hidden = [row for row in results.rows if row.config.method not in order]
        arguments = [f"--only={method}" for method in order]
    else:
        order = list(new_names)
        shown = results.rows
        hidden = []
        arguments = []
    arguments += [f"--rename={method}={name}" for method, name in new_names.items()]

    shown = [replace(row, alias=new_names.get(row.config.method)) for row in shown]
    if len({row.name for row in shown}) < len(_methods_of(shown)):
        raise InputError("--rename would give two methods the same name; choose a different name for each")
    if order:
        shown = _in_order(shown, order)

    notes = list(results.notes)
    if hidden:
        left_out = ", ".join(_methods_of(hidden))
        notes.append(f"Left out by --only: {left_out}. The verdicts still compare with every control.")
    return replace(results, rows=shown, notes=notes, hidden=hidden, filter_arguments=arguments)


def _methods_of(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(row.config.method for row in rows))


def _find_method(text: str, methods: list[str]) -> str:
    """Return the method that the user means by this text, which may be in upper case or an alias."""
    text = text.strip()
    for name in (text, text.lower()):
        if name in methods:
            return name
    for method in BUILT_IN:
        if text.lower() in method.aliases and method.name in methods:
            return method.name
    raise unknown_name_error("method in these results,", text, methods)


def _parse_renames(renames: Sequence[str], methods: list[str]) -> dict[str, str]:
    """Return the new name of each method, from texts of the form METHOD=NAME."""
    new_names = {}
    for text in renames:
        old_name, _, new_name = text.partition("=")
        if not new_name.strip():
            raise InputError(f"--rename takes METHOD=NAME, such as dsnmf=Ours, not {old_name!r}")
        new_names[_find_method(old_name, methods)] = new_name.strip()
    return new_names


def _in_order(rows: list[Row], order: list[str]) -> list[Row]:
    """Return the rows by data set, and within each by this order of methods. Methods not in it come last."""
    positions = {method: position for position, method in enumerate(order)}
    rows = [replace(row, position=positions.get(row.config.method, len(order))) for row in rows]
    origins = list(dict.fromkeys(row.config.origin for row in rows))
    return sorted(rows, key=lambda row: (origins.index(row.config.origin), row.position))
