"""The command `nmf fit`."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import (
    DEFAULT_RESULTS,
    MAX_JOBS,
    Device,
    Force,
    Json,
    TypedOptions,
    available_device,
    complete_method_name,
    input_paths,
    mention_default_data,
    with_options,
)
from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.core.text import counted, printable
from nmfcli.core.threads import threads_for_fit, use_one_thread
from nmfcli.options.fitting import DATA_AND_SET, FITTING
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.reading import READING_TO_FIT, ReadOptions
from nmfcli.options.record import settings_text

if TYPE_CHECKING:
    from nmfcli.core import devices
    from nmfcli.data.dataset import Dataset
    from nmfcli.models.model import Model
    from nmfcli.outputs import Outputs
    from nmfcli.runner.experiment import Point
    from nmfcli.selection.candidates import Candidates


@with_options(DATA_AND_SET, FITTING, [ProtocolOptions.options()["seed"]], READING_TO_FIT)
def fit(
    typed: TypedOptions,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE.py",
            help="The name of a method (see nmf methods), or a Python file that defines one.",
            autocompletion=complete_method_name,
        ),
    ] = "nmf",
    path: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The .npz file to save the model in. [default: a new file in results/models/]",
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Draw the components, the coefficients and the convergence into this PNG, PDF or SVG file.",
        ),
    ] = None,
    split: Annotated[
        str,
        typer.Option(
            metavar="given|all",
            help="If the data comes divided into a training and a test set: given fits the training set, and all "
            "fits both.",
        ),
    ] = "given",
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_JOBS,
            metavar="N",
            help="The number of threads. [default: 1, or all idle CPUs for a large fit]",
        ),
    ] = None,
    device: Device = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit one model and save it.

    The fit uses all samples, or only the training set if the data comes divided into a training and a test set.

    \b
    Example:
      nmf fit --method dsnmf
      nmf fit --method nmf --data orl --rank 25 -o faces.npz --plot faces.png
    """
    allowed_threads = use_one_thread()
    from nmfcli.core.files import timestamped_path
    from nmfcli.pipelines.catalogue import require_device_supported

    point = _parse_settings(typed, method, split)
    device = available_device(device)
    require_device_supported([point.method], device)
    outputs = _declare_outputs(path, plot, force)
    outputs.require_harmless(input_paths(point.typed, point.data))

    mention_default_data(typed)
    data = _load_training_data(point, split, outputs)
    candidates = _choose_candidates(point, data)
    with threads_for_fit(_fit_size(data, candidates), allowed_threads, jobs):
        fitted = _timed_fit(data, candidates, point.typed.get("seed", 0), device, any_encoder="encoder" not in typed)

    if path is None:
        path = timestamped_path(DEFAULT_RESULTS / "models", f"{data.name}-{fitted.model.about.recipe.method}", ".npz")
    _write_outputs(fitted.model, path, plot, outputs)
    _print_notes(fitted.model)
    if as_json:
        output.document(_json_document(fitted, data, path))
    else:
        _print_summary(fitted, data, path, plot)


@dataclass(frozen=True)
class _TimedFit:
    model: "Model"
    seconds: float  # without the calibration of the confidences
    device: "devices.Device"
    is_tuned: bool


def _parse_settings(typed: TypedOptions, method: str, split: str) -> "Point":
    """Return the data, the method and the parsed options of the one fit. Raise if any of them is a list."""
    from nmfcli.runner.experiment import parse

    points = parse(typed | {"method": method}).points
    if len(points) > 1:
        raise InputError("nmf fit takes one method, one data set and one value for each option; lists are for nmf eval")
    if split not in ("given", "all", "random"):  # random, as nmf eval has it, fits all samples too
        raise unknown_name_error("split", split, ("given", "all"))
    return points[0]


def _declare_outputs(path: Path | None, plot: Path | None, force: bool) -> "Outputs":
    """Return the files to write. Raise if a name has the suffix of another format."""
    from nmfcli.outputs import Outputs, require_suffix

    outputs = Outputs("fit", force)
    if path:
        require_suffix(path, "-o", (".npz",), free=True)
        outputs.add(path)
    if plot:
        require_suffix(plot, "--plot", (".png", ".pdf", ".svg"))
        outputs.add(plot)
    return outputs


def _load_training_data(point: "Point", split: str, outputs: "Outputs") -> "Dataset":
    """Return the samples to fit. Raise if an output would replace a file that they were read from."""
    from nmfcli.data import sources
    from nmfcli.data.dataset import GIVEN_SPLIT

    data = sources.load(point.data, ReadOptions.of(point.typed))
    outputs.require_harmless(data.inputs)
    if split == GIVEN_SPLIT and GIVEN_SPLIT in data.splits:
        data = data.training_part(*data.splits[GIVEN_SPLIT])
        output.message(f"fitting the {counted(len(data), 'training sample')}; --split all adds the test set")
    return data


