"""A lens's distortion, on the plane z = 1: OpenCV's three models, kept from folding back."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from twinloop_types.geometry import Array

_WIDEST_RAD = np.radians(85)
_SAMPLES = 4096
_LEAST_SLOPE = 0.05
"""Of the distorted radius against the angle. Below this the model is about to turn back."""
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-7)
_UNDISTORT: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
"""OpenCV 5 merged the two."""
_PLANE, _STILL = np.eye(3), np.zeros(3)


class Lens:
    """A fitted polynomial turns back somewhere outside the image, and would bring far points in.

    So it is followed only out to `reach`, and beyond that the scale stays as it is there.
    """

    def __init__(self, model: str, coefficients: tuple[float, ...], reach: float) -> None:
        """`reach` is a distorted radius."""
        self._fisheye = model == "equidistant"
        self._coefficients = np.array([*coefficients, *[0.0] * 8][: 4 if self._fisheye else 8])
        angles_rad = np.linspace(1e-9, _WIDEST_RAD, _SAMPLES)
        radii = np.tan(angles_rad)
        with np.errstate(all="ignore"):
            seen = self._bend(np.outer(radii, [1, 0]))[:, 0]
            if not self._fisheye:  # Less the tangential part.
                seen -= 3 * self._coefficients[3] * radii**2
            sound = (np.diff(seen) > _LEAST_SLOPE * np.diff(angles_rad)) & (seen[:-1] < reach)
        last = max(int(np.argmin(np.append(sound, False))), 1) - 1
        self.reach = float(seen[last])
        """Less than was asked, if the model turns back sooner."""
        self.reach_rad = float(angles_rad[last])

    def distort(self, x: Array, y: Array) -> Array:
        return _within(np.tan(self.reach_rad), self._bend, x, y)

    def undistort(self, seen_x: Array, seen_y: Array) -> Array:
        return _within(self.reach, self._unbend, seen_x, seen_y)

    def _bend(self, points: Array) -> Any:
        if self._fisheye:
            return cv2.fisheye.distortPoints(points[None], _PLANE, self._coefficients)[0]
        ahead = np.c_[points, np.ones(len(points))]
        return cv2.projectPoints(ahead, _STILL, _STILL, _PLANE, self._coefficients)[0][:, 0]

    def _unbend(self, points: Array) -> Any:
        undistort = cv2.fisheye.undistortPoints if self._fisheye else _UNDISTORT
        return undistort(points[None], _PLANE, self._coefficients, R=None, P=None, criteria=_UNTIL)


def _within(radius: float, model: Callable[[Array], Array], x: Array, y: Array) -> Array:
    """Applies the model to each point, or to where its ray from the centre crosses `radius`."""
    points = np.stack([x, y], axis=-1).astype(float)
    if points.size:
        beyond = np.maximum(np.hypot(x, y) / radius, 1)[..., None]
        points = model((points / beyond).reshape(-1, 2)).reshape(points.shape) * beyond
    return np.moveaxis(points, -1, 0)
