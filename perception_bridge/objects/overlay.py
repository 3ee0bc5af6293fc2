"""Draws boxes, parts and markers over the image that they were found in."""

import cv2
import numpy as np

from perception_bridge.objects.box import BoxEstimate
from perception_bridge.objects.box_guesses import CORNERS
from perception_bridge.objects.markers import MarkerResult
from perception_bridge.parts.render import render
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import Intrinsics
from twinloop_types.shapes import Surface

_FOUND_RGB, _UNUSED_RGB = (255, 220, 0), (255, 0, 255)
_AXES_RGB = ((255, 0, 0), (0, 200, 0), (0, 80, 255))
_SUBPIXEL_BITS = 4


def shaded(depth_mm: np.ndarray) -> np.ndarray:
    """Near is bright, and a hole is black."""
    near, far = np.percentile(depth_mm[depth_mm > 0], [0.1, 99])
    grey = np.where(depth_mm > 0, np.interp(depth_mm, [near, far + 1], [240, 50]), 0)
    return np.dstack([grey.astype(np.uint8)] * 3)


def with_boxes(rgb: np.ndarray, camera: Intrinsics, boxes: list[BoxEstimate]) -> np.ndarray:
    canvas = rgb.copy()
    for box in boxes:
        corners_m = box.pose.apply(CORNERS * box.size_m)
        for start, end in np.argwhere(np.triu((CORNERS[:, None] != CORNERS).sum(axis=2) == 1)):
            _line(canvas, camera, corners_m[start], corners_m[end], _FOUND_RGB)
        _axes(canvas, camera, box.pose, box.size_m.min() / 2)
    return canvas


def with_parts(
    rgb: np.ndarray, camera: Intrinsics, surface: Surface, poses: list[Pose]
) -> np.ndarray:
    """Each one's whole outline, with what is hidden, and its mesh's axes."""
    canvas = rgb.copy()
    for pose in poses:
        if drawn := render(surface, pose, camera):
            covered = np.isfinite(drawn.depth_m).view(np.uint8)
            canvas[drawn.window][covered > cv2.erode(covered, np.ones((3, 3), np.uint8))] = (
                _FOUND_RGB
            )
        _axes(canvas, camera, pose, np.ptp(surface.vertices_m, axis=0).max() / 4)
    return canvas


def with_markers(rgb: np.ndarray, camera: Intrinsics, result: MarkerResult) -> np.ndarray:
    canvas, fixture = rgb.copy(), result.fixture
    for sighting in result.sightings:
        color = _FOUND_RGB if fixture and sighting in fixture.used.values() else _UNUSED_RGB
        for start, end in zip(sighting.rays, np.roll(sighting.rays, 1, axis=0), strict=True):
            _line(canvas, camera, start, end, color)
        left, top = camera.pixels(sighting.rays).min(axis=0).astype(int).tolist()
        cv2.putText(canvas, str(sighting.id), (left, top - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.5, color)
    if fixture:
        _axes(canvas, camera, fixture.pose, max(marker.size_m for marker in fixture.used))
    return canvas


def _axes(canvas: np.ndarray, camera: Intrinsics, pose: Pose, length_m: float) -> None:
    for tip_m, color in zip(pose.apply(np.eye(3) * length_m), _AXES_RGB, strict=True):
        _line(canvas, camera, pose.position_m, tip_m, color)


def _line(
    canvas: np.ndarray, camera: Intrinsics, start_m: Array, end_m: Array, color: tuple[int, ...]
) -> None:
    if min(start_m[2], end_m[2]) > 0:  # In pieces, since a lens bends it.
        line_px = camera.pixels(np.linspace(start_m, end_m, 8)).clip(-1e5, 1e5)
        fixed = np.rint(line_px * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(canvas, [fixed], False, color, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
