"""Giving the parameters in an experiment's `set` and `grid` to the methods and preprocessing steps that have them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.pipelines import catalogue, maps
from nmfcli.pipelines.catalogue import declaration
from nmfcli.runner.layers import Axes
from nmfcli.runner.paths import resolve_source


def params_of_method(method: str, params: Axes, methods: list[str], may_share: bool = False) -> Axes:
    """Return those of the `params`, which were given for all of the `methods`, that apply to this `method`.

    A key is `name`, `method.name` or `step.name`. A bare name must belong to one method only, unless they `may_share`.
    """
    selected = {}
    for key, values in params.items():
        if key in maps.PARAMS:  # a step's parameter goes to every method
            selected[key] = values
            continue
        prefix, _, name = key.rpartition(".")
        step_params = maps.params_in(prefix)
        if step_params:
            raise unknown_name_error("parameter", key, step_params)
        if prefix:
            owner = declaration(prefix).name
            if owner not in methods:
                raise InputError(f"{key} is set, but {owner} is not among the methods")
            owners = [owner]
        else:
            owners = _owners(name, methods, may_share)
        if method in owners:
            selected[name] = values
    return selected


def _owners(name: str, methods: list[str], may_share: bool) -> list[str]:
    """Return the methods that have this parameter. Raise if none has it, or if several do and may not share it.

    A method that takes any parameter counts only if sharing is allowed, or if no method declares this one.
    """
    param_names = {}
    for method in methods:
        param_names[method] = [param.name for param in declaration(method).params]
    owners = [method for method in param_names if name in param_names[method]]
    if may_share or not owners:
        owners += [method for method in param_names if declaration(method).takes_any_param and method not in owners]
    if not owners:
        known_names = sorted(set().union(*param_names.values()))
        raise unknown_name_error(f"parameter of {' or '.join(param_names)}", name, known_names)
    if len(owners) > 1 and not may_share:
        raise InputError(f"{' and '.join(owners)} each have a parameter {name}; say whose, as in {owners[0]}.{name}")
    return owners


def parse_params(method: str, params: Axes, folder: Path) -> Axes:
    """Return each parameter's values once, converted to the declared type and with paths made absolute."""
    declared = declaration(method)
    declared_params = {name: maps.PARAMS.get(name) or declared.param(name) for name in params}
    parsed = {}
    for name, texts in params.items():
        values = [declared_params[name].parse(text) for text in texts]
        parsed[name] = list(dict.fromkeys(values))
    for name in set(catalogue.path_param_names(method, maps.NETWORK.name)) & set(parsed):
        parsed[name] = [resolve_source(text, folder) for text in parsed[name]]
    return parsed


def applicable_params(params: dict[str, Any], method: str, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters without those of the preprocessing steps that the options in `typed` don't ask for."""
    declared = declaration(method)
    makes_maps_itself = bool(getattr(declared, "maps", None))
    step_params = maps.params_in(typed.get("preprocess"), with_maps=not makes_maps_itself)
    method_params = {param.name for param in declared.params}
    applicable = {}
    for name, value in params.items():
        is_passed_on = declared.takes_any_param and name not in maps.PARAMS
        if name in method_params or name in step_params or is_passed_on:
            applicable[name] = value
    return applicable
