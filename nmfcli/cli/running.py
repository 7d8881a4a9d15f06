"""The flags and steps that `run`, `rank` and `status` share, to plan tasks and run them here or on Slurm."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import DEFAULT_RESULTS, TypedOptions
from nmfcli.core.environment import allowed_cpus
from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.core.text import counted
from nmfcli.options.device import CPU, DEVICE
from nmfcli.options.slurm import slurm_options

if TYPE_CHECKING:
    from nmfcli.runner.local import Tally
    from nmfcli.runner.manifest import Manifest
    from nmfcli.runner.plan import Job, Plan
    from nmfcli.runner.store import Store

BACKENDS = ("local", "slurm")

Shard = Annotated[
    str | None, typer.Option(metavar="I/N", help="Divide the tasks into N parts, and run only part I, counted from 0.")
]
Backend = Annotated[
    str,
    typer.Option(metavar="|".join(BACKENDS), help="Run the tasks on this machine, or submit them to a Slurm cluster."),
]
DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Run nothing. Only count the tasks, or with --backend slurm print the job script."),
]
Detach = Annotated[
    bool,
    typer.Option(
        "--detach/--wait",
        help="With --backend slurm: return as soon as the jobs are submitted, or wait for their results.",
    ),
]
ResultsFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder that holds the results. [default: results]")
]
Repeats = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Use this number of repeats instead of the one in the experiment file."),
]
SkipUnavailable = Annotated[
    bool,
    typer.Option(
        "--skip-unavailable",
        help="Skip, and list, the tasks that need a data set or an optional package that this machine lacks.",
    ),
]


def plan_experiment_file(
    path: Path, out: Path | None, repeats: int | None, skip_unavailable: bool
) -> tuple["Plan", "Store"]:
    """Return the plan of an experiment file's tasks, and the store of their results."""
    from nmfcli.runner.experiment import read_experiment
    from nmfcli.runner.plan import make_plan
    from nmfcli.runner.store import Store

    experiment = read_experiment(path, repeats)
    store = Store(out or experiment.out or DEFAULT_RESULTS)
    return make_plan(experiment, skip_unavailable), store


class FinishedRun(NamedTuple):
    manifest: "Manifest"  # which tasks belong to the run
    tally: "Tally"  # how many of them were computed, were cached or failed


@dataclass(frozen=True, kw_only=True)
class Launcher:
    """Runs a plan's tasks in the way that the command line asks for. Its fields are the flags of the same names."""

    backend: str
    typed_slurm_options: TypedOptions
    jobs: int | None
    shard: str | None
    dry_run: bool
    detach: bool
    device: str | None  # as it was typed
    force: bool
    debug: bool
    as_json: bool

    def __post_init__(self) -> None:
        """Raise if the flags contradict each other."""
        from nmfcli.runner.plan import parse_shard

        if self.backend not in BACKENDS:
            raise unknown_name_error("backend", self.backend, BACKENDS)
        if self.backend == "slurm":
            if self.shard:
                raise InputError("--backend slurm makes the shards itself; --array N sets their number")
            if self.debug:
                raise InputError("--debug runs tasks in this process, so leave out --backend slurm")
        else:
            slurm_flags = list(self.typed_slurm_options)
            if self.detach:
                slurm_flags.append("detach")
            if slurm_flags:
                raise InputError(f"--{slurm_flags[0]} needs --backend slurm")
        if self.shard is not None:
            parse_shard(self.shard)

    def run(self, plan: "Plan", store: "Store", **shard_options: Any) -> FinishedRun | None:
        """Run the plan's tasks. Return None after --dry-run or --detach, which print their own result.

        On Slurm, each shard's `nmf run` gets the `shard_options` as flags.
        """
        from nmfcli.pipelines.catalogue import require_device_supported
        from nmfcli.runner.manifest import manifest_of

        device = DEVICE.parse(self.device) or plan.experiment.device or CPU
        require_device_supported((point.method for point in plan.experiment.points), device)
        manifest = manifest_of(plan, ["nmf", *sys.argv[1:]], store.folder)
        if self.backend == "slurm":
            return self._run_on_slurm(plan, store, manifest, device, shard_options)
        if self.dry_run:
            self._print_task_counts(plan, store)
            return None
        return self._run_here(plan, store, manifest, device)

    def _run_here(self, plan: "Plan", store: "Store", manifest: "Manifest", device: str) -> FinishedRun:
        from nmfcli.core import devices
        from nmfcli.runner.local import run_jobs

        jobs = self._jobs_of_shard(plan)
        devices.expand_name(device)  # raises if this machine lacks the device
        if manifest.name and not self.shard:
            store.put_manifest_and_warn(manifest)
        else:
            store.put_manifest(manifest)
        workers = self.jobs
        if not workers and plan.experiment.jobs:
            workers = min(plan.experiment.jobs, allowed_cpus())
        tally = run_jobs(jobs, store, workers, self.debug, device)
        return FinishedRun(manifest, tally)

    def _run_on_slurm(
        self, plan: "Plan", store: "Store", manifest: "Manifest", device: str, shard_options: dict[str, Any]
    ) -> FinishedRun | None:
        from nmfcli.runner.slurm.submission import draft_submission, submit, wait_for

        if device not in (CPU, "cuda"):
            raise InputError(f"Slurm chooses each job's GPU, so use --device cuda, not {device}")
        if device != CPU or plan.experiment.device:
            shard_options["device"] = device
        shard_options["jobs"] = self.jobs
        options = slurm_options(plan.experiment.slurm, self.typed_slurm_options)
        submission = draft_submission(plan, store, options, shard_options, self.dry_run)
        if self.dry_run:
            self._print(submission.counts | {"script": submission.script}, submission.script)
            return None
        job_id = submit(submission, manifest, store, self.force)
        if self.detach:
            self._print(submission.counts | {"job": job_id}, job_id)
            return None
        tally = wait_for(submission, store, options.grace)
        return FinishedRun(manifest, tally)

    def _jobs_of_shard(self, plan: "Plan") -> list["Job"]:
        """Return the jobs of the shard that --shard names, or all jobs without it."""
        from nmfcli.runner.plan import divide_into_shards, parse_shard

        if not self.shard:
            return plan.jobs()
        index, count = parse_shard(self.shard)
        return divide_into_shards(plan.jobs(), count).get(index, [])

    def _print_task_counts(self, plan: "Plan", store: "Store") -> None:
        from nmfcli.runner.plan import task_keys

        keys = task_keys(self._jobs_of_shard(plan))
        counts, _ = store.status(keys)
        total = len(keys)
        self._print({"total": total, **counts}, f"{counted(total, 'task')}, {counts['done']} done")

    def _print(self, document: object, text: str | None) -> None:
        """Print the document under --json, and otherwise the text, if there is any."""
        if self.as_json:
            output.document(document)
        elif text:
            output.result(text)
