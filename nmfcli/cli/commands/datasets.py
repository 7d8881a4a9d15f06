"""The command `nmf datasets`."""

from dataclasses import asdict

from nmfcli.cli import output
from nmfcli.cli.flags import Json
from nmfcli.core.text import printable


def datasets(as_json: Json = False) -> None:
    """List the known data sets, with their terms of use and citations, and the prepared ones.

    \b
    Example:
      nmf datasets
    """
    from nmfcli.core.environment import data_dir
    from nmfcli.data import prepared
    from nmfcli.data.known import KNOWN

    prepared_facts = []
    prepared_lines = []
    for data in prepared.readable_sets():
        prepared_facts.append(data.facts())
        prepared_lines.append(printable(data.describe()))
    if as_json:
        output.document({"known": [asdict(entry) for entry in KNOWN.values()], "prepared": prepared_facts})
        return

    for entry in KNOWN.values():
        output.result(f"{entry.name}: {entry.content}")
        address = next(iter(entry.downloads), entry.home)
        for label, text in (("terms", entry.terms), ("cite", entry.citation), ("from", address)):
            if text:
                output.result(f"  {label:5}  {text}")
    output.result(f"\nPrepared in {printable(str(data_dir()))}:")
    for line in prepared_lines or ["none"]:
        output.result(f"  {line}")
