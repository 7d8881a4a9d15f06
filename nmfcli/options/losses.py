"""The names that `--loss` takes. The losses themselves are in `solvers/losses.py`."""

import pkgutil
import re

from nmfcli.core.errors import InputError, unknown

BETAS = {"frobenius": 2.0, "kl": 1.0, "is": 0.0}  # the β-divergences that have a name
LOSS_REGISTRY = "nmfcli.solvers.losses:LOSS_NAMES"  # imported only to check a name, so help needs no NumPy
MIN_BETA = -1
MAX_BETA = 3


def loss_name(text: str) -> str:
    """Return the one spelling of a loss, so that beta:1.0 is kl."""
    name, _, value = text.lower().partition(":")
    if name != "beta":
        names = pkgutil.resolve_name(LOSS_REGISTRY)
        if value or name not in names:
            raise unknown("loss", text, names)
        return name
    if not re.fullmatch(r"-?\d*\.?\d+", value) or not MIN_BETA <= float(value) <= MAX_BETA:
        raise InputError(f"a β-divergence needs a β from −1 to 3, as in beta:0.5, not {text!r}")
    for known_name, beta in BETAS.items():
        if beta == float(value):
            return known_name
    return f"beta:{float(value):g}"
