"""The manifest: a record of what a run set out to do, from which reports find and describe its results.

The field names of the dataclasses here are a file format.
"""

import math
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from nmfcli.core.hashing import digest
from nmfcli.data.dataset import Sequences, Videos
from nmfcli.evaluation.controls import DataTraits
from nmfcli.methods import plugins
from nmfcli.methods.method import Declaration
from nmfcli.options.fitting import Recipe, ScoringOptions, SolverOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import flag
from nmfcli.pipelines.catalogue import declaration, is_control
from nmfcli.runner.plan import Plan, Planned, inputs_digest

TUNED = "tuned"  # the value of a setting that tuning varies
UNRECORDED_FLAGS = ("--frozen", "--quiet", "-q")  # they say how one process was started, and not what was run


@dataclass(frozen=True, kw_only=True)
class Settings(ScoringOptions, Recipe):
    """All that tells one configuration from another, apart from its repeats and the state of the data and the code."""

    origin: str  # the data set's, as in `Dataset.origin`
    tune: bool = False
    protocol: ProtocolOptions
    grid: dict[str, list[Any]] = field(default_factory=dict)  # as it was typed

    @cached_property
    def identity(self) -> str:
        """A text that is the same for two configurations exactly if their settings are."""
        values = []
        for setting in fields(Settings):
            value = getattr(self, setting.name)
            if isinstance(value, dict):
                value = sorted(value.items())
            values.append(value)
        return repr(values)

    @cached_property
    def flat(self) -> dict[str, Any]:
        """Every option of the fit and of the scoring, by name. The solver's options are None for a control."""
        solver_options = self.solving.values() if self.solving else dict.fromkeys(SolverOptions.options())
        return self.values() | {"tune": self.tune} | solver_options


@dataclass(frozen=True, kw_only=True)
class ListedConfiguration(Settings):
    """A configuration as a manifest lists it."""

    dataset: str  # the data set's name
    control: bool  # whether it counts among the controls
    defaults: dict[str, Any]  # the method's default for each setting
    command: str  # the `nmf eval` command that runs this configuration alone
    model: str  # the hash of its first split's model
    tasks: list[str]  # the hash of each split's task
    splits: list[str] = field(default_factory=list)  # the content hash of each split that is stored, and not drawn
    shares: dict[str, float] = field(default_factory=dict)  # what the protocol's shares came to in whole samples
    tried: dict[str, list[Any]] = field(default_factory=dict)  # by setting: the values that tuning chose among
    settings_tried: int = 0  # how many sets of parameters tuning chose among
    inputs: str = ""  # a hash of the data, and of the files that go with it


@dataclass(frozen=True)
class ListedData:
    """A data set as a manifest lists it."""

    title: str
    digest: str
    description: str
    classes: tuple[str, ...]
    clips: list[tuple[str, str, bool]]  # each clip's name, its digest, and whether it is a mask
    # The data's name or path, and its reading options. A report loads the data by these to draw pictures of it.
    source: str = ""
    reading: dict[str, Any] = field(default_factory=dict)
    parts: tuple[str, ...] | None = None  # the classes of the steps of sequences; None for other data
    true_codes: bool = False  # whether its true coefficients are known
    traits: DataTraits | None = None

    @property
    def kind(self) -> str:
        """The data's `Dataset.kind`, worked out without `traits`, which older manifests lack."""
        if self.parts is not None:
            return "sequences"
        if self.clips:
            return "video"
        if re.search(r"\d pixels\), values", self.description):  # as `Dataset.describe` words it
            return "images"
        return "matrices"


@dataclass(frozen=True)
class Manifest:
    """One run of an experiment, or of `nmf eval`."""

    name: str | None  # None for `nmf eval`
    description: str
    command: str
    created: str
    datasets: dict[str, ListedData]  # by origin
    configurations: list[ListedConfiguration]
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    published: list[Any] = field(default_factory=list)  # as the experiment's file of published figures has them
    # The path of the experiment's file, relative to the folder of results. Format 1 has it only in the command.
    file: str | None = None
    version: str | None = None  # a hash of that file's content
    quoted: list[Any] = field(default_factory=list)  # the figures from papers that stand in its tables
    # By a method's file: the bytes of that file and of the files that it calls, as Latin-1 text.
    sources: dict[str, dict[str, str]] = field(default_factory=dict)

    def is_same_experiment(self, other: "Manifest") -> bool:
        """Return whether both are runs of one experiment: one name, and one file or the very same configurations."""
        if self.name is None or self.name != other.name:
            return False
        if not self.file or not other.file:
            return _experiment_file_in(self.command) == _experiment_file_in(other.command)
        return self.file == other.file or self._identities() == other._identities()

    def _identities(self) -> set[str]:
        return {config.identity for config in self.configurations}


def _experiment_file_in(command: str) -> str:
    """Return the first YAML file that a command names, or "." if it names none."""
    for word in shlex.split(command):
        if word.endswith((".yaml", ".yml")):
            return os.path.normpath(word)
    return "."


