"""Compares a collision model with the mesh that it stands for."""

from collections.abc import Sequence

import numpy as np

from hardware_profiles.shapes.hulls import hull_planes, hull_surface
from hardware_profiles.shapes.primitives import solid_points_m
from hardware_profiles.shapes.surfaces import Samples, winding
from twinloop_types.shapes import Fidelity, Solid, Surface

RESOLUTION_M = 1e-5
EXCESS_NOTED_M = 0.001
"""Whoever builds a pack is told of a model that is further than this from its mesh."""
_SAMPLES = 8000


def measure_fidelity(solids: Sequence[Solid], surface: Surface) -> Fidelity:
    """From points on both, and by other means than those that chose the pieces."""
    mesh = Samples(surface, _SAMPLES, every_face=True)
    pieces = [solid_points_m(solid) for solid in solids]
    return Fidelity(_excess_m(pieces, mesh), _shortfall_m(pieces, mesh))


def _excess_m(pieces: list[np.ndarray], mesh: Samples) -> float:
    each = max(_SAMPLES // len(pieces), 200)
    skins = [Samples(hull_surface(piece_m), each) for piece_m in pieces]
    points_m = np.concatenate([skin.points_m for skin in skins])
    gaps_m = points_m - mesh.near_m(points_m)
    bounds_m = np.linalg.norm(gaps_m, axis=1)
    # Most of these points are on the cuts, well under the surface. The slow test is for the rest.
    normals = mesh.normals[mesh.tree.query(points_m, 4)[1]]
    doubtful = np.flatnonzero((np.vecdot(gaps_m[:, None], normals) > 0).any(axis=1))
    excess_m = RESOLUTION_M
    for index in doubtful[np.argsort(-bounds_m[doubtful])]:
        if bounds_m[index] <= excess_m:
            break
        distance_m = mesh.distance_m(points_m[index], bounds_m[index])
        if distance_m > excess_m and winding(mesh.triangles_m, points_m[[index]])[0] < 0.5:
            excess_m = distance_m
    return excess_m


def _shortfall_m(pieces: list[np.ndarray], mesh: Samples) -> float:
    outside_m = np.full(len(mesh.points_m), np.inf)
    for piece_m in pieces:
        planes = hull_planes(piece_m)
        boxed_m = np.maximum(piece_m.min(0) - mesh.points_m, mesh.points_m - piece_m.max(0)).max(1)
        near = np.flatnonzero((boxed_m < outside_m) & (outside_m > RESOLUTION_M))
        for some in np.array_split(near, len(near) * len(planes) // 300_000 + 1):
            beyond_m = (mesh.points_m[some] @ planes[:, :3].T + planes[:, 3]).max(axis=1)
            outside_m[some] = np.minimum(outside_m[some], np.maximum(beyond_m, boxed_m[some]))
    return max(float(outside_m.max()), RESOLUTION_M)
