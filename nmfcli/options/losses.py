"""What `--loss` names."""

import re

from nmfcli.core.errors import InputError, unknown

BETAS = {"frobenius": 2.0, "kl": 1.0, "is": 0.0}
ROBUST = ("huber", "cauchy", "correntropy")
NAMES = (*BETAS, "beta:0.5", *ROBUST)


def loss_name(text: str) -> str:
    """In its one spelling, so that beta:1.0 is kl."""
    name, _, value = text.lower().partition(":")
    if name != "beta" and (name not in (*BETAS, *ROBUST) or value):
        raise unknown("loss", text, NAMES)
    if name != "beta":
        return name
    if not re.fullmatch(r"-?\d*\.?\d+", value) or not -1 <= float(value) <= 3:
        raise InputError(f"a β-divergence needs a β from −1 to 3, as in beta:0.5, not {text!r}")
    return next((own for own, beta in BETAS.items() if beta == float(value)), f"beta:{float(value):g}")


def beta_of(loss: str) -> float:
    """2 for a robust loss too, which is least squares with weights."""
    return 2.0 if loss in ROBUST else BETAS[loss] if loss in BETAS else float(loss.partition(":")[2])
