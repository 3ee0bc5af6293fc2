"""Reads ROS's and OpenCV's dialects of YAML, OpenCV's XML, the camera INI and a .scene."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from hardware_profiles.documents import MAX_DEPTH, check_size, read_text, yaml_errors
from hardware_profiles.importers.scene_text import is_scene_text, scene_message
from twinloop_types.errors import InputError

MAX_BYTES, MAX_VALUES = 4 * 2**20, 200_000
"""OpenCV's calibration program saves every corner that it saw."""

_INI_HEADINGS = {
    "width": "image_width",
    "height": "image_height",
    "camera matrix": "camera_matrix",
    "distortion": "distortion_coefficients",
    "rectification": "rectification_matrix",
    "projection": "projection_matrix",
}
_UNITS = {
    "!radians": 1.0,
    "!degrees": math.pi / 180,
    "!meters": 1.0,
    "!millimeters": 1e-3,
    "!foot": 0.3048,
    "!inches": 0.0254,
}
"""xacro's tags."""
_ARITHMETIC: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_PREFIX = re.compile(r"\$\((var|arg) \w*prefix\)|\$\{\w*prefix\}")
_ECHO_NOISE = re.compile(r"^(WARNING: .*|A message was lost!+|\ttotal count.*)$", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """ROS merges sections that share a key, as in a file with several `/**`."""
        self.flatten_mapping(node)
        mapping: dict[Any, Any] = {}
        for key_node, value_node in node.value:
            key, value = str(key_node.value), self.construct_object(value_node, deep=True)
            value = _undotted(value) if key == "ros__parameters" else value
            mapping[key] = _joined(mapping.get(key), value)
        return mapping

    def construct_matrix(self, _: str, node: Any) -> dict[Any, Any]:
        return self.construct_mapping(node) if isinstance(node, yaml.MappingNode) else {}

    def construct_quantity(self, node: yaml.Node) -> float:
        try:
            expression = ast.parse(str(node.value).strip()[:200], mode="eval").body
            return _evaluated(expression) * _UNITS[node.tag]
        except (SyntaxError, ValueError, KeyError, ArithmeticError):
            problem = f"{node.tag} is not followed by a number"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


_Loader.add_multi_constructor("tag:yaml.org,2002:opencv-", _Loader.construct_matrix)
for _tag in _UNITS:
    _Loader.add_constructor(_tag, _Loader.construct_quantity)


def _evaluated(node: ast.expr) -> float:
    """xacro allows such as `pi / 2` after a tag."""
    match node:
        case ast.Constant(value=int() | float() as value):
            return float(value)
        case ast.Name(id="pi"):
            return math.pi
        case ast.UnaryOp():
            return _ARITHMETIC[type(node.op)](_evaluated(node.operand))
        case ast.BinOp():
            return _ARITHMETIC[type(node.op)](_evaluated(node.left), _evaluated(node.right))
    raise ValueError


def _joined(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: _joined(earlier.get(key), value) for key, value in later.items()}


def _undotted(parameters: Any) -> Any:
    """To ROS, `a.b: 1` is the same parameter as `a: {b: 1}`."""
    if not isinstance(parameters, dict):
        return parameters
    nested: dict[str, Any] = {}
    for key, value in parameters.items():
        entry, (first, *rest) = _undotted(value), key.split(".", MAX_DEPTH // 4)
        for part in reversed(rest):
            entry = {part: entry}
        nested[first] = _joined(nested.get(first), entry)
    return nested


def read_config(path: Path, tf_prefix: str = "") -> dict[str, Any]:
    text = _text(path, tf_prefix)
    if _is_ini(text):
        return _camera_ini(path, text)
    if _is_xml(text):
        return _opencv_xml(path, text)
    if is_scene_text(text):
        return scene_message(path, text)
    with yaml_errors(path):
        check_size(path, text, MAX_VALUES)
        content = yaml.load(text, _Loader)
    if not isinstance(content, dict):
        raise InputError(f"{path}:1: expected `key: value` lines. Is it the right file?")
    return content


def place_in(path: Path, tf_prefix: str, key: str) -> str:
    """The file and the line that hold most of a dotted key, which may start at any depth."""
    text = _text(path, tf_prefix)
    if _is_ini(text) or _is_xml(text) or is_scene_text(text):
        first = key.partition(".")[0]
        for number, line in enumerate(text.split("\n"), 1):
            if _INI_HEADINGS.get(line.strip().lower()) == first or f"<{first}" in line:
                return f"{path}:{number}"
        return f"{path}:1"
    # Of equally good places the last, since a repeated key overrides the earlier.
    found = _matches(yaml.compose(text, _Loader), key.split("."), 0)
    return f"{path}:{max(found, default=(0, 1))[1]}"


def _matches(node: Any, parts: list[str], matched: int) -> Iterator[tuple[int, int]]:
    """How many of the parts each key completes, with its line."""
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        fits = parts[matched : matched + 1] == [str(key.value).rpartition("/")[2]]
        if fits:
            yield matched + 1, key.start_mark.line + 1
        yield from _matches(value, parts, matched + fits)


def _text(path: Path, tf_prefix: str) -> str:
    """With each line where it was in the file."""
    text = _PREFIX.sub(lambda _: tf_prefix, read_text(path, MAX_BYTES))
    if re.search("[\0-\b]", text):
        raise InputError(f"{path}: it is not text. Give YAML, or a calibration as XML or INI.")
    text = re.sub(r"^%YAML:.*", "", text, count=1, flags=re.MULTILINE)  # OpenCV's is not YAML.
    if text.lstrip().startswith("{"):  # JSON may be indented with tabs.
        return text.replace("\t", " ")
    if start := re.search(r"^(camera_matrix|k|K|world):", text, re.MULTILINE):
        # `ros2 topic echo` prints one message after another, and its own remarks.
        end = text.find("\n---", start.end())
        return _ECHO_NOISE.sub("", text[:end] if end > 0 else text)
    return text


def _is_ini(text: str) -> bool:
    return bool(re.search(r"^ *\[image\]$", text, re.MULTILINE))


def _is_xml(text: str) -> bool:
    return text.lstrip().startswith("<")


def _camera_ini(path: Path, text: str) -> dict[str, Any]:
    """In the shape of the YAML form."""
    words: dict[str, list[str]] = {}
    current: list[str] = []
    for number, raw in enumerate(text.split("\n"), 1):
        line = re.split("[#;]", raw)[0].strip().lower()
        if _INI_HEADINGS.get(line) in words:
            raise InputError(f"{path}:{number}: a second camera starts here. Keep only yours.")
        if line in _INI_HEADINGS:
            current = words[_INI_HEADINGS[line]] = []
        elif line.startswith("["):
            current = []
        else:
            current += line.split()
    sizes = {key: " ".join(words[key]) for key in ("image_width", "image_height") if key in words}
    return {"camera_matrix": [], "distortion_coefficients": []} | words | sizes


def _opencv_xml(path: Path, text: str) -> dict[str, Any]:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not valid XML: {error}. Save it again.") from error
    if root.tag != "opencv_storage":
        raise InputError(
            f"{path}: this XML is <{root.tag:.40}>, and no calibration of OpenCV's. "
            "A robot's description is read by `twinloop profile new`."
        )
    words = {each.tag: (each.findtext("data") or each.text or "").split() for each in root}
    return {key: each[0].strip('"') if len(each) == 1 else each for key, each in words.items()}
