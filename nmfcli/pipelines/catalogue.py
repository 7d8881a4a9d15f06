"""All that `--method` names, and the one way to fit any of it."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from nmfcli.core.errors import InputError, unknown
from nmfcli.core.progress import log
from nmfcli.data.dataset import Dataset, Sequences, Videos
from nmfcli.methods import controls, plugins, registry
from nmfcli.methods.fitting import require_portable
from nmfcli.methods.method import Control, Declaration, Method
from nmfcli.methods.outside.transformer import is_class_name
from nmfcli.options.device import CPU
from nmfcli.options.fitting import Recipe
from nmfcli.pipelines import deep_drnmf, maps, matrix, network_methods
from nmfcli.pipelines.base import Fitted, FrontEnd, Pipeline, Seed
from nmfcli.pipelines.blocks import fit_blocks
from nmfcli.pipelines.video import clips, ptl_ltm

BUILT_IN: tuple[Declaration, ...] = (
    *registry.METHODS,
    deep_drnmf.PIPELINE,
    network_methods.PIPELINE,
    ptl_ltm.PIPELINE,
    *registry.CONTROLS,
    network_methods.CONTROL,
)
FRONT_ENDS: dict[type[Dataset], FrontEnd] = {Dataset: matrix.FRONT_END, Sequences: clips.SEQUENCES, Videos: clips.VIDEO}


CONTROLS = Declaration(
    name="controls",
    title="The standard controls of a protocol and a kind of data",
    objective="none",
    source="docs/comparing.md lists them.",
    encoders=(),
)
CODES = "codes:"  # before the file of codes that were computed elsewhere


def _name_of_codes(text: str) -> str:
    """Return a file's name without its folder and its suffix. A name that has been through here stays as it is."""
    return re.sub(r"\.\w+(?=$|:)", "", os.path.basename(text)).replace(".", "-")


@cache
def _given_codes(name: str) -> Control:
    """Return the method that takes samples as they are. A task gives it the codes in their place."""
    return replace(controls.RAW, name=CODES + name, title="Codes that were computed elsewhere")


def everything() -> tuple[Declaration, ...]:
    return BUILT_IN + tuple(plugin.method for plugin in plugins.installed())


def _built_in(name: str) -> Declaration | None:
    wanted = name.strip().lower().replace("_", "-")
    return next((found for found in BUILT_IN if wanted in (found.name, *found.aliases)), None)


def declaration(reference: str) -> Declaration:
    """By its name or its file. Plug-ins are looked for last, so they cost other methods no start-up time."""
    if reference.lower() == CONTROLS.name:
        return CONTROLS
    if reference.startswith(CODES):
        return _given_codes(_name_of_codes(reference.removeprefix(CODES)))
    if plugins.is_file(reference):
        plugin = plugins.from_file(Path(os.path.abspath(os.path.expanduser(reference))))
    elif found := _built_in(reference):
        return found
    elif reference in plugins.LOADED:
        plugin = plugins.LOADED[reference]
    elif is_class_name(reference):
        plugin = plugins.from_class(reference)
    elif named := [own for own in plugins.installed() if reference in (own.method.name, *own.method.aliases)]:
        plugin = named[0]
    else:
        raise unknown("method", reference, (found.name for found in everything()))
    name = plugin.method.name
    if _built_in(name) or plugins.LOADED.setdefault(name, plugin) is not plugin:
        other = "a built-in method" if _built_in(name) else plugins.LOADED[name].file
        raise InputError(f"{plugin.file} declares the name {name!r}, and so does {other}; give it a name of its own")
    return plugin.method


def is_control(method: Declaration) -> bool:
    if isinstance(method, Control):
        return not method.is_outside and not method.name.startswith(CODES)
    return method in (network_methods.CONTROL, CONTROLS)


def can_be_saved(recipe: Recipe) -> bool:
    """A model file holds no pickle, and so no transformer of someone else's. Given codes have no encoder."""
    method = declaration(recipe.method)
    return not isinstance(method, Control) or is_control(method)


def require_device_taken(references: Iterable[str], device: str) -> None:
    """Raise if one of these methods can't run on the device. Name those that leave a part of their work to the CPU."""
    if device == CPU:
        return
    for method in map(declaration, dict.fromkeys(references)):
        if isinstance(method, Method):
            require_portable(method, device)
        elif is_control(method) or isinstance(method, Control):
            name = f"the control {method.name}" if is_control(method) else method.name
            log.info("%s is fitted on the CPU; only its neighbour search can use %s", name, device)
        elif method is not deep_drnmf.PIPELINE:
            log.info("%s runs its network on the CPU; its factorizations use %s", method.name, device)


def map_step(recipe: Recipe) -> maps.Divided | None:
    return maps.divided(recipe, getattr(declaration(recipe.method), "maps", None))


def takes_negatives(recipe: Recipe) -> bool:
    """A map is non-negative, whatever its image."""
    return declaration(recipe.method).signed or map_step(recipe) is not None


def paths(method: str, preprocess: str | None) -> list[str]:
    """The parameters that may name a file or folder."""
    found = declaration(method)
    on_network = maps.NETWORK in maps.steps_in(f"{preprocess}+{getattr(found, 'maps', None)}")
    return [*getattr(found, "paths", ()), *[maps.NETWORK.name] * on_network]


def fit(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    return step.fit(_fit, train, seed) if (step := map_step(recipe)) else _fit(recipe, train, seed)


def _fit(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    method = declaration(recipe.method)
    if recipe.blocks:
        return fit_blocks(_fit, recipe, train, seed)
    if isinstance(method, Pipeline):
        return method.fit(recipe, train, seed)
    assert isinstance(method, Method | Control)
    return FRONT_ENDS[type(train)].fit(method, recipe, train, seed)


def warmers(recipe: Recipe, data: Dataset) -> list[Callable[[Recipe, Dataset], object]]:
    method, step = declaration(recipe.method), map_step(recipe)
    if step and step.step is maps.NETWORK and step.is_first:
        return [lambda recipe, data: step.mapper(data.samples[:, data.layout.pixels])]
    return list(filter(None, [method.warm if isinstance(method, Pipeline) else None, FRONT_ENDS[type(data)].warm]))


def warm(recipe: Recipe, data: Dataset) -> None:
    """Compute, once and with all CPUs, the features that are kept on disk."""
    for warmer in warmers(recipe, data):
        warmer(recipe, data)
