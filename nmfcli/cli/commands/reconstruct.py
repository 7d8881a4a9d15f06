from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.commands.transform import NEW_SAMPLES, Inputs, ModelPath
from nmfcli.cli.flags import Device, Force, Json, Options, available_device, typed_paths, with_options
from nmfcli.core.text import counted, printable
from nmfcli.core.threads import use_one_thread
from nmfcli.options.reading import ReadOptions


@with_options(NEW_SAMPLES)
def reconstruct(
    typed: Options,
    model_path: ModelPath,
    inputs: Inputs,
    path: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv or .npy file, or for images a folder.")
    ],
    everything: Annotated[
        bool, typer.Option("--all", help="Of data with gaps, replace the known values by the fit too.")
    ] = False,
    device: Device = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fill the gaps of a table, or give samples as the model sees them, without their noise.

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
    from nmfcli.report.model.reconstructions import destination

    device = available_device(device)
    model = load_model(model_path)
    matrix = model.factorization("reconstruct samples")
    outputs = Outputs("reconstruct", force)
    write = destination(path, model.about.layout, outputs)
    outputs.require([model_path, *typed_paths(typed, *inputs)])
    data = model.read(inputs, ReadOptions.of({"missing": "ignore"} | typed))
    outputs.require(data.inputs, model.about.inputs)
    with devices.using(device), model.applying():
        fitted, given = matrix.reconstruct(data), dense(data.samples)
    gaps = np.isnan(given)
    error = 100 * float(np.linalg.norm((given - fitted)[~gaps]) / (np.linalg.norm(given[~gaps]) or 1))
    kept = gaps.any() and not everything
    write(data, np.where(gaps, fitted, given) if kept else fitted)
    if as_json:
        output.document({"output": str(path), "samples": len(data), "filled": int(gaps.sum()), "error": error})
    else:
        filled = f"{counted(gaps.sum(), 'gap')} filled, and the known values kept"
        what = filled if kept else f"{counted(len(data), 'sample')} fitted"
        output.result(printable(f"{path}: {what}; the fit is {error:.2f}% from the known values"))
