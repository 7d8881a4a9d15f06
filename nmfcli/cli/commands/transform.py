"""The command `nmf transform`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import (
    READING_NEW_SAMPLES,
    Device,
    Force,
    Inputs,
    Json,
    ModelPath,
    TypedOptions,
    available_device,
    input_paths,
    with_options,
)
from nmfcli.core.errors import require_extra
from nmfcli.core.params import Param
from nmfcli.core.text import counted, csv_text
from nmfcli.core.threads import use_one_thread
from nmfcli.options.fitting import ScoringOptions
from nmfcli.options.reading import ReadOptions

if TYPE_CHECKING:
    from nmfcli.core.arrays import Array
    from nmfcli.data.dataset import Dataset
    from nmfcli.models.model import Model
    from nmfcli.outputs import Outputs

ENCODER = replace(ScoringOptions.options()["encoder"], usual="the one given to nmf fit, if any; else usually nnls")
UNITS = Param("units", "codes", choices=("codes", "amounts", "shares"))
UNITS_HELP = (
    "codes are the coefficients of the components. amounts are in the data's units, and add up to the "
    "total of a sample's fitted values. shares are amounts scaled to add up to 1."
)
BYTES_PER_NUMBER = 8  # in a dense array
BYTES_PER_CSV_CELL = 64  # while the file's text is being made


@with_options([ENCODER], READING_NEW_SAMPLES)
def transform(
    typed: TypedOptions,
    model_path: ModelPath,
    inputs: Inputs,
    units: Annotated[str, typer.Option(metavar="|".join(UNITS.choices), help=UNITS_HELP)] = "codes",
    path: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The .csv, .npy or .h5ad file to write. [default: print CSV]"
        ),
    ] = None,
    device: Device = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Express new samples in a model's components, as codes, amounts or shares.

    The new samples are preprocessed in the same way as the model's training samples.

    \b
    Example:
      nmf transform model.npz digits -o codes.csv
      nmf transform model.npz tumours.csv --units amounts
    """
    use_one_thread()
    from nmfcli.models.model import load_model

    units = UNITS.parse(units)
    device = available_device(device)
    suffix = path.suffix.lower() if path else ".csv"
    outputs = _declare_output(path, force)
    outputs.require_harmless([model_path, *input_paths(typed, *inputs)])

    model = load_model(model_path)
    data = model.read(inputs, ReadOptions.of(typed), labelled=suffix == ".h5ad")
    outputs.require_harmless(data.inputs, model.about.inputs)
    bytes_per_value = BYTES_PER_CSV_CELL if suffix == ".csv" else BYTES_PER_NUMBER
    encoded = _encode(model, data, units, typed.get("encoder"), device, bytes_per_value)
    output.message(_description(model, encoded))

    if path:
        _write_file(path, encoded, model, inputs, outputs)
    if as_json:
        output.document(_json_document(encoded, path))
    elif not path:
        output.result(_csv_of(encoded))


@dataclass(frozen=True)
class _Encoded:
    """New samples in terms of a model's components."""

    data: "Dataset"
    values: "Array"  # dense, with a row for each sample
    column_names: list[str]
    units: str  # codes, amounts or shares
    encoder: str | None  # None for a method that has its own way to encode


def _declare_output(path: Path | None, force: bool) -> "Outputs":
    """Return the file to write, if any. Raise if its format is unknown, or needs a package that is not installed."""
    from nmfcli.outputs import Outputs, require_suffix

    outputs = Outputs("transform", force)
    if path:
        require_suffix(path, "-o", (".csv", ".npy", ".h5ad"))
        outputs.add(path)
        if path.suffix.lower() == ".h5ad":
            require_extra("h5ad", "anndata", "An .h5ad file")
    return outputs


def _encode(
    model: "Model", data: "Dataset", units: str, typed_encoder: str | None, device: str, bytes_per_value: int
) -> _Encoded:
    """Return the samples' codes, amounts or shares. Raise if writing them would take too much memory."""
    from nmfcli.core import devices, limits
    from nmfcli.core.arrays import dense
    from nmfcli.models.amounts import component_names, in_units

    with devices.using(device):
        values, encoder = in_units(model, data.unlabelled(), units, ENCODER.parse(typed_encoder))
    row_count, column_count = values.shape
    limits.require_memory(bytes_per_value * row_count * column_count, f"writing these {units}")
    name_prefix = "code" if units == "codes" else "component"
    return _Encoded(data, dense(values), component_names(model, column_count, name_prefix), units, encoder)


def _description(model: "Model", encoded: _Encoded) -> str:
    """Return a line that names the encoder and says what the values mean."""
    from nmfcli.learners.encoders import NON_NEGATIVE
    from nmfcli.learners.steps import step_name
    from nmfcli.pipelines.matrix import MatrixModel

    opening = f"encoder {encoded.encoder or model.about.recipe.method}"
    count = len(encoded.column_names)
    if encoded.units != "codes":
        steps_not_undone = model.factorization(f"give {encoded.units}").units.front
        scale = f"after {step_name(steps_not_undone[-1])}" if steps_not_undone else "in the data's units"
        return f"{opening}: {encoded.units} of {counted(count, 'component')}, of each sample's fitted total {scale}"

    if encoded.encoder in NON_NEGATIVE:
        signs = "non-negative"
    elif encoded.encoder is not None and isinstance(model.predictor, MatrixModel):
        signs = "can be negative; --encoder nnls gives non-negative ones"
    else:
        signs = "can be negative"
    return f"{opening}: {counted(count, 'value')} per sample, {signs}"


def _write_file(path: Path, encoded: _Encoded, model: "Model", inputs: list[str], outputs: "Outputs") -> None:
    """Write the values in the format that the path's suffix names."""
    import numpy as np

    suffix = path.suffix.lower()
    if suffix == ".csv":
        outputs.write(path, _csv_of(encoded))
    elif suffix == ".npy":
        with outputs.open(path) as file:
            np.save(file, encoded.values)
    else:
        from nmfcli.report.model.h5ad import annotated_cells, write_cells

        facts = {"method": model.about.recipe.method, "units": encoded.units, "components": encoded.column_names}
        cells = annotated_cells(inputs, encoded.data, encoded.values, model, facts)
        with outputs.open(path) as file:
            write_cells(cells, file)


def _csv_of(encoded: _Encoded) -> str:
    rows = [["sample", *encoded.column_names]]
    for name, values in zip(encoded.data.sample_names, encoded.values.tolist(), strict=True):
        rows.append([name, *values])
    return csv_text(rows)


def _json_document(encoded: _Encoded, path: Path | None) -> dict[str, Any]:
    """Return what --json prints. It holds the values only if they were not written to a file."""
    document = {
        "encoder": encoded.encoder,
        "units": encoded.units,
        "samples": encoded.data.sample_names,
        "components": encoded.column_names,
    }
    if path:
        document["output"] = str(path)
    else:
        document[encoded.units] = encoded.values.tolist()
    return document
