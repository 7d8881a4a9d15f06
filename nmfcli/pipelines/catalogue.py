"""Finds whatever `--method` names, and fits it."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.core.progress import log
from nmfcli.data.dataset import Dataset, Sequences, Videos
from nmfcli.methods import controls, plugins, registry
from nmfcli.methods.fitting import require_portable
from nmfcli.methods.method import Control, Declaration, Method
from nmfcli.methods.outside.transformer import is_class_name
from nmfcli.options.device import CPU
from nmfcli.options.fitting import Recipe
from nmfcli.pipelines import deep_drnmf, maps, matrix, network_methods
from nmfcli.pipelines.base import Fitted, FrontEnd, Pipeline, Seed, Warmer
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
# What `--method controls` names. It is never fitted, but stands for several controls.
CONTROLS = Declaration(
    name="controls",
    title="The standard controls of a protocol and a kind of data",
    objective="none",
    source="docs/comparing.md lists them.",
    encoders=(),
)
CODES_PREFIX = "codes:"  # `--method codes:FILE` names a file of codes that were computed elsewhere


def all_methods() -> tuple[Declaration, ...]:
    """Return the built-in methods and controls, and the methods of installed plug-ins."""
    return BUILT_IN + tuple(plugin.method for plugin in plugins.installed())


def declaration(reference: str) -> Declaration:
    """Return the method that a name, a Python file or a class name refers to.

    Installed plug-ins are looked for last, so they cost other methods no start-up time.
    """
    if reference.lower() == CONTROLS.name:
        return CONTROLS
    if reference.startswith(CODES_PREFIX):
        return _method_for_codes(_name_of_codes(reference.removeprefix(CODES_PREFIX)))
    if plugins.is_file(reference):
        path = Path(os.path.abspath(os.path.expanduser(reference)))
        return _register(plugins.from_file(path))
    built_in = _find_built_in(reference)
    if built_in:
        return built_in
    return _register(_find_plugin(reference))


def _name_of_codes(text: str) -> str:
    """Return a file's name without its folder and its suffix. A name that has been through here stays as it is."""
    without_suffix = re.sub(r"\.\w+(?=$|:)", "", os.path.basename(text))
    return without_suffix.replace(".", "-")


@cache
def _method_for_codes(name: str) -> Control:
    """Return a method that takes samples as they are. A task gives it the file's codes in place of the samples."""
    return replace(controls.RAW, name=CODES_PREFIX + name, title="Codes that were computed elsewhere")


def _has_name(method: Declaration, name: str) -> bool:
    return name == method.name or name in method.aliases


def _find_built_in(name: str) -> Declaration | None:
    name = name.strip().lower().replace("_", "-")
    for method in BUILT_IN:
        if _has_name(method, name):
            return method
    return None


def _find_plugin(reference: str) -> plugins.Plugin:
    """Return the plug-in of this name or class name. Raise if there is none."""
    if reference in plugins.LOADED:
        return plugins.LOADED[reference]
    if is_class_name(reference):
        return plugins.from_class(reference)
    for plugin in plugins.installed():
        if _has_name(plugin.method, reference):
            return plugin
    raise unknown_name_error("method", reference, (method.name for method in all_methods()))


def _register(plugin: plugins.Plugin) -> Declaration:
    """Record the plug-in under its method's name, and return the method. Raise if the name is taken."""
    name = plugin.method.name
    if _find_built_in(name):
        raise _name_clash(plugin, "a built-in method")
    registered = plugins.LOADED.setdefault(name, plugin)
    if registered is not plugin:
        raise _name_clash(plugin, str(registered.file))
    return plugin.method


def _name_clash(plugin: plugins.Plugin, other: str) -> InputError:
    name = plugin.method.name
    return InputError(f"{plugin.file} declares the name {name!r}, and so does {other}; give it a name of its own")


def is_control(method: Declaration) -> bool:
    """Return whether this is a built-in control. An outside transformer or a file of codes is not, despite its type."""
    if isinstance(method, Control):
        return not method.is_outside and not method.name.startswith(CODES_PREFIX)
    return method in (network_methods.CONTROL, CONTROLS)


def can_be_saved(recipe: Recipe) -> bool:
    """Return whether the recipe's model can be written to a file.

    An outside transformer can't, since a model file holds no pickle. Nor can a file of codes, which has no encoder.
    """
    method = declaration(recipe.method)
    return not isinstance(method, Control) or is_control(method)


def require_device_supported(references: Iterable[str], device: str) -> None:
    """Raise if one of these methods can't run on the device. Log those that leave a part of their work to the CPU."""
    if device == CPU:
        return
    for reference in dict.fromkeys(references):
        method = declaration(reference)
        if isinstance(method, Method):
            require_portable(method, device)
        elif is_control(method) or isinstance(method, Control):
            name = f"the control {method.name}" if is_control(method) else method.name
            log.info("%s is fitted on the CPU; only its neighbour search can use %s", name, device)
        elif method is not deep_drnmf.PIPELINE:
            log.info("%s runs its network on the CPU; its factorizations use %s", method.name, device)


def map_step(recipe: Recipe) -> maps.DividedRecipe | None:
    """Return the recipe divided at its map step, or None if neither --preprocess nor the method has such a step."""
    method = declaration(recipe.method)
    implied_step = method.maps if isinstance(method, Pipeline) else None
    return maps.divide_at_map_step(recipe, implied_step)


def takes_negatives(recipe: Recipe) -> bool:
    """Return whether the data may have negative values. It may before a map step, since a map is never negative."""
    return declaration(recipe.method).signed or map_step(recipe) is not None


def path_param_names(method: str, preprocess: str | None) -> list[str]:
    """Return the names of the parameters that may name a file or folder."""
    declared = declaration(method)
    names: list[str] = []
    map_steps = maps.map_steps_in(preprocess)
    if isinstance(declared, Pipeline):
        names += declared.paths
        map_steps += maps.map_steps_in(declared.maps)
    if maps.NETWORK in map_steps:
        names.append(maps.NETWORK.name)
    return names


def fit(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    """Fit any method to any kind of data set."""
    divided = map_step(recipe)
    if divided:
        return divided.fit(_fit_without_map_step, train, seed)
    return _fit_without_map_step(recipe, train, seed)


def _fit_without_map_step(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    method = declaration(recipe.method)
    if recipe.blocks:
        return fit_blocks(_fit_without_map_step, recipe, train, seed)
    if isinstance(method, Pipeline):
        return method.fit(recipe, train, seed)
    assert isinstance(method, Method | Control)
    return FRONT_ENDS[type(train)].fit(method, recipe, train, seed)


def warmers(recipe: Recipe, data: Dataset) -> list[Warmer]:
    """Return the functions that fill the feature cache for this recipe. There are none if it caches no features."""
    method = declaration(recipe.method)
    divided = map_step(recipe)
    if divided and divided.step is maps.NETWORK and divided.is_first:
        return [lambda recipe, data: divided.mapper(data.samples[:, data.layout.pixels])]
    functions = []
    if isinstance(method, Pipeline) and method.warm:
        functions.append(method.warm)
    front_end = FRONT_ENDS[type(data)]
    if front_end.warm:
        functions.append(front_end.warm)
    return functions


def fill_feature_cache(recipe: Recipe, data: Dataset) -> None:
    """Compute, once and with all CPUs, the features that are kept on disk."""
    for warmer in warmers(recipe, data):
        warmer(recipe, data)
