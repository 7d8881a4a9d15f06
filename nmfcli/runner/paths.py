"""Telling the paths in an experiment from its names. A path is relative to `folder`, that of the experiment's file."""

import os
from pathlib import Path

from nmfcli.data import sources
from nmfcli.data.dataset import GIVEN_SPLIT
from nmfcli.evaluation.splitters import selectable_splitters
from nmfcli.methods import plugins
from nmfcli.methods.outside.transformer import is_class_name
from nmfcli.options.fitting import INITS
from nmfcli.pipelines.catalogue import CODES_PREFIX, declaration


def resolve_path(text: str, folder: Path) -> str:
    """Return the absolute path if the text names a file or folder. Other text is a name, a column or a pattern."""
    path = folder / os.path.expanduser(text)
    # Text that names a file only in the working folder is made absolute too, to a file that is missing. Left as it is,
    # it would later open that namesake in place of the file that should lie beside the experiment.
    if os.path.exists(path) or os.path.exists(text):
        return os.path.abspath(path)
    return text


def resolve_source(text: str, folder: Path) -> str:
    """Return the name of a known data set as it is, and anything else as `resolve_path` does."""
    if sources.is_name(text):
        return text
    return resolve_path(text, folder)


def resolve_option(key: str, text: str, folder: Path) -> str:
    """Return the value of an option that may name a file, with any path in it made absolute.

    The value may also be a keyword, the name of a column, or FILE:COLUMN.
    """
    if key == "init" and text in INITS:
        return text
    if text in ("none", GIVEN_SPLIT, *selectable_splitters()):
        return text
    resolved = resolve_path(text, folder)
    file, _, column = text.rpartition(":")
    if resolved == text and file:
        resolved_file = resolve_path(file, folder)
        if os.path.isfile(resolved_file):
            return f"{resolved_file}:{column}"
    if key != "split" and os.path.isdir(resolved):  # only --split takes a folder, so this one is a mere namesake
        return text
    return resolved


def resolve_method(name: str, folder: Path) -> str:
    """Return what finds a method in any process: its name, its class, or the absolute path of its file."""
    if name.startswith(CODES_PREFIX):
        return CODES_PREFIX + resolve_option("codes", name.removeprefix(CODES_PREFIX), folder)
    if plugins.is_file(name):
        return os.path.abspath(folder / os.path.expanduser(name))
    if is_class_name(name):
        return name
    return declaration(name).name
