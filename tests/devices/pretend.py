"""Runs `nmf` on a machine that seems to have two GPUs. They are devices that refuse to give their arrays to NumPy.

Each copy of a whole matrix to one of them, and each fit, adds a line to devices.log.
"""

import array_api_strict

from nmfcli.cli.main import main
from nmfcli.core import backend, devices
from nmfcli.methods import fitting
from nmfcli.solvers import training

GPUS = {"cuda:0": "device1", "cuda:1": "device2", "mps": "no_float64"}


def names_of(name):
    return ["cuda:0", "cuda:1"] if name == "cuda" else [name]


def find(name):
    name = names_of(name)[0]
    if name == "cpu":
        return devices.HOST
    like = array_api_strict.zeros(0, dtype=array_api_strict.float32, device=array_api_strict.Device(GPUS[name]))
    return devices.Device(name, f"{name} (pretended)", like)


def logged(function, line):
    def wrapper(*arguments):
        with open("devices.log", "a") as log:
            log.write(line(*arguments) + "\n")
        return function(*arguments)

    return wrapper


def place_of(method, problem, *_):
    return "fit on the host" if backend.is_on_host(problem.like) else "fit on a device"


if __name__ == "__main__":
    devices.expand_name, devices.find = names_of, find
    training.placed = logged(training.placed, lambda *_: "upload")
    fitting.solve = logged(fitting.solve, place_of)
    main()
