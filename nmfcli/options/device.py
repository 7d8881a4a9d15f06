"""The option `--device`. Like `--jobs`, it says how a task runs and not what it is, so it is not hashed."""

import re

from nmfcli.core.errors import InputError
from nmfcli.options.record import Option, Trait

CPU = "cpu"


def device_name(text: str) -> str:
    """Return a device's name in lower case. Raise if the text names no device."""
    name = text.lower()
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d{0,2}))?", name):
        raise InputError(f"device must be cpu, cuda, cuda:N or mps, not {text!r}")
    return name


DEVICE = Option(
    "device",
    None,
    "The device that fits models, encodes samples and searches for neighbours. A GPU needs PyTorch.",
    kind=str,
    parser=device_name,
    metavar="cpu|cuda|cuda:N|mps",
    usual=CPU,
    traits=Trait.UNHASHED | Trait.KEEPS_COMMAS,
)
