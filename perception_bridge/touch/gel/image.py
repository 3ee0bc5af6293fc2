"""One gel image, split into its markers and the shading between them."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from twinloop_types.geometry import Array

MIN_MARKERS = 9
_WORKING_PIXELS = 320 * 240
_SHADING_PIXELS = 80 * 60
_MIN_SIDE_PX = 24


@dataclass(frozen=True, eq=False)
class GelImage:
    markers_px: Array
    """Centres (x, y) in the original image, shape (n, 2)."""
    pitch_px: float
    """The usual distance from a marker to the nearest one."""
    shading: Array
    """Log brightness of each colour at low resolution, shape (h, w, 3)."""
    clear: np.ndarray
    """Where no marker disturbs `shading`, shape (h, w)."""


def _shrunk(image: np.ndarray, pixels: int) -> np.ndarray:
    height, width = image.shape[:2]
    scale = (pixels / (height * width)) ** 0.5
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def split(rgb: np.ndarray) -> GelImage:
    """Raises ValueError, with the cause, unless this shows a marker gel."""
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise ValueError(f"the image is {rgb.dtype} of shape {rgb.shape}, not uint8 (h, w, 3)")
    if min(rgb.shape[:2]) < _MIN_SIDE_PX:
        raise ValueError(f"the image is {rgb.shape[1]} x {rgb.shape[0]}, too small to show markers")
    small = _shrunk(np.ascontiguousarray(rgb), _WORKING_PIXELS)
    grey = cv2.blur(cv2.transform(small, np.full((1, 3), 1 / 3)), (3, 3))
    side = min(grey.shape) // 6 | 1
    lit = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    darkness = 255 - cv2.divide(grey, cv2.max(lit, 1), scale=255)
    level, dark = cv2.threshold(darkness, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(dark)
    rows, columns = np.divmod(np.flatnonzero(dark.view(bool)), dark.shape[1])
    owner, weight = labels[rows, columns], darkness[rows, columns] - level
    mass, x, y = (np.bincount(owner, weight * v, count)[1:] for v in (1, columns, rows))
    left, top, width, height, area = boxes[1:].T
    keep = (left > 0) & (top > 0) & (left + width < dark.shape[1]) & (top + height < dark.shape[0])
    if keep.any():
        keep &= np.abs(np.log(area / np.median(area[keep]))) < np.log(2.5)
    if keep.sum() < MIN_MARKERS:
        raise ValueError(f"it shows {keep.sum()} markers, and a gel has at least {MIN_MARKERS}")
    scale = np.divide(rgb.shape[1::-1], small.shape[1::-1])
    markers_px = (np.column_stack([x, y])[keep] / mass[keep, None] + 0.5) * scale - 0.5
    pitch_px = float(np.median(KDTree(markers_px).query(markers_px, 2)[0][:, 1]))
    covered = _shrunk(cv2.dilate(dark * 255, np.ones((5, 5), np.uint8)), _SHADING_PIXELS)
    shading = np.log(_shrunk(small, _SHADING_PIXELS).astype(np.float32) + 16)
    return GelImage(markers_px, pitch_px, shading, covered == 0)
