"""Reads ROS's dialects: YAML with angle tags and repeated keys, and the camera INI."""

import math
import re
from pathlib import Path
from typing import Any

import yaml

from hardware_profiles.documents import check_size, read_text, yaml_errors
from hardware_profiles.merging import merged
from twinloop_types.errors import InputError

_INI_HEADINGS = ("width", "height", "camera matrix", "distortion", "rectification", "projection")


class _RosLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """ROS merges sections that share a key, as in a file with several `/**`."""
        self.flatten_mapping(node)
        mapping: dict[Any, Any] = {}
        for key_node, value_node in node.value:
            key, value = str(key_node.value), self.construct_object(value_node, deep=True)
            mapping[key] = merged(mapping.get(key), value)
        return mapping


_RosLoader.add_constructor("!degrees", lambda _, node: math.radians(float(str(node.value))))
_RosLoader.add_constructor("!radians", lambda _, node: float(str(node.value)))


def read_config(path: Path, tf_prefix: str) -> dict[str, Any]:
    text = read_text(path).replace("$(var tf_prefix)", tf_prefix)
    if re.search(r"^\s*\[image\]$", text, re.MULTILINE):
        return _camera_ini(text)
    with yaml_errors(path):
        check_size(path, text)
        content = yaml.load(text, _RosLoader)
    if not isinstance(content, dict):
        raise InputError(f"{path}:1: expected `key: value` lines. Is it the right file?")
    return content


def _camera_ini(text: str) -> dict[str, Any]:
    """In the shape of the YAML form."""
    words: dict[str, list[str]] = {heading: [] for heading in _INI_HEADINGS}
    current: list[str] = []
    for raw in text.splitlines():
        line = re.split("[#;]", raw)[0].strip().lower()
        if line in words or line.startswith("["):
            current = words.get(line, [])
        else:
            current += line.split()
    rational = len(words["distortion"]) == 8
    return {
        "image_width": " ".join(words["width"]),
        "image_height": " ".join(words["height"]),
        "camera_matrix": {"data": words["camera matrix"]},
        "distortion_model": "rational_polynomial" if rational else "plumb_bob",
        "distortion_coefficients": {"data": words["distortion"]},
    }
