"""The .scene text that MoveIt's RViz panel exports, in the shape of a PlanningScene message."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from twinloop_types.errors import InputError

_PRIMITIVES = {"box": (0, 1, 2), "sphere": (0,), "cylinder": (1, 0), "cone": (1, 0)}
"""The order in which the message has each one's dimensions."""


def is_scene_text(text: str) -> bool:
    return bool(re.match(r"[^\n:]*\n\* [^\n]+\n\s*[-+.\d]", text))


class _Lines:
    def __init__(self, path: Path, text: str) -> None:
        numbered = enumerate(text.split("\n")[1:], 2)
        self._lines: Iterator[tuple[int, str]] = ((n, e.strip()) for n, e in numbered if e.strip())
        self._path, self._number = path, 1

    def text(self) -> str:
        self._number, line = next(self._lines, (self._number, ""))
        if not line:
            raise self.error("the scene ends here, with no closing `.`")
        return line

    def numbers(self, *counts: int) -> list[float]:
        try:
            found = [float(word) for word in self.text().split()]
        except ValueError:
            found = []
        if len(found) not in counts:
            raise self.error(f"expected {counts[0]} numbers, with decimal points")
        return found

    def count(self, given: float) -> range:
        if not 0 <= given < 1e6:
            raise self.error("expected a count")
        return range(int(given))

    def pose(self, position: list[float] | None = None) -> dict[str, Any]:
        return {"position": position or self.numbers(3), "orientation": self.numbers(4)}

    def error(self, cause: str) -> InputError:
        return InputError(f"{self._path}:{self._number}: {cause}. Export the scene again.")


def scene_message(path: Path, text: str) -> dict[str, Any]:
    lines, objects = _Lines(path, text), []
    while (line := lines.text()) != ".":
        if not line.startswith("* "):
            raise lines.error("expected `* NAME`")
        objects.append({"id": line[2:].strip(), **_object(lines)})
    return {"world": {"collision_objects": objects}}


def _object(lines: _Lines) -> dict[str, Any]:
    """Older files give it no pose of its own, and no subframes."""
    found: dict[str, Any] = {
        k: [] for k in ("primitives", "primitive_poses", "meshes", "mesh_poses")
    }
    if is_new := len(first := lines.numbers(3, 1)) == 3:
        found["pose"], first = lines.pose(first), lines.numbers(1)
    for _ in lines.count(first[0]):
        if (kind := lines.text()) == "mesh":
            vertices, triangles = map(lines.count, lines.numbers(2))
            found["meshes"].append({"vertices": [lines.numbers(3) for _ in vertices]})
            for _ in triangles:
                lines.numbers(3)
        elif kind in _PRIMITIVES:
            sizes = lines.numbers(len(order := _PRIMITIVES[kind]))
            found["primitives"].append({"type": kind, "dimensions": [sizes[i] for i in order]})
        else:
            raise lines.error(f"a {kind!r:.40} cannot be imported; make it a box")
        found["mesh_poses" if kind == "mesh" else "primitive_poses"].append(lines.pose())
        lines.numbers(4)  # Its colour.
    for _ in lines.count(lines.numbers(1)[0] if is_new else 0):
        lines.text()
        lines.pose()
    return found
