from pathlib import Path
from typing import Annotated, Any

import typer

from nmfcli.cli import output
from nmfcli.cli.options import Force, Json, Options, typed_paths, with_options
from nmfcli.cli.transform import NEW_SAMPLES, Inputs, ModelPath
from nmfcli.core.text import csv_text, printable
from nmfcli.core.threads import use_one_thread


@with_options(NEW_SAMPLES)
def predict(
    typed: Options,
    model_path: ModelPath,
    inputs: Inputs,
    path: Annotated[Path | None, typer.Option("--output", "-o", help="Also write the labels to this CSV file.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Give labels for new images, clips or rows.

    Prints each sample's name, a tab and its label. A ptl-ltm model adds the timeline of simple actions.

    \b
    Example:
      nmf predict faces.npz new/1.png new/2.png
    """
    use_one_thread()
    from nmfcli.core.files import write_text
    from nmfcli.core.outputs import Outputs, require_suffix, starts_with
    from nmfcli.options.reading import ReadOptions
    from nmfcli.pipelines.actions import ActionModel
    from nmfcli.pipelines.model import load_model

    outputs = Outputs(force)
    if path:
        require_suffix(path, "-o", (".csv", ".txt"), free=True)
        outputs.add(path, starts_with("sample,label\n"))
    outputs.require([model_path, *typed_paths(typed, *inputs)])
    model = load_model(model_path)
    data = model.read(inputs, ReadOptions.of(typed))
    outputs.require(data.inputs, model.about.inputs)
    with model.applying() as predictor:
        labels = predictor.predict(data)
    found: list[dict[str, Any]] = [
        {"sample": name, "label": model.about.class_names[label]}
        for name, label in zip(data.sample_names, labels, strict=True)
    ]
    if isinstance(model.predictor, ActionModel):
        for entry, spans in zip(found, model.predictor.timelines(data), strict=True):
            entry["timeline"] = [{"first": first, "last": last, "action": action} for first, last, action in spans]
    if path:
        write_text(path, csv_text([["sample", "label"], *([entry["sample"], entry["label"]] for entry in found)]))
    if as_json:
        output.document({"predictions": found})
        return
    lines = []
    for entry in found:
        lines.append(f"{printable(entry['sample'])}\t{printable(entry['label'])}")
        lines += [
            f"  frames {span['first']}-{span['last']}: {printable(span['action'])}"
            for span in entry.get("timeline", [])
        ]
    output.result("\n".join(lines))
