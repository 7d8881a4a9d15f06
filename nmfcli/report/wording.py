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
from nmfcli.report.rows import Row
from nmfcli.runner.manifest import TUNED

USUAL = Recipe("").values() | SolverOptions().values() | ScoringOptions().values()


def departures(row: Row) -> dict[str, Any]:
    """The settings in which a row differs from its method's defaults."""
    config = row.config
    usual = USUAL | KIND_DEFAULTS[row.data.kind] | config.defaults
    if usual["encoder"] == "pinv":
        usual["encoder"] = KIND_DEFAULTS[row.data.kind].get("encoder", "pinv")
    if not row.encodes:
        usual["encoder"] = config.encoder
    return {name: own for name, own in _settings(row).items() if own not in (None, TUNED) and own != usual.get(name)}


def _settings(row: Row) -> dict[str, Any]:
    settings = {name: value for name, value in row.config.flat.items() if name not in ("rank", "tune")}
    files = {name: os.path.basename(settings[name]) for name in ("basis", "init") if settings[name]}
    return row.config.params | settings | files


def compared(rows: list[Row]) -> list[Row]:
    varied: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        varied.setdefault((row.config.method, row.protocol.task), set()).update(departures(row))
    return [replace(row, varied=frozenset(varied[row.config.method, row.protocol.task])) for row in rows]


def label(row: Row, without: dict[str, Any] | None = None) -> str:
    """The method and its departures, but for those that a caption states. Where its rows differ in only one or two
    settings, unlike an ablation's, those are shown at their defaults too."""
    shown = {*(row.varied if len(row.varied) <= 2 else ()), *departures(row)} - set(without or ())
    values = {name: row.config.defaults.get(name) if own is None else own for name, own in _settings(row).items()}
    own = {name: value for name, value in values.items() if name in shown and value not in (None, TUNED)}
    return " ".join(
        filter(None, [row.name, "tuned" * row.config.tune, "rank=auto" * row.config.auto_rank, settings_text(own)])
    )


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


def chosen_text(row: Row) -> str:
    """How often tuning chose each value, such as `lam 1 ×12, 0.3 ×8`."""
    config, parts = row.config, []
    for name, value in (config.params | config.flat).items():
        if (value == TUNED or (name == "rank" and config.auto_rank)) and row.chosen:
            counts = Counter(as_text((choice["params"] | choice)[name]) for choice in row.chosen)
            parts.append(f"{name} {', '.join(f'{text} ×{count}' for text, count in counts.most_common())}")
    return "; ".join(parts)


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
