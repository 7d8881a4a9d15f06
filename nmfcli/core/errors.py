"""The errors that reach users as one line and an exit code."""

import difflib
import importlib.util
from collections.abc import Iterable

MIN_TYPO_SIMILARITY = 0.75  # difflib's ratio between a mistyped name and the one that was meant
MIN_PREFIX_LENGTH = 3  # fewer letters say too little about the name that was meant


class NmfError(Exception):
    """Work that failed for a known cause (exit code 1)."""


class InputError(NmfError, ValueError):
    """Bad usage or input (exit code 2). The message names the cause and the remedy."""


class Unavailable(InputError):
    """A data set, network or extra that this machine lacks. The message says how to get it."""


class FitError(NmfError, ArithmeticError):
    """A fit that diverged or collapsed, and must not be scored."""


def close_matches(name: str, known: Iterable[str]) -> list[str]:
    """Return a list with the known name that a mistyped `name` most likely means, or an empty list.

    Case and leading dashes are ignored. It tries a swap of two neighbouring letters, then the most similar name, and
    then the only name that begins with `name`.
    """
    by_plain_name = {candidate.lower().lstrip("-"): candidate for candidate in known}
    typed = name.lower().lstrip("-")

    for i in range(len(typed) - 1):
        swapped = typed[:i] + typed[i + 1] + typed[i] + typed[i + 2 :]
        if swapped in by_plain_name:
            return [by_plain_name[swapped]]

    similar = difflib.get_close_matches(typed, by_plain_name, n=1, cutoff=MIN_TYPO_SIMILARITY)
    if similar:
        return [by_plain_name[similar[0]]]

    completions = [candidate for candidate in by_plain_name if candidate.startswith(typed)]
    if len(typed) >= MIN_PREFIX_LENGTH and len(completions) == 1:
        return [by_plain_name[completions[0]]]
    return []


def unknown_name_error(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`. It suggests the nearest name, or else lists them all."""
    names = list(known)
    suggestions = close_matches(str(name), names)
    if suggestions:
        hint = f"Did you mean '{suggestions[0]}'?"
    else:
        choices = ", ".join(names) or "none"
        hint = f"Choose from: {choices}."
    return InputError(f"unknown {kind} {name!r}. {hint}")


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise unless `module` is installed. The message says that `purpose` needs the optional `extra` that brings it."""
    if importlib.util.find_spec(module) is None:
        raise Unavailable(f"{purpose} needs the [{extra}] extra: run pip install '.[{extra}]' in the nmfcli checkout")
