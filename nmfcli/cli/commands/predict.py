"""The command `nmf predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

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
from nmfcli.core.params import Param
from nmfcli.core.text import counted, csv_text, printable
from nmfcli.core.threads import use_one_thread
from nmfcli.options.reading import ReadOptions

REJECT = Param("reject", 0.0, high=1, open_high=True)

Prediction = dict[str, Any]  # one sample's entry in the JSON document


@with_options(READING_NEW_SAMPLES)
def predict(
    typed: TypedOptions,
    model_path: ModelPath,
    inputs: Inputs,
    path: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write the labels to this CSV file.")
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Print the N most likely labels of each sample, each with its confidence."
        ),
    ] = None,
    reject: Annotated[
        str,
        typer.Option(
            metavar="SHARE",
            help="Answer unknown more readily. About this share of the samples from known classes is then called "
            "unknown too.",
        ),
    ] = "0",
    device: Device = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Predict the labels of new images, video clips, sequences or rows of a table.

    Prints each sample's name, a tab and its label. On a terminal or with --top, the label's confidence follows. A
    blank image, or a sample unlike all training samples, gets the label unknown. If the model has learnt the simple
    actions that make up a sequence, it also prints when each occurs. If the input has labels, the accuracy is printed
    at the end.

    \b
    Example:
      nmf predict faces.npz new/1.png new/2.png --top 3
    """
    use_one_thread()
    from nmfcli.core import devices
    from nmfcli.models.model import load_model
    from nmfcli.models.predictions import prediction_document
    from nmfcli.outputs import Outputs, require_suffix

    reject_share = REJECT.parse(reject)
    device = available_device(device)
    outputs = Outputs("predict", force)
    if path:
        require_suffix(path, "-o", (".csv", ".txt"), free=True)
        outputs.add(path)
    outputs.require_harmless([model_path, *input_paths(typed, *inputs)])

    model = load_model(model_path)
    data = model.read(inputs, ReadOptions.of(typed), labelled=True)
    outputs.require_harmless(data.inputs, model.about.inputs)
    with devices.using(device):
        document = prediction_document(model, data, top, reject_share)

    predictions = document["predictions"]
    top = min(top or 0, len(model.about.class_names))
    if path:
        outputs.write(path, _csv_of(predictions, top))
    if as_json:
        output.document(document)
    else:
        _print_predictions(predictions, top, has_confidences=bool(model.calibration), is_video=data.kind == "video")
        _print_scores(document)


def _cells(prediction: Prediction, top: int) -> list[str]:
    """Return the sample's name and its `top` likeliest labels, each followed by its confidence.

    Empty cells make up for labels that it lacks. If `top` is 0, return only the name and the label.
    """
    if not top:
        return [prediction["sample"], prediction["label"]]
    likeliest = prediction.get("top") or [prediction]
    cells = [prediction["sample"]]
    for candidate in likeliest:
        cells += [candidate["label"], f"{candidate['confidence']:.3f}"]
    for _ in range(len(likeliest), top):
        cells += ["", ""]
    return cells


def _csv_of(predictions: list[Prediction], top: int) -> str:
    header = ["sample", "label"]
    if top:
        header.append("confidence")
    for place in range(2, top + 1):
        header += [f"label_{place}", f"confidence_{place}"]
    rows = [_cells(prediction, top) for prediction in predictions]
    return csv_text([header, *rows])


def _print_predictions(predictions: list[Prediction], top: int, has_confidences: bool, is_video: bool) -> None:
    """Print a line for each sample, with its timeline below it. Without `top`, the mean confidence follows."""
    shown_top = top
    if not top and has_confidences and sys.stdout.isatty():
        shown_top = 1
    unit = "frames" if is_video else "steps"
    lines = []
    for prediction in predictions:
        cells = [printable(cell) for cell in _cells(prediction, shown_top) if cell]
        lines.append("\t".join(cells))
        for span in prediction.get("timeline", []):
            lines.append(f"  {unit} {span['first']}-{span['last']}: {printable(span['action'])}")
    output.result("\n".join(lines))

    if has_confidences and not top:
        mean_confidence = sum(prediction["confidence"] for prediction in predictions) / len(predictions)
        output.message(f"mean confidence {mean_confidence:.2f}; --top 1 lists each sample's")


def _print_scores(document: dict[str, Any]) -> None:
    """Print how well the predictions match the input's labels, if it has any."""
    if "accuracy" in document:
        output.message(f"accuracy {document['accuracy']:.2f}% on {counted(document['scored'], 'labelled sample')}")
    if "strangers" in document:
        strangers = counted(document["strangers"], "sample")
        output.message(f"unknown: {document['strangers_rejected']:,} of {strangers} whose label the model doesn't have")
