"""Non-negative matrix factorization: the command `nmf`, and scikit-learn estimators such as `nmfcli.NMF`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nmfcli.core.arrays import unit_rows as unit_rows
    from nmfcli.evaluation.protocols import random_splits as random_splits
    from nmfcli.saved_model import load as load

__version__ = "0.2.0"
_FUNCTIONS = {
    "unit_rows": "nmfcli.core.arrays",
    "random_splits": "nmfcli.evaluation.protocols",
    "load": "nmfcli.saved_model",
}


def __getattr__(name: str) -> Any:
    """Everything is imported on first use, so that the command never waits for scikit-learn."""
    if name in _FUNCTIONS:
        return getattr(importlib.import_module(_FUNCTIONS[name]), name)
    if name[:1].isupper():
        from nmfcli.estimators import estimator_named

        if found := estimator_named(name):
            return found
    raise AttributeError(f"module 'nmfcli' has no attribute {name!r}")


def __dir__() -> list[str]:
    from nmfcli.methods.registry import METHODS

    return [*globals(), *_FUNCTIONS, *(method.estimator for method in METHODS)]
