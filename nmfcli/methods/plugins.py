"""Methods from outside the package: from a file, or from an installed package's entry point."""

import ast
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from nmfcli.core.errors import InputError
from nmfcli.core.hashing import digest
from nmfcli.methods.method import Control, Method
from nmfcli.methods.outside import function, programs, transformer

ENTRY_POINTS = "nmfcli.methods"
COPIES = "NMF_METHOD_COPIES"  # a variable that names a folder whose files stand in for the users' own
PACKAGE = Path(__file__).parent.parent
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class Plugin:
    """A method from outside the package, with the files that its results depend on."""

    method: Method | Control
    sources: dict[Path, str]  # its own file first, then those that it imports; each with its text's hash

    @property
    def file(self) -> Path:
        return next(iter(self.sources))

    @property
    def digest(self) -> str:
        return digest(*self.sources.values())


LOADED: dict[str, Plugin] = {}  # in this process, by the method's name


def is_file(reference: str) -> bool:
    return reference.lower().endswith((".py", *programs.SUFFIXES))


def _imports(file: Path, root: Path) -> Iterator[Path]:
    """Yield the files that each import statement in `file` could mean, with those of their packages."""
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_along(root, alias.name)
        elif isinstance(node, ast.ImportFrom):
            folder = file.parents[node.level - 1] if node.level else root
            for alias in node.names:
                dotted_name = f"{node.module}.{alias.name}" if node.module else alias.name
                yield from _files_along(folder, dotted_name)


def _files_along(folder: Path, dotted_name: str) -> Iterator[Path]:
    """Yield, for each part of a dotted name, the files that it would be as a package and as a module."""
    for part in dotted_name.split("."):
        folder /= part
        yield folder / "__init__.py"
        yield folder.with_suffix(".py")


def _sources(file: Path, root: Path, is_authors: Callable[[Path], bool] = lambda path: True) -> dict[Path, str]:
    """Return the hash of `file`, and of each of its author's files below `root` that it imports, directly or not."""
    files = [file]
    for importer in files:  # the list grows as it is read
        for path in _imports(importer, root):
            if path.is_file() and not path.is_relative_to(PACKAGE) and path not in files and is_authors(path):
                files.append(path)
    return _hashed(files)


def _hashed(files: list[Path]) -> dict[Path, str]:
    return {path: digest(path.read_bytes().hex()) for path in files}


def where(error: BaseException, files: Collection[Path] = ()) -> str:
    """Return the innermost line of a plug-in that led to `error`, as " (FILE, line N)", or nothing if none did."""
    files = files or {path for plugin in LOADED.values() for path in plugin.sources}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in files]
    if not frames:
        return ""
    return f" ({frames[-1].filename}, line {frames[-1].lineno})"


def _load(name: object, find_sources: Callable[[], dict[Path, str]], run: Callable[[], object]) -> Plugin:
    """Run a plug-in's code, and turn any failure into an InputError that names its line."""
    sys.dont_write_bytecode = True  # Python would take kept bytecode for that of an equally long edit in that second
    sources = {}
    try:
        sources = find_sources()
        method = run()
    except Exception as error:
        place = f" ({error.filename}, line {error.lineno})" if isinstance(error, SyntaxError) else where(error, sources)
        cause = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        raise InputError(f"the method plug-in {name} does not load: {cause}{place}") from error
    if not isinstance(method, Method | Control):
        raise InputError(
            f"the method plug-in {name} declares no Method or Control; in a file, name it METHOD, or define "
            "factorize(X, rank, seed)"
        )
    return Plugin(method, sources)


def stand_in(path: Path) -> Path:
    """Return the copy that a cluster job reads in this file's place, or else the file itself."""
    if COPIES not in os.environ:
        return path
    return Path(os.environ[COPIES], *path.parts[1:])


@cache
def from_file(path: Path) -> Plugin:
    """Return the method in the Python, MATLAB or R file at this absolute path. It may use the files beside it."""
    path = stand_in(path)
    if not path.is_file():
        raise InputError(f"no such method file: {path}")
    if path.suffix.lower() in programs.SUFFIXES:
        return Plugin(programs.from_program(path), _hashed(programs.sources_of(path)))
    return _load(path, partial(_sources, path, path.parent), partial(_run_file, path))


def _run_file(path: Path) -> object:
    """Run the file as a module, and return its METHOD, or else a method of its function `factorize`."""
    module = ModuleType(f"nmfcli_plugin_{digest(str(path))[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if COPIES in os.environ:
        sys.path.insert(0, str(path.parent))  # before the originals
    else:
        sys.path.append(str(path.parent))
    for file in _sources(path, path.parent):
        if file != path and file.parent == path.parent:
            spec = importlib.util.find_spec(file.stem)
            if spec and spec.origin != str(file):
                raise ImportError(f"{file} is hidden by {spec.origin}; give it another name")
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    if not hasattr(module, "METHOD") and callable(getattr(module, "factorize", None)):
        return function.from_python(module.factorize, path)
    return getattr(module, "METHOD", None)


@cache
def from_class(reference: str) -> Plugin:
    """Return the transformer of this dotted name. Its hash covers its module's text and its package's version."""
    method = transformer.from_class(reference)
    file = Path(inspect.getfile(transformer.class_named(reference)))
    return Plugin(method, {file: digest(_hashed([file])[file], method.source)})


@cache
def installed() -> tuple[Plugin, ...]:
    """Return the plug-ins that packages list under the entry point group `nmfcli.methods`."""
    from importlib.metadata import entry_points

    points = entry_points(group=ENTRY_POINTS)
    return tuple(_load(point.value, partial(_installed_sources, point), point.load) for point in points)


def _installed_sources(point: Any) -> dict[Path, str]:
    """Return `_sources` for an entry point. Among installed libraries, only its own package's files count."""
    spec = importlib.util.find_spec(point.module)
    origin = spec.origin if spec and spec.origin else point.module
    file = Path(origin)
    depth = point.module.count(".")
    if file.stem == "__init__":
        depth += 1
    root = file.parents[depth]
    if root.name not in LIBRARY_FOLDERS:
        return _sources(file, root)
    listed_files = {root / path for path in point.dist.files or ()}
    package = root / point.module.split(".")[0]
    return _sources(file, root, lambda path: path in listed_files or path.is_relative_to(package))
