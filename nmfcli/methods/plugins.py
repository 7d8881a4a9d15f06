"""Methods from outside the package: from a file, or from an installed package's entry point."""

import ast
import importlib.util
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

ENTRY_POINTS = "nmfcli.methods"
COPIES = "NMF_METHOD_COPIES"  # a variable that names a folder whose files stand in for the users' own
PACKAGE = Path(__file__).parent.parent
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class Plugin:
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
    return reference.lower().endswith(".py")


def _imports(file: Path, root: Path) -> Iterator[Path]:
    """The files that each import statement could mean, with their packages' own."""
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            path = file.parents[level - 1] if (level := getattr(node, "level", 0)) else root
            for part in filter(None, f"{getattr(node, 'module', None) or ''}.{alias.name}".split(".")):
                path /= part
                yield from (path / "__init__.py", path.with_suffix(".py"))


def _sources(file: Path, root: Path, is_own: Callable[[Path], bool] = lambda path: True) -> dict[Path, str]:
    """`file` and all of its author's that it imports from below `root`, directly or not."""
    files = [file]
    for known in files:
        found = (path for path in _imports(known, root) if path.is_file() and not path.is_relative_to(PACKAGE))
        files += [path for path in dict.fromkeys(found) if path not in files and is_own(path)]
    return {path: digest(path.read_bytes().hex()) for path in files}


def where(error: BaseException, files: Collection[Path] = ()) -> str:
    """The innermost line of a plug-in that led to `error`, as " (FILE, line N)"; empty if there is none."""
    files = files or {path for plugin in LOADED.values() for path in plugin.sources}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in files]
    return f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""


def _load(name: object, read: Callable[[], dict[Path, str]], run: Callable[[], object]) -> Plugin:
    # Python would take kept bytecode for that of an edit of equal size within the same second.
    sources, sys.dont_write_bytecode = {}, True
    try:
        sources = read()
        method = run()
    except Exception as error:
        place = f" ({error.filename}, line {error.lineno})" if isinstance(error, SyntaxError) else where(error, sources)
        cause = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        raise InputError(f"the method plug-in {name} does not load: {cause}{place}") from error
    if not isinstance(method, Method | Control):
        raise InputError(f"the method plug-in {name} declares no Method or Control; in a file, name it METHOD")
    return Plugin(method, sources)


def stand_in(path: Path) -> Path:
    return Path(os.environ[COPIES], *path.parts[1:]) if COPIES in os.environ else path


@cache
def from_file(path: Path) -> Plugin:
    """The `METHOD` of the Python file at this absolute path. It may import the files beside it."""
    if not (path := stand_in(path)).is_file():
        raise InputError(f"no such method file: {path}")

    def run() -> object:
        module = ModuleType(f"nmfcli_plugin_{digest(str(path))[:8]}")
        module.__file__, sys.modules[module.__name__] = str(path), module
        sys.path.insert(0 if COPIES in os.environ else len(sys.path), str(path.parent))
        for file in (file for file in [*_sources(path, path.parent)][1:] if file.parent == path.parent):
            if (spec := importlib.util.find_spec(file.stem)) and spec.origin != str(file):
                raise ImportError(f"{file} is hidden by {spec.origin}; give it another name")
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        return getattr(module, "METHOD", None)

    return _load(path, lambda: _sources(path, path.parent), run)


@cache
def installed() -> tuple[Plugin, ...]:
    """Those that packages list under the entry point group `nmfcli.methods`."""
    from importlib.metadata import entry_points

    def sources(point: Any) -> dict[Path, str]:
        file = Path(getattr(importlib.util.find_spec(point.module), "origin", None) or point.module)
        root = file.parents[point.module.count(".") + (file.stem == "__init__")]
        if root.name not in LIBRARY_FOLDERS:
            return _sources(file, root)
        own = {root / path for path in point.dist.files or ()}
        return _sources(file, root, lambda path: path in own or path.is_relative_to(root / point.module.split(".")[0]))

    points = entry_points(group=ENTRY_POINTS)
    return tuple(_load(point.value, partial(sources, point), point.load) for point in points)
