"""The flags and arguments that several commands share, and the flags that are made from `nmfcli.options`.

Typer takes the value of a declared option as text. The option's declaration converts and checks it later.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from nmfcli.cli import output
from nmfcli.cli.help import topic_of_option
from nmfcli.core.errors import InputError
from nmfcli.options.device import CPU, DEVICE
from nmfcli.options.fitting import FITTING
from nmfcli.options.reading import READING
from nmfcli.options.record import Option, Trait, flag
from nmfcli.options.slurm import SlurmOptions

MAX_JOBS = 4096
DEFAULT_RESULTS = Path("results")
READING_NEW_SAMPLES = [option for option in READING if Trait.TRAINING_ONLY not in option.traits]

CommandFunction = Callable[..., None]
TypedOptions = dict[str, Any]  # the declared options that the user typed, by name and not yet parsed

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]
Quiet = Annotated[
    bool,
    typer.Option(
        "--quiet",
        "-q",
        callback=output.set_quiet,
        help="Print no progress and no notes, only results, warnings and errors.",
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=MAX_JOBS,
        metavar="N",
        help="The number of tasks to run at once. [default: one for each CPU, or for each GPU]",
    ),
]
Force = Annotated[
    bool,
    typer.Option(
        "--force",
        help="Overwrite files that nmf did not write, or that you have edited. An input is never overwritten.",
    ),
]
Debug = Annotated[
    bool, typer.Option("--debug", help="Run the tasks in this process, and open the Python debugger where one fails.")
]
Device = Annotated[
    str | None, typer.Option("--device", metavar=DEVICE.metavar, help=f"{DEVICE.help} [default: {DEVICE.usual}]")
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file that nmf fit wrote.")]
Inputs = Annotated[
    list[str], typer.Argument(metavar="DATA...", help="The samples: files, folders or names of data sets.")
]


def with_options(*groups: Iterable[Option], lists: bool = False) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that gives a command a flag for each of these options.

    The command receives the options that were typed as its first argument, a dict. With `lists`, any of the flags may
    be repeated, which adds to its list of values.
    """
    options = {}
    for group in groups:
        options.update({option.name: option for option in group})

    def decorate(command: CommandFunction) -> CommandFunction:
        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            typed = {}
            for name, option in options.items():
                value = arguments.pop(name)
                if value is not None:
                    typed[name] = _as_in_experiment_file(option, value)
            command(typed, **arguments)

        _, *command_parameters = inspect.signature(command).parameters.values()
        option_parameters = [_parameter_for(option, lists) for option in options.values()]
        return _with_signature(wrapper, command_parameters + option_parameters)

    return decorate


def with_quiet(command: CommandFunction) -> CommandFunction:
    """Return the command with --quiet added. That flag acts through its callback, so the command never sees it."""

    @wraps(command)
    def wrapper(quiet: bool, **arguments: Any) -> None:
        command(**arguments)

    quiet_parameter = inspect.Parameter("quiet", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Quiet)
    return _with_signature(wrapper, [*inspect.signature(command).parameters.values(), quiet_parameter])


def _with_signature(function: Any, parameters: list[inspect.Parameter]) -> CommandFunction:
    """Make a function appear to have these parameters, since Typer makes the flags from a function's signature."""
    function.__signature__ = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return cast(CommandFunction, function)


def _parameter_for(option: Option, is_repeatable: bool) -> inspect.Parameter:
    """Return the function parameter from which Typer makes this option's flag. Its value is None if it isn't typed."""

    def complete(incomplete: str) -> list[str]:
        return _completions(incomplete, option.known_values)

    value_type: Any
    if option.type is bool:
        value_type = bool
        negation = flag(f"no_{option.name}")
        flags = [f"{flag(option.name)}/{negation}"]
        completer = None
    else:
        value_type = list[str] if is_repeatable or Trait.LIST in option.traits else str
        flags = [flag(name) for name in (option.name, *option.aliases)]
        completer = complete

    help_text = option.help_with_choices
    if option.default_text:
        help_text += f" [default: {option.default_text}]"
    typer_option = typer.Option(
        *flags,
        help=help_text,
        metavar=option.placeholder or None,
        autocompletion=completer,
        rich_help_panel=topic_of_option(option),
    )
    annotation = Annotated[value_type | None, typer_option]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _as_in_experiment_file(option: Option, value: Any) -> Any:
    """Return a flag's value in the form that an experiment file has. A repeatable flag's value comes as a list."""
    if option.name in ("set", "grid"):
        return _values_by_parameter(option, value)
    if not isinstance(value, list) or option.name in SlurmOptions.options():
        return value
    value_may_hold_commas = Trait.KEEPS_COMMAS in option.traits and Trait.LIST not in option.traits
    if len(value) > 1 and (value_may_hold_commas or option.name == "data"):
        return value
    return ",".join(value)


def _values_by_parameter(option: Option, assignments: list[str]) -> dict[str, list[str]]:
    """Return the values in texts such as lam=0.1,1 by the name of the parameter."""
    values: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, value_text = assignment.partition("=")
        name = name.strip()
        if not equals or not name:
            raise InputError(f"--{option.name} takes NAME=VALUE, such as lam=0.3, not {assignment!r}")
        values.setdefault(name, []).extend(split_unless_path(value_text))
    return values


def split_unless_path(text: str) -> list[str]:
    """Return the items of a comma-separated list. The name of a file that exists is one item, even with commas."""
    if os.path.exists(text):
        return [text]
    return text.split(",")


def complete_method_name(incomplete: str) -> list[str]:
    """Return the shell's completions for a list of methods."""
    from nmfcli.pipelines.catalogue import BUILT_IN, CONTROLS

    return _completions(incomplete, [method.name for method in (*BUILT_IN, CONTROLS)])


def _completions(incomplete: str, names: Iterable[str]) -> list[str]:
    """Return each way to complete the last item of a comma-separated list with one of the names."""
    before, comma, last = incomplete.rpartition(",")
    return [before + comma + name for name in names if name.startswith(last)]


def available_device(typed: str | None) -> str:
    """Return the name of the device that was typed. Raise if this machine lacks it, before any data is read."""
    from nmfcli.core import devices

    name = DEVICE.parse(typed) or CPU
    devices.expand_name(name)  # raises if there is no such device
    return str(name)


def input_paths(typed: Mapping[str, Any], *data: str) -> list[str]:
    """Return all typed text that may name an input file, so that an output over one is refused before any reading."""
    path_options = [option for option in (*READING, *FITTING) if Trait.PATH in option.traits]
    typed_paths = [typed[option.name] for option in path_options if option.name in typed]
    return [*data, *typed_paths]


def mention_default_data(typed: TypedOptions) -> None:
    """Tell the user which data set is used, if they named none."""
    if "data" not in typed:
        output.message("no --data given, so this uses the embedded digits set")
