from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Device, Force, Json, Options, available_device, typed_paths, with_options
from nmfcli.core.errors import require_extra
from nmfcli.core.params import Param
from nmfcli.core.text import counted, csv_text
from nmfcli.core.threads import use_one_thread
from nmfcli.options.fitting import ScoringOptions
from nmfcli.options.reading import READING, ReadOptions
from nmfcli.options.record import Trait

if TYPE_CHECKING:
    from nmfcli.models.model import Model

NEW_SAMPLES = [option for option in READING if Trait.TRAINING not in option.traits]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from nmf fit.")]
Inputs = Annotated[list[str], typer.Argument(metavar="DATA...", help="Data set names, files or folders.")]


ENCODER = replace(ScoringOptions.options()["encoder"], usual="the fit's, if it named one; else mostly nnls")
UNITS = Param("units", "codes", choices=("codes", "amounts", "shares"))
UNITS_HELP = "amounts are in the data's units, and add up to a sample's fitted total; shares add up to 1."
BYTES_PER_NUMBER = 8
BYTES_PER_CELL = 64  # of a CSV file, while it is made


@with_options([ENCODER], NEW_SAMPLES)
def transform(
    typed: Options,
    model_path: ModelPath,
    inputs: Inputs,
    units: Annotated[str, typer.Option(metavar="|".join(UNITS.choices), help=UNITS_HELP)] = "codes",
    path: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv, .npy or .h5ad file. [default: print CSV]")
    ] = None,
    device: Device = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Give the codes, amounts or shares of new samples, which get the model's own preprocessing.

    \b
    Example:
      nmf transform model.npz digits -o codes.csv
      nmf transform model.npz tumours.csv --units amounts
    """
    use_one_thread()
    import numpy as np

    from nmfcli.core import devices, limits
    from nmfcli.core.arrays import dense
    from nmfcli.models.amounts import component_names, in_units
    from nmfcli.models.model import load_model
    from nmfcli.outputs import Outputs, require_suffix

    units = UNITS.parse(units)
    device = available_device(device)
    outputs = Outputs("transform", force)
    suffix = path.suffix.lower() if path else ".csv"
    if path:
        require_suffix(path, "-o", (".csv", ".npy", ".h5ad"))
        outputs.add(path)
    if suffix == ".h5ad":
        require_extra("h5ad", "anndata", "An .h5ad file")
    outputs.require([model_path, *typed_paths(typed, *inputs)])
    model = load_model(model_path)
    data = model.read(inputs, ReadOptions.of(typed), labelled=suffix == ".h5ad")
    outputs.require(data.inputs, model.about.inputs)
    with devices.using(device):
        found, encoder = in_units(model, data.unlabelled(), units, ENCODER.parse(typed.get("encoder")))
    size = BYTES_PER_CELL if suffix == ".csv" else BYTES_PER_NUMBER
    limits.require_memory(size * found.shape[0] * found.shape[1], f"writing these {units}")
    values = dense(found)
    names = component_names(model, values.shape[1], "code" if units == "codes" else "component")
    output.message(_description(model, units, encoder, len(names)))

    def as_csv() -> str:
        rows = ([sample, *row] for sample, row in zip(data.sample_names, values.tolist(), strict=True))
        return csv_text([["sample", *names], *rows])

    if path and suffix == ".csv":
        outputs.write(path, as_csv())
    elif path and suffix == ".npy":
        with outputs.open(path) as file:
            np.save(file, values)
    elif path:
        from nmfcli.report.model.h5ad import annotated_cells, write_cells

        facts = {"method": model.about.recipe.method, "units": units, "components": names}
        cells = annotated_cells(inputs, data, values, model, facts)
        with outputs.open(path) as file:
            write_cells(cells, file)
    if as_json:
        content = {"output": str(path)} if path else {units: values.tolist()}
        output.document(
            {"encoder": encoder, "units": units, "samples": data.sample_names, "components": names, **content}
        )
    elif not path:
        output.result(as_csv())


def _description(model: "Model", units: str, encoder: str | None, count: int) -> str:
    from nmfcli.learners.encoders import NON_NEGATIVE
    from nmfcli.learners.steps import step_name
    from nmfcli.pipelines.matrix import MatrixModel

    opening = f"encoder {encoder or model.about.recipe.method}"
    if units != "codes":
        front = model.factorization(f"give {units}").units.front
        total = f"after {step_name(front[-1])}" if front else "in the data's units"
        return f"{opening}: {units} of {counted(count, 'component')}, of each sample's fitted total {total}"
    signs = "non-negative" if encoder in NON_NEGATIVE else "can be negative"
    if encoder not in (None, *NON_NEGATIVE) and isinstance(model.predictor, MatrixModel):
        signs += "; --encoder nnls gives non-negative ones"
    return f"{opening}: {counted(count, 'value')} a sample, {signs}"
