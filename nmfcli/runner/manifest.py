"""What a run set out to do."""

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
from nmfcli.options.fitting import Recipe, ScoringOptions, SolverOptions
from nmfcli.options.protocol import ProtocolOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import flag
from nmfcli.pipelines.catalogue import declaration, is_control
from nmfcli.runner.plan import Plan, Planned, inputs_digest

TUNED = "tuned"  # the value of a setting that tuning varies


@dataclass(frozen=True, kw_only=True)
class Settings(ScoringOptions, Recipe):
    """All that tells one configuration from another, whatever its repeats and the state of the data and the code."""

    origin: str
    tune: bool = False
    protocol: ProtocolOptions
    grid: dict[str, list[Any]] = field(default_factory=dict)  # as it was typed

    @cached_property
    def identity(self) -> str:
        values = [getattr(self, setting.name) for setting in fields(Settings)]
        return repr([sorted(value.items()) if isinstance(value, dict) else value for value in values])

    @cached_property
    def flat(self) -> dict[str, Any]:
        """Every option of the fit and the scoring by name. The solver's are None for a control."""
        solver = self.solving.values() if self.solving else dict.fromkeys(SolverOptions.options())
        return self.values() | {"tune": self.tune} | solver


@dataclass(frozen=True, kw_only=True)
class ListedConfiguration(Settings):
    dataset: str
    control: bool
    defaults: dict[str, Any]  # the method's
    command: str  # the `nmf eval` that makes it alone
    model: str  # the hash of its first split's model
    tasks: list[str]
    splits: list[str] = field(default_factory=list)  # the content of each split that is stored, not drawn
    shares: dict[str, float] = field(default_factory=dict)  # what the protocol's shares came to in whole samples
    tried: dict[str, list[Any]] = field(default_factory=dict)  # by setting: the values that tuning chose among
    settings_tried: int = 0  # how many sets of parameters that came to
    inputs: str = ""  # a hash of the data, and of the files that go with it


@dataclass(frozen=True)
class ListedData:
    title: str
    digest: str
    description: str
    classes: tuple[str, ...]
    clips: list[tuple[str, str, bool]]  # each one's name, its digest, and whether it is a mask
    source: str = ""  # its name or path, and the reading options, by which a report finds it for its pictures
    reading: dict[str, Any] = field(default_factory=dict)
    parts: tuple[str, ...] | None = None  # None unless it holds sequences
    true_codes: bool = False  # whether its true coefficients are known
    traits: DataTraits | None = None

    @property
    def kind(self) -> str:
        """As `Dataset.kind`."""
        if self.parts is not None:
            return "sequences"
        return (
            "video" if self.clips else "images" if re.search(r"\d pixels\), values", self.description) else "matrices"
        )


@dataclass(frozen=True)
class Manifest:
    name: str | None  # None for `nmf eval`
    description: str
    command: str
    created: str
    datasets: dict[str, ListedData]  # by origin
    configurations: list[ListedConfiguration]
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    published: list[Any] = field(default_factory=list)  # as the experiment's file of published figures has them
    file: str | None = None  # the experiment's, from the folder of results; format 1 has it only in the command
    version: str | None = None  # a hash of that file's content
    quoted: list[Any] = field(default_factory=list)  # the figures from papers that stand in its tables
    # By a method's file: the bytes of that file and of those that it calls, as Latin-1.
    sources: dict[str, dict[str, str]] = field(default_factory=dict)

    def is_of(self, other: "Manifest") -> bool:
        """Whether both ran one experiment: one name, and one file or the very same configurations."""
        if self.name != other.name or self.name is None:
            return False
        if self.file and other.file:
            alike = {own.identity for own in self.configurations} == {own.identity for own in other.configurations}
            return self.file == other.file or alike
        return _typed_file(self.command) == _typed_file(other.command)


def _typed_file(command: str) -> str:
    return os.path.normpath(next((word for word in shlex.split(command) if word.endswith((".yaml", ".yml"))), ""))


