"""One declaration of a setting gives its parsing, range check and help."""

import math
import pkgutil
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from nmfcli.core.errors import InputError, unknown_name_error


@dataclass(frozen=True)
class Param:
    """A setting, with its default and the values that it may take.

    Its type is that of `default`, or `kind` where the default is None. A number must lie between `low` and `high`, and
    may equal them unless that end is open.
    """

    name: str
    default: Any
    help: str = ""
    low: float = 0
    high: float = 1e6
    open_low: bool = False
    open_high: bool = False
    choices: tuple[str, ...] = ()
    pattern: str = ""  # a regular expression for text, with `example` to show for it
    example: str = ""
    kind: type | None = None
    registry: str = ""  # module:NAME of a mapping whose keys are the choices; it is imported only to check a value
    parser: Callable[[str], Any] | None = None  # parses text that no range or pattern describes into a standard form
    version: int = 1  # of a penalty's weight: raise it when its meaning changes. Results at weight 0 stay valid

    @property
    def type(self) -> type:
        return self.kind or type(self.default)

    @property
    def allowed(self) -> str:
        """The values that it may take, in words."""
        if self.parser:
            return "text"
        if self.choices:
            return " or ".join(self.choices)
        if self.type is bool:
            return "true or false"
        if self.type is str:
            return f"text such as {self.example}" if self.example else "text"
        left = "(" if self.open_low else "["
        right = ")" if self.open_high else "]"
        number = "a whole number" if self.type is int else "a number"
        return f"{number} in {left}{self.low:.10g}, {self.high:.10g}{right}"

    def parse(self, value: object) -> Any:
        """Return the checked value, given text from the command line or a value from YAML or Python."""
        if value is None and self.default is None:
            return None
        text = str(value).strip()
        if self.parser:
            return self.parser(text)
        if self.type is bool:
            if text.lower() not in ("true", "false"):
                raise self._refusal(value)
            return text.lower() == "true"
        choices = pkgutil.resolve_name(self.registry) if self.registry else self.choices
        if choices:
            if text.lower() not in choices:
                raise unknown_name_error(self.name, text, choices)
            return text.lower()
        if self.type is str:
            pattern = self.pattern or ".+"
            if value is None or isinstance(value, list | dict) or not re.fullmatch(pattern, text):
                raise self._refusal(value)
            return text
        try:
            number = float(text) + 0.0  # adding zero turns -0.0 into 0.0, which hashes differently
        except ValueError:
            raise self._refusal(value) from None
        if not self._allows_number(number):
            raise self._refusal(value)
        return self.type(number)

    def _allows_number(self, number: float) -> bool:
        if not math.isfinite(number):
            return False
        if self.type is int and not number.is_integer():
            return False
        is_above_low = number > self.low if self.open_low else number >= self.low
        is_below_high = number < self.high if self.open_high else number <= self.high
        return is_above_low and is_below_high

    def _refusal(self, value: object) -> InputError:
        return InputError(f"{self.name} must be {self.allowed}, not {value!r}")


def parse_pair(text: str, what: str) -> tuple[int, int]:
    """Return the two positive whole numbers in text such as 32x32. `what` names the setting in an error."""
    match = re.fullmatch(r"\s*([1-9]\d{0,8})\s*[xX×*]\s*([1-9]\d{0,8})\s*", text)
    if not match:
        raise InputError(f"{what} must be two positive whole numbers joined by x, not {text!r}")
    return int(match[1]), int(match[2])


def _plain_value(text: str) -> Any:
    """Return the number, True, False or None that the text spells, or else the text itself."""
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    return text


def unchecked_param(name: str, default: Any = None) -> Param:
    """Return a parameter of someone else's code, which takes any plain value and is checked there."""
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise InputError(f"a parameter's name has only letters, digits and _, unlike {name!r}")
    return Param(name, default, parser=_plain_value)
