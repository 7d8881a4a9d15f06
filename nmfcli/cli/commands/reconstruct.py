"""The command `nmf reconstruct`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from nmfcli.core.text import counted, printable
from nmfcli.core.threads import use_one_thread
from nmfcli.options.reading import ReadOptions

if TYPE_CHECKING:
    from nmfcli.core.arrays import Array


@with_options(READING_NEW_SAMPLES)
def reconstruct(
    typed: TypedOptions,
    model_path: ModelPath,
    inputs: Inputs,
    path: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT", help="The .csv or .npy file to write. For images, it can also be a folder."
        ),
    ],
    replace_known: Annotated[
        bool,
        typer.Option("--all", help="If the data has missing values, replace the known values with fitted ones too."),
    ] = False,
    device: Device = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fill in the missing values of a table, or denoise samples, with a model's fitted values.

    \b
    Example:
      nmf reconstruct model.npz gaps.csv -o filled.csv
      nmf reconstruct faces.npz noisy/ -o denoised/
    """
    use_one_thread()
    import numpy as np

    from nmfcli.core import devices
    from nmfcli.core.arrays import dense
    from nmfcli.models.model import load_model
    from nmfcli.outputs import Outputs
    from nmfcli.report.model.reconstructions import reconstruction_writer

    device = available_device(device)
    model = load_model(model_path)
    factorization = model.factorization("reconstruct samples")
    outputs = Outputs("reconstruct", force)
    write = reconstruction_writer(path, model.about.layout, outputs)
    outputs.require_harmless([model_path, *input_paths(typed, *inputs)])

    data = model.read(inputs, ReadOptions.of({"missing": "ignore"} | typed))
    outputs.require_harmless(data.inputs, model.about.inputs)
    with devices.using(device), model.applying():
        fitted = factorization.reconstruct(data)
        observed = dense(data.samples)
    is_gap = np.isnan(observed)
    gap_count = int(is_gap.sum())
    error = _percent_error(observed, fitted, ~is_gap)

    if gap_count and not replace_known:
        write(data, np.where(is_gap, fitted, observed))
        outcome = f"{counted(gap_count, 'gap')} filled, and the known values kept"
    else:
        write(data, fitted)
        outcome = f"{counted(len(data), 'sample')} fitted"
    if as_json:
        output.document({"output": str(path), "samples": len(data), "filled": gap_count, "error": error})
    else:
        output.result(printable(f"{path}: {outcome}; relative error {error:.2f}% on the known values"))


def _percent_error(observed: "Array", fitted: "Array", is_known: "Array") -> float:
    """Return the relative Frobenius error over the known entries, in percent."""
    import numpy as np

    residual_norm = np.linalg.norm((observed - fitted)[is_known])
    observed_norm = np.linalg.norm(observed[is_known]) or 1
    return 100 * float(residual_norm / observed_norm)
