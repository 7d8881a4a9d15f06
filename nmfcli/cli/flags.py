"""Flags from the options' declarations. They are taken as text, which the declarations convert and check."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Annotated, Any, cast

import typer

from nmfcli.cli import output
from nmfcli.core.errors import InputError
from nmfcli.options.device import CPU, DEVICE
from nmfcli.options.fitting import FITTING
from nmfcli.options.reading import READING
from nmfcli.options.record import Option, Trait, flag
from nmfcli.options.slurm import SlurmOptions

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, max=4096, metavar="N", help="Workers. [default: one for each CPU, or GPU]")
]
Force = Annotated[bool, typer.Option("--force", help="Replace your own files and edited outputs; never an input.")]
Debug = Annotated[bool, typer.Option("--debug", help="Run tasks in this process, and open pdb where one fails.")]
Device = Annotated[
    str | None, typer.Option("--device", metavar=DEVICE.metavar, help=f"{DEVICE.help} [default: {DEVICE.usual}]")
]
Options = dict[str, Any]


Quiet = Annotated[bool, typer.Option("--quiet", "-q", callback=output.be_quiet, help="Print no progress and no notes.")]


def with_quiet(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def wrapper(quiet: bool, **values: Any) -> None:
        command(**values)

    added = inspect.Parameter("quiet", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Quiet)
    return _with_parameters(wrapper, [*inspect.signature(command).parameters.values(), added])


def _with_parameters(function: Any, parameters: list[inspect.Parameter]) -> Callable[..., None]:
    function.__signature__ = inspect.Signature(parameters)
    function.__annotations__ = {item.name: item.annotation for item in parameters}
    return cast(Callable[..., None], function)


def available_device(typed: str | None) -> str:
    """Return the name of the device that was typed. Raise if this machine lacks it, before any data is read."""
    from nmfcli.core import devices

    name = DEVICE.parse(typed) or CPU
    devices.names_of(name)
    return str(name)


def method_names(incomplete: str) -> list[str]:
    from nmfcli.pipelines.catalogue import BUILT_IN, CONTROLS

    return _completed(incomplete, [method.name for method in (*BUILT_IN, CONTROLS)])


def _completed(incomplete: str, names: Iterable[str]) -> list[str]:
    """The last item of a list."""
    before, comma, last = incomplete.rpartition(",")
    return [before + comma + name for name in names if name.startswith(last)]


def _parameter(option: Option, lists: bool) -> inspect.Parameter:
    names = [flag(name) for name in (option.name, *option.aliases)]
    kind = bool if option.type is bool else list[str] if lists or Trait.LIST in option.traits else str
    declared = typer.Option(
        *([f"{names[0]}/{flag(f'no_{option.name}')}"] if kind is bool else names),
        help=option.described + (f" [default: {option.usual_text}]" if option.usual_text else ""),
        metavar=option.placeholder or None,
        autocompletion=(lambda incomplete: _completed(incomplete, option.offered)) if kind is not bool else None,
    )
    annotation = Annotated[kind | None, declared]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_options(
    *groups: Iterable[Option], lists: bool = False
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. It receives those that were typed as its first argument, a dict.

    With `lists`, a repeated option adds to its list.
    """
    shared = {option.name: option for group in groups for option in group}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapper(**values: Any) -> None:
            typed = {name: value for name in shared if (value := values.pop(name)) is not None}
            command({name: _joined(shared[name], value) for name, value in typed.items()}, **values)

        parameters = [
            *inspect.signature(command).parameters.values(),
            *(_parameter(own, lists) for own in shared.values()),
        ][1:]
        return _with_parameters(wrapper, parameters)

    return decorate


def typed_paths(typed: Mapping[str, Any], *data: str) -> list[str]:
    """What may name an input file, so that an output over one is refused before anything is read."""
    options = [option for option in (*READING, *FITTING) if Trait.PATH in option.traits]
    return [*data, *(typed[option.name] for option in options if option.name in typed)]


def _joined(option: Option, given: Any) -> Any:
    """All the times that an option was given, as the value that an experiment file would have."""
    if option.name in ("set", "grid"):
        params: dict[str, list[str]] = {}
        for name, equals, value in (text.partition("=") for text in given):
            if not equals or not name.strip():
                raise InputError(f"--{option.name} takes NAME=VALUE, such as lam=0.3, not {name + equals + value!r}")
            params.setdefault(name.strip(), []).extend([value] if os.path.exists(value) else value.split(","))
        return params
    if not isinstance(given, list) or option.name in SlurmOptions.options():
        return given
    apart = option.traits & (Trait.WHOLE | Trait.LIST) == Trait.WHOLE or option.name == "data"
    return given if apart and given[1:] else ",".join(given)
