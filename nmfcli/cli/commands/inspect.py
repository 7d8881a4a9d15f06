from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.commands.transform import ModelPath
from nmfcli.cli.flags import Force, Json
from nmfcli.core.errors import InputError
from nmfcli.core.text import csv_text, printable

if TYPE_CHECKING:
    from nmfcli.report.model.components import Components

SHOWN_SAMPLES = 3
NUMBER_COLUMNS = ("component", "share", "stability", "cosine")


def inspect(
    model_path: ModelPath,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Features and samples to list for a component.")] = 10,
    compare: Annotated[
        str | None, typer.Option(metavar="FILE", help="Known components; each of the model's gets its nearest.")
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Gets model.html, and the factors and amounts as CSV."),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say what a model is, and what its components mean.

    \b
    Example:
      nmf inspect model.npz --top 5 -o model/
      nmf inspect model.npz --compare catalogue.csv
    """
    from nmfcli.models.model import load_model
    from nmfcli.outputs import Outputs
    from nmfcli.report.model.components import AMOUNT_FILES, Components, facts_of

    model = load_model(model_path)
    facts = facts_of(model.about)
    parts = Components.of(model)
    if compare:
        model.factorization("be compared with other components")
        assert parts
        parts = parts.compared_with(compare, model.about.layout)
    if folder:
        from nmfcli.report import formats
        from nmfcli.report.model import page

        texts = _tables(parts) if parts else {}
        texts["model.html"] = formats.page(page.document(model, parts, top))
        outputs = Outputs("inspect", force)
        for name in texts:
            outputs.add(folder / name)
        outputs.require([model_path, *filter(None, [compare])], model.about.inputs)
        for name, text in texts.items():
            outputs.write(folder / name, text)
            output.message(f"wrote {folder / name}")
        outputs.remove(folder / name for name in AMOUNT_FILES if name not in texts and (folder / name).is_file())
    if not parts:
        output.message("this model is not one factorization of its samples, so it has no components to list")
    if as_json:
        recipe = model.about.recipe
        listed = parts.listed(top) if parts else []
        output.document({"method": recipe.method, "rank": recipe.rank, "about": facts, "components": listed})
        return
    output.result("\n".join(printable(f"{name}: {text}") for name, text in facts.items()) + ("\n\n" if parts else ""))
    if parts:
        header, *rows = parts.text_rows(0 if model.about.layout.shape else top, min(top, SHOWN_SAMPLES))
        output.table(header, rows, right=[place for place, name in enumerate(header) if name in NUMBER_COLUMNS])
        if parts.absent_note:
            output.result(parts.absent_note)


def _tables(parts: "Components") -> dict[str, str]:
    """Return the CSV files by name, and say why if there are no amounts among them."""
    tables = parts.factor_tables()
    try:
        tables |= parts.amount_tables()
    except InputError as reason:
        output.message(f"no amounts.csv: {reason}")
    return {name: csv_text(rows) for name, rows in tables.items()}
