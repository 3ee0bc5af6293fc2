"""Reads a model's XML, and hashes it together with the files that it names."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from twinloop_io.files import plain_text, read_whole
from twinloop_types.errors import InputError

MAX_XML_BYTES = 16 * 2**20
MAX_ASSET_BYTES = 256 * 2**20
MAX_NESTING = 200
MAX_INCLUDES = 200
_LABELS = {"model", "meshdir", "texturedir", "assetdir"}


def read_bytes(path: Path, limit_bytes: int = MAX_ASSET_BYTES) -> bytes:
    return read_whole(path, limit_bytes, f"larger than {limit_bytes >> 20} MiB. Simplify it.")


def xml_text(path: Path, limit_bytes: int = MAX_ASSET_BYTES) -> str:
    return decoded_xml(read_bytes(path, limit_bytes))


def decoded_xml(raw: bytes) -> str:
    """Without its declaration, whose encoding is believed unless the file is valid UTF-8."""
    declared = re.match(rb"\s*<\?xml[^>]*encoding\s*=\s*['\"]([\w.-]+)", raw)
    if declared and raw.decode(errors="ignore").encode() != raw:
        with suppress(LookupError, ValueError):
            raw = raw.decode(declared[1].decode()).encode()
    # MuJoCo and ROS take `--` inside comments. Their lines stay, for an error's line number.
    text = re.sub(r"(?s)<!--.*?(-->|\Z)", lambda c: "\n" * c[0].count("\n"), plain_text(raw))
    return re.sub(r"\A(\s*)<\?xml[^>]*\?>", r"\1", text)


def read_xml(path: Path) -> Element:
    """As ROS and MuJoCo do, it takes a prefix as part of a name, and so needs none declared."""
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(xml_text(path, MAX_XML_BYTES), True)
    except expat.ExpatError as error:
        raise InputError(f"{path}: not valid XML: {error}. Give an MJCF or URDF.") from error
    return builder.close()


def expanded_mjcf(path: Path) -> Element:
    """With its includes in place, and the whole path of each file that it names."""
    return _Model(path.absolute(), []).located()


def model_digest(path: Path) -> str:
    """The same for any spelling or location of the same model."""
    return hashlib.sha256(json.dumps(_Model(path, []).canonical()).encode()).hexdigest()


class _Model:
    def __init__(self, path: Path, opened: list[Path]) -> None:
        self._path, self._opened = path, opened
        self._homes: dict[Element, Path] = {}
        self._root = self._expand(self._open(path), path.parent, 0)
        self._folders = {
            key: value for each in self._root.iter("compiler") for key, value in each.items()
        }

    def _open(self, path: Path) -> Element:
        self._opened.append(path)
        if len(self._opened) > MAX_INCLUDES:
            raise InputError(f"{path}: over {MAX_INCLUDES} includes. Does it include itself?")
        return read_xml(path)

    def _expand(self, element: Element, home: Path, depth: int) -> Element:
        if depth > MAX_NESTING:
            raise InputError(f"{self._path}: nested more than {MAX_NESTING} deep. Flatten it.")
        self._homes[element] = home
        children: list[Element] = []
        for child in element:
            if child.tag == "include":
                path = self._find(child.get("file", ""), home, "")
                children += self._expand(self._open(path), path.parent, depth + 1)
            else:
                children.append(self._expand(child, home, depth + 1))
        element[:] = children
        return element

    def _find(self, name: str, home: Path, folder: str) -> Path:
        beside = self._path.parent / folder
        paths = [beside / name, home / name, home / folder / name, beside / Path(name).name]
        return next((path for path in paths if path.is_file()), paths[0])

    def located(self) -> Element:
        for element in self._root.iter():
            if name := element.get("file"):
                if element.tag == "mesh":
                    element.set("name", element.get("name", Path(name).stem))
                element.set("file", str(self._asset(element, name)))
            if element.tag == "compiler":
                for key in ("strippath", *_LABELS):
                    element.attrib.pop(key, None)
        return self._root

    def _asset(self, element: Element, name: str) -> Path:
        key = "texturedir" if element.tag == "texture" else "meshdir"
        folder = self._folders.get(key, self._folders.get("assetdir", ""))
        return self._find(name, self._homes[element], "" if element.tag == "model" else folder)

    def canonical(self, element: Element | None = None) -> list[Any]:
        element = self._root if element is None else element
        values: dict[str, Any] = {}
        for key, text in element.items():
            if key.startswith("file"):
                values[key] = self._file_digest(element, text)
                if "name" not in element.attrib:  # MuJoCo then names it after its file.
                    values["name"] = [Path(text).stem]
            elif not (key in _LABELS and element.tag in ("mujoco", "compiler")):
                values[key] = [_number(word) for word in text.split()]
        return [element.tag, sorted(values.items()), [self.canonical(each) for each in element]]

    def _file_digest(self, element: Element, name: str) -> str:
        path = self._asset(element, name)
        if element.tag == "model":
            content = json.dumps(_Model(path, self._opened).canonical())
            return hashlib.sha256(content.encode()).hexdigest()
        if element.get("filename") and not path.is_file():
            return name  # MuJoCo never opens a URDF's visual meshes, so they may be absent.
        raw = read_bytes(path)
        if path.suffix.lower() == ".obj":
            raw = b"\n".join(line for line in raw.splitlines() if not line.startswith(b"#"))
        return hashlib.sha256(raw).hexdigest()


def _number(word: str) -> float | str:
    try:
        return float(word) + 0.0  # The sum turns -0.0 into 0.0.
    except ValueError:
        return word
