"""Where and how a plan's tasks run, for `run` and `rank`."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nmfcli.cli import output
from nmfcli.core.environment import allowed_cpus
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.text import counted
from nmfcli.options.device import CPU, DEVICE
from nmfcli.options.slurm import slurm_options

if TYPE_CHECKING:
    from nmfcli.runner.local import Tally
    from nmfcli.runner.manifest import Manifest
    from nmfcli.runner.plan import Plan
    from nmfcli.runner.store import Store

Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Run only part I of N, counted from 0.")]
Backend = Annotated[str, typer.Option(metavar="local|slurm")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Count the tasks, or print Slurm's script, and stop.")]
Detach = Annotated[bool, typer.Option("--detach/--wait", help="Slurm: return once the job is submitted.")]


@dataclass(frozen=True)
class Running:
    backend: str
    slurm: dict[str, Any]  # the options that were typed
    jobs: int | None
    shard: str | None
    dry_run: bool
    detach: bool
    force: bool
    debug: bool
    as_json: bool
    device: str | None = None  # as it was typed

    def __post_init__(self) -> None:
        from nmfcli.runner.plan import parse_shard

        if self.backend not in ("local", "slurm"):
            raise unknown("backend", self.backend, ("local", "slurm"))
        if self.backend == "local" and (stray := [*self.slurm, *["detach"] * self.detach]):
            raise InputError(f"--{stray[0]} needs --backend slurm")
        if self.backend == "slurm" and self.shard:
            raise InputError("--backend slurm makes the shards itself; --array N sets their number")
        if self.backend == "slurm" and self.debug:
            raise InputError("--debug runs tasks in this process, so leave out --backend slurm")
        if self.shard is not None:
            parse_shard(self.shard)

    def _show(self, document: object, text: str | None) -> None:
        if self.as_json:
            output.document(document)
        elif text:
            output.result(text)

    def run(self, plan: "Plan", store: "Store", **passed: Any) -> "tuple[Manifest, Tally] | None":
        """None if it has only counted or submitted, and has printed that. Slurm's jobs get the options `passed`."""
        from nmfcli.core import devices
        from nmfcli.pipelines.catalogue import require_device_taken
        from nmfcli.runner.local import run_jobs
        from nmfcli.runner.manifest import manifest_of
        from nmfcli.runner.plan import keys, parse_shard, shards

        device = DEVICE.parse(self.device) or plan.experiment.device or CPU
        require_device_taken((point.method for point in plan.experiment.points), device)
        manifest, work = manifest_of(plan, ["nmf", *sys.argv[1:]], store.folder), plan.jobs()
        if self.shard:
            index, count = parse_shard(self.shard)
            work = shards(work, count).get(index, [])
        if self.backend == "slurm":
            from nmfcli.runner.slurm import submission as slurm

            if device not in (CPU, "cuda"):
                raise InputError(f"Slurm chooses each job's GPU, so use --device cuda, not {device}")
            if device != CPU or plan.experiment.device:
                passed["device"] = device
            options = slurm_options(plan.experiment.slurm, self.slurm)
            submission = slurm.draft(plan, store, options, passed | {"jobs": self.jobs}, self.dry_run)
            if self.dry_run:
                self._show(submission.counts | {"script": submission.script}, submission.script)
                return None
            job = slurm.submit(submission, manifest, store, self.force)
            if not self.detach:
                return manifest, slurm.wait_for(submission, store, options.grace)
            self._show(submission.counts | {"job": job}, job)
        elif self.dry_run:
            counts = {"total": len(keys(work)), **store.status(keys(work))[0]}
            self._show(counts, f"{counted(counts['total'], 'task')}, {counts['done']} done")
        else:
            devices.names_of(device)
            (store.announce if manifest.name and not self.shard else store.put_manifest)(manifest)
            workers = self.jobs
            if not workers and plan.experiment.jobs:
                workers = min(plan.experiment.jobs, allowed_cpus())
            return manifest, run_jobs(work, store, workers, self.debug, device)
        return None
