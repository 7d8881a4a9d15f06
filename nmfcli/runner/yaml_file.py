"""A YAML file as dicts, lists and text. Values stay text until a declared type converts them, since YAML 1.1
would read 1e-4 as text, 010 as eight and a name such as `no` as false."""

from pathlib import Path
from typing import Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.text import read_text


def read_yaml(path: Path) -> Any:
    import yaml

    if path.is_file() and path.stat().st_size > limits.YAML_BYTES:
        raise InputError(f"{path} is past the limit of {limits.YAML_BYTES // 1024:,} KiB for an experiment file")
    left = limits.YAML_NODES

    def plain(node: yaml.Node) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise InputError(f"{path} expands past the limit of {limits.YAML_NODES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [plain(item) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            name, value = str(plain(key)), plain(item)
            if name in own:
                raise InputError(f"{path}, line {key.start_mark.line + 1}: the key {name!r} comes twice")
            parts = value if isinstance(value, list) else [value]
            if name == "<<" and all(isinstance(part, dict) for part in parts):
                merged = {key: value for part in parts[::-1] for key, value in part.items()}
            else:
                own[name] = value
        return merged | own

    try:
        root = yaml.compose(read_text(path), yaml.SafeLoader)
        return None if root is None else plain(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from error
    except RecursionError:
        raise InputError(f"{path} nests too deeply, or refers to itself") from None
