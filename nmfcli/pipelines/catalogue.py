"""All that `--method` names, and the one way to fit any of it."""

from nmfcli.core.errors import unknown
from nmfcli.data.dataset import Dataset
from nmfcli.methods import registry
from nmfcli.methods.method import Control, Declaration, Method
from nmfcli.pipelines import actions, clips, deep_drnmf, network
from nmfcli.pipelines.blocks import crop, fit_blocks, regions
from nmfcli.pipelines.matrix import fit_matrix
from nmfcli.pipelines.parts import Fitted, Pipeline, Recipe, Seed

BUILT_IN: tuple[Declaration, ...] = (
    *registry.METHODS,
    deep_drnmf.PIPELINE,
    network.PIPELINE,
    actions.PIPELINE,
    *registry.CONTROLS,
    network.CONTROL,
)


def everything() -> tuple[Declaration, ...]:
    return BUILT_IN + registry.plugins()


def declaration(name: str) -> Declaration:
    """Plug-ins are looked for only if no built-in method has the name, so they cost others no start-up time."""
    wanted = name.strip().lower().replace("_", "-")
    for found in BUILT_IN:
        if wanted in (found.name, *found.aliases):
            return found
    for found in registry.plugins():
        if name in (found.name, *found.aliases):
            return found
    raise unknown("method", name, (found.name for found in everything()))


def is_control(method: Declaration) -> bool:
    return isinstance(method, Control) or method is network.CONTROL


def fit(recipe: Recipe, train: Dataset, seed: Seed) -> Fitted:
    method = declaration(recipe.method)
    if recipe.blocks:
        return fit_blocks(fit, recipe, train, seed)
    if isinstance(method, Pipeline):
        return method.fit(recipe, train, seed)
    assert isinstance(method, Method | Control)
    return (clips.fit_clips if train.clips else fit_matrix)(method, recipe, train, seed)


def has_features(recipe: Recipe, data: Dataset) -> bool:
    method = declaration(recipe.method)
    return bool(data.clips or (isinstance(method, Pipeline) and method.warm))


def warm(recipe: Recipe, data: Dataset) -> None:
    """Compute, once and with all CPUs, the features that involve no fitting."""
    method = declaration(recipe.method)
    if isinstance(method, Pipeline) and method.warm:
        for part in [crop(data, region) for region in regions(data.layout, recipe.blocks)] if recipe.blocks else [data]:
            method.warm(recipe, part)
    if data.clips:
        clips.describe(data, recipe.saliency)
