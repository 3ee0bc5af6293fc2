"""What one file says, whatever its comments and layout: a digest, and the names that it uses."""

import ast
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import yaml

from twinloop_io.files import home, writable_folder, write_atomically
from twinloop_types.errors import InputError

_DIGITS = 16
_IMPORTERS = ("import_module", "__import__", "optional_module")
_FILE_NAME = re.compile(r"[\w-][\w./-]{0,200}\.\w{1,12}")
_METHOD = hashlib.sha256(Path(__file__).read_bytes()).digest()
"""In each key of the cache, so that no reading outlives the code that made it."""
_MOST_KEPT = 5000


class Reading(NamedTuple):
    digest: str
    """Empty for a module that has no code."""
    imports: list[str]
    """Wherever they stand. `from a import b` gives `a.b`, and a relative one keeps its dots."""
    file_names: list[str]
    """Its strings that could name a file."""


def short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGITS]


class Reader:
    """Parsing all of twinloop takes a second, so readings are kept in the state folder."""

    def __init__(self) -> None:
        self._known, self._learned = _kept(), False

    def read(self, name: str, content: bytes) -> Reading:
        suffix = os.path.splitext(name)[1]
        if (key := _key(suffix, content)) not in self._known:
            self._known[key], self._learned = _read(suffix, content), True
        return self._known[key]

    def keep(self) -> None:
        if self._learned:
            with suppress(InputError):  # It is only slower without.
                writable_folder(_cache_file().parent)
                latest = dict([*self._known.items()][-_MOST_KEPT:])
                write_atomically(_cache_file(), json.dumps(latest).encode())


@cache
def _key(suffix: str, content: bytes) -> str:
    return hashlib.sha256(_METHOD + suffix.encode() + b"\n" + content).hexdigest()


def _cache_file() -> Path:
    return home() / "cache" / "code.json"


@cache
def _kept() -> dict[str, Reading]:
    try:
        kept: Mapping[str, Reading] = json.loads(_cache_file().read_bytes())
        return {key: Reading(*reading) for key, reading in kept.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _read(suffix: str, content: bytes) -> Reading:
    # A file that does not parse still has its bytes.
    with suppress(SyntaxError, ValueError, RecursionError, yaml.YAMLError):
        if suffix == ".py":
            return _module(ast.parse(content))
        if suffix == ".xml":
            content = ElementTree.canonicalize(content, strip_text=True).encode()
        elif suffix in (".yaml", ".yml"):
            content = yaml.serialize_all(yaml.compose_all(content), canonical=True).encode()
    return Reading(short_digest(content), [], [])


def _module(tree: ast.Module) -> Reading:
    """Spelled here, since `ast.dump` and `ast.unparse` differ between Pythons."""
    words: list[str] = []
    imports: set[str] = set()
    file_names: set[str] = set()

    def spell(node: object) -> None:
        if not isinstance(node, ast.AST):
            words.append(ascii(node))
            if isinstance(node, str) and _FILE_NAME.fullmatch(node):
                file_names.add(node)
            return
        imports.update(_imports(node))
        words.append(type(node).__name__)
        for field, value in ast.iter_fields(node):
            if value is None or field == "kind":
                continue
            values = value if isinstance(value, list) else [value]
            if field == "module":  # It has dots, and is no file.
                words.append(value)
            elif values := [each for each in values if not _inert(each, node)]:
                words.append(field)
                for each in values:
                    spell(each)
        words.append(")")

    spell(tree)
    digest = short_digest(" ".join(words).encode()) if len(words) > 2 else ""
    return Reading(digest, sorted(imports), sorted(file_names))


def _inert(node: object, parent: ast.AST) -> bool:
    match node:
        case ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
        case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=[]):
            return True
        case ast.Constant(value=""):  # Some Pythons pad an f-string with these.
            return isinstance(parent, ast.JoinedStr)
    return False


def _imports(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(names=names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            start = "." * level + (f"{module}." if module else "")
            yield from (start + alias.name for alias in names)
        case ast.Call(
            func=ast.Name(id=called) | ast.Attribute(attr=called),
            args=[ast.Constant(value=str(name)), *_],
        ) if called in _IMPORTERS:
            yield name
