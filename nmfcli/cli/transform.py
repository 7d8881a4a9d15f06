from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.options import Device, Force, Json, Options, available_device, typed_paths, with_options
from nmfcli.core.threads import use_one_thread
from nmfcli.options.fitting import ScoringOptions
from nmfcli.options.reading import READING, ReadOptions
from nmfcli.options.record import Trait

NEW_SAMPLES = [option for option in READING if Trait.TRAINING not in option.traits]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from nmf fit.")]
Inputs = Annotated[list[str], typer.Argument(metavar="DATA...", help="Data set names, files or folders.")]


ENCODER = replace(
    ScoringOptions.options()["encoder"], usual="nnls, unless the fit named one or lives on its regression"
)


@with_options([ENCODER], NEW_SAMPLES)
def transform(
    typed: Options,
    model_path: ModelPath,
    inputs: Inputs,
    path: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv or .npy file. [default: print CSV]")
    ] = None,
    device: Device = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Give the codes of new samples, which get the model's own preprocessing.

    \b
    Example:
      nmf transform model.npz digits -o codes.csv
    """
    use_one_thread()
    import numpy as np

    from nmfcli.core import devices, limits
    from nmfcli.core.arrays import dense
    from nmfcli.core.text import counted, csv_text
    from nmfcli.learners.encoders import NON_NEGATIVE
    from nmfcli.outputs import Outputs, require_suffix
    from nmfcli.pipelines.matrix import MatrixModel
    from nmfcli.pipelines.model import load_model

    device = available_device(device)
    outputs = Outputs("transform", force)
    if path:
        require_suffix(path, "-o", (".csv", ".npy"))
        outputs.add(path)
    outputs.require([model_path, *typed_paths(typed, *inputs)])
    model = load_model(model_path).with_encoder(ENCODER.parse(typed.get("encoder")))
    data = model.read(inputs, ReadOptions.of(typed))
    outputs.require(data.inputs, model.about.inputs)
    with devices.using(device), model.applying() as predictor:
        found = predictor.encode(data)
    as_array = path is not None and path.suffix.lower() == ".npy"
    limits.require_memory((8 if as_array else 64) * found.shape[0] * found.shape[1], "writing these codes")
    codes, encoder = dense(found), model.about.scoring.encoder
    signs = "non-negative" if encoder in NON_NEGATIVE else "can be negative"
    if encoder not in (None, *NON_NEGATIVE) and isinstance(model.predictor, MatrixModel):
        signs += "; --encoder nnls gives non-negative ones"
    output.message(
        f"encoder {encoder or model.about.recipe.method}: {counted(codes.shape[1], 'value')} a sample, {signs}"
    )

    def as_csv() -> str:
        header = ["sample", *(f"code_{i + 1}" for i in range(codes.shape[1]))]
        return csv_text([header, *([name, *row] for name, row in zip(data.sample_names, codes.tolist(), strict=True))])

    if path and as_array:
        with outputs.open(path) as file:
            np.save(file, codes)
    elif path:
        outputs.write(path, as_csv())
    if as_json:
        values = {"output": str(path)} if path else {"codes": codes.tolist()}
        output.document({"encoder": encoder, "samples": data.sample_names, **values})
    elif not path:
        output.result(as_csv())
