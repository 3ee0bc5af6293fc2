"""Keeps the shapes that were made from meshes, since making one takes seconds."""

import hashlib
import io
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from twinloop_io.files import home, write_atomically
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose
from twinloop_types.shapes import Fidelity, Shape, Solid, Surface, Symmetry


def cache_path(content: bytes, *options: str | None) -> Path:
    digest = hashlib.sha256(repr((options, _method())).encode() + content).hexdigest()
    return home() / "cache" / "shapes" / f"{digest}.npz"


def recall(path: Path) -> Shape | None:
    """None if it is absent or damaged."""
    try:
        with np.load(path) as kept:
            pieces = np.split(kept["points_m"], kept["ends"][:-1])
            solids = tuple(
                Solid(kind="convex", points_m=points_m, mass_share=float(share))
                for points_m, share in zip(pieces, kept["shares"], strict=True)
            )
            axis = next(map(_pose, kept["axis"]), None)
            return Shape(
                solids,
                Surface(kept["vertices_m"], kept["faces"]),
                Symmetry(tuple(map(_pose, kept["turns"])), axis),
                Fidelity(*kept["fidelity"].tolist()),
                tuple(kept["repairs"].tolist()),
            )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def keep(path: Path, shape: Shape) -> None:
    """A home that cannot be written costs only time."""
    assert shape.surface
    symmetry, content = shape.symmetry, io.BytesIO()
    np.savez(
        content,
        points_m=np.concatenate([solid.points_m for solid in shape.solids]),
        ends=np.cumsum([len(solid.points_m) for solid in shape.solids]),
        shares=[solid.mass_share for solid in shape.solids],
        vertices_m=shape.surface.vertices_m,
        faces=shape.surface.faces,
        turns=[_rows(turn) for turn in symmetry.turns],
        axis=[_rows(symmetry.axis)] if symmetry.axis else [],
        fidelity=shape.fidelity,
        repairs=np.array(shape.repairs, str),
    )
    with suppress(OSError, InputError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content.getvalue())


@cache
def _method() -> str:
    """Changes with the code that makes shapes."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def _rows(pose: Pose) -> Array:
    return np.vstack([pose.position_m, pose.rotation])


def _pose(rows: Array) -> Pose:
    return Pose(rows[0], rows[1:])
