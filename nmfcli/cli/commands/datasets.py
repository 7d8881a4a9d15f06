from dataclasses import asdict

from nmfcli.cli import output
from nmfcli.cli.flags import Json
from nmfcli.core.text import printable


def datasets(as_json: Json = False) -> None:
    """List the known and the prepared data sets, with terms and citations.

    \b
    Example:
      nmf datasets
    """
    from nmfcli.core.environment import data_dir
    from nmfcli.data import prepared
    from nmfcli.data.known import KNOWN

    ready = [(data.facts(), data.describe()) for data in prepared.readable()]
    if as_json:
        output.document(
            {"known": [asdict(entry) for entry in KNOWN.values()], "prepared": [facts for facts, _ in ready]}
        )
        return
    for entry in KNOWN.values():
        facts = {"terms": entry.terms, "cite": entry.citation, "from": next(iter(entry.downloads), entry.home)}
        output.result(
            f"{entry.name}: {entry.content}" + "".join(f"\n  {key:5}  {text}" for key, text in facts.items() if text)
        )
    lines = [printable(line) for _, line in ready] or ["none"]
    output.result("\n  ".join([f"\nPrepared in {printable(str(data_dir()))}:", *lines]))
