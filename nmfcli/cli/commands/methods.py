"""The command `nmf methods`."""

from typing import Annotated, Any

import typer

from nmfcli.cli import output
from nmfcli.cli.flags import Json, complete_method_name
from nmfcli.options.record import settings_text

Facts = dict[str, Any]  # what a method says about itself, which is also its JSON document


def methods(
    name: Annotated[
        str | None, typer.Argument(help="The method to describe.", autocompletion=complete_method_name)
    ] = None,
    as_json: Json = False,
) -> None:
    """List the methods, or show the objective, parameters and source of one.

    \b
    Example:
      nmf methods dsnmf
    """
    from nmfcli.pipelines import catalogue

    if name:
        facts = catalogue.declaration(name).facts()
        if as_json:
            output.document(facts)
        else:
            _print_description(facts)
            _print_parameters(facts)
    else:
        all_facts = [method.facts() for method in catalogue.all_methods()]
        if as_json:
            output.document({"methods": all_facts})
        else:
            _print_list(all_facts)


def _print_list(all_facts: list[Facts]) -> None:
    rows = []
    for facts in all_facts:
        needs_labels = "yes" if facts["supervised"] else "no"
        rows.append([facts["name"], needs_labels, ", ".join(facts["solvers"]), facts["title"]])
    output.table(["method", "labels", "solvers", "what it is"], rows)


def _print_description(facts: Facts) -> None:
    labels = "needed" if facts["supervised"] else "not needed"
    missing_values = "can be ignored" if facts["takes_gaps"] else ""
    texts = {
        "also named": ", ".join(facts["aliases"]),
        "objective": facts["objective"],
        "source": facts["source"],
        "labels": labels,
        "solvers": ", ".join(facts["solvers"]),
        "losses": ", ".join(facts["losses"]),
        "missing values": missing_values,
        "encoders": ", ".join(facts["encoders"]),
        "distance": facts["distance"],
        "--tune tries": "; ".join(settings_text(settings) for settings in facts["grid"]),
    }
    lines = [f"{facts['name']}: {facts['title']}"]
    for heading, text in texts.items():
        if text:
            lines.append(f"  {heading:14} {text}")
    output.result("\n".join(lines))


def _print_parameters(facts: Facts) -> None:
    rows = [[param["name"], str(param["default"]), param["allowed"], param["help"]] for param in facts["params"]]
    if rows:
        output.result("")
        output.table(["--set", "default", "allowed", "meaning"], rows)
