"""Curves in an image. A point is `column + 1j * row`, so that a turn is a quotient's angle."""

from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import Array

Curve: TypeAlias = NDArray[np.complex128]
Bitmap: TypeAlias = NDArray[np.uint8]
SPACING_PX = 1.5


def arcs_px(curve: Curve) -> Array:
    return np.concatenate([[0.0], np.abs(curve[1:] - curve[:-1]).cumsum()])


def length_px(curve: Curve) -> float:
    return float(np.abs(curve[1:] - curve[:-1]).sum())


def resampled(curve: Curve, spacing_px: float = SPACING_PX) -> Curve:
    arcs = arcs_px(curve)
    steps = max(round(arcs[-1] / spacing_px), 1)
    return np.interp(np.arange(steps + 1) * (arcs[-1] / steps), arcs, curve)


def smoothed(curve: Curve, sigma_points: float) -> Curve:
    """Keeps the ends, and does not shrink bends: what one blur removes is blurred and put back."""
    reach = min(int(3 * sigma_points) + 1, (len(curve) - 1) // 2)
    if reach < 1:
        return curve
    blur = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_points) ** 2)
    blur /= blur.sum()
    kernel = -np.convolve(blur, blur)
    kernel[reach:-reach] += 2 * blur
    before = 2 * curve[0] - curve[2 * reach : 0 : -1]
    after = 2 * curve[-1] - curve[-2 : -2 * reach - 2 : -1]
    return np.convolve(np.concatenate([before, curve, after]), kernel, "valid")


def hermite(start: complex, leaving: complex, end: complex, arriving: complex) -> Curve:
    """The cubic between two points and their unit directions, without the points themselves."""
    span_px = abs(end - start)
    count = int(span_px / SPACING_PX) + 2
    t = np.arange(1, count) / count
    tangents = span_px * t * (1 - t) * ((1 - t) * leaving - t * arriving)
    return start + (end - start) * t * t * (3 - 2 * t) + tangents


def coverage(silhouette: Bitmap, points: Curve) -> Array:
    """From 0 off to 1 on a silhouette of 0 and 255, interpolated between its pixels."""
    where = np.atleast_2d(points).astype(np.complex64)
    values = cv2.remap(silhouette, where.real.copy(), where.imag.copy(), cv2.INTER_LINEAR)
    return values.reshape(points.shape) / np.float32(255)


def cross_sections(silhouette: Bitmap, curve: Curve, reach_px: float) -> tuple[Curve, Array]:
    """The middle and the width of the silhouette across each point, looking `reach_px` each way."""
    ahead = np.concatenate([curve[2:], curve[-1:], curve[-1:]])
    behind = np.concatenate([curve[:1], curve[:1], curve[:-2]])
    normals = 1j * np.exp(1j * np.angle(ahead - behind))
    step_px = max(0.5, reach_px / 32)
    offsets = np.arange(step_px / 2, reach_px, step_px)
    rays = curve + np.concatenate([offsets, -offsets])[:, None] * normals
    covered = coverage(silhouette, rays).reshape(2, len(offsets), -1)
    left_px, right_px = np.minimum.accumulate(covered, axis=1).sum(axis=1) * step_px
    return curve + normals * (left_px - right_px) / 2, left_px + right_px


def median(values: Array) -> float:
    """The upper median, at a tenth of numpy's cost on short arrays."""
    return float(np.sort(values)[len(values) // 2])
