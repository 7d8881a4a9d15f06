"""The command `nmf inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Force, Json, ModelPath
from nmfcli.core.errors import InputError
from nmfcli.core.text import csv_text, printable

if TYPE_CHECKING:
    from nmfcli.models.model import Model
    from nmfcli.report.model.components import Components

MAX_PRINTED_SAMPLES = 3  # for each component, so that the printed table stays narrow
NUMBER_COLUMNS = ("component", "share", "stability", "cosine")


def inspect(
    model_path: ModelPath,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="The number of top features and samples to list for each component.")
    ] = 10,
    compare: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A file of known components. Each of the model's components is matched with the nearest of them.",
        ),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Write the page model.html and CSV files of the factors and amounts into this folder.",
        ),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Describe a model, and list the top features and samples of each component.

    \b
    Example:
      nmf inspect model.npz --top 5 -o model/
      nmf inspect model.npz --compare catalogue.csv
    """
    from nmfcli.models.model import load_model
    from nmfcli.report.model.components import Components, model_facts

    model = load_model(model_path)
    facts = model_facts(model.about)
    components = Components.of(model)
    input_files: list[str | Path] = [model_path]
    if compare:
        model.factorization("be compared with other components")  # raises if the model has no components
        assert components
        components = components.compared_with(compare, model.about.layout)
        input_files.append(compare)
    if folder:
        _write_folder(folder, _file_contents(model, components, top), model, input_files, force)
    if not components:
        output.message("this model is not one factorization of its samples, so it has no components to list")

    if as_json:
        recipe = model.about.recipe
        entries = components.json_entries(top) if components else []
        output.document({"method": recipe.method, "rank": recipe.rank, "about": facts, "components": entries})
        return
    for name, text in facts.items():
        output.result(printable(f"{name}: {text}"))
    if components:
        output.result("")
        _print_components(model, components, top)


def _file_contents(model: "Model", components: "Components | None", top: int) -> dict[str, str]:
    """Return the text of each file for the folder, by the file's name."""
    from nmfcli.report.formats import html
    from nmfcli.report.model import page

    contents = _csv_contents(components) if components else {}
    contents["model.html"] = html.page(page.document(model, components, top))
    return contents


def _csv_contents(components: "Components") -> dict[str, str]:
    """Return the text of each CSV file, by the file's name. If there can be no amounts.csv, say why."""
    tables = components.factor_tables()
    try:
        tables |= components.amount_tables()
    except InputError as reason:
        output.message(f"no amounts.csv: {reason}")
    return {name: csv_text(rows) for name, rows in tables.items()}


def _write_folder(
    folder: Path, contents: dict[str, str], model: "Model", input_files: list[str | Path], force: bool
) -> None:
    """Write the files, and remove the tables of amounts that an earlier run left and this one does not replace."""
    from nmfcli.outputs import Outputs
    from nmfcli.report.model.components import AMOUNT_FILES

    outputs = Outputs("inspect", force)
    for name in contents:
        outputs.add(folder / name)
    outputs.require_harmless(input_files, model.about.inputs)
    for name, text in contents.items():
        outputs.write(folder / name, text)
        output.message(f"wrote {folder / name}")
    stale_paths = [folder / name for name in AMOUNT_FILES if name not in contents]
    outputs.remove(path for path in stale_paths if path.is_file())


def _print_components(model: "Model", components: "Components", top: int) -> None:
    """Print a table of the components. For images it lists no top features, which would be single pixels."""
    top_features = 0 if model.about.layout.shape else top
    header, *rows = components.text_rows(top_features, min(top, MAX_PRINTED_SAMPLES))
    number_columns = [column for column, name in enumerate(header) if name in NUMBER_COLUMNS]
    output.table(header, rows, right_aligned=number_columns)
    if components.absent_note:
        output.result(components.absent_note)
