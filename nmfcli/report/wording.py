"""Rows in words: their labels, their scores and what tuning chose for them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from nmfcli.options.fitting import scaling_description
from nmfcli.options.record import as_text, settings_text
from nmfcli.report import settings
from nmfcli.report.rows import Row, grouped
from nmfcli.runner.manifest import TUNED

EDGE_MARK = "*"  # marks a value that tuning chose at the edge of its grid
EDGE_NOTE = f"{EDGE_MARK}: the least or the greatest value that was tried, so a wider grid may do better."
# If a method's rows vary this many settings or fewer, as a grid's do, each label shows them all, even at their
# defaults. An ablation varies more, and its labels would grow too long.
MAX_VARIED_SETTINGS_SHOWN = 2


def with_differences(rows: list[Row]) -> list[Row]:
    """Return copies of the rows that record how each differs from the others, which its label then shows."""
    varied: dict[Row, frozenset[str]] = {}
    for method_rows in grouped(rows, lambda row: (row.config.method, row.protocol.task)).values():
        changed_names: set[str] = set()
        for row in method_rows:
            changed_names.update(settings.departures(row))
        varied |= dict.fromkeys(method_rows, frozenset(changed_names))
    cells = settings.grid_cells(rows)
    rows = [
        replace(row, varied_settings=varied[row], is_grid_cell=row in cells, distinguishing=frozenset()) for row in rows
    ]

    # Some rows may still have the same label, as when one method was tuned on two grids.
    distinguishing: dict[Row, frozenset[str]] = {}
    for namesakes in grouped(rows, lambda row: (row.data_and_protocol, row.config.rank, label(row))).values():
        names = settings.differing_names([settings.full_settings(row) for row in namesakes])
        distinguishing |= dict.fromkeys(namesakes, names)
    return [replace(row, distinguishing=distinguishing[row]) for row in rows]


def label(row: Row, without: Collection[str] = ()) -> str:
    """Return the method's name with the settings that set this row apart, such as `gnmf tuned max_iter=20`.

    `without` names the settings to leave out, because a caption states them.
    """
    shown = {name: value for name, value in _label_settings(row).items() if name not in without}
    words = [row.name, tuning_text(row)]
    if row.config.auto_rank:
        words.append("rank=auto")
    words.append(settings_text(shown))
    if row.is_unchecked:
        words.append("(unchecked for leaks)")
    return " ".join(word for word in words if word)


def _label_settings(row: Row) -> dict[str, Any]:
    """Return the settings that tell a row from its method's defaults and from the method's other rows."""
    names = set(settings.departures(row))
    if len(row.varied_settings) <= MAX_VARIED_SETTINGS_SHOWN:
        names |= row.varied_settings
    shown = {}
    for name, value in settings.brief_settings(row).items():
        if value is None:
            value = row.config.defaults.get(name)
        if name in names and settings.is_fixed(value):
            shown[name] = value
    for name, value in settings.full_settings(row).items():
        if name in row.distinguishing and value is not None:
            shown[name] = value
    return shown


def tuning_text(row: Row) -> str:
    """Return `tuned` if the method's parameters were tuned, `scoring-tuned` if only options were, or else nothing."""
    if TUNED in row.config.params.values():
        return "tuned"
    if TUNED in row.config.flat.values():
        return "scoring-tuned"
    return ""


def rank_text(row: Row) -> str:
    if row.config.auto_rank:
        return "auto"
    return str(row.config.rank or "–")


def with_rank(name: str, row: Row) -> str:
    """Return the name followed by the row's rank, if the row has one."""
    return f"{name} at rank {row.config.rank}" if row.config.rank else name


def scaling_text(rows: list[Row]) -> str:
    """Return how the rows' samples were scaled. If the rows differ in that, state each data set's default."""
    used = {(row.config.normalize, row.config.preprocess) for row in rows}
    if len(used) == 1:
        normalize, preprocess = used.pop()
        return f"samples {scaling_description(normalize, preprocess)}"
    defaults = {row.data.title: settings.default_options(row.data.kind)["normalize"] for row in rows}
    texts = [f"samples of {title} {scaling_description(normalize)}" for title, normalize in defaults.items()]
    return "; ".join(dict.fromkeys(texts)) + ", unless a name says otherwise"


def score_text(row: Row) -> str:
    """Return the row's mean and standard deviation. An unfinished row says how many of its tasks are done."""
    if row.mean is None:
        text = "–"
    elif row.std is None:
        text = f"{row.mean:.2f}"
    else:
        text = f"{row.mean:.2f} ± {row.std:.2f}"
    if not row.is_complete:
        text += f" (incomplete: {len(row.done)}/{len(row.results)})"
    return text


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def chosen_text(row: Row) -> str:
    """Return how often tuning chose each value, such as `lam 1 ×12, 0.3* ×8`."""
    if not row.chosen:
        return ""
    names = settings.tuned_settings(row)
    if row.config.auto_rank:
        names.append("rank")
    choices = [choice["params"] | choice for choice in row.chosen]
    texts = {}
    for name in names:
        chosen_values = [choice[name] for choice in choices]
        texts[name] = _frequencies_text(chosen_values, row.config.tried.get(name, []))
    return "; ".join(f"{name} {text}" for name, text in texts.items())


def _frequencies_text(chosen_values: list[Any], tried_values: list[Any]) -> str:
    """Return each chosen value with its count, the commonest first. Mark the least and the greatest number tried."""
    numbers = [value for value in tried_values if type(value) in (int, float)]
    edges = [min(numbers), max(numbers)] if numbers else []
    texts = []
    for value, count in Counter(chosen_values).most_common():
        mark = EDGE_MARK if value in edges else ""
        texts.append(f"{as_text(value)}{mark} ×{count}")
    return ", ".join(texts)


def capitalised(text: str) -> str:
    """Return the text with its first letter in upper case. Unlike `str.capitalize`, this leaves the rest alone."""
    return text[:1].upper() + text[1:]


def with_minus_signs(text: str) -> str:
    """Return the text with each hyphen replaced by a typographic minus sign."""
    return text.replace("-", "−")


def listing(names: Iterable[str]) -> str:
    """Return the names as in `a, b and c`."""
    *leading, last = names
    if not leading:
        return last
    return f"{', '.join(leading)} and {last}"
