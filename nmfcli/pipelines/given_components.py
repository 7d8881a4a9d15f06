"""Reads the components that --basis and --init name, and takes them through a fit's steps."""

from dataclasses import replace
from functools import partial

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, unknown
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.learners.units import Units
from nmfcli.methods.guide import Guide, require_components, require_guidable
from nmfcli.methods.method import Declaration
from nmfcli.options.fitting import INITS, Recipe


def named_components(text: str, layout: Layout) -> tuple[Array, tuple[str, ...]]:
    """Return a file's components over the layout's features, and their names, which are empty if it has none."""
    from nmfcli.data.companion_files import read_components

    table = read_components(text, layout.features, layout.feature_names, "features")
    return table.samples, table.sample_names or ("",) * len(table)


def guide_of(method: Declaration, basis_file: str | None, init: str, data: Dataset) -> Guide | None:
    """Return what the files give, or None if there are none. `init` may be a file, or the name of a start."""
    from nmfcli.reading.lists import located

    if init not in INITS and not located(init):
        raise unknown("init or file", init, INITS)
    files = {"known": basis_file, "basis": None if init in INITS else init}
    guide = Guide()
    for role, text in files.items():
        if not text:
            continue
        require_guidable(method, "--basis" if role == "known" else "a file to start from")
        if not data.layout.features:
            raise InputError(f"given components are for matrices and images, not for {data.kind}")
        rows, names = data.once(("components", text), partial(named_components, text, data.layout))
        require_components(rows, text)
        guide = replace(guide, names=guide.names + names, **{role: rows})
    return guide if guide.count else None


def require_guide_taken(recipe: Recipe, has_maps: bool) -> None:
    """Raise if the recipe changes the samples so that the given components would no longer mean what they do."""
    if recipe.blocks or has_maps:
        raise InputError("given components lie over whole samples, so they can't go with --blocks or image features")
    if recipe.basis and (recipe.shift or "log1p" in (recipe.preprocess or "").split("+")):
        change = "--negatives shift" if recipe.shift else "log1p"
        raise InputError(f"known components add up to the samples as they are, and not after {change}; leave that out")


def through_steps(guide: Guide, units: Units) -> Guide:
    """Return the guide as a fit sees it after these steps."""
    rows = units.for_fit(guide.rows)
    require_components(rows, "those that are given, over the features that are kept,")
    return guide.with_rows(rows)
