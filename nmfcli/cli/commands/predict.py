import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nmfcli.cli import output
from nmfcli.cli.commands.transform import NEW_SAMPLES, Inputs, ModelPath
from nmfcli.cli.flags import Device, Force, Json, Options, available_device, typed_paths, with_options
from nmfcli.core.params import Param
from nmfcli.core.text import counted, csv_text, printable
from nmfcli.core.threads import use_one_thread

REJECT = Param("reject", 0.0, high=1, open_high=True)


def _cells(entry: dict[str, Any], top: int) -> list[str]:
    """The sample and its label; with `top`, that label's confidence and the next labels with theirs."""
    if not top:
        return [entry["sample"], entry["label"]]
    cells = [cell for own in entry.get("top") or [entry] for cell in (own["label"], f"{own['confidence']:.3f}")]
    return [entry["sample"], *cells, *[""] * (2 * top - len(cells))]


@with_options(NEW_SAMPLES)
def predict(
    typed: Options,
    model_path: ModelPath,
    inputs: Inputs,
    path: Annotated[Path | None, typer.Option("--output", "-o", help="Also write the labels to this CSV file.")] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Give the N likeliest labels, each with its confidence.")
    ] = None,
    reject: Annotated[
        str,
        typer.Option(
            metavar="SHARE",
            help="Answer unknown more readily, at the cost of about this share of the known classes' samples.",
        ),
    ] = "0",
    device: Device = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Give labels for new images, clips, sequences or rows.

    Prints each sample's name, a tab and its label; on a terminal or with --top, also its confidence. The label is
    unknown for a blank image, and for a sample unlike all training samples. A model that knows simple actions adds
    their timeline. If the input has labels, the accuracy follows.

    \b
    Example:
      nmf predict faces.npz new/1.png new/2.png --top 3
    """
    use_one_thread()
    from nmfcli.core import devices
    from nmfcli.models.model import load_model
    from nmfcli.models.predictions import answers
    from nmfcli.options.reading import ReadOptions
    from nmfcli.outputs import Outputs, require_suffix

    share = REJECT.parse(reject)
    device = available_device(device)
    outputs = Outputs("predict", force)
    if path:
        require_suffix(path, "-o", (".csv", ".txt"), free=True)
        outputs.add(path)
    outputs.require([model_path, *typed_paths(typed, *inputs)])
    model = load_model(model_path)
    data = model.read(inputs, ReadOptions.of(typed), labelled=True)
    outputs.require(data.inputs, model.about.inputs)
    with devices.using(device):
        found = answers(model, data, top, share)
    entries, top = found["predictions"], min(top or 0, len(model.about.class_names))
    if path:
        more = [f"{name}_{i}" for i in range(2, top + 1) for name in ("label", "confidence")]
        header = ["sample", "label", *["confidence"] * bool(top), *more]
        outputs.write(path, csv_text([header, *(_cells(entry, top) for entry in entries)]))
    if as_json:
        output.document(found)
        return
    lines, unit = [], "frames" if data.kind == "video" else "steps"
    for entry in entries:
        cells = _cells(entry, top or bool(model.calibration and sys.stdout.isatty()))
        lines.append("\t".join(map(printable, filter(None, cells))))
        lines += [f"  {unit} {s['first']}-{s['last']}: {printable(s['action'])}" for s in entry.get("timeline", [])]
    output.result("\n".join(lines))
    if model.calibration and not top:
        mean = sum(entry["confidence"] for entry in entries) / len(entries)
        output.message(f"mean confidence {mean:.2f}; --top 1 lists each sample's")
    if "accuracy" in found:
        output.message(f"accuracy {found['accuracy']:.2f}% on {counted(found['scored'], 'labelled sample')}")
    if "strangers" in found:
        strangers = counted(found["strangers"], "sample")
        output.message(f"unknown: {found['strangers_rejected']:,} of {strangers} whose label the model doesn't have")
