"""The software and hardware behind a result."""

import platform
import sys
from functools import cache
from pathlib import Path

import numpy as np

from nmfcli import __version__
from nmfcli.core import devices
from nmfcli.solvers.sweeps import kind_of_sweep

LIBRARIES = ("scipy", "sklearn", "torch", "cv2")


@cache
def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().split("\n\n")[0].splitlines() if info.exists() else []
    facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    family = f", family {facts['cpu family']}" if "cpu family" in facts else ""
    return f"{facts.get('model name') or platform.processor()}{family} ({platform.machine()})"


def provenance() -> dict[str, str]:
    """The libraries are those that this process has loaded, which includes all that its tasks used."""
    own = {"nmfcli": __version__, "python": platform.python_version(), "numpy": np.__version__}
    loaded = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    device = devices.current()
    return own | loaded | {"sweep": kind_of_sweep(device.like), "cpu": _cpu(), "device": device.model}
