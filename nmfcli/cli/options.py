"""Flags from the options' declarations. They are taken as text, which the declarations convert and check."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from nmfcli.core.errors import InputError
from nmfcli.options.reading import ReadOptions
from nmfcli.options.record import Option, Trait, flag
from nmfcli.options.slurm import SlurmOptions

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Jobs = Annotated[int | None, typer.Option(min=1, max=4096, metavar="N", help="Workers. [default: the CPUs allowed]")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that nmf did not write; never an input.")]
Debug = Annotated[bool, typer.Option("--debug", help="Run tasks in this process, and open pdb where one fails.")]
Options = dict[str, Any]


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that takes one value, all but the last would be dropped."""
        for param, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not param.multiple and not getattr(param, "is_flag", False):
                raise InputError(f"{max(param.opts, key=len)} is given {count} times, but here it takes one value")
        return super().parse_args(ctx, args)


def _parameter(option: Option, lists: bool) -> inspect.Parameter:
    names = [flag(name) for name in (option.name, *option.aliases)]
    kind = bool if option.type is bool else list[str] if lists or Trait.LIST in option.traits else str
    declared = typer.Option(
        *([f"{names[0]}/{flag(f'no_{option.name}')}"] if kind is bool else names),
        help=option.help + (f" [default: {option.usual_text}]" if option.usual_text else ""),
        metavar=option.placeholder or None,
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
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {item.name: item.annotation for item in parameters}
        return wrapper

    return decorate


def typed_paths(typed: Mapping[str, Any], *data: str) -> list[str]:
    """What may name an input file, so that an output over one is refused before anything is read."""
    return [*data, *(typed[name] for name in ReadOptions.options(Trait.PATH) if name in typed)]


def _joined(option: Option, given: Any) -> Any:
    """All the times that an option was given, as the value that an experiment file would have."""
    if option.name == "set":
        params: dict[str, list[str]] = {}
        for name, equals, value in (text.partition("=") for text in given):
            if not equals or not name.strip():
                raise InputError(f"--set takes NAME=VALUE, such as --set lam=0.3, not {name + equals + value!r}")
            params.setdefault(name.strip(), []).extend([value] if os.path.exists(value) else value.split(","))
        return params
    if not isinstance(given, list) or option.name in SlurmOptions.options():
        return given
    apart = option.traits & (Trait.WHOLE | Trait.LIST) == Trait.WHOLE or option.name == "data"
    return given if apart and given[1:] else ",".join(given)
