"""Questions about triangles: their areas, points on them, distances, and what they enclose."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from twinloop_types.geometry import Array, Mask, units
from twinloop_types.shapes import Surface

_LARGE_FACE = 0.003
"""Of the whole area."""
_PAIRS = 200_000
"""Of a point and a triangle, worked on at once."""


def triangles_m(surface: Surface) -> Array:
    return surface.vertices_m[surface.faces]


def diagonal_m(surface: Surface) -> float:
    return float(np.linalg.norm(np.ptp(surface.vertices_m, axis=0)))


def area_vectors(triangles: Array) -> Array:
    """Along each outward normal, and as long as the area is large."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def winding(triangles: Array, points: Array) -> Array:
    """1 inside and 0 outside. Holes in the surface only blur it (Jacobson et al., 2013)."""
    turns = np.zeros(len(points))
    step = max(_PAIRS // len(triangles), 1)
    for start in range(0, len(points), step):
        a, b, c = triangles.transpose(1, 2, 0)[:, :, None] - points[start:][:step].T[:, :, None]
        la, lb, lc = (np.sqrt((each * each).sum(axis=0)) for each in (a, b, c))
        below = la * (lb * lc + (b * c).sum(axis=0))
        below += lb * (a * c).sum(axis=0) + lc * (a * b).sum(axis=0)
        above = (a * np.cross(b, c, axis=0)).sum(axis=0)
        turns[start:][:step] = np.arctan2(above, below).sum(axis=1) / (2 * np.pi)
    return turns


def _closest(triangles: Array, points: Array) -> Array:
    """Pair by pair."""
    edges = np.roll(triangles, -1, axis=1) - triangles
    offsets = points[:, None] - triangles
    along = np.clip(np.vecdot(offsets, edges) / np.maximum(np.vecdot(edges, edges), 1e-30), 0, 1)
    gaps = offsets - along[..., None] * edges
    gap = gaps[np.arange(len(points)), np.vecdot(gaps, gaps).argmin(axis=1)]
    normals = units(area_vectors(triangles) * 1e9)
    over = (np.vecdot(np.cross(edges, offsets), normals[:, None]) > 0).all(axis=1)
    gap[over] = (normals * np.vecdot(offsets[:, 0], normals)[:, None])[over]
    return points - gap


class Samples:
    """Points spread over a surface, the same every time, through which it is searched."""

    def __init__(self, surface: Surface, count: int, every_face: bool = False) -> None:
        """With `every_face`, the middle of each triangle is added, so that no detail is missed."""
        self.triangles_m = triangles_m(surface)
        vectors = area_vectors(self.triangles_m)
        areas = np.linalg.norm(vectors, axis=1)
        self.area_m2, self._count = float(areas.sum()), count
        self.faces = np.searchsorted(areas.cumsum(), (np.arange(count) + 0.5) * areas.sum() / count)
        weights = np.random.default_rng(0).dirichlet(np.ones(3), count)
        if every_face:
            self.faces = np.concatenate([self.faces, np.flatnonzero(areas > 1e-14)])
            weights = np.concatenate([weights, np.full((len(self.faces) - count, 3), 1 / 3)])
        self.points_m: Array = np.einsum("ij,ijk->ik", weights, self.triangles_m[self.faces])
        self.normals: Array = vectors[self.faces] / areas[self.faces, None]

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points_m)

    @cached_property
    def flat(self) -> Mask:
        """Which samples are on large, exactly flat faces of several triangles. A scan has none."""
        offsets_mm = 1e3 * np.vecdot(self.points_m, self.normals)
        planes = np.column_stack([self.normals.round(3), offsets_mm.round(1)]) + 0.0
        face = np.unique(planes, axis=0, return_inverse=True)[1].ravel()
        counts = np.bincount(face[: self._count], minlength=face.max() + 1)
        triangles = np.bincount(
            face[np.unique(self.faces, return_index=True)[1]], None, len(counts)
        )
        return (counts[face] > _LARGE_FACE * self._count) & (triangles[face] > 1)

    def near_m(self, points_m: Array, tries: int = 4) -> Array:
        """For each point, the nearest place on the triangles of the few nearest samples."""
        faces = self.faces[self.tree.query(points_m, tries)[1]].ravel()
        places_m = _closest(self.triangles_m[faces], points_m.repeat(tries, axis=0))
        places_m = places_m.reshape(-1, tries, 3)
        best = np.linalg.norm(places_m - points_m[:, None], axis=2).argmin(axis=1)
        return places_m[np.arange(len(points_m)), best]

    def distance_m(self, point_m: Array, at_most_m: float) -> float:
        """Exactly, given a distance that it cannot exceed."""
        low_m, high_m = self._bounds_m
        near = ((low_m < point_m + at_most_m) & (high_m > point_m - at_most_m)).all(axis=1)
        places_m = _closest(self.triangles_m[near], np.tile(point_m, (near.sum(), 1)))
        return float(np.linalg.norm(places_m - point_m, axis=1).min(initial=at_most_m))

    def furthest_m(self, points_m: Array, floor_m: float, enough_m: float = np.inf) -> float:
        """The greatest distance of any point, or `floor_m`. It stops once past `enough_m`."""
        bounds_m = np.linalg.norm(self.near_m(points_m) - points_m, axis=1)
        for index in np.argsort(-bounds_m):
            if bounds_m[index] <= floor_m or floor_m > enough_m:
                break
            floor_m = max(floor_m, self.distance_m(points_m[index], bounds_m[index]))
        return floor_m

    @cached_property
    def _bounds_m(self) -> tuple[Array, Array]:
        return self.triangles_m.min(axis=1), self.triangles_m.max(axis=1)
