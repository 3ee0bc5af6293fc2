"""Reads ROS's dialects: YAML with angle tags and repeated keys, and the camera INI."""

import math
import re
from collections.abc import Iterator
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


def _angle(_: yaml.SafeLoader, node: yaml.Node) -> float:
    try:
        value = float(str(node.value))
    except ValueError:
        problem = f"{node.tag} is not followed by a number"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None
    return math.radians(value) if node.tag == "!degrees" else value


_RosLoader.add_constructor("!degrees", _angle)
_RosLoader.add_constructor("!radians", _angle)


def read_config(path: Path, tf_prefix: str) -> dict[str, Any]:
    text = _text(path, tf_prefix)
    if _is_ini(text):
        return _camera_ini(text)
    with yaml_errors(path):
        check_size(path, text)
        content = yaml.load(text, _RosLoader)
    if not isinstance(content, dict):
        raise InputError(f"{path}:1: expected `key: value` lines. Is it the right file?")
    return content


def place_in(path: Path, tf_prefix: str, key: str) -> str:
    """The file and the line that hold most of a dotted key, which may start at any depth."""
    text = _text(path, tf_prefix)
    if _is_ini(text):
        heading = key.partition(".")[0].removeprefix("image_").removesuffix("_coefficients")
        lines = [line.strip().lower().replace(" ", "_") for line in text.split("\n")]
        return f"{path}:{lines.index(heading) + 1 if heading in lines else 1}"
    # Of equally good places the last, since a repeated key overrides the earlier.
    found = _matches(yaml.compose(text, _RosLoader), key.split("."), 0)
    return f"{path}:{max(found, default=(0, 1))[1]}"


def _matches(node: Any, parts: list[str], matched: int) -> Iterator[tuple[int, int]]:
    """How many of the parts each key completes, with its line."""
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        fits = parts[matched : matched + 1] == [str(key.value).rpartition("/")[2]]
        if fits:
            yield matched + 1, key.start_mark.line + 1
        yield from _matches(value, parts, matched + fits)


def _text(path: Path, tf_prefix: str) -> str:
    return read_text(path).replace("$(var tf_prefix)", tf_prefix)


def _is_ini(text: str) -> bool:
    return bool(re.search(r"^\s*\[image\]$", text, re.MULTILINE))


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
        "projection_matrix": {"data": words["projection"]},
        "distortion_model": "rational_polynomial" if rational else "plumb_bob",
        "distortion_coefficients": {"data": words["distortion"]},
    }
