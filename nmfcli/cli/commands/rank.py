"""The command `nmf rank`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import DEFAULT_RESULTS, Debug, Device, Force, Jobs, Json, TypedOptions, input_paths, with_options
from nmfcli.cli.running import Backend, Detach, DryRun, Launcher, Shard
from nmfcli.core.errors import InputError
from nmfcli.core.text import csv_text, printable
from nmfcli.core.threads import use_one_thread
from nmfcli.options.fitting import DATA_AND_SET, Recipe, SolverOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.reading import READING_TO_FIT, ReadOptions
from nmfcli.options.slurm import SlurmOptions

if TYPE_CHECKING:
    from nmfcli.data.dataset import Dataset
    from nmfcli.outputs import Outputs
    from nmfcli.report.model.rank_survey import Survey
    from nmfcli.report.rows import Row
    from nmfcli.runner.experiment import Point
    from nmfcli.selection.rank_choice import Errors

FIT_OPTIONS = [
    Recipe.options()["normalize"],
    Recipe.options()["preprocess"],
    *(option for option in SolverOptions.options().values() if option.name not in ("restarts", "consensus")),
    ProtocolOptions.options()["seed"],
]
RANK_OR_RANGE = re.compile(r"\s*(?P<first>[1-9]\d{0,3})\s*(?:-\s*(?P<last>[1-9]\d{0,3})\s*)?")


@with_options(DATA_AND_SET, FIT_OPTIONS, READING_TO_FIT, SlurmOptions.options().values())
def rank(
    typed: TypedOptions,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE.py", help="The name of a method (see nmf methods), or a Python file that defines one."
        ),
    ] = "nmf",
    ranks: Annotated[
        str | None,
        typer.Option(
            "--rank",
            metavar="2-10",
            help="The ranks to try: a range, or a list such as 4,8,16. [default: 1-10, and higher ranks while they "
            "help]",
        ),
    ] = None,
    restarts: Annotated[
        int, typer.Option(min=2, metavar="N", help="The number of fits at each rank, each from a different start.")
    ] = 20,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Write the page rank.html, clusters.csv and the consensus matrices into this folder.",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder of results, which keeps the fits for reuse.")
    ] = DEFAULT_RESULTS,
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
    """Suggest a rank, from how well each rank predicts entries that are hidden from the fit.

    Also reports how well fits from different starts agree. No labels are needed.

    \b
    Example:
      nmf rank --data counts.csv --method kl-nmf --rank 2-6 -o rank/
    """
    use_one_thread()
    from nmfcli.data import sources

    typed_slurm_options = {name: typed[name] for name in SlurmOptions.options() if name in typed}
    typed_fit_options = {name: value for name, value in typed.items() if name not in typed_slurm_options}
    launcher = Launcher(
        backend=backend,
        typed_slurm_options=typed_slurm_options,
        jobs=jobs,
        shard=shard,
        dry_run=dry_run,
        detach=detach,
        device=device,
        force=force,
        debug=debug,
        as_json=as_json,
    )
    document = typed_fit_options | {"method": method, "task": "rank", "repeats": restarts}
    point = _parse_settings(document)

    earlier_matrices = _consensus_files(folder) if folder else []
    outputs = _declare_outputs(folder, earlier_matrices, force)
    outputs.require_harmless(input_paths(point.typed, point.data))
    data = sources.load(point.data, ReadOptions.of(point.typed))
    outputs.require_harmless(data.inputs)

    trials = _RankTrials(document, point, data, launcher, out)
    if ranks:
        trials.try_ranks(_parse_ranks(ranks))
    else:
        trials.try_ranks_while_they_help()
    trials.print_notes()
    survey = trials.survey(restarts)

    if folder:
        _write_folder(folder, survey, data, earlier_matrices, outputs)
    if as_json:
        output.document(survey.facts() | {"tasks": trials.tally.counts})
    else:
        _print_survey(survey, trials.rows)
    if trials.tally.causes:
        raise typer.Exit(1)


class _RankTrials:
    """Fits one method to one data set at several ranks, and collects the results.

    `document` describes the fits as an experiment file would, but without their rank. `point` is its parsed form.
    """

    def __init__(self, document: dict[str, Any], point: "Point", data: "Dataset", launcher: Launcher, out: Path):
        from nmfcli.evaluation.task_kinds import TASKS
        from nmfcli.runner.local import Tally
        from nmfcli.runner.store import Store
        from nmfcli.selection.held_out import HeldOut

        self.document = document
        self.data = data
        self.data_key = (point.data, ReadOptions.of(point.typed))  # lets a plan use `data` without reading it again
        self.launcher = launcher
        self.store = Store(out)
        self.recipe = TASKS["rank"].candidates(point.method, point.typed, point.params, data, len(data)).recipe
        self.seed = point.typed.get("seed", 0)
        self.noise_share = HeldOut(self.recipe, data, (self.seed,)).noise_share
        self.rows: list[Row] = []
        self.tally = Tally()

    def try_ranks(self, ranks: list[int]) -> "Errors":
        """Fit these ranks, and return their held-out errors.

        With --dry-run, --detach or --shard, not all results are there afterwards, so this ends the command.
        """
        from nmfcli.report.model.rank_survey import errors_by_rank
        from nmfcli.report.rows import rows_of
        from nmfcli.runner.experiment import parse
        from nmfcli.runner.plan import make_plan

        experiment = parse(self.document | {"rank": ranks})
        plan = make_plan(experiment, loaded={self.data_key: self.data})
        finished = self.launcher.run(plan, self.store)
        if finished is None:
            raise typer.Exit
        self.tally.add(finished.tally)
        if self.launcher.shard:
            self._end_shard()
        rows = rows_of([finished.manifest], self.store)
        self.rows.extend(rows)
        return errors_by_rank(rows)

    def try_ranks_while_they_help(self) -> None:
        from nmfcli.selection import rank_choice

        rank_choice.search_ranks(self.try_ranks, rank_choice.rank_limit(self.data), self.noise_share)

    def _end_shard(self) -> NoReturn:
        """Print the counts of this shard's tasks, and end the command."""
        if self.launcher.as_json:
            output.document({"tasks": self.tally.counts})
        else:
            output.message(f"tasks: {self.tally}")
        exit_code = 1 if self.tally.causes else 0
        raise typer.Exit(exit_code)

    def print_notes(self) -> None:
        from nmfcli.report.notes import failure_notes, fit_notes

        for note in [*fit_notes(self.rows), *failure_notes(self.tally.causes)]:
            output.message(note)
        output.message(f"tasks: {self.tally}")

    def survey(self, restarts: int) -> "Survey":
        """Return the comparison of the ranks that were tried, with each other and with the features' means."""
        from nmfcli.report.model.rank_survey import Survey
        from nmfcli.selection.held_out import HeldOut, relative_error

        errors_of_means = []
        for start in range(restarts):
            held_out = HeldOut(self.recipe, self.data, (self.seed, start))
            errors_of_means.append(100 * relative_error(*held_out.errors_of_means()))
        return Survey.of(self.rows, errors_of_means, self.noise_share)


