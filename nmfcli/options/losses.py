"""The names that `--loss` takes. The losses themselves are in `solvers/losses.py`."""

import pkgutil
import re

from nmfcli.core.errors import InputError, unknown_name_error

BETAS = {"frobenius": 2.0, "kl": 1.0, "is": 0.0}  # the β-divergences that have a name
LOSS_REGISTRY = "nmfcli.solvers.losses:LOSS_NAMES"  # imported only to check a name, so help needs no NumPy
MIN_BETA = -1
MAX_BETA = 3


def loss_name(text: str) -> str:
    """Return the standard spelling of a loss, such as kl for beta:1.0. Raise if the text names no loss."""
    name, _, beta_text = text.lower().partition(":")
    if name != "beta":
        names = pkgutil.resolve_name(LOSS_REGISTRY)
        if beta_text or name not in names:
            raise unknown_name_error("loss", text, names)
        return name
    if not re.fullmatch(r"-?\d*\.?\d+", beta_text) or not MIN_BETA <= float(beta_text) <= MAX_BETA:
        raise InputError(f"a β-divergence needs a β from −1 to 3, as in beta:0.5, not {text!r}")
    beta = float(beta_text)
    for known_name, known_beta in BETAS.items():
        if beta == known_beta:
            return known_name
    return f"beta:{beta:g}"
