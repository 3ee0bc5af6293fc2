"""Convex hulls of points."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull

from twinloop_types.geometry import Array
from twinloop_types.shapes import Surface

_DIAGONALS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


def convex_hull(points: Array) -> ConvexHull:
    """Cuts along a mesh's own faces give nearly equal points, which Qhull must put up with."""
    return ConvexHull(points, qhull_options="Qt Q12")


def hull_planes(points: Array) -> Array:
    """Rows of an outward normal and an offset: a point is inside where all give less than 0."""
    planes = convex_hull(points).equations
    return planes[np.unique(planes.round(7), axis=0, return_index=True)[1]]


def hull_surface(points_m: Array) -> Surface:
    hull = convex_hull(points_m)
    faces = hull.simplices.copy()
    first, second, third = points_m[faces].swapaxes(0, 1)
    backwards = np.vecdot(np.cross(second - first, third - first), hull.equations[:, :3]) < 0
    faces[backwards] = faces[backwards, ::-1]
    used, faces = np.unique(faces, return_inverse=True)
    return Surface(points_m[used], faces.reshape(-1, 3).astype(np.int32))


def few_corners(points: Array, error: float) -> Array:
    """Some of the points, whose hull is within `error` of the hull of all."""
    axes = np.linalg.eigh(np.cov(points.T))[1]
    corners = points[convex_hull(points).vertices]
    spread = corners @ np.vstack([axes.T, np.eye(3), _DIAGONALS]).T
    chosen = np.union1d(spread.argmin(axis=0), spread.argmax(axis=0))
    while len(chosen) < len(corners):
        if len(chosen) < 4:
            return corners
        planes = ConvexHull(corners[chosen], qhull_options="QJ").equations
        beyond = corners @ planes[:, :3].T + planes[:, 3]
        outside = beyond.argmax(axis=0)[beyond.max(axis=0) > error]
        if not np.setdiff1d(outside, chosen).size:
            break
        chosen = np.union1d(chosen, outside)
    return corners[chosen]


def volume_and_centre(points: Array) -> tuple[float, Array]:
    inside = points.mean(axis=0)
    cones = points[convex_hull(points).simplices] - inside
    volumes = np.abs(np.linalg.det(cones)) / 6
    return float(volumes.sum()), inside + volumes @ cones.sum(axis=1) / (4 * volumes.sum())
