"""Makes exported or scanned triangles into a surface with an inside, and of a workable size."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hardware_profiles.shapes.surfaces import (
    Samples,
    area_vectors,
    diagonal_m,
    triangles_m,
    winding,
)
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask
from twinloop_types.shapes import Surface

TRIANGLES = (4000, 8000, 16000, 32000)
"""A surface is reduced to the first of these that keeps it within `REDUCED_WITHIN_M`."""
REDUCED_WITHIN_M = 0.0004
_MOST_OPEN = 0.6
"""The area of the holes, as a share of the area of the triangles."""
_SPECK = 0.02
"""A loose body that is smaller than this share of the whole is a scanner's noise."""

Indices = NDArray[np.integer]


def welded(surface: Surface) -> Surface:
    """Equal corners become one, and triangles with no area go."""
    vertices_m = surface.vertices_m
    cells = np.rint((vertices_m - vertices_m.min(axis=0)) / diagonal_m(surface) * 2**20)
    keys = cells.astype(np.int64) @ np.array([1, 2**21, 2**42])
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    faces = first[same][surface.faces]
    return _only(vertices_m, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])


def reduced(surface: Surface) -> tuple[Surface, float]:
    """With how far it then is from the original, at most."""
    if len(surface.faces) <= TRIANGLES[0]:
        return surface, 0.0
    points_m = Samples(surface, 8000).points_m
    for count in TRIANGLES:
        if len(surface.faces) <= count:
            return surface, 0.0
        fewer = simplified(surface, count)
        error_m = Samples(fewer, 8000, every_face=True).furthest_m(points_m, 1e-5)
        if error_m <= REDUCED_WITHIN_M:
            break
    return fewer, error_m


def simplified(surface: Surface, count: int) -> Surface:
    """To about this many triangles, if it has more."""
    if len(surface.faces) <= count:
        return surface
    import fast_simplification

    # The library's thresholds are absolute, and suit a model that is about 100 units across.
    scale = 100 / diagonal_m(surface)
    vertices, faces = fast_simplification.simplify(
        surface.vertices_m * scale, surface.faces, target_count=count, agg=5
    )
    return welded(Surface(vertices / scale, faces))


def repaired(place: str, surface: Surface) -> tuple[Surface, list[str]]:
    """With a sentence for each repair."""
    notes = []
    faces = surface.faces
    faces = faces[np.sort(np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1])]
    surface = Surface(surface.vertices_m, faces)
    if (specks := _specks(surface)).any():
        surface = _only(surface.vertices_m, surface.faces[~specks])
        notes.append(f"left out {specks.sum()} triangles of loose specks")
    if (backwards := _backwards(surface)).any():
        faces = np.where(backwards[:, None], surface.faces[:, ::-1], surface.faces)
        surface = Surface(surface.vertices_m, faces)
        notes.append(f"turned {backwards.sum()} triangles that faced inwards")
    area_m2 = _areas(triangles_m(surface)).sum()
    lids_m = _lids(surface)
    open_m2 = _areas(lids_m).sum()
    if open_m2 > _MOST_OPEN * area_m2:
        raise InputError(
            f"{place}: it is an open sheet, with no inside. Export a solid, or give it a thickness."
        )
    # Where a hole is not star-shaped, some of its lid lies off the missing surface.
    lids_m = lids_m[_areas(lids_m) > 1e-7 * area_m2]
    lids_m = lids_m[np.abs(winding(triangles_m(surface), lids_m.mean(axis=1)) - 0.5) < 0.35]
    if len(lids_m):
        added = len(surface.vertices_m) + np.arange(3 * len(lids_m)).reshape(-1, 3)
        vertices_m = np.concatenate([surface.vertices_m, lids_m.reshape(-1, 3)])
        surface = welded(Surface(vertices_m, np.concatenate([surface.faces, added])))
        notes.append(f"closed holes of {_areas(lids_m).sum() * 1e6:.1f} mm² in all")
    return surface, notes


def is_closed(surface: Surface) -> bool:
    """Nearly everywhere, what lies just under the surface is clearly inside."""
    samples = Samples(surface, 200)
    turns = winding(samples.triangles_m, samples.points_m - 1e-6 * samples.normals)
    return bool(((np.abs(turns - turns.round()) > 0.1) | (turns < 0.5)).mean() < 0.1)


