import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Debug, Device, Jobs, Json, Options, available_device, method_names, with_options
from nmfcli.core.threads import use_one_thread
from nmfcli.options.fitting import FITTING, SUBJECT
from nmfcli.options.protocol import PROTOCOL
from nmfcli.options.reading import READING

METHOD_HELP = "Names; controls; .py, .m or .R files; scikit-learn classes; or codes:FILE. [default: raw,nmf,dsnmf]"


def _names(lists: list[str] | None) -> list[str]:
    """Return the methods that were typed. Commas part them, unless they are in a file's name."""
    return [name.strip() for text in lists or () for name in ([text] if os.path.exists(text) else text.split(","))]


@with_options(SUBJECT, FITTING, PROTOCOL, READING, lists=True)
def evaluate(
    typed: Options,
    method: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help=METHOD_HELP, autocompletion=method_names)
    ] = None,
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="More methods, such as your own baseline, that count as controls."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of results.")] = Path("results"),
    jobs: Jobs = None,
    device: Device = None,
    force: Annotated[bool, typer.Option("--force", help="Not needed: results never replace another file.")] = False,
    debug: Debug = False,
    as_json: Json = False,
) -> None:
    """Compare methods over repeated splits.

    By default a random half of each class trains a fresh fit, and 1-NN on the codes labels the other half.
    Commas, or giving an option again, make a list. Finished tasks are never computed again.

    \b
    Example:
      nmf eval --repeats 20
      nmf eval --data orl --method pca,nmf,dsnmf --rank 16,36
    """
    use_one_thread()
    from nmfcli.cli.score_tables import print_run
    from nmfcli.pipelines.catalogue import require_device_taken
    from nmfcli.report.rows import rows_of
    from nmfcli.runner.experiment import parse
    from nmfcli.runner.local import run_jobs
    from nmfcli.runner.manifest import manifest_of
    from nmfcli.runner.plan import make_plan
    from nmfcli.runner.store import Store

    methods: list[object] = list(_names(method))
    methods += [{"method": name, "control": True} for name in _names(control)]
    store = Store(out)
    experiment = parse(typed | ({"method": methods} if methods else {}))
    device = available_device(device)
    require_device_taken((point.method for point in experiment.points), device)
    if "data" not in typed:
        output.message("no --data given, so this uses the embedded digits set")
    plan = make_plan(experiment)
    store.put_manifest(manifest := manifest_of(plan, ["nmf", *sys.argv[1:]], out))
    tally = run_jobs(plan.jobs(), store, jobs, debug, device)
    print_run(rows_of([manifest], store), tally, as_json)
    raise typer.Exit(1 if tally.causes else 0)
