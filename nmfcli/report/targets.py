"""The figures that an experiment file says it must reach."""

from dataclasses import dataclass
from typing import Any

from nmfcli.core.errors import InputError, unknown
from nmfcli.core.params import Param
from nmfcli.report import wording
from nmfcli.report.rows import Row

KEYS = ("of", "at_least", "above", "by")


def matches(row: Row, wanted: dict[str, Any]) -> bool:
    """Whether the row has these settings, which may be given as text. The metric is accuracy unless said."""
    cell = row.cell
    facts = (
        row.protocol
        | (cell["solving"] or {})
        | cell
        | cell["params"]
        | {"data": cell["dataset"], "title": row.data["title"], "metric": row.metric}
    )

    def equal(value: Any, text: Any) -> bool:
        if isinstance(value, int | float) and not isinstance(value, bool) and text != "none":
            return bool(value == Param("a target's value", 0.0).parse(text))
        return str(value).lower() == str(text).lower()

    return all(name in facts and equal(facts[name], text) for name, text in ({"metric": "accuracy"} | wanted).items())


@dataclass(frozen=True)
class Target:
    of: dict[str, Any]  # settings that single out one row
    at_least: float | None
    above: dict[str, Any] | None  # what differs in the row to beat
    by: float | None  # the least margin; without it, any

    def verdict(self, rows: list[Row]) -> tuple[bool, str]:
        means = []
        for wanted in [self.of] + ([self.of | self.above] if self.above else []):
            found = [row for row in rows if matches(row, wanted)]
            if len(found) != 1 or not found[0].complete:
                return (
                    False,
                    f"MISSED {wording.settings_text(wanted)}: this must name one finished row, and names {len(found)}",
                )
            means.append(found[0].mean or 0.0)
        met, parts = True, [f"{means[0]:.2f}"]
        if self.at_least is not None:
            met = round(means[0], 9) >= self.at_least
            parts.append(f"target {self.at_least:g}")
        if self.above:
            margin = round(means[0] - means[1], 9)
            met &= margin > 0 if self.by is None else margin >= self.by
            parts.append(
                f"{margin:+.2f} over {wording.settings_text(self.above)}"
                + (f", target {self.by:+g}" if self.by is not None else "")
            )
        return met, f"{'met   ' if met else 'MISSED'} {wording.settings_text(self.of)}: {', '.join(parts)}"


def read_targets(entries: list[Any]) -> list[Target]:
    targets = []
    for entry in entries:
        if isinstance(entry, dict) and (strays := [key for key in entry if key not in KEYS]):
            raise unknown("key of a target", strays[0], KEYS)
        if not (
            isinstance(entry, dict)
            and isinstance(entry.get("of"), dict)
            and isinstance(entry.get("above", {}), dict)
            and (entry.get("above") or entry.get("at_least"))
        ):
            raise InputError("a target looks like {of: {method: dsnmf}, at_least: 93, above: {method: nmf}, by: 2}")
        least, by = (Param(name, None, high=100, kind=float).parse(entry.get(name)) for name in ("at_least", "by"))
        targets.append(Target(entry["of"], least, entry.get("above"), by))
    return targets
