"""Reads the YAML files that people edit, profiles and packs, into validated models."""

import copy
import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from twinloop_io.files import plain_text, read_start
from twinloop_types.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 24
MAX_VALUES = 20_000
MAX_REPORTED = 10
_OCTAL = re.compile(r"[-+]?0+[1-7][0-7]+")

Location = tuple[Any, ...]
"""The keys and indices that lead to a value."""


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
    )


class Document(Section):
    NEWEST_FORMAT: ClassVar[int]
    format: int


DocumentT = TypeVar("DocumentT", bound=Document)
SectionT = TypeVar("SectionT", bound=Section)


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, found {value}")
    return value


NOT_A_FLAG = BeforeValidator(_not_a_flag)
"""YAML reads `yes` and `on` as true, which would otherwise pass for the number 1."""


@dataclass(frozen=True)
class Source:
    """One parsed file, which remembers the line of each value."""

    path: Path
    root: yaml.Node
    content: dict[Any, Any]

    def place(self, location: Location) -> str:
        return f"{self.path}:{_line(self.root, location)}"


def read_document(path: Path, schema: type[DocumentT], raw: bytes | None = None) -> DocumentT:
    source = read_source(path, raw)
    check_format(source, schema)
    return validated(source.content, schema, source.place)


def read_source(path: Path, raw: bytes | None = None) -> Source:
    """Given `raw`, such as from an archive, `path` only names it."""
    text = read_text(path) if raw is None else _decoded(path, raw)
    root, content = _parsed(path, text)
    return Source(path, root, copy.deepcopy(content))


@lru_cache(maxsize=16)  # PyYAML is slow, and each trial reads its pack again.
def _parsed(path: Path, text: str) -> tuple[yaml.Node, dict[Any, Any]]:
    with yaml_errors(path):
        check_size(path, text)
        root = yaml.compose(text, yaml.SafeLoader)
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path}:1: expected `key: value` lines, starting with `format`.")
        _check_spelling(path, root)
        return root, yaml.safe_load(text)


@contextmanager
def yaml_errors(path: Path) -> Iterator[None]:
    try:
        yield
    # PyYAML trips in its own ways over such as `!!bool x`.
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else str(path)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            f"{place}: not valid YAML: {cause}. Check the quotes, and indent with spaces."
        ) from error


def check_format(source: Source, schema: type[Document]) -> None:
    version = source.content.get("format")
    if isinstance(version, int) and not 1 <= version <= schema.NEWEST_FORMAT:
        raise InputError(
            f"{source.place(('format',))}: format is {version}; this twinloop reads formats "
            f"1 to {schema.NEWEST_FORMAT}. Upgrade twinloop if the file is newer."
        )


def validated(
    content: dict[Any, Any], schema: type[SectionT], place: Callable[[Location], str]
) -> SectionT:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        problems = error.errors()
        # A list whose entries are refused is also reported as too short, which misleads.
        causes = [problem for problem in problems if problem["type"] != "too_short"] or problems
        lines = [
            f"{place(problem['loc'])}: {explain(problem, problems)}"
            for problem in causes[:MAX_REPORTED]
        ]
        raise InputError("\n".join(lines)) from error


def _keys(section: type[Section]) -> list[str]:
    """Of this kind of section and of every kind derived from it."""
    own = [field.alias or name for name, field in section.model_fields.items()]
    return own + [key for kind in section.__subclasses__() for key in _keys(kind)]


def explain(problem: ErrorDetails, problems: list[ErrorDetails]) -> str:
    """One sentence for a validation problem; `problems` lets a typo be paired with its key."""
    # Parts in angle brackets only say which member of a union was tried.
    key = ".".join(str(part) for part in problem["loc"] if not str(part).startswith("<"))
    if problem["type"] == "missing":
        return f"{key} is missing. Add it."
    if problem["type"] == "extra_forbidden":
        absent = [str(other["loc"][-1]) for other in problems if other["type"] == "missing"]
        close = difflib.get_close_matches(str(problem["loc"][-1]), absent or _keys(Section), n=1)
        remedy = (
            f"Did you mean {close[0]}?"
            if close and close[0] != problem["loc"][-1]
            else "Correct or remove it."
        )
        return f"{key} is not a known key. {remedy}"
    if problem["type"] == "value_error":
        cause = problem["msg"].removeprefix("Value error, ")
        return f"{key}: {cause}." if key else f"{cause}."
    cause = problem["msg"].replace("Input should", "it should")
    return f"{key} is {problem['input']!r:.60}; {cause}."


def read_text(path: Path, most_bytes: int = MAX_BYTES) -> str:
    return _decoded(path, read_start(path, most_bytes), most_bytes)


def _decoded(path: Path, raw: bytes, most_bytes: int = MAX_BYTES) -> str:
    if len(raw) > most_bytes:
        raise InputError(f"{path}: larger than {most_bytes // 1024} KiB. Is it the right file?")
    # Editors leave tabs at the ends of lines.
    return "\n".join(line.rstrip(" \t") for line in plain_text(raw).split("\n"))


def check_size(path: Path, text: str, most_values: int = MAX_VALUES) -> None:
    """Bound nesting and alias expansion from the event stream, before anything recurses."""
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        place = f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}"
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, count))
            sizes[event.anchor] = most_values + 1  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_before = open_collections.pop()
            sizes[anchor] = count - count_before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_collections) > MAX_DEPTH:
            raise InputError(f"{place}: nested more than {MAX_DEPTH} deep. Flatten it.")
        if count > most_values:
            raise InputError(f"{place}: expands to more than {most_values} values. Shorten it.")


def _check_spelling(path: Path, node: yaml.Node) -> None:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_spelling(path, item)
    elif isinstance(node, yaml.MappingNode):
        seen: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in seen:
                raise InputError(
                    f"{path}:{line}: {name} is already set on line {seen[name]}. Keep one."
                )
            seen[name] = line
            _check_spelling(path, value)
    elif node.tag.endswith(":int") and _OCTAL.fullmatch(node.value):
        raise InputError(
            f"{path}:{node.start_mark.line + 1}: YAML reads {node.value:.40} in base 8. "
            "Write a number without leading zeros, and text in quotes."
        )


def _line(root: yaml.Node, location: tuple[Any, ...]) -> int:
    """The line of the deepest key along `location` that the file has."""
    node, line = root, root.start_mark.line
    for part in location:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == str(part):
                    node, line = value, key.start_mark.line
                    break
        elif isinstance(node, yaml.SequenceNode) and part in range(len(node.value)):
            node = node.value[part]
            line = node.start_mark.line
    return int(line) + 1
