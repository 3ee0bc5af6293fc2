"""The shape of a part or a fixture, from a mesh file's bytes."""

import math
from pathlib import PurePath

import numpy as np

from hardware_profiles.shapes.cache import cache_path, keep, recall
from hardware_profiles.shapes.decomposition import convex_pieces
from hardware_profiles.shapes.fidelity import measure_fidelity
from hardware_profiles.shapes.reading import RawMesh, parse_mesh
from hardware_profiles.shapes.repair import (
    TRIANGLES,
    is_closed,
    reduced,
    repaired,
    simplified,
    welded,
)
from hardware_profiles.shapes.symmetry import find_symmetries
from twinloop_types.errors import InputError
from twinloop_types.shapes import Fidelity, Shape, Surface

UNITLESS_SUFFIXES = (".stl", ".obj", ".ply")
MESH_SUFFIXES = (*UNITLESS_SUFFIXES, ".glb", ".dae", ".step", ".stp")
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
MAX_MESH_BYTES = 64 * 2**20
MAX_TRIANGLES = 500_000
LENGTH_M = (0.002, 4.0)
"""Of the longest side."""
_THINNEST_M = 0.0001


def mesh_shape(place: str, content: bytes, unit: str | None, within_m: float = 0.0) -> Shape:
    """In the mesh's own frame. `place` names the file in messages, and ends in its suffix."""
    path = cache_path(content, _suffix(place, content, unit), unit, repr(within_m))
    if not (shape := recall(path)):
        keep(path, shape := _made(place, content, unit, within_m))
    return shape


def mesh_surface(place: str, content: bytes, unit: str | None) -> Surface:
    """Only what a camera sees of it, which is much quicker to make. It need not be closed."""
    _suffix(place, content, unit)
    return simplified(_surface(place, content, unit)[0], TRIANGLES[0])


def _suffix(place: str, content: bytes, unit: str | None) -> str:
    suffix = PurePath(place).suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise InputError(f"{place}: not a known mesh format. Use {', '.join(MESH_SUFFIXES)}.")
    if unit is not None and unit not in UNITS:
        raise InputError(f"{place}: {unit!r} is not a known unit. Use {', '.join(UNITS)}.")
    if len(content) > MAX_MESH_BYTES:
        raise InputError(
            f"{place}: larger than {MAX_MESH_BYTES // 2**20} MiB. Export it more coarsely."
        )
    return suffix


def _surface(place: str, content: bytes, unit: str | None) -> tuple[Surface, list[str]]:
    """With what was repaired."""
    mesh = parse_mesh(place, content)
    if len(mesh.faces) > MAX_TRIANGLES:
        raise InputError(
            f"{place}: it has {len(mesh.faces):,} triangles, and the limit is {MAX_TRIANGLES:,}. "
            "Export it more coarsely, or decimate it."
        )
    whole = welded(Surface(mesh.vertices * _unit_m(place, mesh, unit), mesh.faces))
    if not len(whole.faces) or _thickness_m(whole) < _THINNEST_M:
        raise InputError(f"{place}: it is flat, with no inside. Export a solid.")
    return repaired(place, whole)


def _made(place: str, content: bytes, unit: str | None, within_m: float) -> Shape:
    whole, repairs = _surface(place, content, unit)
    surface, moved_m = reduced(whole)
    if not is_closed(surface):
        raise InputError(
            f"{place}: it has holes that are too large to close, or the file is cut short. "
            "Export it again as a solid."
        )
    if not (solids := convex_pieces(surface, within_m)):
        raise InputError(f"{place}: it encloses no volume. Export a solid.")
    fidelity = Fidelity(*(each_m + moved_m for each_m in measure_fidelity(solids, surface)))
    return Shape(solids, surface, *find_symmetries(surface), fidelity, tuple(repairs))


def _unit_m(place: str, mesh: RawMesh, unit: str | None) -> float:
    length = float(np.ptp(mesh.vertices, axis=0).max())
    choices = ", ".join(
        f"{length * each_m * 1e3:.4g} mm with `unit: {name}`"
        for name, each_m in UNITS.items()
        if LENGTH_M[0] <= length * each_m <= LENGTH_M[1]
    )
    remedy = f"It would be {choices}." if choices else "Export it again at its true size."
    unit_m = UNITS[unit] if unit else mesh.unit_m
    if unit_m is None:
        raise InputError(f"{place}: this format has no unit, so give one. {remedy}")
    if mesh.unit_m is not None:
        remedy = "The file states its own unit, so export it again at its true size."
        if not math.isclose(unit_m, mesh.unit_m, rel_tol=1e-4):
            raise InputError(
                f"{place}: the unit is given as {unit}, but the file's own is {mesh.unit_m:g} m, "
                f"which makes it {length * mesh.unit_m:.4g} m long. Leave `unit` out."
            )
    if not LENGTH_M[0] <= length * unit_m <= LENGTH_M[1]:
        raise InputError(
            f"{place}: it is {length * unit_m:.4g} m long, outside the limits of {LENGTH_M[0]:g} "
            f"to {LENGTH_M[1]:g} m, so its unit is probably wrong. {remedy}"
        )
    return unit_m


def _thickness_m(surface: Surface) -> float:
    thinnest = np.linalg.eigh(np.cov(surface.vertices_m.T))[1][:, 0]
    return float(np.ptp(surface.vertices_m @ thinnest))
