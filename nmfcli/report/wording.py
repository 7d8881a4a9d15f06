"""Rows in words."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from nmfcli.core.text import counted
from nmfcli.data.dataset import KIND_DEFAULTS
from nmfcli.options.fitting import Recipe, ScoringOptions, SolverOptions, scaling
from nmfcli.options.record import as_text, settings_text
from nmfcli.report.rows import Row, grouped
from nmfcli.runner.manifest import TUNED

USUAL = Recipe("").values() | SolverOptions().values() | ScoringOptions().values()
EDGE = "*"
EDGE_NOTE = f"{EDGE}: the least or the greatest value that was tried, so a wider grid may do better."


def departures(row: Row) -> dict[str, Any]:
    """The settings in which a row differs from its method's defaults."""
    config = row.config
    usual = USUAL | KIND_DEFAULTS[row.data.kind] | config.defaults
    if usual["encoder"] == "pinv":
        usual["encoder"] = KIND_DEFAULTS[row.data.kind].get("encoder", "pinv")
    if not row.encodes:
        usual["encoder"] = config.encoder
    return {name: own for name, own in _settings(row).items() if own not in (None, TUNED) and own != usual.get(name)}


def setup(row: Row) -> dict[str, Any]:
    """Return all of a row's settings but its rank. One that tuning varies has the values that were tried."""
    tried = {name: "/".join(map(as_text, values)) for name, values in row.config.tried.items()}
    return row.config.params | _options(row) | tried


def _options(row: Row) -> dict[str, Any]:
    return {name: value for name, value in row.config.flat.items() if name not in ("rank", "tune")}


def _settings(row: Row) -> dict[str, Any]:
    settings = _options(row)
    files = {name: os.path.basename(settings[name]) for name in ("basis", "init") if settings[name]}
    return row.config.params | settings | files


def differing(setups: list[dict[str, Any]]) -> frozenset[str]:
    """Return the names of the settings in which these are not all alike."""
    names = {name for settings in setups for name in settings}
    return frozenset(name for name in names if len({settings.get(name) for settings in setups}) > 1)


def compared(rows: list[Row]) -> list[Row]:
    """Return the rows, each knowing how it differs from the others of its method."""
    varied: dict[Row, frozenset[str]] = {}
    for of_method in grouped(rows, lambda row: (row.config.method, row.protocol.task)).values():
        varied |= dict.fromkeys(of_method, frozenset(name for row in of_method for name in departures(row)))
    cells = _grid_cells(rows)
    rows = [replace(row, varied=varied[row], is_cell=row in cells, distinct=frozenset()) for row in rows]
    distinct: dict[Row, frozenset[str]] = {}
    for namesakes in grouped(rows, lambda row: (row.stage, row.config.rank, label(row))).values():
        distinct |= dict.fromkeys(namesakes, differing([setup(row) for row in namesakes]))
    return [replace(row, distinct=distinct[row]) for row in rows]


def _grid_cells(rows: list[Row]) -> set[Row]:
    """A control is never one, since its best setting only makes it harder to beat."""
    cells = set()
    methods = [row for row in rows if not row.config.control]
    for grid in grouped(methods, lambda row: (row.stage, row.config.method, *row.config.flat.values())).values():
        axes = differing([row.config.params for row in grid])
        cells |= {row for row in grid if axes & departures(row).keys()}
    return cells


def label(row: Row, without: dict[str, Any] | None = None) -> str:
    """Return the method's name and its departures, but for those that a caption states.

    Where its rows differ in only one or two settings, unlike an ablation's, those are shown at their defaults too.
    """
    names = set(departures(row))
    if len(row.varied) <= 2:
        names |= row.varied
    values = {name: row.config.defaults.get(name) if value is None else value for name, value in _settings(row).items()}
    shown = {name: value for name, value in values.items() if name in names and value not in (None, TUNED)}
    shown |= {name: value for name, value in setup(row).items() if name in row.distinct and value is not None}
    words = [row.name, tuning_text(row)]
    if row.config.auto_rank:
        words.append("rank=auto")
    words.append(settings_text({name: value for name, value in shown.items() if name not in (without or ())}))
    if row.is_unchecked:
        words.append("(unchecked for leaks)")
    return " ".join(filter(None, words))


