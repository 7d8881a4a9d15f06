from typing import Annotated, Any

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Json, method_names
from nmfcli.options.record import settings_text


def methods(
    name: Annotated[str | None, typer.Argument(help="The method to describe.", autocompletion=method_names)] = None,
    as_json: Json = False,
) -> None:
    """List the methods, or give one's objective, parameters and source.

    \b
    Example:
      nmf methods dsnmf
    """
    from nmfcli.pipelines import catalogue

    found = [method.facts() for method in ([catalogue.declaration(name)] if name else catalogue.everything())]
    if as_json:
        output.document(found[0] if name else {"methods": found})
    elif name:
        _describe(found[0])
    else:
        rows = [[m["name"], "yes" if m["supervised"] else "no", ", ".join(m["solvers"]), m["title"]] for m in found]
        output.table(["method", "labels", "solvers", "what it is"], rows)


def _describe(method: dict[str, Any]) -> None:
    grid = [settings_text(settings) for settings in method["grid"]]
    lines = {
        "also named": ", ".join(method["aliases"]),
        "objective": method["objective"],
        "source": method["source"],
        "labels": "needed" if method["supervised"] else "not needed",
        "solvers": ", ".join(method["solvers"]),
        "losses": ", ".join(method["losses"]),
        "missing values": "can be ignored" if method["takes_gaps"] else "",
        "encoders": ", ".join(method["encoders"]),
        "distance": method["distance"],
        "--tune tries": "; ".join(grid),
    }
    output.result(
        "\n".join(
            [f"{method['name']}: {method['title']}", *(f"  {key:14} {text}" for key, text in lines.items() if text)]
        )
    )
    if method["params"]:
        output.result("")
        rows = [[p["name"], str(p["default"]), p["allowed"], p["help"]] for p in method["params"]]
        output.table(["--set", "default", "allowed", "meaning"], rows)