def _settled(values: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {name: value if all(own[name] == value for own in values) else TUNED for name, value in values[0].items()}


def _in_order(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (math.inf, "")


def _tried(candidates: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    values = {name: list(dict.fromkeys(candidate[name] for candidate in candidates)) for name in candidates[0]}
    return {name: sorted(tried, key=_in_order) for name, tried in values.items() if len(tried) > 1}


def _command(planned: Planned) -> str:
    point = planned.point
    role = "--control" if point.typed.get("control") else "--method"
    words = ["nmf", "eval", "--data", point.data, role, point.method]
    for name, value in point.typed.items():
        if name in (*planned.config.candidates.unused(point.typed), "control", "data_hash"):
            continue
        if name == "grid":
            words += [word for key, values in value for word in ("--grid", f"{key}={','.join(map(str, values))}")]
        elif isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            words += [flag(name), str(int(value) if isinstance(value, float) and value.is_integer() else value)]
    return shlex.join(words + [word for name, value in point.params.items() for word in ("--set", f"{name}={value}")])


def _listed(planned: Planned) -> ListedConfiguration:
    data, candidates = planned.config.data, planned.config.candidates
    method = declaration(candidates.recipe.method)
    encoder, solver = (next(iter(names), None) for names in (method.encoders, method.solver_names))
    own = {"encoder": encoder, "distance": method.distance, "solver": solver} | (
        {"loss": method.losses[0]} if method.losses[1:] else {}
    )
    return ListedConfiguration(
        **vars(
            replace(candidates.recipe, guide=None, params=_settled([recipe.params for recipe in candidates.recipes]))
        ),
        **_settled([scoring.values() for scoring in candidates.scorings]),
        origin=data.origin,
        tune=candidates.tune,
        protocol=planned.config.protocol,
        dataset=data.name,
        control=is_control(method) or bool(planned.point.typed.get("control")),
        grid={name: list(values) for name, values in planned.point.typed.get("grid", ())},
        tried=_tried([recipe.params for recipe in candidates.recipes])
        | _tried([scoring.values() for scoring in candidates.scorings]),
        settings_tried=len(candidates.recipes),
        inputs=inputs_digest(planned.config, planned.design),
        defaults=method.resolve({}) | own | dict(candidates.defaults),
        command=_command(planned),
        model=planned.tasks[0].model_key,
        tasks=[task.key for task in planned.tasks],
        splits=[split.content for split in planned.design.once if split.content],
        shares=planned.design.shares,
    )


def _listed_data(planned: Planned) -> ListedData:
    data, source, reading = planned.config.data, planned.point.data, ReadOptions.of(planned.point.typed).given
    clips = zip(data.sample_names, data.clips, strict=True) if isinstance(data, Videos) else ()
    listed = [(name, clip.digest, clip.mask) for name, clip in clips]
    parts = data.steps.class_names if isinstance(data, Sequences) else None
    true_codes = data.truth is not None and data.truth.codes is not None
    return ListedData(
        data.title,
        data.digest,
        data.describe(),
        data.class_names,
        listed,
        source,
        reading,
        parts,
        true_codes,
        DataTraits.of(data),
    )


def manifest_of(plan: Plan, command: list[str], folder: Path) -> Manifest:
    """It is stored in the results `folder` before any task runs."""
    sets = {planned.config.data.origin: planned for planned in plan.configurations}
    path, words = plan.experiment.path, zip(command, ["", *command], strict=False)
    return Manifest(
        plan.experiment.name,
        plan.experiment.description,
        shlex.join(
            word
            for word, before in words
            if "--shard" not in (before, word.partition("=")[0]) and word not in ("--frozen", "--quiet", "-q")
        ),
        datetime.now(UTC).isoformat(timespec="microseconds"),
        {origin: _listed_data(planned) for origin, planned in sets.items()},
        [_listed(planned) for planned in plan.configurations],
        plan.skipped,
        plan.notes,
        plan.experiment.published,
        os.path.relpath(path.resolve(), folder.resolve()) if path else None,
        digest({**plan.experiment.document, "published": plan.experiment.published}) if path else None,
        plan.experiment.quoted,
        method_sources(plan),
    )


def method_sources(plan: Plan) -> dict[str, dict[str, str]]:
    """Return the text of each method's files, by their paths from the folder of its own."""
    sources = {}
    for file, texts in plan.method_texts().items():
        folder = plugins.from_file(Path(file)).file.parent
        sources[file] = {os.path.relpath(path, folder): text for path, text in texts.items()}
    return sources
