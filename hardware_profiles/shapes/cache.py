"""Keeps the shapes that were made from meshes, since making one takes seconds."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from twinloop_io.entities import entities_from_json, entities_to_json
from twinloop_io.files import home, write_atomically
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError
from twinloop_types.shapes import Shape


def cache_path(content: bytes, *options: str | None) -> Path:
    digest = hashlib.sha256(repr((options, _method())).encode() + content).hexdigest()
    return home() / "cache" / "shapes" / f"{digest}.json"


def recall(path: Path) -> Shape | None:
    """None if it is absent or damaged."""
    try:
        (entity,) = entities_from_json(path.read_text())
    except (OSError, ValueError):
        return None
    return entity.shape


def keep(path: Path, shape: Shape) -> None:
    """A home that cannot be written costs only time."""
    with suppress(OSError, InputError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, entities_to_json([Entity(name="part", shape=shape)]).encode())


@cache
def _method() -> str:
    """Changes with the code that makes shapes."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
