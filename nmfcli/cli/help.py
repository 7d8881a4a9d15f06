"""Help that is arranged by topic, and the checks on a command line that Typer does not make."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperGroup

from nmfcli.core.errors import InputError, unknown_name_error
from nmfcli.options.fitting import DATA_AND_SET, GRID, TUNE, Recipe, ScoringOptions, SolverOptions
from nmfcli.options.protocol import PROTOCOL
from nmfcli.options.reading import READING
from nmfcli.options.record import Option
from nmfcli.options.slurm import SlurmOptions

HELP_WIDTH = 110  # characters
TOPICS: dict[str, tuple[Option, ...]] = {
    "Data and method": (*DATA_AND_SET, *Recipe.options().values(), TUNE, GRID),
    "Solver": tuple(SolverOptions.options().values()),
    "Codes and classifier": tuple(ScoringOptions.options().values()),
    "Protocol": PROTOCOL,
    "Reading": READING,
    "Slurm": tuple(SlurmOptions.options().values()),
}
# The options that most people need. A command's help lists them first, in this order, and not again under their topic.
COMMON_OPTIONS = {
    "fit": "--data --method --rank -o --plot --set --loss --preprocess --restarts --labels --missing --seed",
    "eval": "--data --method --rank --set --task --repeats --train --split --labels --groups --tune --out",
    "rank": "--data --method --rank -o --restarts --loss --preprocess --missing",
}
COMMAND_TOPICS = {
    "Look around": ("datasets", "methods", "prepare"),
    "One model": ("rank", "fit", "inspect", "transform", "predict", "reconstruct", "saliency"),
    "Compare methods": ("eval", "run", "status", "report"),
}


def topic_of(param: Any) -> str | None:
    """Return the topic of a flag that was made from a declared option, and None for a flag that a command adds."""
    topic: str | None = param.rich_help_panel
    return topic


def topic_of_option(option: Option) -> str:
    """Return the title under which help lists a declared option."""
    for title, options in TOPICS.items():
        if any(listed.name == option.name for listed in options):
            return title
    raise KeyError(f"the option {option.name} is in no topic")


def _section_of(param: Any) -> str:
    """Return the title of the section of a command's help that lists this flag or argument."""
    if param.param_type_name == "argument":
        return "Arguments"
    if param.name == "method":
        return "Data and method"
    return topic_of(param) or "Other options"


class Command(TyperCommand):
    """A command, such as `nmf fit`, whose help lists its common options first and the others by topic."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments, but raise if an option that takes one value is repeated. Typer would keep the last."""
        _, _, typed_params = self.make_parser(ctx).parse_args(list(args))
        is_completing = ctx.resilient_parsing
        for param, count in Counter(typed_params).items():
            may_repeat = param.multiple or getattr(param, "is_flag", False)
            if count > 1 and not may_repeat and not is_completing:
                long_flag = max(param.opts, key=len)
                raise InputError(f"{long_flag} is given {count} times, but here it takes one value")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, params in self._params_by_section(ctx).items():
            entries = [param.get_help_record(ctx) for param in params if not param.hidden]
            if entries:
                with formatter.section(title):
                    formatter.write_dl(entries)

    def _params_by_section(self, ctx: Any) -> dict[str, list[Any]]:
        """Return the flags and arguments by the title of the one section of help that lists each."""
        params = self.get_params(ctx)
        common_params = []
        for flag in COMMON_OPTIONS.get(self.name or "", "").split():
            common_params += [param for param in params if flag in param.opts]

        sections: dict[str, list[Any]] = {"Arguments": [], "Common options": common_params}
        for title in (*TOPICS, "Other options"):
            sections[title] = []
        for param in params:
            if param not in common_params:
                sections[_section_of(param)].append(param)
        return sections


class CommandGroup(TyperGroup):
    """The command `nmf` itself, whose help lists the commands by topic."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Find the command that was typed. If there is none, raise an error that suggests the nearest."""
        name = args[0]
        is_completing = ctx.resilient_parsing
        if name not in self.commands and not name.startswith("-") and not is_completing:
            raise unknown_name_error("command", name, self.commands)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        name_width = max(len(name) for name in self.commands)  # so that all sections are aligned
        for title, names in COMMAND_TOPICS.items():
            entries = []
            for name in names:
                summary = self.commands[name].get_short_help_str(HELP_WIDTH)
                entries.append((name.ljust(name_width), summary))
            with formatter.section(title):
                formatter.write_dl(entries)
