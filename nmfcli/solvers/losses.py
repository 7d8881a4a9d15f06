"""The losses, by the name that a method declares."""

from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.kullback_leibler import KullbackLeibler
from nmfcli.solvers.objective import Loss

LOSSES: dict[str, type[Loss]] = {"frobenius": Frobenius, "kl": KullbackLeibler}
