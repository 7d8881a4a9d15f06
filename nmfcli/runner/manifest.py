"""What a run set out to do, and which of all the runs in a store still count."""

import platform
import shlex
import sys
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli import __version__
from nmfcli.core.hashing import digest
from nmfcli.core.outputs import require_folder
from nmfcli.pipelines.catalogue import declaration, is_control
from nmfcli.runner.plan import Plan, Planned
from nmfcli.runner.store import Record, Store
from nmfcli.solvers.sweeps import COMPILED

TUNED = "tuned"
LIBRARIES = ("scipy", "sklearn", "torch", "cv2")


@cache
def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().split("\n\n")[0].splitlines() if info.exists() else []
    facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    family = f", family {facts['cpu family']}" if "cpu family" in facts else ""
    return f"{facts.get('model name') or platform.processor()}{family} ({platform.machine()})"


def provenance() -> dict[str, str]:
    """The libraries are those that this process has loaded, which includes all that its tasks used."""
    own = {"nmfcli": __version__, "python": platform.python_version(), "numpy": np.__version__}
    loaded = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    return own | loaded | {"sweep": "compiled" if COMPILED else "numpy", "cpu": _cpu()}


def _settled(values: list[Any]) -> Any:
    return values[0] if all(value == values[0] for value in values) else TUNED


def _command(planned: Planned) -> str:
    """The `nmf eval` that makes this one cell."""
    point = planned.point
    words = ["nmf", "eval", "--data", point.data, "--method", point.method]
    for name, value in point.typed.items():
        flag = name.replace("_", "-")
        whole = isinstance(value, float) and value.is_integer()
        words += (
            [f"--{flag}"]
            if value is True
            else [f"--no-{flag}"]
            if value is False
            else [f"--{flag}", str(int(value) if whole else value)]
        )
    return shlex.join(words + [word for name, value in point.params.items() for word in ("--set", f"{name}={value}")])


def _cell(planned: Planned) -> Record:
    data, choice = planned.cell.data, planned.cell.choice
    recipe, method = choice.recipe, declaration(choice.recipe.method)
    return {
        "dataset": data.name,
        "origin": data.origin,
        **asdict(recipe),
        "params": {name: _settled([other.params[name] for other in choice.recipes]) for name in recipe.params},
        **{name: _settled([getattr(other, name) for other in choice.scorings]) for name in vars(choice.scorings[0])},
        "tune": choice.tune,
        "protocol": asdict(planned.cell.protocol),
        "control": is_control(method),
        "defaults": method.resolve({})
        | {
            "encoder": (method.encoders or (None,))[0],
            "distance": method.distance,
            "solver": (method.solver_names or (None,))[0],
        },
        "command": _command(planned),
        "model": planned.tasks[0].model_key,
        "tasks": [task.key for task in planned.tasks],
    }


def announce(plan: Plan, store: Store, command: list[str]) -> Record:
    """Write the manifest, before any task runs."""
    sets = {planned.cell.data.origin: planned.cell.data for planned in plan.cells}
    manifest = {
        "name": plan.experiment.name,
        "description": plan.experiment.description,
        "command": shlex.join(
            word
            for word, before in zip(command, ["", *command], strict=False)
            if before != "--shard" and word.partition("=")[0] != "--shard"
        ),
        "created": datetime.now(UTC).isoformat(timespec="microseconds"),
        "skipped": plan.skipped,
        "notes": plan.notes,
        "datasets": {
            origin: {
                "title": data.title,
                "digest": data.digest,
                "description": data.describe(),
                "classes": data.class_names,
                "clips": [
                    [data.sample_names[i], data.clips[i].digest, data.clips[i].mask] for i in range(len(data.clips))
                ],
            }
            for origin, data in sets.items()
        },
        "cells": [_cell(planned) for planned in plan.cells],
    }
    require_folder(store.folder)
    store.put_manifest(manifest)
    return manifest


CONFIGURATION = (
    "origin",
    "method",
    "rank",
    "params",
    "solving",
    "normalize",
    "blocks",
    "saliency",
    "encoder",
    "classifier",
    "knn",
    "distance",
    "tune",
    "protocol",
)


def identity(cell: Record) -> str:
    """The same for one configuration, whatever its number of repeats and the state of the data and the code."""
    return digest([cell[name] for name in CONFIGURATION])


@dataclass(frozen=True)
class Current:
    runs: list[Record]  # the manifests that still count, each cut to its cells that do
    superseded: set[str]  # the tasks that only other runs or cells list


def current(manifests: list[Record]) -> Current:
    """From manifests, oldest first. A newer run replaces those of its name, the cells on other content of its
    data sets, and cells that it has with other task hashes. Of a cell's repeats, the most count."""
    latest = {manifest["name"]: manifest for manifest in manifests}
    live = [manifest for manifest in manifests if manifest["name"] is None or latest[manifest["name"]] is manifest]
    content = {origin: data["digest"] for manifest in live for origin, data in manifest["datasets"].items()}
    newest: dict[str, list[str]] = {}
    for cell in (cell for manifest in live for cell in manifest["cells"]):
        name, tasks = identity(cell), cell["tasks"]
        if newest.get(name, [])[: len(tasks)] != tasks:
            newest[name] = tasks

    def counts(manifest: Record, cell: Record) -> bool:
        same_data = manifest["datasets"][cell["origin"]]["digest"] == content[cell["origin"]]
        return bool(same_data and newest[identity(cell)][: len(cell["tasks"])] == cell["tasks"])

    runs = [manifest | {"cells": [cell for cell in manifest["cells"] if counts(manifest, cell)]} for manifest in live]

    def tasks_of(some: list[Record]) -> set[str]:
        return {key for manifest in some for cell in manifest["cells"] for key in cell["tasks"]}

    return Current(runs, tasks_of(manifests) - tasks_of(runs))
