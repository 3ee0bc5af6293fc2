"""Finds markers in a colour image, and their corners to a fraction of a pixel."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from twinloop_types.geometry import Array, Pose
from twinloop_types.images import Intrinsics
from twinloop_types.markers import dictionary

SQUARE = np.array([[-0.5, 0.5, 0], [0.5, 0.5, 0], [0.5, -0.5, 0], [-0.5, -0.5, 0]])
"""A marker's corners in its own frame, clockwise from the top left, for a side of 1."""
_ALONG = np.linspace(0.12, 0.88, 24)[:, None]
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
    pitch, lines = 1 / intrinsics.fx_px, []
    for start, end in zip(rays, np.roll(rays, -1, axis=0), strict=True):
        outward = np.array([end[1] - start[1], start[0] - end[0], 0]) / np.linalg.norm(end - start)
        cell = 2 * (start - rays.mean(axis=0)) @ outward / cells
        reach = np.clip(0.7 * cell / pitch, *_REACH_PX) * pitch
        side = start + _ALONG * (end - start)
        at = intrinsics.pixels(side[:, None] + np.outer(_ACROSS * reach, outward))
        at = at.astype(np.float32)
        profiles = cv2.remap(
            levels, at[..., 0], at[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        rises = np.diff(profiles, axis=1)
        contrasts = rises.sum(axis=1)
        clear = contrasts > max(_MIN_CONTRAST, 0.7 * float(np.median(contrasts)))
        if 2 * clear.sum() < len(side):
            return None
        offsets = rises[clear] @ (_ACROSS[1:] + _ACROSS[:-1]) / 2 / contrasts[clear] * reach
        along = _ALONG[clear, 0]
        misfits = np.abs(np.polyval(np.polyfit(along, offsets, 1), along) - offsets)
        kept = misfits <= 4 * np.median(misfits) + 0.01 * pitch
        slope, offset = np.polyfit(along[kept], offsets[kept], 1)
        lines.append(np.cross(start + offset * outward, end + (offset + slope) * outward))
    corners = np.cross(np.roll(lines, 1, axis=0), lines)
    corners /= corners[:, 2:]
    return corners if _is_twice(corners, rays) else None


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
