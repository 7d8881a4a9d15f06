"""The command `nmf eval`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmfcli.cli.flags import (
    DEFAULT_RESULTS,
    Debug,
    Device,
    Jobs,
    Json,
    TypedOptions,
    available_device,
    complete_method_name,
    mention_default_data,
    split_unless_path,
    with_options,
)
from nmfcli.core.threads import use_one_thread
from nmfcli.options.fitting import DATA_AND_SET, FITTING
from nmfcli.options.protocol import PROTOCOL
from nmfcli.options.reading import READING

if TYPE_CHECKING:
    from nmfcli.runner.experiment import Experiment

METHOD_HELP = (
    "The methods to compare: their names (see nmf methods); controls, for the standard baselines; .py, "
    ".m or .R files; scikit-learn classes; or codes:FILE, for codes computed elsewhere. [default: "
    "raw,nmf,dsnmf]"
)


@with_options(DATA_AND_SET, FITTING, PROTOCOL, READING, lists=True)
def evaluate(
    typed: TypedOptions,
    method: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help=METHOD_HELP, autocompletion=complete_method_name)
    ] = None,
    control: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="More methods, such as your own baseline, that the report treats as controls (baselines to beat).",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder that holds the results.")] = DEFAULT_RESULTS,
    jobs: Jobs = None,
    device: Device = None,
    force: Annotated[
        bool, typer.Option("--force", help="Has no effect, since results never overwrite another file.")
    ] = False,
    debug: Debug = False,
    as_json: Json = False,
) -> None:
    """Compare methods by their scores over repeated splits into a training and a test set.

    By default, each repeat fits a new model to a random half of each class. Each sample of the other half then gets
    the label of the training sample with the nearest code (its coefficients on the components).

    To compare several values of an option, separate them with commas or repeat the option. Results are stored, so a
    finished fit is never computed again.

    \b
    Example:
      nmf eval --repeats 20
      nmf eval --data orl --method pca,nmf,dsnmf --rank 16,36
    """
    use_one_thread()
    from nmfcli.cli.score_tables import print_run
    from nmfcli.pipelines.catalogue import require_device_supported
    from nmfcli.report.rows import rows_of
    from nmfcli.runner.local import run_jobs
    from nmfcli.runner.manifest import manifest_of
    from nmfcli.runner.plan import make_plan
    from nmfcli.runner.store import Store

    store = Store(out)
    experiment = _experiment_of(typed, _method_names(method), _method_names(control))
    device = available_device(device)
    require_device_supported((point.method for point in experiment.points), device)
    mention_default_data(typed)

    plan = make_plan(experiment)
    manifest = manifest_of(plan, ["nmf", *sys.argv[1:]], out)
    store.put_manifest(manifest)
    tally = run_jobs(plan.jobs(), store, jobs, debug, device)
    print_run(rows_of([manifest], store), tally, as_json)
    if tally.causes:
        raise typer.Exit(1)


def _method_names(typed_lists: list[str] | None) -> list[str]:
    """Return the methods in the comma-separated lists that were typed."""
    names: list[str] = []
    for text in typed_lists or []:
        names.extend(name.strip() for name in split_unless_path(text))
    return names


def _experiment_of(typed: TypedOptions, methods: list[str], controls: list[str]) -> "Experiment":
    """Return the experiment that the command line describes, by parsing it as the content of an experiment file."""
    from nmfcli.runner.experiment import parse

    document = dict(typed)
    control_entries = [{"method": name, "control": True} for name in controls]
    if methods or controls:
        document["method"] = [*methods, *control_entries]
    return parse(document)
