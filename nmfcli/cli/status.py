from collections import Counter

from nmfcli.cli import output
from nmfcli.cli.options import Json
from nmfcli.cli.run import ExperimentPath, Out, Repeats, Skip, planned
from nmfcli.core.text import printable


def status(
    path: ExperimentPath,
    out: Out = None,
    repeats: Repeats = None,
    skip_unavailable: Skip = False,
    as_json: Json = False,
) -> None:
    """Count an experiment's done, failed and pending tasks.

    \b
    Example:
      nmf status experiments/digits.yaml
    """
    from nmfcli.report.wording import failure_notes
    from nmfcli.runner.plan import keys

    plan, store = planned(path, out, repeats, skip_unavailable)
    counts, failures = store.status(keys(plan.jobs()))
    if as_json:
        causes, traces = Counter(own.cause for own in failures), {own.cause: own.traceback for own in failures}
        listed = [{"cause": cause, "tasks": count, "traceback": traces[cause]} for cause, count in causes.items()]
        output.document(counts | {"failures": listed})
        return
    total = ", ".join(f"{count} {name}" for name, count in counts.items())
    output.result("\n".join([total, *map(printable, failure_notes(own.cause for own in failures))]))
