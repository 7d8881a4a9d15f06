"""Help by topic, and the checks on a command line that Typer does not make."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperGroup

from nmfcli.core.errors import InputError, unknown
from nmfcli.options.fitting import FITTING, SUBJECT, ScoringOptions, SolverOptions
from nmfcli.options.protocol import PROTOCOL
from nmfcli.options.reading import READING
from nmfcli.options.record import Option
from nmfcli.options.slurm import SlurmOptions

_OTHERS = {"Solver": SolverOptions.options(), "Codes and classifier": ScoringOptions.options()}
TOPICS: dict[str, tuple[Option, ...]] = {
    "Data and method": (*SUBJECT, *(own for own in FITTING if not any(own.name in some for some in _OTHERS.values()))),
    **{title: tuple(options.values()) for title, options in _OTHERS.items()},
    "Protocol": PROTOCOL,
    "Reading": READING,
    "Slurm": tuple(SlurmOptions.options().values()),
}
COMMAND_TOPICS = {
    "Look around": ("datasets", "methods", "prepare"),
    "One model": ("rank", "fit", "inspect", "transform", "predict", "reconstruct", "saliency"),
    "Compare methods": ("eval", "run", "status", "report"),
}


def topic_of(param: Any) -> str | None:
    """Of a flag that was made from a declaration. A command's own flag of that name has other help."""
    pairs = ((title, own) for title, options in TOPICS.items() for own in options)
    return next(
        (title for title, own in pairs if own.name == param.name and (param.help or "").startswith(own.help)), None
    )


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that takes one value, all but the last would be dropped."""
        for param, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not param.multiple and not getattr(param, "is_flag", False) and not ctx.resilient_parsing:
                raise InputError(f"{max(param.opts, key=len)} is given {count} times, but here it takes one value")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Arguments", *TOPICS, "Other options")}
        for param in self.get_params(ctx):
            title = "Arguments" if param.param_type_name == "argument" else topic_of(param) or "Other options"
            if record := param.get_help_record(ctx):
                sections["Data and method" if param.name == "method" else title].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


class Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands and not args[0].startswith("-") and not ctx.resilient_parsing:
            raise unknown("command", args[0], self.commands)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in COMMAND_TOPICS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(11), self.commands[name].get_short_help_str(110)) for name in names])
