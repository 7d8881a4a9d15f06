"""The scores that an experiment file says it must reach, which `nmf run --check` tests."""

from dataclasses import dataclass
from typing import Any

from nmfcli.core.errors import InputError
from nmfcli.core.params import Param
from nmfcli.core.validation import validated
from nmfcli.evaluation.metrics import main_metric
from nmfcli.options.record import settings_text
from nmfcli.report.rows import Row

Where = dict[str, Any]  # the settings that a row must have, by name. A number may be given as text
DECIMALS = 9  # scores are compared to this precision, so that rounding errors decide nothing


def matches(row: Row, wanted: Where) -> bool:
    """Return whether the row has all these settings. Unless they name a metric, it must have its task's main one."""
    facts = vars(row.protocol) | vars(row.config) | row.config.flat | row.config.params
    facts |= {"data": row.config.dataset, "title": row.data.title, "metric": row.metric}
    wanted = {"metric": main_metric(row.protocol.task)} | wanted
    return all(name in facts and _is_equal(facts[name], value) for name, value in wanted.items())


def _is_equal(actual: object, wanted: Any) -> bool:
    """Compare a number by its value, and anything else as text in any case."""
    is_number = isinstance(actual, int | float) and not isinstance(actual, bool)
    if is_number and wanted not in ("none", None):
        return bool(actual == Param("a target's value", 0.0).parse(wanted))
    return str(actual).lower() == str(wanted).lower()


@dataclass(frozen=True)
class Target:
    """One entry of an experiment file's `targets`. Its fields are that entry's keys."""

    of: Where  # the settings that single out one row
    at_least: float | None = None
    at_most: float | None = None
    above: Where | None = None  # the settings in which the row to beat differs from that row
    by: float | None = None  # the least margin over the row to beat; without it, any margin will do

    def verdict(self, rows: list[Row]) -> tuple[bool, str]:
        """Return whether the rows meet this target, and a line that says so with the scores."""
        selectors = [self.of]
        if self.above:
            selectors.append(self.of | self.above)
        means = []
        for wanted in selectors:
            matching = [row for row in rows if matches(row, wanted)]
            if len(matching) != 1:
                problem = f"these settings match {len(matching)} rows, but must match exactly one"
                return False, f"MISSED {settings_text(wanted)}: {problem}"
            if not matching[0].is_complete:
                return False, f"MISSED {settings_text(wanted)}: the row with these settings is not finished"
            means.append(matching[0].mean or 0.0)

        conditions = self._conditions(*means)
        is_met = all(holds for holds, _ in conditions)
        outcome = "met" if is_met else "MISSED"
        texts = [f"{means[0]:.2f}", *(text for _, text in conditions)]
        return is_met, f"{outcome:6} {settings_text(self.of)}: {', '.join(texts)}"

    def _conditions(self, mean: float, rival_mean: float = 0.0) -> list[tuple[bool, str]]:
        """Return, for each condition that this target sets, whether it holds and its wording."""
        conditions = []
        score = round(mean, DECIMALS)
        if self.at_least is not None:
            conditions.append((score >= self.at_least, f"target {self.at_least:g}"))
        if self.at_most is not None:
            conditions.append((score <= self.at_most, f"target {self.at_most:g} or less"))
        if self.above:
            margin = round(mean - rival_mean, DECIMALS)
            text = f"{margin:+.2f} over {settings_text(self.above)}"
            if self.by is None:
                conditions.append((margin > 0, text))
            else:
                conditions.append((margin >= self.by, f"{text}, target {self.by:+g}"))
        return conditions


def read_targets(entries: Any) -> list[Target]:
    """Return the targets that an experiment file lists. Raise InputError if one is malformed."""
    if not entries:
        return []
    form = "a target looks like {of: {method: dsnmf}, at_least: 93, above: {method: nmf}, by: 2}"
    targets = validated(list[Target], entries, form)
    for target in targets:
        has_condition = bool(target.above or target.at_least or target.at_most)
        is_percentage = target.at_least is None or 0 <= target.at_least <= 100
        if not has_condition or not is_percentage:
            raise InputError(form)
    return targets
