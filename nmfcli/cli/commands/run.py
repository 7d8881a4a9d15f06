import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Debug, Device, Force, Jobs, Json, Options, with_options
from nmfcli.cli.running import Backend, Detach, DryRun, Running, Shard
from nmfcli.core.errors import InputError
from nmfcli.core.text import printable
from nmfcli.core.threads import use_one_thread
from nmfcli.options.slurm import SlurmOptions, slurm_options

if TYPE_CHECKING:
    from nmfcli.runner.plan import Plan
    from nmfcli.runner.store import Store

ExperimentPath = Annotated[Path, typer.Argument(metavar="EXPERIMENT.yaml")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of results. [default: results]")]
Repeats = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use this instead of the file's repeats.")]
Skip = Annotated[
    bool, typer.Option("--skip-unavailable", help="Leave out, and list, what needs data or an extra that isn't here.")
]


def planned(
    path: Path, out: Path | None, repeats: int | None, skip: bool, frozen: bool = False
) -> tuple["Plan", "Store"]:
    from nmfcli.runner.experiment import read_experiment
    from nmfcli.runner.plan import make_plan
    from nmfcli.runner.store import Store

    if frozen:
        from nmfcli.runner.slurm.snapshot import thawed

        return thawed(sys.stdin.read(), path, repeats, skip), Store(out or Path("results"))
    experiment = read_experiment(path, repeats)
    store = Store(out or experiment.out or Path("results"))
    return make_plan(experiment, skip), store


@with_options(SlurmOptions.options().values())
def run(
    typed: Options,
    path: ExperimentPath,
    out: Out = None,
    jobs: Jobs = None,
    shard: Shard = None,
    backend: Backend = "local",
    dry_run: DryRun = False,
    repeats: Repeats = None,
    skip_unavailable: Skip = False,
    check: Annotated[
        bool, typer.Option("--check", help="Compare with the file's targets; a miss is exit code 1.")
    ] = False,
    detach: Detach = False,
    frozen: Annotated[bool, typer.Option("--frozen", hidden=True)] = False,
    device: Device = None,
    force: Force = False,
    debug: Debug = False,
    as_json: Json = False,
) -> None:
    """Run an experiment file, here or on Slurm.

    \b
    Example:
      nmf run experiments/digits.yaml
      nmf run grid.yaml --shard 0/4
      nmf run grid.yaml --backend slurm --partition cpu --time 2:00:00
    """
    use_one_thread()
    from nmfcli.cli.score_tables import print_run
    from nmfcli.report.rows import rows_of
    from nmfcli.report.tables.published import read_studies
    from nmfcli.report.tables.quoted import read_quotes
    from nmfcli.report.targets import read_targets
    from nmfcli.runner.experiment import blaming

    running = Running(backend, typed, jobs, shard, dry_run, detach, force, debug, as_json, device)
    if check and (detach or shard):
        raise InputError("--check needs all the results, so leave out --detach and --shard")
    plan, store = planned(path, out, repeats, skip_unavailable, frozen)
    with blaming(path):
        slurm_options(plan.experiment.slurm, {})
        read_studies(plan.experiment.published)
        read_quotes(plan.experiment.quoted)
        targets = read_targets(plan.experiment.targets)
        if check and not targets:
            raise InputError("--check has nothing to compare with, since the file has no targets")
    if not (ran := running.run(plan, store, repeats=repeats, skip_unavailable=skip_unavailable)):
        return
    manifest, tally = ran
    rows = rows_of([manifest], store) if as_json or not shard else []
    print_run(rows, tally, as_json, tables=not shard)
    verdicts = [target.verdict(rows) for target in targets if check]
    for _, text in verdicts:
        output.warning(text) if as_json else output.result(printable(text))
    raise typer.Exit(1 if tally.causes or not all(met for met, _ in verdicts) else 0)