def _choose_candidates(point: "Point", data: "Dataset") -> "Candidates":
    """Return the settings to fit with, or to tune among, and print any advice on them.

    Raise if an option was typed that the method does not use.
    """
    from nmfcli.selection.advice import advice
    from nmfcli.selection.candidates import check_options_used
    from nmfcli.selection.defaults import choose_candidates

    candidates = choose_candidates(point.method, point.typed, point.params, data, len(data))
    check_options_used([(point.typed, candidates)])
    hint = advice(data, candidates.recipe, point.typed)
    if hint:
        output.message(hint)
    return candidates


def _fit_size(data: "Dataset", candidates: "Candidates") -> int:
    """Return the number of stored entries times the rank, which decides whether more threads would pay."""
    from nmfcli.core.arrays import stored_values

    samples = data.rows.samples
    rank = candidates.recipe.rank or min(samples.shape)
    return int(stored_values(samples).size * rank)


def _timed_fit(data: "Dataset", candidates: "Candidates", seed: int, device_name: str, any_encoder: bool) -> _TimedFit:
    """Fit the model on this device, and calibrate its confidences."""
    from nmfcli.core import devices
    from nmfcli.models.model import fit_model, with_calibration

    with devices.using(device_name) as device:
        began = time.perf_counter()
        model = fit_model(data, candidates, seed, any_encoder=any_encoder)
        seconds = time.perf_counter() - began
        model = with_calibration(model, data)
    return _TimedFit(model, seconds, device, is_tuned=candidates.tune)


def _write_outputs(model: "Model", path: Path, plot: Path | None, outputs: "Outputs") -> None:
    with outputs.open(path) as file:
        model.write(file)
    if plot:
        from nmfcli.report.figures.style import rendered
        from nmfcli.report.model.page import model_figure

        image_format = plot.suffix.removeprefix(".").lower()
        outputs.write(plot, rendered(model_figure(model), image_format))


def _print_notes(model: "Model") -> None:
    """Print what the user may not expect of this fit, and the stability of a consensus."""
    recipe = model.about.recipe
    summary = model.about.summary
    if not summary.converged and recipe.solving and recipe.solving.tol:
        iterations = counted(summary.iterations, "iteration")
        output.message(f"the fit had not converged at the limit of {iterations}; --max-iter raises the limit")
    basis = getattr(model.predictor, "basis", None)
    if basis is not None and len(basis) != recipe.rank:
        output.message(
            f"{recipe.method} has {len(basis)} components, one for each class; --rank sets its inner factor's width"
        )
    stability = getattr(model.predictor, "stability", None)
    if stability is not None:
        output.message(f"stability over the starts: {stability.min():.3f} to {stability.max():.3f}; see nmf inspect")
    if summary.dead_components:
        output.message(f"{counted(summary.dead_components, 'component')} ended at zero")


def _json_document(fitted: _TimedFit, data: "Dataset", path: Path) -> dict[str, Any]:
    """Return the fit's settings and results as one flat mapping."""
    about = fitted.model.about
    recipe_fields = asdict(about.recipe)
    del recipe_fields["guide"]
    solver_fields = recipe_fields.pop("solving") or {}
    return {
        "dataset": data.name,
        **recipe_fields,
        **asdict(about.scoring),
        **asdict(about.summary),
        "tune": fitted.is_tuned,
        **solver_fields,
        "seconds": fitted.seconds,
        "model": str(path),
        "device": fitted.device.model,
    }


def _print_summary(fitted: _TimedFit, data: "Dataset", path: Path, plot: Path | None) -> None:
    from nmfcli.report.model.components import model_facts, scoring_settings

    about = fitted.model.about
    lines = [f"{about.recipe.method} on {data.title}: {_key_figures(fitted)}"]
    settings = settings_text(about.recipe.params | scoring_settings(about))
    if settings:
        label = "chosen by tuning" if fitted.is_tuned else "settings"
        lines.append(f"{label}: {settings}")
    lines.append(f"samples: {model_facts(about)['samples']}")
    if not fitted.device.is_host:
        lines.append(f"device: {fitted.device.model}")
    lines.append(f"model: {path}")
    if plot:
        lines.append(f"picture: {plot}")
    output.result("\n".join(printable(line) for line in lines))


def _key_figures(fitted: _TimedFit) -> str:
    """Return text such as "rank 16, 40 iterations, relative error 0.2500, 0.12 s"."""
    recipe = fitted.model.about.recipe
    summary = fitted.model.about.summary
    figures = []
    if recipe.rank:
        figures.append(f"rank {recipe.rank}")
    if recipe.solving and recipe.solving.loss:
        figures.append(f"{recipe.solving.loss} loss")
    if summary.relative_error is not None:
        figures.append(counted(summary.iterations, "iteration"))
        figures.append(f"relative error {summary.relative_error:.4f}")
    if summary.weighted_loss is not None:
        figures.append(f"weighted loss {summary.weighted_loss:,.1f}")
    figures.append(f"{fitted.seconds:.2f} s")
    return ", ".join(figures)
