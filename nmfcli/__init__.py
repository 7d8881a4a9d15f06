"""Non-negative matrix factorization: the command `nmf`, and scikit-learn estimators such as `nmfcli.NMF`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nmfcli.core.arrays import unit_rows as unit_rows
    from nmfcli.evaluation.protocols import random_splits as random_splits
    from nmfcli.saved_model import load as load

__version__ = "0.2.0"
_MODULE_OF_FUNCTION = {
    "unit_rows": "nmfcli.core.arrays",
    "random_splits": "nmfcli.evaluation.protocols",
    "load": "nmfcli.saved_model",
}


def __getattr__(name: str) -> Any:
    """Import a function or an estimator on first use, so that the command never waits for scikit-learn."""
    if name in _MODULE_OF_FUNCTION:
        module = importlib.import_module(_MODULE_OF_FUNCTION[name])
        return getattr(module, name)
    if name[:1].isupper():
        from nmfcli.estimators import estimator_named

        estimator = estimator_named(name)
        if estimator:
            return estimator
    raise AttributeError(f"module 'nmfcli' has no attribute {name!r}")


def __dir__() -> list[str]:
    from nmfcli.methods.registry import METHODS

    estimators = [method.estimator for method in METHODS]
    return [*globals(), *_MODULE_OF_FUNCTION, *estimators]
