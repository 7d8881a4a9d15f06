from nmfcli.cli import output
from nmfcli.cli.options import Json
from nmfcli.core.text import printable


def datasets(as_json: Json = False) -> None:
    """List the known and the prepared data sets, with terms and citations.

    \b
    Example:
      nmf datasets
    """
    from nmfcli.core.settings import data_dir
    from nmfcli.data import prepared
    from nmfcli.data.known import KNOWN

    ready = [(data.facts(), data.describe()) for data in prepared.readable()]
    known = [
        {
            "name": s.name,
            "content": s.content,
            "terms": s.terms,
            "citation": s.citation,
            "source": [*s.downloads] or [s.home] * bool(s.home),
        }
        for s in KNOWN.values()
    ]
    if as_json:
        output.document({"known": known, "prepared": [facts for facts, _ in ready]})
        return
    for entry in KNOWN.values():
        source = next(iter(entry.downloads), entry.home)
        output.result(
            f"{entry.name}: {entry.content}\n  terms: {entry.terms}\n  cite:  {entry.citation}"
            + f"\n  from:  {source}" * bool(source)
        )
    output.result(
        f"\nPrepared in {printable(str(data_dir()))}:"
        + "".join(f"\n  {printable(line)}" for _, line in ready)
        + " none" * (not ready)
    )
