"""Finds markers in a colour image, and their corners to a fraction of a pixel."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from twinloop_types.geometry import Array, Mask, Pose, units
from twinloop_types.images import Intrinsics
from twinloop_types.markers import dictionary

SQUARE = np.array([[-0.5, 0.5, 0], [0.5, 0.5, 0], [0.5, -0.5, 0], [-0.5, -0.5, 0]])
"""A marker's corners in its own frame, clockwise from the top left, for a side of 1."""
_ALONG = np.linspace(0.12, 0.88, 24)[:, None]
_SHARES = np.c_[1 - _ALONG, _ALONG]
_ACROSS = np.linspace(-1, 1, 13)
_REACH_PX = (1.5, 4.0)
_MIN_CONTRAST = 15


@dataclass(frozen=True, eq=False)
class Sighting:
    id: int
    rays: Array
    """Through its corners, with z = 1; shape (4, 3)."""
    side_px: float


@cache
def _detector(name: str) -> cv2.aruco.ArucoDetector:
    parameters = cv2.aruco.DetectorParameters()
    # By default a small marker is dropped for lying too near the outline of its own margin.
    parameters.minMarkerDistanceRate = 0.05
    parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_CONTOUR
    return cv2.aruco.ArucoDetector(dictionary(name), parameters)


def sight_markers(image: np.ndarray, intrinsics: Intrinsics, name: str) -> list[Sighting]:
    """Every marker of the dictionary `name`. An id may come more than once."""
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    quads, ids, _ = _detector(name).detectMarkers(grey)
    levels, cells = grey.astype(np.float32), dictionary(name).markerSize + 2
    sightings: list[Sighting] = []
    for quad, marker_id in zip(quads, () if ids is None else ids.ravel(), strict=True):
        corners_px = quad.reshape(4, 2).astype(float)
        rays: Array | None = intrinsics.rays(corners_px[:, 0], corners_px[:, 1])
        for _ in range(3):
            rays = None if rays is None else _refined(levels, intrinsics, rays, cells)
        if rays is not None and not any(_is_twice(rays, other.rays) for other in sightings):
            side_px = np.sqrt(cv2.contourArea(intrinsics.pixels(rays).astype(np.float32)))
            sightings.append(Sighting(int(marker_id), rays, float(side_px)))
    return sorted(sightings, key=lambda sighting: sighting.id)


def _is_twice(rays: Array, other: Array) -> bool:
    return bool(np.linalg.norm(rays - other) < 0.25 * np.linalg.norm(rays[0] - rays[2]))


def _refined(levels: Array, intrinsics: Intrinsics, rays: Array, cells: int) -> Array | None:
    """Where lines through the four sides meet. The sides are straight in rays, whatever the lens.

    OpenCV's own refinements pull a small marker's corners inwards, which reads as distance.
    """
    pitch, ends = 1 / intrinsics.fx_px, np.roll(rays, -1, axis=0)
    spans = ends - rays
    outwards = units(spans[:, [1, 0, 2]] * [1, -1, 0])
    cell = 2 * np.vecdot(rays - rays.mean(axis=0), outwards) / cells
    reach = np.clip(0.7 * cell / pitch, *_REACH_PX)[:, None] * pitch
    sides = rays[:, None] + _ALONG * spans[:, None]
    at = intrinsics.pixels(sides[:, :, None] + _ACROSS[:, None] * (reach * outwards)[:, None, None])
    at = at.astype(np.float32).reshape(-1, len(_ACROSS), 2)
    profiles = cv2.remap(
        levels, at[..., 0], at[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    rises = np.diff(profiles, axis=1).reshape(4, len(_ALONG), -1)
    contrasts = rises.sum(axis=2)
    clear = contrasts > np.maximum(_MIN_CONTRAST, 0.7 * np.median(contrasts, axis=1)[:, None])
    if (2 * clear.sum(axis=1) < len(_ALONG)).any():
        return None
    offsets = rises @ (_ACROSS[1:] + _ACROSS[:-1]) / 2 / np.where(clear, contrasts, 1) * reach
    misfits = np.abs(_line_through(offsets, clear) @ _SHARES.T - offsets)
    usual = [[np.median(each[some])] for each, some in zip(misfits, clear, strict=True)]
    first, last = _line_through(offsets, clear & (misfits <= 4 * np.array(usual) + 0.01 * pitch)).T
    lines = np.cross(rays + first[:, None] * outwards, ends + last[:, None] * outwards)
    corners = np.cross(np.roll(lines, 1, axis=0), lines)
    corners /= corners[:, 2:]
    return corners if _is_twice(corners, rays) else None


def _line_through(offsets: Array, kept: Mask) -> Array:
    """For each side: the offsets at its two ends, by least squares."""
    weighed = _SHARES.T * kept[:, None]
    return np.linalg.solve(weighed @ _SHARES, weighed @ offsets[..., None])[..., 0]


def square_poses(rays: Array, size_m: float) -> list[Pose]:
    """The two poses that a square's corners allow, mirrored about the line of sight."""
    poses = []
    # IPPE divides by zero for a square that faces the lens exactly.
    for method in (cv2.SOLVEPNP_IPPE, cv2.SOLVEPNP_SQPNP):
        _, turns, shifts, _ = cv2.solvePnPGeneric(
            SQUARE * size_m, np.ascontiguousarray(rays[:, :2]), np.eye(3), np.zeros(5), flags=method
        )
        poses = [
            Pose(shift.ravel().astype(float), cv2.Rodrigues(turn)[0].astype(float))
            for turn, shift in zip(turns, shifts, strict=True)
            if np.isfinite(turn).all() and np.isfinite(shift).all()
        ]
        if poses:
            break
    return poses


def reprojection_px(optical_m: Array, rays: Array, intrinsics: Intrinsics) -> Array:
    """From where corners are seen to where points would be, in an undistorted image."""
    seen = optical_m[..., :2] / np.maximum(optical_m[..., 2:], 1e-6)
    return (seen - rays[..., :2]) * [intrinsics.fx_px, intrinsics.fy_px]
