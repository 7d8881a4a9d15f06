"""The command `nmf run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import DEFAULT_RESULTS, Debug, Device, Force, Jobs, Json, TypedOptions, with_options
from nmfcli.cli.running import (
    Backend,
    Detach,
    DryRun,
    Launcher,
    Repeats,
    ResultsFolder,
    Shard,
    SkipUnavailable,
    plan_experiment_file,
)
from nmfcli.core.errors import InputError
from nmfcli.core.text import printable
from nmfcli.core.threads import use_one_thread
from nmfcli.options.slurm import SlurmOptions, slurm_options

if TYPE_CHECKING:
    from nmfcli.report.rows import Row
    from nmfcli.report.targets import Target
    from nmfcli.runner.experiment import Experiment
    from nmfcli.runner.plan import Plan
    from nmfcli.runner.store import Store


@with_options(SlurmOptions.options().values())
def run(
    typed: TypedOptions,
    path: Annotated[Path, typer.Argument(metavar="EXPERIMENT.yaml", help="The experiment file.")],
    out: ResultsFolder = None,
    jobs: Jobs = None,
    shard: Shard = None,
    backend: Backend = "local",
    dry_run: DryRun = False,
    repeats: Repeats = None,
    skip_unavailable: SkipUnavailable = False,
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Compare the scores with the targets in the experiment file, and exit with code 1 if any is missed.",
        ),
    ] = False,
    detach: Detach = False,
    frozen: Annotated[bool, typer.Option("--frozen", hidden=True)] = False,
    device: Device = None,
    force: Force = False,
    debug: Debug = False,
    as_json: Json = False,
) -> None:
    """Run the experiment that a YAML file describes, on this machine or on a Slurm cluster.

    \b
    Example:
      nmf run experiments/digits.yaml
      nmf run grid.yaml --shard 0/4
      nmf run grid.yaml --backend slurm --partition cpu --time 2:00:00
    """
    use_one_thread()
    from nmfcli.cli.score_tables import print_run
    from nmfcli.report.rows import rows_of
    from nmfcli.runner.experiment import error_prefix

    launcher = Launcher(
        backend=backend,
        typed_slurm_options=typed,
        jobs=jobs,
        shard=shard,
        dry_run=dry_run,
        detach=detach,
        device=device,
        force=force,
        debug=debug,
        as_json=as_json,
    )
    if check and (detach or shard):
        raise InputError("--check needs all the results, so leave out --detach and --shard")
    if frozen:
        plan, store = _plan_from_snapshot(path, out, repeats, skip_unavailable)
    else:
        plan, store = plan_experiment_file(path, out, repeats, skip_unavailable)
    with error_prefix(path):
        _require_valid_sections(plan.experiment)
        targets = _targets_to_check(plan.experiment, check)

    finished = launcher.run(plan, store, repeats=repeats, skip_unavailable=skip_unavailable)
    if finished is None:
        return
    rows = []
    if as_json or not shard:
        rows = rows_of([finished.manifest], store)
    print_run(rows, finished.tally, as_json, with_tables=not shard)
    are_targets_met = _check_targets(targets, rows, as_json)
    if finished.tally.causes or not are_targets_met:
        raise typer.Exit(1)


def _plan_from_snapshot(
    path: Path, out: Path | None, repeats: int | None, skip_unavailable: bool
) -> tuple["Plan", "Store"]:
    """Return the plan and the store for a Slurm job, whose script sends the experiment as it was submitted to stdin."""
    from nmfcli.runner.slurm.snapshot import plan_from_snapshot
    from nmfcli.runner.store import Store

    plan = plan_from_snapshot(sys.stdin.read(), path, repeats, skip_unavailable)
    return plan, Store(out or DEFAULT_RESULTS)


def _require_valid_sections(experiment: "Experiment") -> None:
    """Raise now for a mistake in a section of the file that only Slurm or a later report would read."""
    from nmfcli.report.tables.published import read_studies
    from nmfcli.report.tables.quoted import read_quotes

    slurm_options(experiment.slurm, {})
    read_studies(experiment.published)
    read_quotes(experiment.quoted)


def _targets_to_check(experiment: "Experiment", check: bool) -> list["Target"]:
    """Return the file's targets under --check, and otherwise none. A mistake in them raises either way."""
    from nmfcli.report.targets import read_targets

    targets = read_targets(experiment.targets)
    if not check:
        return []
    if not targets:
        raise InputError("--check has nothing to compare with, since the file has no targets")
    return targets


def _check_targets(targets: list["Target"], rows: list["Row"], as_json: bool) -> bool:
    """Print for each target whether the results meet it, and return whether they meet all."""
    verdicts = [target.verdict(rows) for target in targets]
    for _, text in verdicts:
        if as_json:
            output.warning(text)  # standard output holds only the document
        else:
            output.result(printable(text))
    return all(is_met for is_met, _ in verdicts)
