"""docs/options.md follows from the declarations. `python -m tests.options.test_page` writes it."""

from nmfcli.options.fitting import FITTING, SUBJECT
from nmfcli.options.protocol import PROTOCOL
from nmfcli.options.reading import READING
from nmfcli.options.record import flag
from nmfcli.options.slurm import SlurmOptions
from tests.conftest import ROOT

PAGE = ROOT / "docs/options.md"
TOP = """# Options

Each is also a key of an [experiment file](clusters.md#the-experiment-file). In `eval`, commas make a list
of any but `--tol`, paths and columns. A switch such as `--tune` has the opposite `--no-tune`.
"""
GROUPS = {
    "Fitting": (
        "Of `fit` and `eval`. See [Evaluation](evaluation.md) and [Methods](methods/README.md).",
        SUBJECT + FITTING,
    ),
    "Protocols": ("Of `eval`; `fit` takes `--seed`. See [Protocols](evaluation.md#protocols).", PROTOCOL),
    "Reading": ("Wherever data is named. See [Your own data](own-data.md).", READING),
    "Slurm": ("Of `run`, or keys under `slurm:`. See [Slurm](clusters.md#slurm).", SlurmOptions.options().values()),
}


def page():
    lines = [TOP]
    for title, (text, options) in GROUPS.items():
        lines += [f"## {title}\n\n{text}\n\n| Option | Default | Meaning |\n|---|---|---|"]
        for own in options:
            cells = (
                f"`{f'{flag(own.name)} {own.placeholder}'.strip()}`",
                own.usual_text,
                own.help.removeprefix("Slurm: "),
            )
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


def test_the_page_is_current():
    assert PAGE.read_text() == page(), "see the top of this file"


if __name__ == "__main__":
    PAGE.write_text(page())
