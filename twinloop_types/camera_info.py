"""What a camera_info means for the images beside it, whether it is a message or a file."""

from collections.abc import Sequence
from typing import Any

from twinloop_types.images import Intrinsics


def intrinsics_of(
    *,
    size_px: tuple[int, int],
    matrix: Sequence[float],
    distortion_model: str = "plumb_bob",
    distortion: Sequence[float] = (),
    binning: tuple[int, int] = (0, 0),
    region_px: tuple[int, int, int, int] = (0, 0, 0, 0),
) -> Intrinsics:
    """Unchecked. `matrix` is K or P by rows; `region_px` is left, top, width and height."""
    row = len(matrix) // 3
    fx, cx, fy, cy = (float(matrix[index]) for index in (0, 2, row + 1, row + 2))
    left, top, width, height = region_px if all(region_px[2:]) else (0, 0, *size_px)
    across, down = (max(factor, 1) for factor in binning)
    return Intrinsics(
        width // across,
        height // down,
        fx / across,
        fy / down,
        (cx - left) / across,
        (cy - top) / down,
        distortion_model,
        tuple(distortion),
    )


def decode_info(message: Any, *, rectified: bool) -> Intrinsics:
    """Unchecked. Rectified images follow P and have no distortion."""
    roi = message.roi
    return intrinsics_of(
        size_px=(message.width, message.height),
        matrix=message.p if rectified else message.k,
        distortion_model="plumb_bob" if rectified else message.distortion_model,
        distortion=() if rectified else message.d,
        binning=(message.binning_x, message.binning_y),
        region_px=(roi.x_offset, roi.y_offset, roi.width, roi.height),
    )
