from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.options import READING, Json, Options, with_options
from nmfcli.core.errors import InputError

NEW_SAMPLES = {name: READING[name] for name in ("samples", "shape", "labels", "groups", "negatives", "skip_damaged")}
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from nmf fit.")]
Inputs = Annotated[list[str], typer.Argument(metavar="DATA...", help="Data set names, files or folders.")]


@with_options(NEW_SAMPLES)
def transform(
    typed: Options,
    model_path: ModelPath,
    inputs: Inputs,
    path: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv or .npy file. [default: print CSV]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Give the codes of new samples, which get the model's own preprocessing.

    \b
    Example:
      nmf transform model.npz digits -o codes.csv
    """
    import numpy as np

    from nmfcli.core import limits
    from nmfcli.core.arrays import dense
    from nmfcli.core.files import atomic, require_writable, write_text
    from nmfcli.core.text import csv_text
    from nmfcli.data.reading import parse_reading
    from nmfcli.pipelines.saved import load_model

    if path:
        if path.suffix.lower() not in (".csv", ".npy"):
            raise InputError(f"the output must end in .csv or .npy, not {path.name}")
        require_writable(path, inputs=[model_path, *inputs])
    model = load_model(model_path)
    data = model.read(inputs, parse_reading(typed))
    found = model.predictor.encode(data)
    limits.require_memory(32 * found.shape[0] * found.shape[1], "writing these codes")
    codes, encoder = dense(found), model.about.scoring.encoder
    signs = "non-negative" if model.non_negative else "can be negative"
    if model.offers_nnls and not model.non_negative:
        signs += "; fit with --encoder nnls for non-negative ones"
    output.message(f"encoder {encoder or model.about.recipe.method}: {codes.shape[1]} values a sample, {signs}")

    def as_csv() -> str:
        header = ["sample", *(f"code_{i + 1}" for i in range(codes.shape[1]))]
        return csv_text([header, *([name, *row] for name, row in zip(data.sample_names, codes.tolist(), strict=True))])

    if path and path.suffix.lower() == ".npy":
        with atomic(path) as file:
            np.save(file, codes)
    elif path:
        write_text(path, as_csv())
    if as_json:
        values = {"output": str(path)} if path else {"codes": codes.tolist()}
        output.document({"encoder": encoder, "samples": data.sample_names, **values})
    elif not path:
        output.result(as_csv())
