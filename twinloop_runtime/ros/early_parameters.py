"""Reads a node's parameters before ROS starts, since they decide which graph it may join."""

from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from twinloop_io.ros import names
from twinloop_types.errors import InputError


class _Loader(yaml.SafeLoader):
    """`ros2 launch` tags each list as a Python tuple, which ROS's own parser overlooks."""

    def as_list(self, node: Any) -> list[Any]:
        return self.construct_sequence(node)


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.as_list)


def early_parameters(role: str, arguments: list[str]) -> dict[str, Any]:
    """From `-p` and `--params-file`, whatever the node's namespace. The last value counts."""
    node, found = names.node_name(role), {}
    for flag, word in pairwise(arguments):
        try:
            if flag in ("-p", "--param"):
                key, _, value = word.partition(":=")
                target, _, name = key.rpartition(":")
                if target in ("", node):
                    found[name] = yaml.safe_load(value)
            elif flag == "--params-file":
                found |= _in_sections(node, yaml.load(Path(word).read_bytes(), _Loader))
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"{flag} {word} cannot be read: {error}.") from error
    return found


def _in_sections(node: str, tree: object) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, section in tree.items() if isinstance(tree, dict) else ():
        given = section.get("ros__parameters") if isinstance(section, dict) else None
        if not isinstance(given, dict):
            found |= _in_sections(node, section)
        elif fnmatchcase(node, str(name).rpartition("/")[2]):
            found |= given
    return found
