"""A lens's distortion, on the plane z = 1, in the three models of ROS and OpenCV."""

import numpy as np

from twinloop_types.geometry import Array

COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}

_WIDEST_RAD = np.radians(85)
_SAMPLES = 4096
_LEAST_SLOPE = 0.05
"""Of the distorted radius against the angle. Below this the model is about to turn back."""
_MOST_ROUNDS = 20
_CLOSE_ENOUGH = 1e-4
"""Of one round's change. What is left after it is some hundred times less."""


class Lens:
    """A fitted polynomial turns back somewhere outside the image, and would bring far points in.

    So it is followed only out to `reach`, and beyond that the scale stays as it is there.
    """

    def __init__(self, model: str, coefficients: tuple[float, ...], reach: float) -> None:
        """`reach` is a distorted radius."""
        self._fisheye = model == "equidistant"
        padded = (*coefficients, *[0.0] * 8)[:8]
        self._above = padded[:4] if self._fisheye else (*padded[:2], padded[4])
        self._below = padded[5:] if any(padded[5:]) else ()
        self._p1, self._p2 = (0.0, 0.0) if self._fisheye else padded[2:4]
        angles_rad = np.linspace(1e-9, _WIDEST_RAD, _SAMPLES)
        radii = np.tan(angles_rad)
        with np.errstate(all="ignore"):
            seen = radii * self._scale(radii**2)
            sound = (np.diff(seen) > _LEAST_SLOPE * np.diff(angles_rad)) & (seen[:-1] < reach)
        count = max(int(np.argmin(np.append(sound, False))), 1)
        self._limit2 = radii[count - 1] ** 2
        self.reach = float(seen[count - 1])
        """Less than was asked, if the model turns back sooner."""
        self.reach_rad = float(angles_rad[count - 1])
        # Evenly spaced, so that a look-up needs no search.
        even = np.linspace(0, self.reach, _SAMPLES)
        self._unscale = np.interp(even, seen[:count], radii[:count] / seen[:count])
        self._steps = np.diff(self._unscale, append=self._unscale[-1])

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        scale = self._scale(np.clip(x * x + y * y, 1e-18, self._limit2))
        dx, dy = self._tangential(x, y)
        return x * scale + dx, y * scale + dy

    def undistort(self, seen_x: Array, seen_y: Array) -> tuple[Array, Array]:
        """The radial part is inverted by a table. The tangential one is small, so it iterates."""
        x, y = self._unbend(seen_x, seen_y)
        for _ in range(_MOST_ROUNDS if self._p1 or self._p2 else 0):
            dx, dy = self._tangential(x, y)
            last_x, last_y = x, y
            x, y = self._unbend(seen_x - dx, seen_y - dy)
            if not (abs(x - last_x) + abs(y - last_y) > _CLOSE_ENOUGH).any():
                break
        return x, y

    def _unbend(self, x: Array, y: Array) -> tuple[Array, Array]:
        place = np.fmin(np.sqrt(x * x + y * y), self.reach) * ((_SAMPLES - 1) / self.reach)
        index = place.astype(np.intp)
        unscale = self._unscale.take(index) + (place - index) * self._steps.take(index)
        return x * unscale, y * unscale

    def _scale(self, radius2: Array) -> Array:
        if self._fisheye:
            radius = np.sqrt(radius2)
            angle_rad = np.arctan(radius)
            return angle_rad / radius * _series(angle_rad**2, self._above)
        return np.divide(_series(radius2, self._above), _series(radius2, self._below))

    def _tangential(self, x: Array, y: Array) -> tuple[Array, Array]:
        radius2 = x * x + y * y
        held = np.sqrt(self._limit2 / np.maximum(radius2, self._limit2))
        along = 2 * (self._p2 * x + self._p1 * y)
        return (along * x + self._p2 * radius2) * held, (along * y + self._p1 * radius2) * held


def _series(value: Array, coefficients: tuple[float, ...]) -> Array | float:
    """1 + c₁ v + c₂ v² + …"""
    total: Array | float = 0.0
    for coefficient in reversed(coefficients):
        total = (total + coefficient) * value
    return total + 1.0
