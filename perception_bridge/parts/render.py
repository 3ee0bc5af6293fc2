"""The depth image that a surface would give, by scanlines and a z-buffer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import Array, Pose, units
from twinloop_types.images import Intrinsics
from twinloop_types.shapes import Surface

Window = tuple[slice, slice]
MARGIN_PX = 6
_LENS_M = 0.02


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


def render(surface: Surface, camera_from_body: Pose, intrinsics: Intrinsics) -> Rendering | None:
    """None if it is out of view. A triangle that reaches behind the lens is left out."""
    vertices_m = camera_from_body.apply(surface.vertices_m)
    a, b, c = (vertices_m.take(corners, axis=0) for corners in surface.faces.T)
    normals = np.cross(b - a, c - a)
    offsets = np.einsum("ij,ij->i", normals, a)
    front = (offsets < 0) & (np.minimum(np.minimum(a[:, 2], b[:, 2]), c[:, 2]) > _LENS_M)
    normals, offsets = normals[front], offsets[front]
    corners_px = intrinsics.pixels(vertices_m).take(surface.faces[front].T, axis=0)
    faces, rows, columns = _covered(corners_px[..., 0], corners_px[..., 1], intrinsics)
    if not len(faces):
        return None
    rays = intrinsics.every_ray.reshape(-1, 3).take(rows * intrinsics.width_px + columns, axis=0)
    nearness = np.einsum("ij,ij->i", (normals / offsets[:, None]).take(faces, axis=0), rays)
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
    return Rendering(np.s_[top:bottom, left:right], depth_m, seen.reshape(shape), units(normals))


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
