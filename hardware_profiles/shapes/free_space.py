"""Measures how far a convex piece reaches into the free space around a surface."""

from dataclasses import dataclass

import numpy as np

from hardware_profiles.shapes.hulls import hull_planes
from hardware_profiles.shapes.repair import bodies
from hardware_profiles.shapes.surfaces import Samples, diagonal_m, winding
from twinloop_types.geometry import Array, Mask
from twinloop_types.shapes import Surface

_SAMPLES = 12000
_SKIN_M = 3e-6


@dataclass(frozen=True, eq=False)
class Rays:
    """From a surface along its normals, each until some other surface is nearer."""

    points_m: Array
    normals: Array
    lengths_m: Array
    flat: Mask
    """It starts on a large, flat face."""

    def __getitem__(self, some: np.ndarray | slice) -> "Rays":
        return Rays(*(column[some] for column in vars(self).values()))

    def __add__(self, other: "Rays") -> "Rays":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Rays(*map(np.concatenate, pairs))

    @property
    def under_m(self) -> Array:
        return self.points_m - _SKIN_M * self.normals

    def excess_m(self, piece_m: Array) -> Array:
        """How far out each leaves the hull of `piece_m`; 0 if it misses."""
        planes, excess_m = hull_planes(piece_m), np.zeros(len(self.points_m))
        step = max(300_000 // len(planes), 1)
        for start in range(0, len(excess_m), step):
            rays = self[start : start + step]
            rates = rays.normals @ planes[:, :3].T
            rates[np.abs(rates) < 1e-9] = 1e-9
            meets_m = -(rays.points_m @ planes[:, :3].T + planes[:, 3] + _SKIN_M) / rates
            enters_m = meets_m.max(axis=1, where=rates < 0, initial=0.0)
            leaves_m = meets_m.min(axis=1, where=rates > 0, initial=np.inf)
            leaves_m = np.minimum(leaves_m, rays.lengths_m)
            excess_m[start:][:step] = np.where(leaves_m > enters_m, leaves_m, 0.0)
        return excess_m

    def worst_m(self, piece_m: Array) -> float:
        ends_m = self.points_m + self.lengths_m[:, None] * self.normals
        near = np.minimum(self.points_m, ends_m) <= piece_m.max(axis=0)
        near &= np.maximum(self.points_m, ends_m) >= piece_m.min(axis=0)
        return float(self[near.all(axis=1)].excess_m(piece_m).max(initial=0.0))


def cast_rays(surface: Surface) -> tuple[Array, Rays, Rays]:
    """The triangles that have an area; a ray from the middle of each; and rays spread evenly."""
    samples = Samples(surface, _SAMPLES, every_face=True)
    lengths_m = _free_radii_m(samples, diagonal_m(surface) / 10) * ~_buried(surface, samples)
    rays = Rays(samples.points_m, samples.normals, lengths_m, samples.flat)
    return samples.triangles_m[samples.faces[_SAMPLES:]], rays[_SAMPLES:], rays[:_SAMPLES]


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
    """Bodies that overlap have faces inside each other, and a folded triangle faces inwards."""
    body, over_m = bodies(surface), samples.points_m + _SKIN_M * samples.normals
    turns = np.zeros(len(over_m))
    others = samples.tree.query(samples.points_m, 6)[1]
    normals = samples.normals[:, None]
    level = np.abs(np.vecdot(samples.points_m[others] - over_m[:, None], normals)) < 20 * _SKIN_M
    folded = (level & (np.vecdot(samples.normals[others], normals) < -0.5)).any(axis=1)
    turns[folded] = winding(samples.triangles_m, over_m[folded])
    if body.max() > 0:
        for each in np.unique(body):
            triangles_m = samples.triangles_m[body == each]
            low_m, high_m = triangles_m.min(axis=(0, 1)), triangles_m.max(axis=(0, 1))
            near = ((over_m > low_m) & (over_m < high_m)).all(axis=1) & (
                body[samples.faces] != each
            )
            turns[near] = np.maximum(turns[near], winding(triangles_m, over_m[near]))
    return turns > 0.9
