"""What a camera measured of its target in each sample: corners in an image, or a whole pose."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self

import cv2
import numpy as np

from perception_bridge.hand_eye.transforms import matrices, motions_between
from twinloop_types.geometry import Array, Mask
from twinloop_types.images import Intrinsics

SIZE, FOCAL = 0, 1
"""Places among a measurement's own unknowns. Each is the logarithm of a scale."""
_STRETCH, _BOW, _BLEED = 2, np.s_[3:6], 6
_BOARD_SIGMAS = np.array([0.05, 0.02, 0.002, 0.0003, 0.0003, 0.0003, 0.3])
_LEAST_NOISE_PX, _USUAL_FREEDOMS = 0.01, 6
_SLOPS_M = np.geomspace(1e-5, 0.03, 36)
_SLOP_SHAPE = np.repeat([1.0, 2.0], 3) ** 2
"""An arm that is off by 1 mm is off by about 2 mrad."""
_LEVER_M = 0.3


class Measurements(Protocol):
    LEAST_OUTLIER: ClassVar[float]
    """No sample is dropped for a distance under this."""

    @property
    def sigmas(self) -> Array:
        """How far each of its own unknowns may be from 0. One with a sigma of 0 is held."""

    @property
    def poses(self) -> Array:
        """Of the target in the optical frame, by each sample alone."""

    def some(self, which: np.ndarray) -> Self: ...

    def errors(self, camera_from_target: Array, own: Array) -> Array:
        """A row for each sample."""

    def distances(self, errors: Array) -> Array: ...

    def weights(self, errors: Array, by_target: Array, by_link: Array, kept: Mask) -> Array:
        """The inverse of each row's covariance, as the errors show it.

        The Jacobians are by a small motion of the target, and of the robot's link.
        """


