"""A report's folder `reproduce`: its experiments, their methods' sources, the data's hashes, versions and a script.

Each experiment is written anew from what was run, so it needs neither the original file nor this machine's paths.
"""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
import yaml

from nmfcli.core.hashing import digest
from nmfcli.core.text import printable
from nmfcli.options.record import Trait
from nmfcli.pipelines.catalogue import CODES
from nmfcli.report.compose import experiments
from nmfcli.report.document import name_of
from nmfcli.report.gather import Results
from nmfcli.report.provenance import versions
from nmfcli.report.rows import grouped
from nmfcli.runner.experiment import OPTIONS
from nmfcli.runner.manifest import ListedConfiguration, Manifest

FOLDER = "reproduce"
SCRIPT = f"{FOLDER}/run.sh"
LINKS = ".links"  # where the script links the user's own files


@dataclass
class Paths:
    """Gives each of this machine's paths a place within the folder."""

    sources: dict[str, dict[str, str]]  # as a manifest has them
    inputs: list[str] = field(default_factory=list)  # the user's own files, which the script is given
    copies: dict[str, bytes] = field(default_factory=dict)  # the methods' files, by their places

    def of_input(self, text: str) -> str:
        """Return a name as it is, and for a file the place of its link. A column after a colon stays."""
        if not os.path.isabs(text):
            return text
        folder, name = os.path.split(text)
        column = ""
        if ":" in name and not os.path.exists(text):
            name, _, column = name.rpartition(":")
        path = os.path.join(folder, name)
        if path not in self.inputs:
            self.inputs.append(path)
        link = f"{LINKS}/{self.inputs.index(path) + 1}/{name}"
        return f"{link}:{column}" if column else link

    def of_method(self, reference: str) -> str:
        if reference.startswith(CODES):
            return CODES + self.of_input(reference.removeprefix(CODES))
        if reference not in self.sources:
            return self.of_input(reference)
        folder = os.path.dirname(reference)
        texts = {os.path.normpath(os.path.join(folder, name)): text for name, text in self.sources[reference].items()}
        root = os.path.commonpath([os.path.dirname(path) for path in texts])
        home = PurePosixPath("methods", digest(self.sources[reference])[:8])
        for path, text in texts.items():
            self.copies[str(home / os.path.relpath(path, root))] = text.encode("latin-1")
        return str(home / os.path.relpath(reference, root))


def _entry(config: ListedConfiguration, paths: Paths) -> dict[str, Any]:
    """Return the configuration's own command as an entry of an experiment's methods."""
    entry: dict[str, Any] = {}
    words = iter(shlex.split(config.command)[2:])
    for word in words:
        key = word.removeprefix("--").replace("-", "_")
        if key in ("method", "control"):
            entry["method"] = paths.of_method(next(words))
            if key == "control":
                entry["control"] = True
        elif key in ("set", "grid"):
            name, _, value = next(words).partition("=")
            entry.setdefault(key, {})[name] = value.split(",") if key == "grid" else paths.of_input(value)
        elif key == "data":
            entry[key] = paths.of_input(next(words))
        elif key not in OPTIONS:
            entry[key.removeprefix("no_")] = False
        elif OPTIONS[key].type is bool:
            entry[key] = True
        else:
            value = paths.of_input(next(words)) if Trait.PATH in OPTIONS[key].traits else next(words)
            entry[key] = [value] if "," in value else value
    if config.inputs:
        entry["data_hash"] = config.inputs
    return entry


def _experiment(title: str, runs: list[Manifest], kept: set[str], paths: Paths) -> dict[str, Any]:
    listed = grouped((config for run in runs for config in run.configurations), lambda config: config.identity)
    longest = [max(same, key=lambda config: len(config.tasks)) for key, same in listed.items() if key in kept]
    latest = runs[-1]
    document = {
        "name": title,
        "description": latest.description,
        "methods": [_entry(config, paths) for config in longest],
        "quoted": latest.quoted,
        "published": latest.published,
    }
    return {key: value for key, value in document.items() if value}


def _yaml(document: Any, flow: bool | None = False) -> str:
    return str(yaml.safe_dump(document, sort_keys=False, default_flow_style=flow, allow_unicode=True, width=120))


def earlier_files(report: Path) -> list[Path]:
    """Return the experiments and the sources that an earlier report may have left in this folder."""
    found = [*report.glob(f"{FOLDER}/*.yaml"), *report.glob(f"{FOLDER}/methods/**/*")]
    return [path for path in found if path.is_file()]


def _script(files: list[str], inputs: list[str], report: list[str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nmfcli.report"), trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["quoted"] = shlex.quote
    names = [os.path.basename(path) for path in inputs]
    usage = " ".join(["usage: run.sh", *(shlex.quote(printable(name)) for name in names)])
    template = environment.get_template("run.sh.j2")
    return template.render(files=files, names=names, usage=usage, links=LINKS, report=shlex.join(report))


def reproduction(results: Results, formats: list[str]) -> dict[str, str | bytes]:
    """Return the folder's files by their paths. A method that --only leaves out is left out here, unless a control."""
    rows = [*results.rows, *results.controls]
    kept = {row.config.identity for row in rows}
    paths = Paths({reference: texts for run in results.runs for reference, texts in run.sources.items()})
    files: dict[str, str | bytes] = {}
    for number, (title, runs) in enumerate(experiments(results.runs).items(), 1):
        document = _experiment(title, runs, kept, paths)
        if "methods" in document:
            files[f"{number}-{name_of(title)}.yaml"] = _yaml(document, flow=None)
    report = ["nmf", "report", "results", "-o", "report", "--format", ",".join(formats), *results.selection]
    files["run.sh"] = os.fsencode(_script(list(files), paths.inputs, report))
    sets = dict.fromkeys((row.config.dataset, row.data.digest) for row in rows)
    files["data.yaml"] = _yaml([{"data": name, "hash": content_hash} for name, content_hash in sets])
    files["versions.yaml"] = _yaml(versions(rows))
    return {f"{FOLDER}/{name}": content for name, content in (files | paths.copies).items()}
