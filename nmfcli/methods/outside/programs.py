"""A function `[W, H] = NAME(X, rank, options)` in an Octave, MATLAB or R file. X is features × samples there."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nmfcli.core import limits
from nmfcli.core.arrays import Array, Matrix, dense
from nmfcli.core.errors import FitError, InputError, Unavailable
from nmfcli.core.params import Param
from nmfcli.methods.method import Method
from nmfcli.methods.outside.function import checked_factor, method_of

SUFFIXES = (".m", ".r")
TIME_LIMIT = Param("time_limit", 3600.0, "the seconds after which a fit is stopped and fails", open_low=True)
DRIVERS = Path(__file__).parent
CAUSE_LINES = 3  # of a program's output, where it left no message
PR_SET_PDEATHSIG = 1


def sources_of(file: Path) -> list[Path]:
    """Return the file, and those of its kind that it names, directly or not.

    MATLAB finds a function by its name beside the file or in `private`. R's `source` takes a quoted path.
    """
    files = [file]
    for source in files:  # the list grows as it is read
        text = source.read_text(encoding="latin-1")
        if file.suffix.lower() == ".m":
            folders = (file.parent, file.parent / "private")
            named = [folder / f"{word}.m" for word in sorted(set(re.findall(r"\w{1,63}", text))) for folder in folders]
        else:
            named = [file.parent / path for path in re.findall(r"""["']([^"'\n]{1,200}\.[rR])["']""", text)]
        for named_path in named:
            path = Path(os.path.normpath(named_path))
            if path not in files and os.path.isfile(path):
                files.append(path)
    return files


def _command(file: Path) -> list[str]:
    """Return what runs the driver for this kind of file. Raise if this machine has no such program."""
    if file.suffix.lower() == ".r":
        commands = [["Rscript", str(DRIVERS / "nmfcli_driver.R")]]
    else:
        octave = ["--no-gui", "--quiet", "--no-history", str(DRIVERS / "nmfcli_driver.m")]
        commands = [["octave", *octave], ["matlab", "-batch", "run(getenv('NMF_DRIVER'))"]]
    for command in commands:
        if shutil.which(command[0]):
            return command
    raise Unavailable(f"{file.name} needs {' or '.join(command[0] for command in commands)} on the PATH")


def _die_with_parent() -> None:
    """Ask Linux to kill this process when its parent ends, since a worker that is killed can't stop its program."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _run(file: Path, folder: Path, seconds: float) -> None:
    """Run the driver on the inputs in `folder`. Raise with the cause unless it ends well and in time."""
    variables = {"NMF_FILE": str(file), "NMF_FOLDER": str(folder), "NMF_DRIVER": str(DRIVERS / "nmfcli_driver.m")}
    prepare_child = _die_with_parent if sys.platform == "linux" else None
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            _command(file),
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=prepare_child,
        )
    try:
        status = process.wait(seconds)
    except subprocess.TimeoutExpired:
        raise FitError(f"{file.name} ran past its limit of {seconds:g} s; --set time_limit=SECONDS raises it") from None
    finally:
        if hasattr(os, "killpg"):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
    if (folder / "error").exists():
        raise FitError(f"{file.name} failed: {' '.join((folder / 'error').read_text(errors='replace').split())}")
    if status or not (folder / "H").exists():
        ending = " ".join((folder / "output").read_text(errors="replace").splitlines()[-CAUSE_LINES:])
        raise FitError(f"{file.name} ended its program with the status {status}, and no result. {ending}".strip())


def _write_for_matlab(folder: Path, X: Matrix, rank: int, options: Mapping[str, Any]) -> None:
    from scipy.io import savemat

    fields = dict(options)
    for name, value in options.items():
        if type(value) is int:  # MATLAB's arithmetic would round to whole numbers
            fields[name] = float(value)
    savemat(
        folder / "given.mat", {"X": X.T, "k": float(rank), "options": fields}, long_field_names=True, oned_as="column"
    )


def _write_for_r(folder: Path, X: Matrix, rank: int, options: Mapping[str, Any]) -> None:
    def literal(value: Any) -> str:
        if isinstance(value, np.ndarray):
            return f"c({', '.join(map(literal, value.tolist()))})"
        if isinstance(value, str):
            return f"intToUtf8(c({', '.join(str(ord(character)) for character in value)}))"
        return str(value).upper() if isinstance(value, bool) else repr(float(value))

    limits.require_memory(16 * X.shape[0] * X.shape[1], "a dense matrix for R")
    dense(X).tofile(folder / "X")  # row by row, which R reads as the columns of the transpose
    listed = ", ".join(f"`{name}` = {literal(value)}" for name, value in options.items())
    source = f"list(features = {X.shape[1]}L, samples = {X.shape[0]}L, rank = {rank}L, options = list({listed}))\n"
    (folder / "given.R").write_text(source)


def _read_factor(path: Path) -> Array:
    """Read what a driver wrote: the numbers of rows and columns, and then the values column by column."""
    numbers = np.fromfile(path)
    return numbers[2:].reshape(numbers[:2].astype(int), order="F")


def _call(
    file: Path, X: Matrix, labels: Array | None, rank: int, seed: int, params: Mapping[str, Any]
) -> tuple[Any, Any]:
    """Run the file's function in a temporary folder, and return the codes and the basis."""
    options = {name: value for name, value in params.items() if name != TIME_LIMIT.name and value is not None}
    options["seed"] = seed
    if labels is not None:
        options["labels"] = labels + 1.0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs = _write_for_r if file.suffix.lower() == ".r" else _write_for_matlab
        write_inputs(folder, X, rank, options)
        _run(file, folder, params[TIME_LIMIT.name])
        W = checked_factor(_read_factor(folder / "W"), (X.shape[1], rank), f"W of {file.name}, features × rank,")
        H = checked_factor(_read_factor(folder / "H"), (rank, X.shape[0]), f"H of {file.name}, rank × samples,")
    return H.T, W.T


def from_program(file: Path) -> Method:
    """Declare the function in an Octave, MATLAB or R file as a method."""
    if file.suffix.lower() == ".m" and not re.fullmatch(r"[A-Za-z]\w*", file.stem, re.ASCII):
        raise InputError(f"{file.name} must be named as its function is, with letters, digits and _ alone")

    def require_program(params: Mapping[str, Any], solver: str | None, features: int) -> None:
        _command(file)

    return method_of(partial(_call, file), file, (TIME_LIMIT,), takes_any_param=True, check=require_program)