@dataclass(frozen=True, eq=False)
class Corners:
    """Distances are in pixels. The target's size is fitted, since the arm is the better ruler."""

    LEAST_OUTLIER: ClassVar[float] = 0.75
    points_m: Array
    """On the target's plane, about its middle: four for each marker, in turn round it."""
    pixels: Array
    """By sample and point. NaN where one was not seen."""
    lens: Intrinsics
    focal_scale: float = 1.0

    @property
    def sigmas(self) -> Array:
        """Several markers also show the focal length, and how the print is stretched and bowed.

        The last is how far white bleeds into black, in pixels, which would pass for distance.
        """
        return _BOARD_SIGMAS if len(self.points_m) > 4 else _BOARD_SIGMAS * np.eye(7)[SIZE]

    @cached_property
    def poses(self) -> Array:
        found = []
        for pixels, seen in zip(self.pixels, self._seen, strict=True):
            rays = self.lens.rays(*pixels[seen].T)[:, :2] / self.focal_scale
            _, turn, shift = cv2.solvePnP(
                self.points_m[seen], rays, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_SQPNP
            )
            found.append(
                matrices(shift.ravel().astype(float), cv2.Rodrigues(turn)[0].astype(float))
            )
        return np.array(found)

    def some(self, which: np.ndarray) -> Self:
        return replace(self, pixels=self.pixels[which])

    def shape_m(self, own: Array) -> Array:
        points_m = self.points_m * np.exp(own[SIZE] + own[_STRETCH] * np.array([1, -1, 0]))
        x, y = self.points_m[:, :2].T / np.abs(self.points_m).max()
        bows = np.c_[x * x, x * y, y * y]
        points_m[:, 2] = (bows - bows.mean(axis=0)) @ own[_BOW]
        return points_m

    def errors(self, camera_from_target: Array, own: Array) -> Array:
        rotations, positions_m = camera_from_target[:, :3, :3], camera_from_target[:, None, :3, 3]
        centre_px = np.array([self.lens.cx_px, self.lens.cy_px])
        pixels = self.lens.pixels(self.shape_m(own) @ rotations.mT + positions_m) - centre_px
        pixels = pixels * self.focal_scale * np.exp(own[FOCAL]) + centre_px
        errors = pixels + own[_BLEED] * self._inwards - self.pixels
        return np.nan_to_num(errors).reshape(len(pixels), -1)

    def distances(self, errors: Array) -> Array:
        return np.sqrt((errors**2).sum(axis=1) / self._seen.sum(axis=1))

    def weights(self, errors: Array, by_target: Array, by_link: Array, kept: Mask) -> Array:
        """Each corner has its own noise, and what the arm is off by moves all of them together."""
        spreads = np.linalg.pinv(by_target.mT @ by_target, hermitian=True)
        gaps = spreads @ by_target.mT @ errors[..., None]
        squares_px2 = ((errors - (by_target @ gaps)[..., 0]) ** 2).sum(axis=1)
        freedoms = 2 * self._seen.sum(axis=1) - 6
        usual_px2 = max(squares_px2[kept].sum() / freedoms[kept].sum(), _LEAST_NOISE_PX**2)
        # Images differ in sharpness. One with few corners shows too little to be told apart.
        noise_px2 = (squares_px2 + _USUAL_FREEDOMS * usual_px2) / (freedoms + _USUAL_FREEDOMS)
        noise_px2 = noise_px2[:, None, None]
        slop = spreads @ by_target.mT @ by_link * np.sqrt(_SLOP_SHAPE)
        tried = noise_px2 * spreads + np.multiply.outer(_SLOPS_M**2, slop @ slop.mT)
        costs = np.linalg.slogdet(tried)[1] + (gaps.mT @ np.linalg.solve(tried, gaps))[..., 0, 0]
        slop_px = _SLOPS_M[costs[:, kept].sum(axis=1).argmin()] * by_target @ slop
        # The bleed differs from one image to the next, with the light and the focus.
        bleed_px = np.nan_to_num(self._inwards).reshape(*errors.shape, 1) * self.sigmas[_BLEED] / 3
        shared = np.dstack([slop_px, bleed_px])
        inner = np.linalg.solve(noise_px2 * np.eye(7) + shared.mT @ shared, shared.mT)
        return (np.eye(errors.shape[1]) - shared @ inner) / noise_px2

    @cached_property
    def _seen(self) -> Mask:
        return np.isfinite(self.pixels[..., 0])

    @cached_property
    def _inwards(self) -> Array:
        """How each corner moves when both of its sides move in by a pixel."""
        squares = self.pixels.reshape(len(self.pixels), -1, 4, 2)
        sides = np.array([np.roll(squares, way, axis=2) - squares for way in (1, -1)])
        one, other = sides / np.linalg.norm(sides, axis=-1, keepdims=True)
        sines = np.abs(one[..., :1] * other[..., 1:] - one[..., 1:] * other[..., :1])
        return ((one + other) / sines).reshape(self.pixels.shape)


@dataclass(frozen=True, eq=False)
class Poses:
    """From someone else's tracker. Distances are in metres, with a turn counted at a lever."""

    LEAST_OUTLIER: ClassVar[float] = 0.001
    poses: Array

    @property
    def sigmas(self) -> Array:
        return np.array([0.01])

    def some(self, which: np.ndarray) -> Self:
        return replace(self, poses=self.poses[which])

    def errors(self, camera_from_target: Array, own: Array) -> Array:
        expected = camera_from_target.copy()
        expected[:, :3, 3] /= np.exp(own[SIZE])
        return motions_between(self.poses, expected)

    def distances(self, errors: Array) -> Array:
        return np.linalg.norm(errors * np.repeat([1, _LEVER_M], 3), axis=1)

    def weights(self, errors: Array, by_target: Array, by_link: Array, kept: Mask) -> Array:
        """A tracker's errors are far from round: range and tilt are the worst."""
        spread = errors[kept].T @ errors[kept] / kept.sum()
        spread += np.diag(np.diag(spread) * 6 / kept.sum() + 1e-12)  # Few samples show little.
        return np.broadcast_to(np.linalg.inv(spread), by_target.shape)