def _parse_settings(document: dict[str, Any]) -> "Point":
    """Return the data, the method and the parsed options of the fits. Raise if any of them is a list."""
    from nmfcli.runner.experiment import parse

    points = parse(document).points
    if len(points) > 1:
        raise InputError("nmf rank takes one method, one data set and one value for each option except --rank")
    return points[0]


def _parse_ranks(text: str) -> list[int]:
    """Return the ranks in text such as 2-4,8, in rising order."""
    refusal = InputError(f"--rank takes ranks and rising ranges, such as 2-10 or 4,8,16, not {text!r}")
    ranks: set[int] = set()
    for item in text.split(","):
        match = RANK_OR_RANGE.fullmatch(item)
        if not match:
            raise refusal
        first = int(match["first"])
        last = int(match["last"] or first)
        if last < first:
            raise refusal
        ranks.update(range(first, last + 1))
    return sorted(ranks)


def _consensus_files(folder: Path) -> list[Path]:
    """Return the files named consensus_RANK.csv in the folder."""
    return [path for path in folder.glob("consensus_*.csv") if path.stem.removeprefix("consensus_").isdigit()]


def _declare_outputs(folder: Path | None, earlier_matrices: list[Path], force: bool) -> "Outputs":
    """Return the files that this command may write or replace."""
    from nmfcli.outputs import Outputs

    outputs = Outputs("rank", force)
    if folder:
        for path in (folder / "rank.html", folder / "clusters.csv", *earlier_matrices):
            outputs.add(path)
    return outputs


def _write_folder(
    folder: Path, survey: "Survey", data: "Dataset", earlier_matrices: list[Path], outputs: "Outputs"
) -> None:
    """Write the page, the clusters and the consensus matrices. Remove an earlier run's matrices for other ranks."""
    from nmfcli.report.formats.html import page
    from nmfcli.report.model.components import names_or_numbers

    outputs.write(folder / "rank.html", page(survey.document()))
    sample_names = names_or_numbers(data.sample_names, len(data))
    outputs.write(folder / "clusters.csv", csv_text(survey.clusters(sample_names)))
    matrices = set()
    if survey.starts_differ:
        for tried_rank in survey.agreements:
            path = folder / f"consensus_{tried_rank}.csv"
            outputs.write(path, survey.consensus_csv(tried_rank, sample_names))
            matrices.add(path)
    outputs.remove(set(earlier_matrices) - matrices)
    if matrices:
        output.message(f"wrote rank.html, clusters.csv and consensus_RANK.csv in {folder}")
    else:
        output.message(f"wrote rank.html and clusters.csv in {folder}")


def _print_survey(survey: "Survey", rows: list["Row"]) -> None:
    """Print a table with a line for each rank, and then the suggested rank."""
    from nmfcli.report import wording
    from nmfcli.report.model.rank_survey import SAME_STARTS

    table = survey.table()
    output.result(printable(f"{table.caption}; {wording.scaling_text(rows)}"))
    lines = []
    for entries in table.rows:
        lines.append([entry.text for entry in entries])
    output.table(table.header, lines, right_aligned=range(len(table.header)))
    if not survey.starts_differ:
        output.result(SAME_STARTS)
    output.result(survey.verdict)
