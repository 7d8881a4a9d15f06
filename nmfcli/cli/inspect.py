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
    from nmfcli.core.files import write_text
    from nmfcli.core.outputs import Outputs, own_page, starts_with
    from nmfcli.pipelines.model import load_model
    from nmfcli.report.components import Components, facts_of

    model = load_model(model_path)
    facts, parts = facts_of(model.about), Components.of(model)
    listed = parts.listed(top) if parts else []
    if folder:
        from nmfcli.report import formats, model_page

        outputs, texts = (
            Outputs(force),
            {name: csv_text(rows) for name, rows in (parts.tables() if parts else {}).items()},
        )
        outputs.add(folder / "model.html", own_page("NMF model"))
        for name, start in zip(texts, ("component,.*\ncomponent_1,", "sample,component_1[,\n]"), strict=False):
            outputs.add(folder / name, starts_with(start))
        outputs.require([model_path], model.about.inputs)
        for name, text in (texts | {"model.html": formats.page(model_page.document(model, top))}).items():
            write_text(folder / name, text)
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
