"""The figures that an experiment file says it must reach."""

from dataclasses import dataclass
from typing import Any

from nmfcli.core.errors import InputError
from nmfcli.core.params import Param
from nmfcli.core.validation import validated
from nmfcli.evaluation.metrics import main_metric
from nmfcli.options.record import settings_text
from nmfcli.report.rows import Row

Where = dict[str, Any]  # settings by name, which may be given as text


def matches(row: Row, wanted: Where) -> bool:
    """The metric is the task's first unless said."""
    facts = vars(row.protocol) | vars(row.config) | row.config.flat | row.config.params
    facts |= {"data": row.config.dataset, "title": row.data.title, "metric": row.metric}

    first = main_metric(row.protocol.task)

    def equal(value: Any, text: Any) -> bool:
        if isinstance(value, int | float) and not isinstance(value, bool) and text not in ("none", None):
            return bool(value == Param("a target's value", 0.0).parse(text))
        return str(value).lower() == str(text).lower()

    return all(name in facts and equal(facts[name], text) for name, text in ({"metric": first} | wanted).items())


@dataclass(frozen=True)
class Target:
    of: Where  # settings that single out one row
    at_least: float | None = None
    at_most: float | None = None
    above: Where | None = None  # what differs in the row to beat
    by: float | None = None  # the least margin; without it, any

    def verdict(self, rows: list[Row]) -> tuple[bool, str]:
        means = []
        for wanted in [self.of] + ([self.of | self.above] if self.above else []):
            found = [row for row in rows if matches(row, wanted)]
            if len(found) != 1 or not found[0].complete:
                return (
                    False,
                    f"MISSED {settings_text(wanted)}: this must name one finished row, and names {len(found)}",
                )
            means.append(found[0].mean or 0.0)
        met, parts = True, [f"{means[0]:.2f}"]
        if self.at_least is not None:
            met = round(means[0], 9) >= self.at_least
            parts.append(f"target {self.at_least:g}")
        if self.at_most is not None:
            met &= round(means[0], 9) <= self.at_most
            parts.append(f"target {self.at_most:g} or less")
        if self.above:
            margin = round(means[0] - means[1], 9)
            met &= margin > 0 if self.by is None else margin >= self.by
            parts.append(
                f"{margin:+.2f} over {settings_text(self.above)}"
                + (f", target {self.by:+g}" if self.by is not None else "")
            )
        return met, f"{'met   ' if met else 'MISSED'} {settings_text(self.of)}: {', '.join(parts)}"


def read_targets(entries: Any) -> list[Target]:
    form = "a target looks like {of: {method: dsnmf}, at_least: 93, above: {method: nmf}, by: 2}"
    targets = validated(list[Target], entries, form) if entries else []
    if not all((own.above or own.at_least or own.at_most) and 0 <= (own.at_least or 0) <= 100 for own in targets):
        raise InputError(form)
    return targets
