"""Reads the components that --basis and --init name, and takes them through a fit's steps."""

from dataclasses import replace

from nmfcli.core.arrays import Array
from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.data.dataset import Dataset, Layout
from nmfcli.learners.units import Units
from nmfcli.methods.guide import Guide, require_components, require_guidable
from nmfcli.methods.method import Declaration
from nmfcli.options.fitting import INITS, Recipe


def read_named_components(text: str, layout: Layout) -> tuple[Array, tuple[str, ...]]:
    """Return a file's components over the layout's features, and their names, which are empty if it has none."""
    from nmfcli.data.companion_files import read_components

    table = read_components(text, layout.features, layout.feature_names, "features")
    names = table.sample_names
    if not names:
        names = ("",) * len(table)
    return table.samples, names


def read_guide(method: Declaration, basis_file: str | None, init: str, data: Dataset) -> Guide | None:
    """Return the components in the files of --basis and --init, or None if there are none.

    `init` may be a file, or the name of a start.
    """
    from nmfcli.reading.lists import located

    is_init_file = init not in INITS
    if is_init_file and not located(init):
        raise unknown_name_error("init or file", init, INITS)
    guide = Guide()
    if basis_file:
        require_guidable(method, "--basis")
        rows, names = _checked_components(basis_file, data)
        guide = replace(guide, known=rows, names=names)
    if init and is_init_file:
        require_guidable(method, "a file to start from")
        rows, names = _checked_components(init, data)
        guide = replace(guide, basis=rows, names=guide.names + names)
    if not guide.count:
        return None
    return guide


def _checked_components(file: str, data: Dataset) -> tuple[Array, tuple[str, ...]]:
    """Return a file's components and their names. Raise unless they can be a basis of this data."""
    if not data.layout.features:
        raise InputError(f"given components are for matrices and images, not for {data.kind}")
    rows, names = data.once(("components", file), lambda: read_named_components(file, data.layout))
    require_components(rows, file)
    return rows, names


def require_guide_allowed(recipe: Recipe, has_maps: bool) -> None:
    """Raise if the recipe changes the samples so that the given components would no longer mean what they do."""
    if recipe.blocks or has_maps:
        raise InputError(
            "the components of --basis or --init cover whole samples, so they can't be used with --blocks or with "
            "local or network features"
        )
    step_names = (recipe.preprocess or "").split("+")
    if recipe.basis and (recipe.shift or "log1p" in step_names):
        change = "--negatives shift" if recipe.shift else "log1p"
        raise InputError(
            f"the components of --basis add up to the samples as they are, and not after {change}; leave out {change}"
        )


def through_steps(guide: Guide, units: Units) -> Guide:
    """Return the guide as a fit sees it after these steps."""
    rows = units.for_fit(guide.rows)
    require_components(rows, "--basis or --init, over the features that --preprocess keeps,")
    return guide.with_rows(rows)
