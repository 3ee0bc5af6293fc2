"""Turns the bytes of a mesh file into triangles. No other file that it names is ever opened."""

import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardware_profiles.model_files import decoded_xml
from twinloop_io.files import plain_text
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array


class RawMesh(NamedTuple):
    vertices: Array
    faces: NDArray[np.int32]
    unit_m: float | None
    """The length of one unit of `vertices`, if the file states it."""


def parse_mesh(place: str, content: bytes) -> RawMesh:
    """`place` gives the format by its suffix. An up axis is ignored, as in ROS."""
    import trimesh

    logging.getLogger("trimesh").setLevel(logging.ERROR)  # Of textures, which are not needed.
    kind = PurePath(place).suffix.lower()[1:]
    if content.startswith(b"version https://git-lfs"):
        raise InputError(f"{place}: it is a Git LFS pointer, and no mesh. Run `git lfs pull`.")
    is_step = kind in ("step", "stp")
    try:
        source = _step_as_glb(place, content) if is_step else _as_utf8(kind, content)
        with np.errstate(all="ignore"):
            scene: Any = trimesh.load_scene(
                io.BytesIO(source), "glb" if is_step else kind, process=False, skip_materials=True
            )
            vertices, faces = _joined(scene)
        unit_m = trimesh.units.unit_conversion(scene.units, "meters") if scene.units else None
    except InputError:
        raise
    except Exception as error:  # Each of trimesh's parsers fails in its own way.
        raise InputError(
            f"{place}: not a valid {kind.upper()} file ({error}). Export it again."
        ) from error
    if not (len(faces) and np.isfinite(vertices).all() and np.ptp(vertices, axis=0).any()):
        raise InputError(
            f"{place}: it has no triangles, or is cut short, or holds a NaN. Export it again."
        )
    if is_step:  # The converter gives metres.
        unit_m = _step_unit_m(content)
        vertices /= unit_m
    return RawMesh(vertices, faces, unit_m)


def _as_utf8(kind: str, content: bytes) -> bytes:
    binary_stl = len(content) == 84 + 50 * int.from_bytes(content[80:84], "little")
    if kind == "dae":
        return decoded_xml(content).encode()
    if kind == "obj" or (kind == "stl" and not binary_stl):
        return plain_text(content).encode()
    if kind == "ply" and b"format binary" not in content[:1024]:
        return plain_text(content).lstrip().encode()
    return content


def _joined(scene: Any) -> tuple[Array, NDArray[np.int32]]:
    mesh = scene.to_mesh()
    mesh.remove_unreferenced_vertices()
    return np.array(mesh.vertices), np.array(mesh.faces, np.int32)


def _step_as_glb(place: str, content: bytes) -> bytes:
    try:
        import cascadio
    except ImportError as error:
        raise InputError(
            f"{place}: STEP needs an extra. Run `pip install 'twinloop[step]'`, or export an STL."
        ) from error
    with _silenced():
        glb: bytes = cascadio.load(content, tol_linear=0.02, tol_angular=0.25, use_parallel=False)
    if not glb:
        raise ValueError("OpenCASCADE finds no solid in it")
    return glb


@contextmanager
def _silenced() -> Iterator[None]:
    """OpenCASCADE writes its complaints to standard output, where they would spoil `--json`."""
    sys.stdout.flush()
    kept = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with open(os.devnull, "wb") as nowhere:
            for stream in kept:
                os.dup2(nowhere.fileno(), stream)
        yield
    finally:
        for stream, copy in kept.items():
            os.dup2(copy, stream)
            os.close(copy)


def _step_unit_m(content: bytes) -> float:
    if re.search(rb"(?i)CONVERSION_BASED_UNIT\s*\(\s*'INCH", content):
        return 0.0254
    prefix = re.search(rb"SI_UNIT\s*\(\s*\.(MILLI|CENTI)\.\s*,\s*\.METRE\.", content)
    return {b"MILLI": 0.001, b"CENTI": 0.01}[prefix[1]] if prefix else 1.0
