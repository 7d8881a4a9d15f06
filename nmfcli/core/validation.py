"""Plain JSON or YAML values as typed records."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar, cast

from nmfcli.core.errors import InputError

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def validated(kind: type[T], value: Any, problem: str) -> T:
    """Return `value` as a record of type `kind`, or raise an error whose message starts with `problem`.

    A missing field takes its default, and an unknown one is refused.
    """
    from pydantic import ValidationError

    try:
        return cast(T, _adapter(cast(Any, kind)).validate_python(value, extra="forbid"))
    except ValidationError as error:
        raise InputError(_message(problem, error.errors()[0])) from error


def _message(problem: str, details: Mapping[str, Any]) -> str:
    """Return one of pydantic's errors as "problem: place: cause"."""
    steps = []
    for step in details["loc"]:
        if isinstance(step, int):
            steps.append(f"entry {step + 1}")
        else:
            steps.append(step)
    place = ", ".join(steps)
    cause = "unknown key" if details["type"] == "unexpected_keyword_argument" else details["msg"].lower()
    return ": ".join(part for part in (problem, place, cause) if part)
