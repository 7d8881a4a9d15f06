import time
from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Device, Force, Json, Options, available_device, method_names, typed_paths, with_options
from nmfcli.core.errors import InputError, unknown
from nmfcli.core.text import counted, printable
from nmfcli.core.threads import threads, use_one_thread
from nmfcli.options.fitting import FITTING, SUBJECT
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.reading import READING_TO_FIT, ReadOptions
from nmfcli.options.record import settings_text


@with_options(SUBJECT, FITTING, [ProtocolOptions.options()["seed"]], READING_TO_FIT)
def fit(
    typed: Options,
    method: Annotated[
        str, typer.Option(metavar="NAME|FILE.py", help="See nmf methods.", autocompletion=method_names)
    ] = "nmf",
    path: Annotated[
        Path | None, typer.Option("--output", "-o", help="[default: a new file in results/models/]")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(help="Draw the basis, the coefficients and the convergence into this PNG, PDF or SVG."),
    ] = None,
    split: Annotated[
        str, typer.Option(metavar="given|all", help="Of data that comes divided: its training side, or all of it.")
    ] = "given",
    jobs: Annotated[
        int | None,
        typer.Option(min=1, max=4096, metavar="N", help="Threads. [default: 1, or the idle CPUs for a large fit]"),
    ] = None,
    device: Device = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit one model on all the samples, or on the training side of divided data, and save it.

    \b
    Example:
      nmf fit --method dsnmf
      nmf fit --method nmf --data orl --rank 25 -o faces.npz --plot faces.png
    """
    allowed = use_one_thread()
    from dataclasses import asdict

    from nmfcli.core import devices
    from nmfcli.core.arrays import stored_values
    from nmfcli.core.files import unused_name
    from nmfcli.data import sources
    from nmfcli.data.dataset import GIVEN
    from nmfcli.models.model import fit_model, with_calibration
    from nmfcli.outputs import Outputs, require_suffix
    from nmfcli.pipelines.catalogue import require_device_taken
    from nmfcli.report.model.components import facts_of, scoring_of
    from nmfcli.runner.experiment import parse
    from nmfcli.selection.advice import advice
    from nmfcli.selection.defaults import choose, require_used

    point, *more = parse(typed | {"method": method}).points
    if more:
        raise InputError("nmf fit takes one method, data set and value of each option; lists are for nmf eval")
    if split not in ("given", "all", "random"):
        raise unknown("split", split, ("given", "all"))
    device = available_device(device)
    require_device_taken([point.method], device)
    outputs = Outputs("fit", force)
    if path:
        require_suffix(path, "-o", (".npz",), free=True)
        outputs.add(path)
    if plot:
        require_suffix(plot, "--plot", (".png", ".pdf", ".svg"))
        outputs.add(plot)
    outputs.require(typed_paths(point.typed, point.data))
    if "data" not in typed:
        output.message("no --data given, so this uses the embedded digits set")
    data = sources.load(point.data, ReadOptions.of(point.typed))
    outputs.require(data.inputs)
    if split == GIVEN and GIVEN in data.splits:
        data = data.training_part(*data.splits[GIVEN])
        output.message(f"fitting the {counted(len(data), 'training sample')}; --split all adds the test side")
    candidates = choose(point.method, point.typed, point.params, data, len(data))
    require_used([(point.typed, candidates)])
    hint = advice(data, candidates.recipe, point.typed)
    if hint:
        output.message(hint)
    size = stored_values(data.rows.samples).size * (candidates.recipe.rank or min(data.rows.samples.shape))
    with threads(size, allowed, jobs), devices.using(device) as used:
        began = time.perf_counter()
        model = fit_model(data, candidates, point.typed.get("seed", 0), any_encoder="encoder" not in typed)
        seconds = time.perf_counter() - began
        model = with_calibration(model, data)
    recipe, scoring, summary = model.about.recipe, model.about.scoring, model.about.summary
    path = path or unused_name(Path("results", "models"), f"{data.name}-{recipe.method}", ".npz")
    with outputs.open(path) as file:
        model.write(file)
    if plot:
        from nmfcli.report.figures.style import rendered
        from nmfcli.report.model.page import model_figure

        outputs.write(plot, rendered(model_figure(model), plot.suffix[1:].lower()))
    if not summary.converged and recipe.solving and recipe.solving.tol:
        output.message(
            f"the fit stopped at the cap of {counted(summary.iterations, 'iteration')}; --max-iter raises it"
        )
    if (basis := getattr(model.predictor, "basis", None)) is not None and len(basis) != recipe.rank:
        output.message(f"{recipe.method} has {len(basis)} components, one for each class; the rank is its inner width")
    stability = getattr(model.predictor, "stability", None)
    if stability is not None:
        output.message(f"stability over the starts: {stability.min():.3f} to {stability.max():.3f}; see nmf inspect")
    if summary.dead_components:
        output.message(f"{counted(summary.dead_components, 'component')} ended at zero")
    if as_json:
        facts = {"dataset": data.name, **asdict(recipe), **asdict(scoring), **asdict(summary), "tune": candidates.tune}
        del facts["guide"]
        solving = facts.pop("solving") or {}
        output.document(facts | solving | {"seconds": seconds, "model": str(path), "device": used.model})
        return
    parts = [f"rank {recipe.rank}"] if recipe.rank else []
    parts += [f"{recipe.solving.loss} loss"] if recipe.solving and recipe.solving.loss else []
    if summary.relative_error is not None:
        parts += [counted(summary.iterations, "iteration"), f"relative error {summary.relative_error:.4f}"]
    if summary.weighted_loss is not None:
        parts.append(f"weighted loss {summary.weighted_loss:,.1f}")
    settings = settings_text(recipe.params | scoring_of(model.about))
    lines = [
        f"{recipe.method} on {data.title}: {', '.join([*parts, f'{seconds:.2f} s'])}",
        *[f"{'chosen by tuning' if candidates.tune else 'settings'}: {settings}"] * bool(settings),
        f"samples: {facts_of(model.about)['samples']}",
        *([] if used.is_host else [f"device: {used.model}"]),
        f"model: {path}",
        *([f"picture: {plot}"] if plot else []),
    ]
    output.result("\n".join(map(printable, lines)))
