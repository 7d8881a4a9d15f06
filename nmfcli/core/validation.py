"""Plain JSON or YAML values as typed records."""

from functools import cache
from typing import Any, TypeVar, cast

from nmfcli.core.errors import InputError

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def validated(kind: type[T], value: Any, problem: str) -> T:
    """A missing field takes its default, and an unknown one is refused. `problem` starts the error's message."""
    from pydantic import ValidationError

    try:
        return cast(T, _adapter(cast(Any, kind)).validate_python(value, extra="forbid"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in first["loc"])
        cause = "unknown key" if first["type"] == "unexpected_keyword_argument" else first["msg"].lower()
        raise InputError(": ".join(filter(None, [problem, place, cause]))) from error
