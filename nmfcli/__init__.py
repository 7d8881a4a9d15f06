"""Non-negative matrix factorization: the command `nmf`, and scikit-learn estimators such as `nmfcli.NMF`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nmfcli.estimators import Factorizer

__version__ = "0.1.0"


def __getattr__(name: str) -> "type[Factorizer]":
    """Estimators are made on first use, so that the command never waits for scikit-learn."""
    if name[:1].isupper():
        from nmfcli.estimators import estimator_for
        from nmfcli.methods import registry
        from nmfcli.methods.method import Method

        for methods in (lambda: registry.METHODS, registry.plugins):
            for method in methods():
                if isinstance(method, Method) and method.estimator == name:
                    return estimator_for(method)
    raise AttributeError(f"module 'nmfcli' has no attribute {name!r}")


def __dir__() -> list[str]:
    from nmfcli.methods.registry import METHODS

    return [*globals(), *(method.estimator for method in METHODS)]
