"""What `nmf run --backend slurm` does and prints."""

import sys
from collections.abc import Mapping
from typing import Any

from nmfcli.cli import output
from nmfcli.runner import slurm
from nmfcli.runner.local import Tally
from nmfcli.runner.manifest import announce
from nmfcli.runner.plan import Plan, keys
from nmfcli.runner.slurm_script import slurm_options
from nmfcli.runner.store import Record, Store


def on_slurm(
    plan: Plan,
    store: Store,
    typed: Mapping[str, Any],
    arguments: list[str],
    dry_run: bool,
    detach: bool,
    force: bool,
    as_json: bool,
) -> tuple[Record, Tally] | None:
    """The manifest and the tally, if it waited for them."""
    submission = slurm.draft(plan, store, slurm_options(plan.experiment.slurm, typed), arguments, dry_run)
    total, left = len(keys(plan.jobs())), len(submission.waiting)
    counts = {"total": total, "done": total - left, "shards": sorted(submission.shards)}
    output.message(f"{total} tasks, {total - left} done; {len(submission.shards)} shard(s) to submit")
    if dry_run:
        output.document(counts | {"script": submission.script}) if as_json else output.result(submission.script)
        return None
    slurm.require_slurm()
    manifest = announce(plan, store, ["nmf", *sys.argv[1:]])
    job = slurm.submit(submission, store, force)
    if detach:
        if as_json:
            output.document(counts | {"job": job})
        elif job:
            output.result(job)
        return None
    tally = slurm.wait_for(submission, store)
    tally.cached = total - left
    return manifest, tally
