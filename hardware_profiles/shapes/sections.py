"""A surface's cross-section, as seen from a point within it or within a hole in it."""

import numpy as np

from hardware_profiles.shapes.surfaces import triangles_m
from twinloop_types.geometry import Array, Pose
from twinloop_types.shapes import Surface

RAYS = 72
_ANGLES_RAD = np.arange(RAYS) * 2 * np.pi / RAYS
WAYS = np.column_stack([np.cos(_ANGLES_RAD), np.sin(_ANGLES_RAD)])
"""Level, and evenly all round."""


def section_m(surface: Surface, pose: Pose, height_m: float) -> Array:
    """At that height, when it stands in the pose: shape (segments, 2 ends, x and y)."""
    corners_m = pose.apply(triangles_m(surface))
    starts_m, ends_m = corners_m, np.roll(corners_m, 1, axis=1)
    cut = (starts_m[..., 2] < height_m) != (ends_m[..., 2] < height_m)
    starts_m, ends_m = starts_m[cut], ends_m[cut]
    shares = (height_m - starts_m[:, 2:]) / (ends_m - starts_m)[:, 2:]
    return np.asarray((starts_m + shares * (ends_m - starts_m))[:, :2].reshape(-1, 2, 2))


def radii_m(segments_m: Array, middle_m: Array, *, outermost: bool = False) -> Array:
    """How far each of the `WAYS` goes to its first crossing, or its last. NaN if it has none."""
    starts_m, spans_m = segments_m[:, 0] - middle_m, segments_m[:, 1] - segments_m[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        across = _cross(WAYS[:, None], spans_m)
        found_m, shares = (
            _cross(starts_m, spans_m) / across,
            _cross(starts_m, WAYS[:, None]) / across,
        )
    found_m[~((found_m > 0) & (np.abs(shares - 0.5) <= 0.5 + 1e-9))] = np.nan
    return np.asarray((np.fmax if outermost else np.fmin).reduce(found_m, axis=1, initial=np.nan))


def _cross(one: Array, other: Array) -> Array:
    return np.asarray(one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0])
