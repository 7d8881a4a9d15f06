import re
from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Debug, Device, Force, Jobs, Json, Options, typed_paths, with_options
from nmfcli.cli.running import Backend, Detach, DryRun, Running, Shard
from nmfcli.core.errors import InputError
from nmfcli.core.text import csv_text, printable
from nmfcli.core.threads import use_one_thread
from nmfcli.options.fitting import SUBJECT, Recipe, SolverOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.reading import READING_TO_FIT, ReadOptions
from nmfcli.options.slurm import SlurmOptions

FITTING = [
    *(Recipe.options()[name] for name in ("normalize", "preprocess")),
    *(option for option in SolverOptions.options().values() if option.name not in ("restarts", "consensus")),
    ProtocolOptions.options()["seed"],
]


def _ranks(text: str) -> list[int]:
    spans = [re.fullmatch(r"\s*([1-9]\d{0,3})\s*(?:-\s*([1-9]\d{0,3})\s*)?", item) for item in text.split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else () for span in spans]
    if not all(ranges):
        raise InputError(f"--rank takes ranks and rising ranges, such as 2-10 or 4,8,16, not {text!r}")
    return sorted({rank for own in ranges for rank in own})


@with_options(SUBJECT, FITTING, READING_TO_FIT, SlurmOptions.options().values())
def rank(
    typed: Options,
    method: Annotated[str, typer.Option(metavar="NAME|FILE.py", help="See nmf methods.")] = "nmf",
    ranks: Annotated[
        str | None, typer.Option("--rank", metavar="2-10", help="Or a list. [default: 1-10, and on while it helps]")
    ] = None,
    restarts: Annotated[int, typer.Option(min=2, metavar="N", help="Starts at each rank.")] = 20,
    folder: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Gets rank.html, clusters.csv and the consensus matrices."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of results, which keeps the fits.")] = Path(
        "results"
    ),
    jobs: Jobs = None,
    shard: Shard = None,
    backend: Backend = "local",
    dry_run: DryRun = False,
    detach: Detach = False,
    device: Device = None,
    force: Force = False,
    debug: Debug = False,
    as_json: Json = False,
) -> None:
    """Suggest a rank from held-out entries, and say how well the starts agree. It needs no labels.

    \b
    Example:
      nmf rank --data counts.csv --method kl-nmf --rank 2-6 -o rank/
    """
    use_one_thread()
    from nmfcli.data import sources
    from nmfcli.evaluation.task_kinds import TASKS
    from nmfcli.outputs import Outputs
    from nmfcli.report import wording
    from nmfcli.report.model.components import numbered
    from nmfcli.report.model.rank_survey import SAME_STARTS, Survey, errors_of
    from nmfcli.report.rows import rows_of
    from nmfcli.runner.experiment import parse
    from nmfcli.runner.local import Tally
    from nmfcli.runner.plan import make_plan
    from nmfcli.runner.store import Store
    from nmfcli.selection import rank_choice
    from nmfcli.selection.held_out import HeldOut, relative_error

    slurm = {name: typed.pop(name) for name in SlurmOptions.options() if name in typed}
    running = Running(backend, slurm, jobs, shard, dry_run, detach, force, debug, as_json, device)
    document, store, rows, tally = (
        typed | {"method": method, "task": "rank", "repeats": restarts},
        Store(out),
        [],
        Tally(),
    )
    point, *more = parse(document).points
    if more:
        raise InputError("nmf rank takes one method, data set and value of each option but --rank")
    outputs = Outputs("rank", force)
    earlier = []
    if folder:
        earlier = [path for path in folder.glob("consensus_*.csv") if path.stem.removeprefix("consensus_").isdigit()]
        for path in (folder / "rank.html", folder / "clusters.csv", *earlier):
            outputs.add(path)
    outputs.require(typed_paths(point.typed, point.data))
    data = sources.load(point.data, options := ReadOptions.of(point.typed))
    outputs.require(data.inputs)

    recipe = TASKS["rank"].candidates(point.method, point.typed, point.params, data, len(data)).recipe
    seed = point.typed.get("seed", 0)
    noise_share = HeldOut(recipe, data, (seed,)).noise_share

    def measure(some: list[int]) -> rank_choice.Errors:
        plan = make_plan(parse(document | {"rank": some}), loaded={(point.data, options): data})
        if not (ran := running.run(plan, store)):
            raise typer.Exit
        tally.add(ran[1])
        if shard:
            output.document({"tasks": tally.counts}) if as_json else output.message(f"tasks: {tally}")
            raise typer.Exit(1 if tally.causes else 0)
        rows.extend(own := rows_of([ran[0]], store))
        return errors_of(own)

    if ranks:
        measure(_ranks(ranks))
    else:
        rank_choice.search(measure, rank_choice.rank_limit(data), noise_share)
    for note in [*wording.fit_notes(rows), *wording.failure_notes(tally.causes), f"tasks: {tally}"]:
        output.message(note)
    held_out_sets = (HeldOut(recipe, data, (seed, start)) for start in range(restarts))
    errors_of_means = [100 * relative_error(*held_out.errors_of_means()) for held_out in held_out_sets]
    survey = Survey.of(rows, errors_of_means, noise_share)
    if folder:
        from nmfcli.report import formats

        outputs.write(folder / "rank.html", formats.page(survey.document()))
        names = numbered(data.sample_names, len(data))
        outputs.write(folder / "clusters.csv", csv_text(survey.clusters(names)))
        written = {folder / f"consensus_{rank}.csv": rank for rank in survey.agreements if survey.starts_differ}
        for path, rank in written.items():
            outputs.write(path, survey.consensus_csv(rank, names))
        outputs.remove(set(earlier) - set(written))
        matrices = " and consensus_RANK.csv" if written else ""
        output.message(f"wrote rank.html, clusters.csv{matrices} in {folder}")
    if as_json:
        output.document(survey.facts() | {"tasks": tally.counts})
    else:
        output.result(printable(f"{(table := survey.table()).caption}; {wording.scaling_text(rows)}"))
        output.table(table.header, [[entry.text for entry in row] for row in table.rows], range(len(table.header)))
        if not survey.starts_differ:
            output.result(SAME_STARTS)
        output.result(survey.verdict)
    raise typer.Exit(1 if tally.causes else 0)