def tuning_text(row: Row) -> str:
    """A method is called tuned only if its parameters were."""
    if TUNED in row.config.params.values():
        return "tuned"
    return "scoring-tuned" if TUNED in row.config.flat.values() else ""


def rank_text(row: Row) -> str:
    return "auto" if row.config.auto_rank else str(row.config.rank or "–")


def with_rank(name: str, row: Row) -> str:
    return f"{name} at rank {row.config.rank}" if row.config.rank else name


def scaling_text(rows: list[Row]) -> str:
    """Of the rows whose names say nothing else."""
    usual = {row.data.title: (USUAL | KIND_DEFAULTS[row.data.kind])["normalize"] for row in rows}
    if len(used := {(row.config.normalize, row.config.preprocess) for row in rows}) == 1:
        return f"samples {scaling(*used.pop())}"
    texts = dict.fromkeys(f"samples of {title} {scaling(how)}" for title, how in usual.items())
    return "; ".join(texts) + ", unless a name says otherwise"


def score_text(row: Row) -> str:
    """An unfinished row says so wherever it is shown."""
    text = "–" if row.mean is None else f"{row.mean:.2f}" + (f" ± {row.std:.2f}" if row.std is not None else "")
    return text if row.complete else f"{text} (incomplete: {len(row.done)}/{len(row.results)})"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def choices(row: Row) -> dict[str, Counter[Any]]:
    """Return, for each setting that was left to choose, how often each value was chosen."""
    config = row.config
    names = [name for name, value in (config.params | config.flat).items() if value == TUNED]
    if config.auto_rank:
        names.append("rank")
    return {name: Counter((choice["params"] | choice)[name] for choice in row.chosen) for name in names if row.chosen}


def chosen_text(row: Row) -> str:
    """Return how often tuning chose each value, such as `lam 1 ×12, 0.3* ×8`."""
    parts = []
    for name, counts in choices(row).items():
        edges = _edges(row.config.tried.get(name, []))
        texts = [f"{as_text(value)}{EDGE * (value in edges)} ×{count}" for value, count in counts.most_common()]
        parts.append(f"{name} {', '.join(texts)}")
    return "; ".join(parts)


def _edges(values: list[Any]) -> list[Any]:
    """Return the least and the greatest of the numbers among these."""
    numbers = [value for value in values if type(value) in (int, float)]
    return [min(numbers), max(numbers)] if numbers else []


def setup_text(row: Row, names: frozenset[str]) -> str:
    return settings_text({name: value for name, value in setup(row).items() if name in names})


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def listing(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def failure_notes(causes: Iterable[str]) -> list[str]:
    """Causes that differ only in their numbers make one note, which quotes the commonest."""
    kinds: dict[str, list[str]] = {}
    counts = Counter(causes)
    for cause, _ in counts.most_common():
        kinds.setdefault(re.sub(r"\b\d+\b", "", cause), []).append(cause)
    return [
        f"failed ({counted(sum(counts[cause] for cause in alike), 'task')}){', such as' * bool(alike[1:])}: {alike[0]}"
        for alike in kinds.values()
    ]


def fit_notes(rows: list[Row]) -> list[str]:
    """What a reader must know of how the fits ended, each thing once."""
    fits = {result.task: (row.config, result) for row in rows for result in row.done}.values()
    capped = Counter(config.method for config, result in fits if not result.converged and config.flat["tol"])
    dead = Counter(config.method for config, result in fits if result.dead_components)
    notes = []
    if capped:
        which = f"{counted(capped.total(), 'result')} of {', '.join(capped)}"
        notes.append(f"{which} stopped at the iteration cap; --max-iter raises it.")
    if dead:
        notes.append(f"{counted(dead.total(), 'result')} of {', '.join(dead)} had components that ended at zero.")
    if most := max((result.clipped for _, result in fits), default=0):
        notes.append(f"Up to {counted(most, 'test value')} in a split lay below the training side's least, and got 0.")
    seen: dict[str, set[str]] = {}
    for _, result in fits:
        for name, value in result.provenance.items():
            seen.setdefault(name, set()).add(value)
    if mixed := [f"{name} {' and '.join(sorted(values))}" for name, values in seen.items() if len(values) > 1]:
        notes.append(f"Mixed provenance, so a rerun may differ by rounding: {'; '.join(mixed)}.")
    return notes
