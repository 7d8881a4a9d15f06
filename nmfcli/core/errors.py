"""The errors that reach users as one line and an exit code."""

import difflib
import importlib.util
from collections.abc import Iterable


class NmfError(Exception):
    """Work that failed for a known cause (exit code 1)."""


class InputError(NmfError, ValueError):
    """Bad usage or input (exit code 2). The message names the cause and the remedy."""


class Unavailable(InputError):
    """A data set, network or extra that this machine lacks. The message says how to get it."""


class FitError(NmfError, ArithmeticError):
    """A fit that diverged or collapsed, and must not be scored."""


def near(name: str, known: Iterable[str]) -> list[str]:
    """The one that `name` is a slip for, if any: three quarters alike, with two letters swapped, or the only one
    that begins so."""
    plain, typed = {own.lower().lstrip("-"): own for own in known}, name.lower().lstrip("-")
    longer = [own for own in plain if own.startswith(typed) and len(typed) > 2]
    swaps = (typed[:i] + typed[i + 1] + typed[i] + typed[i + 2 :] for i in range(len(typed) - 1))
    close = [own for own in swaps if own in plain][:1] or difflib.get_close_matches(typed, plain, 1, 0.75)
    return [plain[own] for own in close or longer * (len(longer) == 1)]


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one or else the whole list."""
    names = list(known)
    close = near(str(name), names)
    hint = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names) or 'none'}."
    return InputError(f"unknown {kind} {name!r}. {hint}")


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Refuse `purpose` unless `module`, which the optional `extra` brings, is installed."""
    if importlib.util.find_spec(module) is None:
        raise Unavailable(f"{purpose} needs the [{extra}] extra: run pip install '.[{extra}]' in the nmfcli checkout")
