import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.options import Debug, Force, Jobs, Json, Options, with_options
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.settings import allowed_cpus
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
        from nmfcli.runner.frozen import thawed

        return thawed(sys.stdin.read(), path, repeats, skip), Store(out or Path("results"))
    experiment = read_experiment(path, repeats)
    store = Store(out or experiment.out or Path("results"))
    return make_plan(experiment, skip), store


def _show(as_json: bool, document: object, text: str | None) -> None:
    if as_json:
        output.document(document)
    elif text:
        output.result(text)


@with_options(SlurmOptions.options().values())
def run(
    typed: Options,
    path: ExperimentPath,
    out: Out = None,
    jobs: Jobs = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Run only part I of N, counted from 0.")] = None,
    backend: Annotated[str, typer.Option(metavar="local|slurm")] = "local",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the tasks, or print Slurm's script, and stop.")
    ] = False,
    repeats: Repeats = None,
    skip_unavailable: Skip = False,
    check: Annotated[
        bool, typer.Option("--check", help="Compare with the file's targets; a miss is exit code 1.")
    ] = False,
    detach: Annotated[bool, typer.Option("--detach/--wait", help="Slurm: return once the job is submitted.")] = False,
    frozen: Annotated[bool, typer.Option("--frozen", hidden=True)] = False,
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
    from nmfcli.cli.scores import print_run
    from nmfcli.report.published import read_studies
    from nmfcli.report.rows import rows_of
    from nmfcli.report.targets import read_targets
    from nmfcli.runner import local, slurm
    from nmfcli.runner.experiment import blaming
    from nmfcli.runner.manifest import manifest_of
    from nmfcli.runner.plan import keys, parse_shard, shards

    if backend not in ("local", "slurm"):
        raise unknown("backend", backend, ("local", "slurm"))
    if backend == "local" and (stray := [name for name, value in (typed | {"detach": detach}).items() if value]):
        raise InputError(f"--{stray[0]} needs --backend slurm")
    if backend == "slurm" and shard:
        raise InputError("--backend slurm makes the shards itself; --array N sets their number")
    if backend == "slurm" and debug:
        raise InputError("--debug runs tasks in this process, so leave out --backend slurm")
    if check and (detach or shard):
        raise InputError("--check needs all the results, so leave out --detach and --shard")
    part = parse_shard(shard) if shard is not None else None
    plan, store = planned(path, out, repeats, skip_unavailable, frozen)
    with blaming(path):
        slurm_options(plan.experiment.slurm, {})
        read_studies(plan.experiment.published)
        targets = read_targets(plan.experiment.targets)
        if check and not targets:
            raise InputError("--check has nothing to compare with, since the file has no targets")
    work = shards(plan.jobs(), part[1]).get(part[0], []) if part else plan.jobs()
    manifest = manifest_of(plan, ["nmf", *sys.argv[1:]], store.folder)
    if backend == "slurm":
        passed = {"repeats": repeats, "jobs": jobs, "skip_unavailable": skip_unavailable}
        options = slurm_options(plan.experiment.slurm, typed)
        submission = slurm.draft(plan, store, options, passed, dry_run)
        if dry_run:
            return _show(as_json, submission.counts | {"script": submission.script}, submission.script)
        job = slurm.submit(submission, manifest, store, force)
        if detach:
            return _show(as_json, submission.counts | {"job": job}, job)
        tally = slurm.wait_for(submission, store, options.grace)
    elif dry_run:
        counts = {"total": len(keys(work)), **store.status(keys(work))[0]}
        return _show(as_json, counts, f"{counts['total']} tasks, {counts['done']} done")
    else:
        (store.put_manifest if part else store.announce)(manifest)
        tally = local.run_jobs(work, store, jobs or min(plan.experiment.jobs or 4096, allowed_cpus()), debug)
    rows = rows_of([manifest], store) if as_json or check or not part else []
    print_run(rows, tally, as_json, tables=not part)
    verdicts = [target.verdict(rows) for target in targets if check]
    for _, text in verdicts:
        output.message(text) if as_json else output.result(printable(text))
    raise typer.Exit(1 if tally.causes or not all(met for met, _ in verdicts) else 0)
