"""What a real camera does to a perfect colour image and a perfect depth image."""

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.depth_warp import declared_warp
from hardware_profiles.schema import Camera
from sim_bridge.plant.errors import Errors
from twinloop_types.geometry import Array

_EDGE_M = 0.004
"""A pixel this far from the plane of its neighbours is at a depth edge."""
_UNIT_GAIN = 64
_AROUND = np.indices((3, 3)).reshape(2, 9, 1) - 1


class _Pool:
    """Drawing a million numbers a frame would cost more than the rendering, so each frame takes
    a randomly placed window of two frames' worth."""

    def __init__(self, values: np.ndarray, random: np.random.Generator) -> None:
        self._values, self._random = values.ravel(), random

    def window(self, like: np.ndarray) -> np.ndarray:
        start = self._random.integers(len(self._values) - like.size)
        return self._values[start : start + like.size].reshape(like.shape)


class ColorArtefacts:
    """Lighting, blur and noise. `noise` draws only the last, and `random` the rest."""

    def __init__(
        self, camera: Camera, noise: np.random.Generator, random: np.random.Generator
    ) -> None:
        self._declared = declared = camera.artefacts
        self._random = random
        height, width = camera.calibration.height_px, camera.calibration.width_px
        levels = noise.normal(0, declared.color_noise, 6 * height * width)
        self._noise = _Pool(np.rint(levels).clip(-127, 127).astype(np.int8), noise)
        self._gain = random.uniform(*declared.gain)
        tints = 1 + declared.tint * random.uniform(-1, 1, 3)
        towards_rad = random.uniform(0, 2 * np.pi)
        self._light = None
        if declared.gain != (1, 1) or declared.tint or declared.gradient or declared.flicker:
            down, across = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
            ramp = across * np.cos(towards_rad) + down * np.sin(towards_rad)
            light = (1 + declared.gradient * ramp / ramp.max())[..., None] * tints
            self._light = np.rint(_UNIT_GAIN * light).clip(0, 255).astype(np.uint8)

    def apply(self, rgb: np.ndarray) -> NDArray[np.uint8]:
        declared = self._declared
        if self._light is not None:
            gain = self._gain * (1 + declared.flicker * self._random.uniform(-1, 1))
            rgb = cv2.multiply(rgb, self._light, scale=gain / _UNIT_GAIN)
        if declared.blur_px:
            rgb = cv2.GaussianBlur(rgb, (0, 0), declared.blur_px)
        return np.asarray(cv2.add(rgb, self._noise.window(rgb), dtype=cv2.CV_8U), np.uint8)


class DepthArtefacts:
    """Edges, shadows, noise and holes. `noise` draws white noise and single holes alone."""

    def __init__(
        self,
        camera: Camera,
        noise: np.random.Generator,
        random: np.random.Generator,
        wrong: Errors | None = None,
    ) -> None:
        wrong = wrong or Errors()
        self._scale = (camera.depth_scale or 1) * (1 + wrong["depth_scale"])
        warps_m = [depth_warp(camera, wrong)] if wrong["depth_warp"] else []
        if camera.depth_warp_at_1m_m:  # A profile's goes by the depth that is read.
            warps_m.append((declared_warp(camera) * self._scale**2).astype(np.float32))
        self._warp_at_1m_m = np.sum(warps_m, axis=0) if warps_m else None
        self._declared = declared = camera.artefacts
        self._random, self._fx_px = random, camera.calibration.fx_px
        shape = (2 * camera.calibration.height_px, camera.calibration.width_px)
        errors = noise.normal(0, camera.depth_noise_at_1m_m, shape).astype(np.float32)
        if declared.depth_noise_grain_px and camera.depth_noise_at_1m_m:
            errors = _smoothed(errors, declared.depth_noise_grain_px)
            errors *= camera.depth_noise_at_1m_m / errors.std()
        errors *= wrong["depth_noise"]
        errors[noise.random(shape) < declared.hole_share] = np.nan
        if declared.patch_share:
            field = _smoothed(random.standard_normal(shape, np.float32), declared.patch_px / 2)
            errors[field <= np.quantile(field, declared.patch_share)] = np.nan
        self._errors = _Pool(errors, noise)

    def apply(self, depth_m: Array) -> NDArray[np.uint16]:
        """`depth_m` is infinite where there is nothing, and is written over."""
        declared = self._declared
        shadow = self._shadow(depth_m) if declared.stereo_baseline_m else None
        with np.errstate(invalid="ignore"):
            if declared.edge_hole_share or declared.flying_share:
                self._spoil_edges(depth_m)
            # A stereo camera's error grows with the square of the range.
            at_1m_m = self._errors.window(depth_m)
            if self._warp_at_1m_m is not None:
                at_1m_m = at_1m_m + self._warp_at_1m_m
            depth_mm = depth_m * (self._scale + depth_m * at_1m_m) * 1e3 + 0.5
        depth_mm[~((depth_mm > 0) & (depth_mm < 2**16))] = 0
        if shadow is not None:
            depth_mm[shadow] = 0
        return depth_mm.astype(np.uint16)

    def _shadow(self, depth_m: Array) -> np.ndarray:
        """Hidden from the second lens: something further right here is further left there."""
        disparity_px = self._fx_px * self._declared.stereo_baseline_m / depth_m
        there_px = np.arange(depth_m.shape[1], dtype=np.float32) - disparity_px
        return there_px > np.minimum.accumulate(there_px[:, ::-1], axis=1)[:, ::-1]

    def _spoil_edges(self, depth_m: Array) -> None:
        nearness = 1 / depth_m  # Linear across a plane, however steep.
        bend = np.abs(cv2.Laplacian(nearness, -1))
        edge = (bend > _EDGE_M * nearness * nearness)[1:-1, 1:-1]
        rows, columns = np.add(np.divmod(np.flatnonzero(edge), edge.shape[1]), 1)
        around_m = depth_m[rows + _AROUND[0], columns + _AROUND[1]]
        near_m, far_m = around_m.min(axis=0), around_m.max(axis=0)
        flies, between, lost = self._random.random((3, len(rows)))
        flying_m = near_m + between * (far_m - near_m)
        spoiled_m = np.where(flies < self._declared.flying_share, flying_m, depth_m[rows, columns])
        depth_m[rows, columns] = np.where(lost < self._declared.edge_hole_share, np.nan, spoiled_m)


def depth_warp(camera: Camera, wrong: Errors) -> np.ndarray:
    """A few waves, each with up to one period across the image."""
    lens, random = camera.calibration, wrong.pattern("depth_warp")
    down, across = np.ogrid[0 : 1 : lens.height_px * 1j, 0 : 1 : lens.width_px * 1j]
    waves = np.sum(
        [
            np.cos(2 * np.pi * (down * rows + across * columns + phase))
            for rows, columns, phase in random.uniform(-1, 1, (3, 3))
        ],
        axis=0,
    )
    return np.float32(wrong["depth_warp"] / np.abs(waves).max()) * waves.astype(np.float32)


def _smoothed(values: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma_px)