def bodies(surface: Surface) -> Indices:
    """For each triangle, the number of the body that it is joined to by its corners."""
    faces = surface.faces
    return _groups(len(surface.vertices_m), faces[:, :2].ravel(), faces[:, 1:].ravel())[faces[:, 0]]


def _specks(surface: Surface) -> Mask:
    body, corners_m = bodies(surface), triangles_m(surface)
    low_m, high_m = np.full((body.max() + 1, 3), np.inf), np.full((body.max() + 1, 3), -np.inf)
    np.minimum.at(low_m, body, corners_m.min(axis=1))
    np.maximum.at(high_m, body, corners_m.max(axis=1))
    sizes_m = np.linalg.norm(high_m - low_m, axis=1)
    small, areas = (sizes_m < _SPECK * sizes_m.max())[body], _areas(corners_m)
    return small & (areas[small].sum() < _SPECK * areas.sum())


def _backwards(surface: Surface) -> Mask:
    """Neighbours must agree, and what they enclose must have a positive volume."""
    count = len(surface.faces)
    edges, edge, uses = _edges(surface)
    shared = np.flatnonzero(uses[edge] == 2)
    one, other = shared[np.argsort(edge[shared], kind="stable")].reshape(-1, 2).T
    clash = edges[one, 0] == edges[other, 0]
    # Each triangle has two nodes, one for each way up.
    sides = _groups(
        2 * count,
        np.concatenate([one // 3, one // 3 + count]),
        np.concatenate([other // 3 + count * clash, other // 3 + count * ~clash]),
    )
    patch, backwards = np.minimum(sides[:count], sides[count:]), sides[:count] > sides[count:]
    corners_m = triangles_m(surface) - surface.vertices_m.mean(axis=0)
    backwards ^= (np.bincount(patch, _areas(corners_m) * (1 - 2 * backwards)) < 0)[patch]
    # An open patch encloses nothing by itself, so all of those are turned together or not at all.
    is_open = np.bincount(patch, (uses[edge] != 2).reshape(-1, 3).any(axis=1)) > 0
    patch = np.where(is_open[patch], 2 * count, patch)
    volumes = np.linalg.det(corners_m) * (1 - 2 * backwards)
    return backwards ^ (np.bincount(patch, volumes) < 0)[patch]


def _lids(surface: Surface) -> Array:
    """A fan of triangles over each rim. Over a crack between CAD faces it has no area."""
    edges, edge, uses = _edges(surface)
    rims, vertices_m = edges[uses[edge] == 1], surface.vertices_m
    rim = _groups(len(vertices_m), *rims.T)[rims[:, 0]]
    sums_m = np.zeros_like(vertices_m)
    np.add.at(sums_m, rim, vertices_m[rims[:, 0]])
    middles_m = sums_m[rim] / np.bincount(rim)[rim, None]
    lids_m = np.stack([vertices_m[rims[:, 1]], vertices_m[rims[:, 0]], middles_m], axis=1)
    net_m2 = np.zeros_like(vertices_m)
    np.add.at(net_m2, rim, area_vectors(lids_m))
    return lids_m[
        (np.linalg.norm(net_m2, axis=1) > 0.05 * np.bincount(rim, _areas(lids_m), len(net_m2)))[rim]
    ]


def _edges(surface: Surface) -> tuple[Indices, Indices, Indices]:
    """Three for each triangle; the number of each, whichever way it runs; each number's uses."""
    edges = np.stack([surface.faces, np.roll(surface.faces, -1, axis=1)], axis=2).reshape(-1, 2)
    keys = np.sort(edges, axis=1).astype(np.int64) @ np.array([1, 2**31])
    _, edge, uses = np.unique(keys, return_inverse=True, return_counts=True)
    return edges, edge, uses


def _groups(count: int, ones: Indices, others: Indices) -> Indices:
    links = coo_array((np.ones(len(ones), bool), (ones, others)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _areas(triangles: Array) -> Array:
    return np.linalg.norm(area_vectors(triangles), axis=1)


def _only(vertices_m: Array, faces: Indices) -> Surface:
    used, faces = np.unique(faces, return_inverse=True)
    return Surface(vertices_m[used], faces.reshape(-1, 3).astype(np.int32))
