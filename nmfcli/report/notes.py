"""Notes on what a reader of the scores must know: failed tasks, and fits that ended badly."""

import re
from collections import Counter
from collections.abc import Iterable

from nmfcli.core.text import counted
from nmfcli.evaluation.results import Result
from nmfcli.report.rows import Row, grouped


def failure_notes(causes: Iterable[str]) -> list[str]:
    """Return a note for each kind of failure.

    Causes that differ only in their numbers are of one kind, and its note quotes the commonest.
    """
    counts = Counter(causes)
    commonest_first = [cause for cause, _ in counts.most_common()]
    notes = []
    for similar_causes in grouped(commonest_first, _without_numbers).values():
        tasks = counted(sum(counts[cause] for cause in similar_causes), "task")
        if len(similar_causes) > 1:
            notes.append(f"failed ({tasks}), such as: {similar_causes[0]}")
        else:
            notes.append(f"failed ({tasks}): {similar_causes[0]}")
    return notes


def _without_numbers(text: str) -> str:
    return re.sub(r"\b\d+\b", "", text)


def fit_notes(rows: list[Row]) -> list[str]:
    """Return a note on each thing that a reader must know of how these rows' fits ended."""
    fits = {}  # by task, since the rows of several metrics share their results
    for row in rows:
        for result in row.done:
            fits[result.task] = row.config, result
    results = [result for _, result in fits.values()]

    notes = []
    capped = [config.method for config, result in fits.values() if not result.converged and config.flat["tol"]]
    if capped:
        notes.append(f"{_results_of(capped)} stopped at the iteration cap; --max-iter raises it.")
    with_dead_components = [config.method for config, result in fits.values() if result.dead_components]
    if with_dead_components:
        notes.append(f"{_results_of(with_dead_components)} had components that ended at zero.")
    max_clipped = max((result.clipped for result in results), default=0)
    if max_clipped:
        values = counted(max_clipped, "test value")
        notes.append(f"Up to {values} in a split lay below the training set's minimum, and became 0.")
    mixed_versions = _mixed_versions(results)
    if mixed_versions:
        notes.append(
            "The results come from different software or hardware, so a rerun may differ by rounding: "
            f"{'; '.join(mixed_versions)}."
        )
    return notes


def _results_of(methods: list[str]) -> str:
    """Return a text such as `3 results of nmf, gnmf`, given the method of each result."""
    return f"{counted(len(methods), 'result')} of {', '.join(dict.fromkeys(methods))}"


def _mixed_versions(results: list[Result]) -> list[str]:
    """Return a text such as `numpy 2.0 and 2.1` for each part of the software or hardware that had several versions."""
    versions_by_part: dict[str, set[str]] = {}
    for result in results:
        for part, version in result.provenance.items():
            versions_by_part.setdefault(part, set()).add(version)
    texts = []
    for part, versions in versions_by_part.items():
        if len(versions) > 1:
            texts.append(f"{part} {' and '.join(sorted(versions))}")
    return texts
