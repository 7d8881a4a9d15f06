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
from nmfcli.pipelines.catalogue import CODES_PREFIX
from nmfcli.report.document import file_stem
from nmfcli.report.gather import Results
from nmfcli.report.parts import configurations_of, runs_by_experiment
from nmfcli.report.provenance import versions
from nmfcli.runner.layers import OPTIONS
from nmfcli.runner.manifest import ListedConfiguration, Manifest

FOLDER = "reproduce"
SCRIPT = f"{FOLDER}/run.sh"
LINKS = ".links"  # the folder in which the script makes links to the user's input files


@dataclass
class PortablePaths:
    """Replaces this machine's paths by paths within the folder, and records what must be put there.

    An input file, such as the data, is not copied: the script takes its path as an argument, and links to it.
    """

    method_sources: dict[str, dict[str, str]]  # as in `Manifest.sources`
    input_files: list[str] = field(default_factory=list)  # in the order of the script's arguments
    method_copies: dict[str, bytes] = field(default_factory=dict)  # by their paths within the folder

    def of_input(self, text: str) -> str:
        """Return the path of an input file's link, or the text itself if it is no absolute path.

        The name of a column, as in `/data/table.csv:label`, is kept.
        """
        if not os.path.isabs(text):
            return text
        folder, name = os.path.split(text)
        column = ""
        if ":" in name and not os.path.exists(text):
            name, _, column = name.rpartition(":")
        path = os.path.join(folder, name)
        if path not in self.input_files:
            self.input_files.append(path)
        number = self.input_files.index(path) + 1
        link = f"{LINKS}/{number}/{name}"
        return f"{link}:{column}" if column else link

    def of_method(self, reference: str) -> str:
        """Return a value of --method that works within the folder."""
        if reference.startswith(CODES_PREFIX):
            return CODES_PREFIX + self.of_input(reference.removeprefix(CODES_PREFIX))
        if reference in self.method_sources:
            return self._copy_method(reference)
        return self.of_input(reference)

    def _copy_method(self, method_file: str) -> str:
        """Record copies of a method's file and of the files that it calls. Return the path of the first's copy."""
        sources = self.method_sources[method_file]
        texts_by_path = {}
        for relative_path, text in sources.items():
            path = os.path.normpath(os.path.join(os.path.dirname(method_file), relative_path))
            texts_by_path[path] = text
        old_root = os.path.commonpath([os.path.dirname(path) for path in texts_by_path])
        new_root = PurePosixPath("methods", digest(sources)[:8])
        for path, text in texts_by_path.items():
            copy = new_root / os.path.relpath(path, old_root)
            self.method_copies[str(copy)] = text.encode("latin-1")  # as a manifest stores a file's bytes
        return str(new_root / os.path.relpath(method_file, old_root))


def reproduction_files(results: Results, formats: list[str]) -> dict[str, str | bytes]:
    """Return the folder's files, by their paths within the report.

    A method that --only leaves out is left out here too, unless it is a control.
    """
    rows = results.rows + results.controls
    kept_identities = {row.config.identity for row in rows}
    method_sources: dict[str, dict[str, str]] = {}
    for run in results.runs:
        method_sources |= run.sources
    paths = PortablePaths(method_sources)

    experiments = {}
    for number, (title, runs) in enumerate(runs_by_experiment(results.runs).items(), 1):
        configs = [config for config in configurations_of(runs) if config.identity in kept_identities]
        if configs:
            experiments[f"{number}-{file_stem(title)}.yaml"] = _experiment_yaml(title, runs[-1], configs, paths)

    report_command = ["nmf", "report", "results", "-o", "report", "--format", ",".join(formats)]
    report_command += results.filter_arguments
    script = _script(list(experiments), paths.input_files, report_command)
    datasets = dict.fromkeys((row.config.dataset, row.data.digest) for row in rows)
    files: dict[str, str | bytes] = {
        **experiments,
        "run.sh": os.fsencode(script),
        "data.yaml": _yaml([{"data": name, "hash": content_hash} for name, content_hash in datasets]),
        "versions.yaml": _yaml(versions(rows)),
        **paths.method_copies,
    }
    return {f"{FOLDER}/{name}": content for name, content in files.items()}


def earlier_files(report_folder: Path) -> list[Path]:
    """Return the experiments and the sources that an earlier report may have left in this folder."""
    paths = [*report_folder.glob(f"{FOLDER}/*.yaml"), *report_folder.glob(f"{FOLDER}/methods/**/*")]
    return [path for path in paths if path.is_file()]


def _experiment_yaml(title: str, latest_run: Manifest, configs: list[ListedConfiguration], paths: PortablePaths) -> str:
    """Return the text of an experiment file that runs these configurations."""
    experiment = {
        "name": title,
        "description": latest_run.description,
        "methods": [_method_entry(config, paths) for config in configs],
        "quoted": latest_run.quoted,
        "published": latest_run.published,
    }
    return _yaml({key: value for key, value in experiment.items() if value}, compact=True)


def _method_entry(config: ListedConfiguration, paths: PortablePaths) -> dict[str, Any]:
    """Translate the configuration's `nmf eval` command into an entry of an experiment file's `methods`."""
    entry: dict[str, Any] = {}
    words = iter(shlex.split(config.command)[2:])  # those after `nmf eval`
    for flag in words:
        key = flag.removeprefix("--").replace("-", "_")
        if key == "method":
            entry["method"] = paths.of_method(next(words))
        elif key == "control":
            entry["method"] = paths.of_method(next(words))
            entry["control"] = True
        elif key == "data":
            entry["data"] = paths.of_input(next(words))
        elif key == "set":
            name, _, value = next(words).partition("=")
            entry.setdefault("set", {})[name] = paths.of_input(value)
        elif key == "grid":
            name, _, values = next(words).partition("=")
            entry.setdefault("grid", {})[name] = values.split(",")
        elif key not in OPTIONS:  # a switch that is turned off, such as --no-consensus
            entry[key.removeprefix("no_")] = False
        elif OPTIONS[key].type is bool:
            entry[key] = True
        else:
            value = next(words)
            if Trait.PATH in OPTIONS[key].traits:
                value = paths.of_input(value)
            # Within a list, a value is not split at its commas.
            entry[key] = [value] if "," in value else value
    if config.inputs:
        entry["data_hash"] = config.inputs
    return entry


def _yaml(document: object, compact: bool = False) -> str:
    """Return the document as YAML. With `compact`, an innermost list or mapping is written inline."""
    flow_style = None if compact else False
    return str(yaml.safe_dump(document, sort_keys=False, default_flow_style=flow_style, allow_unicode=True, width=120))


def _script(experiment_files: list[str], input_files: list[str], report_command: list[str]) -> str:
    """Return the text of run.sh. All text from the user is quoted for the shell."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nmfcli.report"), trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["quoted"] = shlex.quote
    input_names = [os.path.basename(path) for path in input_files]
    arguments = [shlex.quote(printable(name)) for name in input_names]
    return environment.get_template("run.sh.j2").render(
        experiment_files=experiment_files,
        input_names=input_names,
        usage=" ".join(["usage: run.sh", *arguments]),
        links=LINKS,
        report_command=shlex.join(report_command),
    )
