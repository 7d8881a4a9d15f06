"""Reading a YAML file as dicts, lists and text.

Values stay text until an option's declared type converts them. Left to itself, YAML 1.1 would read 1e-4 as text, 010 as
eight, and a name such as `no` as false.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmfcli.core import limits
from nmfcli.core.errors import InputError
from nmfcli.core.text import read_text

if TYPE_CHECKING:
    import yaml

MERGE_KEY = "<<"  # YAML's key for including other mappings


def read_yaml(path: Path) -> Any:
    """Return the file's content, or None if it is empty. Raise InputError if it is invalid or too large."""
    import yaml

    if path.is_file() and path.stat().st_size > limits.MAX_YAML_BYTES:
        raise InputError(f"{path} is past the limit of {limits.MAX_YAML_BYTES // 1024:,} KiB for an experiment file")
    try:
        root = yaml.compose(read_text(path), yaml.SafeLoader)
        if root is None:
            return None
        return _plain_values(root, path)
    except yaml.MarkedYAMLError as error:
        where = str(path)
        if error.problem_mark:
            where += f", line {error.problem_mark.line + 1}"
        raise InputError(f"{where}: not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from error
    except RecursionError:
        raise InputError(f"{path} nests too deeply, or refers to itself") from None


def _plain_values(root: "yaml.Node", path: Path) -> Any:
    """Return a tree of nodes as dicts, lists and text. Nodes are counted, since aliases can blow up a small file."""
    import yaml

    node_count = 0

    def convert(node: yaml.Node) -> Any:
        nonlocal node_count
        node_count += 1
        if node_count > limits.MAX_YAML_NODES:
            raise InputError(f"{path} expands past the limit of {limits.MAX_YAML_NODES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value

        included: dict[str, Any] = {}
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = str(convert(key_node))
            value = convert(value_node)
            if key in mapping:
                raise InputError(f"{path}, line {key_node.start_mark.line + 1}: the key {key!r} comes twice")
            parts = value if isinstance(value, list) else [value]
            if key == MERGE_KEY and all(isinstance(part, dict) for part in parts):
                included = _merged(parts)
            else:
                mapping[key] = value
        return included | mapping

    return convert(root)


def _merged(mappings: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the mappings as one. As YAML has it, an earlier mapping wins over a later one."""
    merged: dict[str, Any] = {}
    for mapping in reversed(mappings):
        merged.update(mapping)
    return merged
