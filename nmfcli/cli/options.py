"""Flags from the options' declarations. They are taken as text, which the declarations convert and check."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer

from nmfcli.core.errors import InputError
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import Option, Trait, flag

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Jobs = Annotated[int | None, typer.Option(min=1, max=4096, metavar="N", help="Workers. [default: the CPUs allowed]")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that nmf did not write; never an input.")]
Debug = Annotated[bool, typer.Option("--debug", help="Run tasks in this process, and open pdb where one fails.")]
Options = dict[str, Any]


def _parameter(option: Option) -> inspect.Parameter:
    names = [flag(name) for name in (option.name, *option.aliases)]
    kind = bool if option.type is bool else list[str] if Trait.LIST in option.traits else str
    declared = typer.Option(
        *([f"{names[0]}/{flag(f'no_{option.name}')}"] if kind is bool else names),
        help=option.help + (f" [default: {option.usual_text}]" if option.usual_text else ""),
        metavar=option.placeholder or None,
    )
    annotation = Annotated[kind | None, declared]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_options(*groups: Iterable[Option]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. It receives those that were typed as its first argument, a dict."""
    shared = {option.name: option for group in groups for option in group}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapper(**values: Any) -> None:
            typed = {name: value for name in shared if (value := values.pop(name)) is not None}
            typed |= {name: ",".join(typed[name]) for name in ReadOptions.options(Trait.LIST) if name in typed}
            if "set" in typed:
                typed["set"] = dict(map(_assignment, typed["set"]))
            command(typed, **values)

        parameters = [*inspect.signature(command).parameters.values(), *map(_parameter, shared.values())][1:]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {item.name: item.annotation for item in parameters}
        return wrapper

    return decorate


def typed_paths(typed: Mapping[str, Any], *data: str) -> list[str]:
    """What may name an input file, so that an output over one is refused before anything is read."""
    return [*data, *(typed[name] for name in ReadOptions.options(Trait.PATH) if name in typed)]


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise InputError(f"--set takes NAME=VALUE, such as --set lam=0.3, not {text!r}")
    return name.strip(), value
