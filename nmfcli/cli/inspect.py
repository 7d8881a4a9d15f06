from pathlib import Path
from typing import Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.options import Force, Json
from nmfcli.cli.transform import ModelPath
from nmfcli.core.text import csv_text, printable


def inspect(
    model_path: ModelPath,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Features and samples to list for a component.")] = 10,
    folder: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Gets model.html, basis.csv and coefficients.csv."),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say what a model is, and what its components mean.

    \b
    Example:
      nmf inspect model.npz --top 5 -o model/
    """
    from nmfcli.outputs import Outputs
    from nmfcli.pipelines.model import load_model
    from nmfcli.report.components import Components, facts_of

    model = load_model(model_path)
    facts, parts = facts_of(model.about), Components.of(model)
    listed = parts.listed(top) if parts else []
    if folder:
        from nmfcli.report import formats, model_page

        texts = {name: csv_text(rows) for name, rows in parts.tables().items()} if parts else {}
        texts["model.html"] = formats.page(model_page.document(model, top))
        outputs = Outputs("inspect", force)
        for name in texts:
            outputs.add(folder / name)
        outputs.require([model_path], model.about.inputs)
        for name, text in texts.items():
            outputs.write(folder / name, text)
            output.message(f"wrote {folder / name}")
    if not parts:
        output.message("this model is not one factorization of its samples, so it has no components to list")
    if as_json:
        recipe = model.about.recipe
        output.document({"method": recipe.method, "rank": recipe.rank, "about": facts, "components": listed})
        return
    output.result("\n".join(printable(f"{name}: {text}") for name, text in facts.items()) + "\n\n" * bool(listed))
    if listed:
        lists = {"top": "most specific features", "samples": "top samples"}
        lists = {"samples": lists["samples"]} if model.about.layout.shape else lists
        rows = [
            [
                str(own["component"]),
                f"{own['share']:.1%}",
                *(", ".join(own[k][: top if k == "top" else 3]) for k in lists),
            ]
            for own in listed
        ]
        output.table(["component", "share", *lists.values()], rows, right=(0, 1))
