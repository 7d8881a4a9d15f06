"""Every matrix method and control: the built-in ones, and those of other packages."""

from functools import cache

from nmfcli.core.errors import InputError
from nmfcli.methods import (
    cf,
    controls,
    deep_semi_nmf,
    dmnmf,
    dnmf,
    drnmf,
    dsnmf,
    gnmf,
    kl_nmf,
    l21_nmf,
    lwnmf,
    ndmf,
    nedmf,
    nmf,
    semi_nmf,
)
from nmfcli.methods.method import Control, Method

ENTRY_POINTS = "nmfcli.methods"
METHODS = (
    nmf.METHOD,
    kl_nmf.METHOD,
    gnmf.METHOD,
    dsnmf.METHOD,
    dsnmf.L1_METHOD,
    nedmf.METHOD,
    drnmf.METHOD,
    lwnmf.METHOD,
    dmnmf.METHOD,
    dmnmf.DEEP_METHOD,
    ndmf.METHOD,
    dnmf.METHOD,
    l21_nmf.METHOD,
    cf.METHOD,
    semi_nmf.METHOD,
    deep_semi_nmf.METHOD,
)
CONTROLS = (controls.RAW, controls.PCA, controls.LDA, controls.RIDGE)


@cache
def plugins() -> tuple[Method | Control, ...]:
    """The declarations that installed packages list under the entry point group `nmfcli.methods`."""
    from importlib.metadata import entry_points

    found = []
    for point in entry_points(group=ENTRY_POINTS):
        try:
            declaration = point.load()
        except Exception as error:
            raise InputError(f"the method plug-in {point.value} does not load: {error!r}") from error
        if not isinstance(declaration, Method | Control):
            raise InputError(f"the method plug-in {point.value} is not a Method or a Control")
        found.append(declaration)
    return tuple(found)
