"""Measures how far a convex piece reaches into the free space around a surface."""

import numpy as np
from numpy.typing import NDArray

from hardware_profiles.shapes.hulls import hull_planes
from hardware_profiles.shapes.repair import bodies
from hardware_profiles.shapes.surfaces import Samples, diagonal_m, winding
from twinloop_types.geometry import Array, Mask
from twinloop_types.shapes import Surface

_SAMPLES = 12000
_SKIN_M = 3e-6


class FreeSpace:
    """Rays from the surface along its normals, each until some other surface is nearer."""

    def __init__(self, surface: Surface) -> None:
        samples = Samples(surface, _SAMPLES, every_face=True)
        self.triangles_m = samples.triangles_m
        exposed = ~_buried(surface, samples)
        self.points_m, self.normals = samples.points_m[exposed], samples.normals[exposed]
        self.under_m = self.points_m - _SKIN_M * self.normals
        self.flat = samples.flat[exposed]
        self._lengths_m = _free_radii_m(samples, diagonal_m(surface) / 10)[exposed]
        ends_m = self.points_m + self._lengths_m[:, None] * self.normals
        self._low_m = np.minimum(self.points_m, ends_m)
        self._high_m = np.maximum(self.points_m, ends_m)

    def excess_m(self, piece_m: Array, rays: NDArray[np.intp]) -> Array:
        """For each of these rays, how far out it leaves the hull of `piece_m`; 0 if it misses."""
        planes, excess_m = hull_planes(piece_m), np.zeros(len(rays))
        step = max(300_000 // len(planes), 1)
        for start in range(0, len(rays), step):
            some = rays[start:][:step]
            rates = self.normals[some] @ planes[:, :3].T
            rates[np.abs(rates) < 1e-9] = 1e-9
            meets_m = -(self.points_m[some] @ planes[:, :3].T + planes[:, 3]) / rates
            enters_m = meets_m.max(axis=1, where=rates < 0, initial=0.0)
            leaves_m = meets_m.min(axis=1, where=rates > 0, initial=np.inf)
            leaves_m = np.minimum(leaves_m, self._lengths_m[some])
            excess_m[start:][:step] = np.where(leaves_m > enters_m, leaves_m, 0.0)
        return excess_m

    def worst_m(self, piece_m: Array) -> float:
        near = (self._low_m <= piece_m.max(axis=0)) & (self._high_m >= piece_m.min(axis=0))
        return float(self.excess_m(piece_m, np.flatnonzero(near.all(axis=1))).max(initial=0.0))


def _free_radii_m(samples: Samples, most_m: float) -> Array:
    """Of the largest empty ball that touches each sample from outside, found by shrinking it."""
    radii_m, moving = np.full(len(samples.points_m), most_m), np.arange(len(samples.points_m))
    for _ in range(6):
        points_m, normals = samples.points_m[moving], samples.normals[moving]
        nearest = samples.tree.query(points_m + radii_m[moving, None] * normals, eps=0.02)[1]
        chords_m = samples.points_m[nearest] - points_m
        rises_m = np.vecdot(chords_m, normals)
        smaller_m = np.vecdot(chords_m, chords_m) / np.maximum(2 * rises_m, 1e-12)
        shrinks = (rises_m > _SKIN_M) & (smaller_m < 0.98 * radii_m[moving])
        moving = moving[shrinks]
        radii_m[moving] = smaller_m[shrinks]
    return radii_m


def _buried(surface: Surface, samples: Samples) -> Mask:
    """Where bodies overlap or touch, each has faces inside the other."""
    body, over_m = bodies(surface), samples.points_m + _SKIN_M * samples.normals
    turns = np.zeros(len(over_m))
    if body.max() > 0:
        for each in np.unique(body):
            triangles_m = samples.triangles_m[body == each]
            low_m, high_m = triangles_m.min(axis=(0, 1)), triangles_m.max(axis=(0, 1))
            near = ((over_m > low_m) & (over_m < high_m)).all(axis=1) & (
                body[samples.faces] != each
            )
            turns[near] = np.maximum(turns[near], winding(triangles_m, over_m[near]))
    return turns > 0.9
