"""The software and hardware behind a result."""

import platform
import sys
from functools import cache
from pathlib import Path

import numpy as np

from nmfcli import __version__
from nmfcli.core import devices
from nmfcli.solvers.sweeps import kind_of_sweep

LIBRARIES = ("scipy", "sklearn", "torch", "cv2")  # besides NumPy, the modules whose versions can change a number
CPU_INFO = Path("/proc/cpuinfo")


def provenance() -> dict[str, str]:
    """Return the versions of the software, and the names of the hardware.

    It lists the libraries that this process has loaded, which includes all that its tasks used.
    """
    facts = {"nmfcli": __version__, "python": platform.python_version(), "numpy": np.__version__}
    for name in LIBRARIES:
        if name in sys.modules:
            facts[name] = str(sys.modules[name].__version__)
    device = devices.current()
    facts["sweep"] = kind_of_sweep(device.like)
    facts["cpu"] = _cpu()
    facts["device"] = device.model
    return facts


@cache
def _cpu() -> str:
    """Return the processor's model, its family if Linux tells it, and its architecture."""
    facts = {}
    if CPU_INFO.exists():
        first_processor = CPU_INFO.read_text().split("\n\n")[0]
        for line in first_processor.splitlines():
            name, _, value = line.partition(":")
            facts[name.strip()] = value.strip()
    description = facts.get("model name") or platform.processor()
    if "cpu family" in facts:
        description += f", family {facts['cpu family']}"
    return f"{description} ({platform.machine()})"
