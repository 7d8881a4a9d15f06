"""Configurations and protocols in words."""

import re
from collections import Counter
from pathlib import PurePath
from typing import Any

from nmfcli.report.rows import Row
from nmfcli.runner.manifest import TUNED
from nmfcli.runner.store import Record

USUAL = {
    "normalize": "l2",
    "init": "random",
    "max_iter": 300,
    "tol": 1e-4,
    "dtype": "float32",
    "classifier": "knn",
    "knn": 1,
    "saliency": True,
    "blocks": None,
}
FOR_VIDEO = {"classifier": "logistic", "normalize": "none"}
METRICS = {"accuracy": "accuracy", "nmi": "NMI"}


def _value(value: Any) -> str:
    return (
        f"{value:.12g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def departures(row: Row) -> dict[str, Any]:
    """The settings in which a row differs from its method's defaults."""
    cell = row.cell
    usual = USUAL | cell["defaults"] | (FOR_VIDEO if row.data["clips"] else {})
    scoring = {
        name: cell[name] for name in ("blocks", "encoder", "classifier", "knn", "distance", "normalize", "saliency")
    }
    values = cell["params"] | scoring | (cell["solving"] or {})
    return {name: value for name, value in values.items() if value not in (None, TUNED) and value != usual.get(name)}


def settings_text(settings: dict[str, Any]) -> str:
    return " ".join(f"{name}={_value(value)}" for name, value in settings.items())


def label(row: Row, without: dict[str, Any] | None = None) -> str:
    """The method and its departures, but for those that a caption states."""
    own = {name: value for name, value in departures(row).items() if name not in (without or {})}
    return " ".join(filter(None, [row.cell["method"], "tuned" if row.cell["tune"] else "", settings_text(own)]))


def occlusion_text(protocol: Record) -> str:
    parts = []
    if protocol["occlude"]:
        parts.append(f"{100 * protocol['occlude']:.10g}% occluded")
    if protocol["disguise"] != "none":
        parts.append(f"{protocol['disguise']} covered")
    return ", ".join(parts)


def with_rank(name: str, row: Row) -> str:
    return f"{name} at rank {row.cell['rank']}" if row.cell["rank"] else name


def protocol_text(protocol: Record) -> str:
    """Without the occlusion."""
    train, kind = protocol["train"], protocol["kind"]
    amount = train and f"{train if isinstance(train, int) else f'{100 * train:.10g}%'} of each class for training"
    parts = [
        {
            "all": "k-means on all samples",
            "random": "random splits",
            "groups": "leave one group out",
            "named": f"the split {protocol['split']}",
            "stored": f"the stored splits {PurePath(protocol['split']).name}",
        }[kind],
        amount,
        protocol["labelled"] < 1 and f"{100 * protocol['labelled']:.10g}% of them labelled",
        f"seed {protocol['seed']}",
    ]
    return ", ".join(filter(None, parts))


def whole_protocol_text(protocol: Record) -> str:
    return ", ".join(filter(None, [protocol_text(protocol), occlusion_text(protocol)]))


def spread_text(protocol: Record) -> str:
    """What a ± is taken over."""
    if protocol["kind"] == "groups":
        return "pooled over samples ± standard deviation over the groups left out"
    return f"mean ± standard deviation over {'seeds' if protocol['kind'] in ('all', 'named') else 'splits'}"


def score_text(row: Row) -> str:
    """An unfinished row says so wherever it is shown."""
    text = "–" if row.mean is None else f"{row.mean:.2f}" + (f" ± {row.std:.2f}" if row.std is not None else "")
    return text if row.complete else f"{text} (incomplete: {len(row.done)}/{len(row.results)})"


def chosen_text(row: Row) -> str:
    """How often tuning chose each value, such as `lam 1 ×12, 0.3 ×8`."""
    cell, parts = row.cell, []
    for name, value in (cell["params"] | {name: cell[name] for name in ("encoder", "distance")}).items():
        if value == TUNED and row.chosen:
            counts = Counter(_value((choice["params"] | choice)[name]) for choice in row.chosen)
            parts.append(f"{name} {', '.join(f'{text} ×{count}' for text, count in counts.most_common())}")
    return "; ".join(parts)


def failure_notes(causes: Counter[str]) -> list[str]:
    """Causes that differ only in their numbers make one note, which quotes the commonest."""
    kinds: dict[str, list[str]] = {}
    for cause, _ in causes.most_common():
        kinds.setdefault(re.sub(r"\b\d+\b", "", cause), []).append(cause)
    return [
        f"failed ({sum(causes[cause] for cause in alike)} task(s)){', such as' if alike[1:] else ''}: {alike[0]}"
        for alike in kinds.values()
    ]


def fit_notes(rows: list[Row]) -> list[str]:
    """What a reader must know of how the fits ended, each thing once."""
    fits = {result["task"]: (row.cell, result) for row in rows for result in row.done}.values()
    capped = Counter(cell["method"] for cell, result in fits if not result["converged"] and cell["solving"]["tol"])
    dead = Counter(cell["method"] for cell, result in fits if result["dead_components"])
    notes = []
    if capped:
        which = f"{counted(capped.total(), 'result')} of {', '.join(capped)}"
        notes.append(f"{which} stopped at the iteration cap; --max-iter raises it.")
    if dead:
        notes.append(f"{counted(dead.total(), 'result')} of {', '.join(dead)} had components that ended at zero.")
    seen: dict[str, set[str]] = {}
    for _, result in fits:
        for name, value in result["provenance"].items():
            seen.setdefault(name, set()).add(value)
    if mixed := [f"{name} {' and '.join(sorted(values))}" for name, values in seen.items() if len(values) > 1]:
        notes.append(f"Mixed provenance, so a rerun may differ by rounding: {'; '.join(mixed)}.")
    return notes