def manifest_of(plan: Plan, command: list[str], folder: Path) -> Manifest:
    """Return the manifest of a plan that `command` runs. It is to be stored in `folder` before any task starts."""
    experiment = plan.experiment
    file = None
    version = None
    if experiment.path:
        file = os.path.relpath(experiment.path.resolve(), folder.resolve())
        version = digest({**experiment.document, "published": experiment.published})
    planned_by_origin = {planned.config.data.origin: planned for planned in plan.configurations}
    return Manifest(
        name=experiment.name,
        description=experiment.description,
        command=_whole_run_command(command),
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        datasets={origin: _listed_data(planned) for origin, planned in planned_by_origin.items()},
        configurations=[_listed_configuration(planned) for planned in plan.configurations],
        skipped=plan.skipped,
        notes=plan.notes,
        published=experiment.published,
        file=file,
        version=version,
        quoted=experiment.quoted,
        sources=_method_sources(plan),
    )


def _whole_run_command(command: list[str]) -> str:
    """Return the command without --shard and its value, and without the UNRECORDED_FLAGS."""
    words = []
    previous_word = ""
    for word in command:
        names_shard = word == "--shard" or word.startswith("--shard=") or previous_word == "--shard"
        if not names_shard and word not in UNRECORDED_FLAGS:
            words.append(word)
        previous_word = word
    return shlex.join(words)


def _method_sources(plan: Plan) -> dict[str, dict[str, str]]:
    """Return the texts of each method's files, by their paths from the folder of the method's main file."""
    sources = {}
    for file, texts in plan.method_texts().items():
        folder = plugins.from_file(Path(file)).file.parent
        sources[file] = {os.path.relpath(path, folder): text for path, text in texts.items()}
    return sources


def _listed_data(planned: Planned) -> ListedData:
    data = planned.config.data
    clips = []
    if isinstance(data, Videos):
        clips = [(name, clip.digest, clip.mask) for name, clip in zip(data.sample_names, data.clips, strict=True)]
    parts = data.steps.class_names if isinstance(data, Sequences) else None
    return ListedData(
        title=data.title,
        digest=data.digest,
        description=data.describe(),
        classes=data.class_names,
        clips=clips,
        source=planned.point.data,
        reading=ReadOptions.of(planned.point.typed).specified,
        parts=parts,
        true_codes=data.truth is not None and data.truth.codes is not None,
        traits=DataTraits.of(data),
    )


def _listed_configuration(planned: Planned) -> ListedConfiguration:
    config = planned.config
    candidates = config.candidates
    typed = planned.point.typed
    method = declaration(candidates.recipe.method)
    candidate_params = [recipe.params for recipe in candidates.recipes]
    candidate_scorings = [scoring.values() for scoring in candidates.scorings]
    recipe = replace(candidates.recipe, guide=None, params=_fixed_or_tuned(candidate_params))
    return ListedConfiguration(
        **vars(recipe),
        **_fixed_or_tuned(candidate_scorings),
        origin=config.data.origin,
        tune=candidates.tune,
        protocol=config.protocol,
        dataset=config.data.name,
        control=is_control(method) or bool(typed.get("control")),
        grid={name: list(values) for name, values in typed.get("grid", ())},
        tried=_tried_values(candidate_params) | _tried_values(candidate_scorings),
        settings_tried=len(candidates.recipes),
        inputs=inputs_digest(config, planned.design),
        defaults=_method_defaults(method) | dict(candidates.defaults),
        command=_eval_command(planned),
        model=planned.tasks[0].model_key,
        tasks=[task.key for task in planned.tasks],
        splits=planned.design.content_hashes,
        shares=planned.design.shares,
    )


def _method_defaults(method: Declaration) -> dict[str, Any]:
    """Return the defaults of a method's parameters, and of the options whose default the method decides."""
    defaults = dict(method.resolve({}))
    defaults["encoder"] = next(iter(method.encoders), None)
    defaults["distance"] = method.distance
    defaults["solver"] = next(iter(method.solver_names), None)
    if len(method.losses) > 1:
        defaults["loss"] = method.losses[0]
    return defaults


def _fixed_or_tuned(candidates: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return each setting's value if all candidates agree on it, and TUNED otherwise."""
    settings = {}
    for name, value in candidates[0].items():
        is_fixed = all(candidate[name] == value for candidate in candidates)
        settings[name] = value if is_fixed else TUNED
    return settings


def _tried_values(candidates: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    """Return the values of each setting on which the candidates differ. Numbers come first, in rising order."""
    tried = {}
    for name in candidates[0]:
        values = dict.fromkeys(candidate[name] for candidate in candidates)
        if len(values) > 1:
            tried[name] = sorted(values, key=_number_or_infinity)
    return tried


def _number_or_infinity(value: object) -> float:
    return value if isinstance(value, int | float) else math.inf


def _eval_command(planned: Planned) -> str:
    """Return the `nmf eval` command that runs this configuration alone."""
    point = planned.point
    method_flag = "--control" if point.typed.get("control") else "--method"
    words = ["nmf", "eval", "--data", point.data, method_flag, point.method]
    left_out = {"control", "data_hash", *planned.config.candidates.unused_options(point.typed)}
    for name, value in point.typed.items():
        if name not in left_out:
            words += _option_words(name, value)
    for name, value in point.params.items():
        words += ["--set", f"{name}={value}"]
    return shlex.join(words)


def _option_words(name: str, value: Any) -> list[str]:
    """Return an option with this parsed value as it is typed on the command line."""
    if name == "grid":
        words = []
        for param, param_values in value:
            words += ["--grid", f"{param}={','.join(map(str, param_values))}"]
        return words
    if value is True:
        return [flag(name)]
    if value is False:
        return [flag(f"no_{name}")]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return [flag(name), str(value)]
