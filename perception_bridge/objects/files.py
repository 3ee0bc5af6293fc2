"""Single images from files, and overlays of what was found in them."""

from pathlib import Path

import cv2
import numpy as np

from perception_bridge.objects.box import BoxEstimate
from perception_bridge.objects.box_evidence import CORNERS
from perception_bridge.objects.markers import MarkerResult
from perception_bridge.streams.files import read_image
from twinloop_types.errors import InputError
from twinloop_types.files import writable_folder, write_atomically
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import Intrinsics

_RANGE_M = (0.05, 10.0)
_FOUND_RGB, _UNUSED_RGB = (255, 220, 0), (255, 0, 255)
_AXES_RGB = ((255, 0, 0), (0, 200, 0), (0, 80, 255))
_SUBPIXEL_BITS = 4


def read_color(path: Path, intrinsics: Intrinsics) -> np.ndarray:
    """8-bit RGB, from colour or grey."""
    image = _sized(path, intrinsics)
    if image.dtype.kind != "u" or image.itemsize > 2:
        raise InputError(f"{path}: its pixels are {image.dtype}. Give an 8-bit or 16-bit picture.")
    if image.dtype == np.uint16:
        image = cv2.convertScaleAbs(image, alpha=255 / max(int(image.max()), 1))
    return np.dstack([image] * 3) if image.ndim == 2 else np.ascontiguousarray(image[..., :3])


def read_depth(path: Path, intrinsics: Intrinsics) -> np.ndarray:
    """In millimetres."""
    depth = _sized(path, intrinsics)
    if depth.ndim != 2 or not (depth.dtype == np.uint16 or depth.dtype.kind == "f"):
        raise InputError(f"{path}: not depth. Give one channel of 16-bit mm or of float metres.")
    depth_m = depth * 1e-3 if depth.dtype == np.uint16 else np.nan_to_num(depth, posinf=0)
    if not (depth_m > 0).any():
        raise InputError(f"{path}: it has no depth reading at all. Take another image.")
    if not _RANGE_M[0] <= (near_m := np.quantile(depth_m[depth_m > 0], 0.25)) <= _RANGE_M[1]:
        raise InputError(
            f"{path}: its depths are about {near_m:.3g} m, so its scale is wrong. "
            "Give 16-bit millimetres or float metres."
        )
    return np.rint(np.where(depth_m < 65, depth_m, 0).clip(0) * 1e3).astype(np.uint16)


def _sized(path: Path, intrinsics: Intrinsics) -> np.ndarray:
    image = read_image(path)
    if image.shape[:2] != (intrinsics.height_px, intrinsics.width_px):
        raise InputError(
            f"{path}: its size is {image.shape[1]}x{image.shape[0]}, and the calibration is for "
            f"{intrinsics.width_px}x{intrinsics.height_px}. Give the one that belongs to it."
        )
    return image


def check_overlay(path: Path, *inputs: Path | None) -> None:
    if path.suffix.lower() != ".png":
        raise InputError(f"--overlay is {path}. Give a name that ends in .png.")
    if path.exists() and any(each and each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path}: it is also an input. Choose another --overlay.")
    writable_folder(path.parent)


def shaded(depth_mm: np.ndarray) -> np.ndarray:
    """Near is bright, and a hole is black."""
    near, far = np.percentile(depth_mm[depth_mm > 0], [0.1, 99])
    grey = np.where(depth_mm > 0, np.interp(depth_mm, [near, far + 1], [240, 50]), 0)
    return np.dstack([grey.astype(np.uint8)] * 3)


def draw_boxes(path: Path, rgb: np.ndarray, camera: Intrinsics, boxes: list[BoxEstimate]) -> None:
    canvas = rgb.copy()
    for box in boxes:
        corners_m = box.pose.apply(CORNERS * box.size_m)
        for start, end in np.argwhere(np.triu((CORNERS[:, None] != CORNERS).sum(axis=2) == 1)):
            _line(canvas, camera, corners_m[start], corners_m[end], _FOUND_RGB)
        _axes(canvas, camera, box.pose, box.size_m.min() / 2)
    _save(path, canvas)


def draw_markers(path: Path, rgb: np.ndarray, camera: Intrinsics, result: MarkerResult) -> None:
    canvas, fixture = rgb.copy(), result.fixture
    for sighting in result.sightings:
        color = _FOUND_RGB if fixture and sighting in fixture.used.values() else _UNUSED_RGB
        for start, end in zip(sighting.rays, np.roll(sighting.rays, 1, axis=0), strict=True):
            _line(canvas, camera, start, end, color)
        left, top = camera.pixels(sighting.rays).min(axis=0).astype(int).tolist()
        cv2.putText(canvas, str(sighting.id), (left, top - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.5, color)
    if fixture:
        _axes(canvas, camera, fixture.pose, max(marker.size_m for marker in fixture.used))
    _save(path, canvas)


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


def _save(path: Path, rgb: np.ndarray) -> None:
    write_atomically(path, cv2.imencode(".png", rgb[..., ::-1])[1].tobytes())
