"""The depth image that a surface would give, by scanlines and a z-buffer."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import Array, Pose, units
from twinloop_types.images import Intrinsics
from twinloop_types.shapes import Surface

Window = tuple[slice, slice]
MARGIN_PX = 6
LENS_M = 0.02
_PLANES: WeakKeyDictionary[Surface, Array] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Rendering:
    window: Window
    """The part of the image that holds the surface, with a margin."""
    depth_m: Array
    """Infinite off the surface."""
    faces: NDArray[np.intp]
    """For each pixel on the surface, its row of `normals`."""
    normals: Array
    """In the optical frame."""
    shown: NDArray[np.intp]
    """For each row of `normals`, its triangle of the surface."""


def render(surface: Surface, camera_from_body: Pose, intrinsics: Intrinsics) -> Rendering | None:
    """None if it is out of view. A triangle that reaches behind the lens is left out."""
    vertices_m, planes = camera_from_body.apply(surface.vertices_m), _planes(surface)
    offsets_m = planes @ np.append(-camera_from_body.inverse().position_m, 1)
    front = offsets_m < 0
    if vertices_m[:, 2].min() < LENS_M:
        front &= vertices_m[surface.faces, 2].min(axis=1) > LENS_M
    shown = np.flatnonzero(front)
    normals = planes.take(shown, axis=0)[:, :3] @ camera_from_body.rotation.T
    corners = np.ascontiguousarray(surface.faces.take(shown, axis=0).T)
    x_px, y_px = (each.take(corners) for each in intrinsics.pixels(vertices_m).T)
    faces, rows, columns = _covered(x_px, y_px, intrinsics)
    if not len(faces):
        return None
    rays = intrinsics.every_ray.reshape(-1, 3).take(rows * intrinsics.width_px + columns, axis=0)
    nearness = np.einsum("ij,ij->i", normals.take(faces, axis=0), rays)
    nearness /= offsets_m[shown[faces]]
    top, left = max(rows.min() - MARGIN_PX, 0), max(columns.min() - MARGIN_PX, 0)
    bottom = min(rows.max() + MARGIN_PX + 1, intrinsics.height_px)
    right = min(columns.max() + MARGIN_PX + 1, intrinsics.width_px)
    shape, pixels = (bottom - top, right - left), (rows - top) * (right - left) + columns - left
    nearest, seen = np.zeros(np.prod(shape)), np.zeros(np.prod(shape), np.intp)
    np.maximum.at(nearest, pixels, nearness)
    wins = nearness == nearest[pixels]
    seen[pixels[wins]] = faces[wins]
    with np.errstate(divide="ignore"):
        depth_m = (1 / nearest).astype(np.float32).reshape(shape)
    return Rendering(np.s_[top:bottom, left:right], depth_m, seen.reshape(shape), normals, shown)


def _planes(surface: Surface) -> Array:
    """Each triangle's outward normal, and its distance from the origin along that."""
    if surface not in _PLANES:
        a, b, c = (surface.vertices_m.take(corners, axis=0) for corners in surface.faces.T)
        normals = units(np.cross(b - a, c - a) * 1e6)
        _PLANES[surface] = np.column_stack([normals, np.vecdot(normals, a)])
    return _PLANES[surface]


def _covered(x: Array, y: Array, intrinsics: Intrinsics) -> tuple[np.ndarray, ...]:
    """The triangle, row and column of every pixel centre in triangles with corners (3, n)."""
    faces, rows = _integers_between(y.min(axis=0), y.max(axis=0), intrinsics.height_px)
    x, y = x.take(faces, axis=1), y.take(faces, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        along = (rows - y) / (y[[1, 2, 0]] - y)
        crossings = np.where((along >= 0) & (along <= 1), x + along * (x[[1, 2, 0]] - x), np.nan)
    spans, columns = _integers_between(
        np.fmin.reduce(crossings, initial=np.inf),
        np.fmax.reduce(crossings, initial=-np.inf),
        intrinsics.width_px,
    )
    return faces[spans], rows[spans], columns


def _integers_between(low: Array, high: Array, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """For every whole number in each range, from 0 and under `limit`: the range's index, and it."""
    first = np.ceil(low.clip(0, limit)).astype(np.intp)
    counts = (np.floor(high.clip(-1, limit - 1)).astype(np.intp) - first + 1).clip(0)
    owners = np.repeat(np.arange(len(first)), counts)
    return owners, np.arange(len(owners)) + (first - counts.cumsum() + counts)[owners]
