"""What a camera_info means for the images beside it, whether it is a message or a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from twinloop_types.images import COEFFICIENTS, Intrinsics

_MODELS = {
    **dict.fromkeys(("radtan", "radial-tangential", "brown_conrady", "none"), "plumb_bob"),
    **dict.fromkeys(("equi", "fisheye", "kannala_brandt"), "equidistant"),
}
"""Kalibr's and drivers' names for ROS's models."""
_MOST_SKEW_PX = 0.5


def model_named(name: str) -> str:
    return _MODELS.get(name.lower(), name.lower())


@dataclass(frozen=True, kw_only=True)
class CameraInfo:
    size_px: tuple[int, int]
    matrix: Sequence[float]
    """K or P, by rows."""
    distortion_model: str
    distortion: Sequence[float]
    binning: tuple[int, int]
    region_px: tuple[int, int, int, int]
    """Left, top, width and height."""

    @classmethod
    def of(cls, message: Any, *, rectified: bool) -> "CameraInfo":
        """Rectified images follow P and have no distortion."""
        roi = message.roi
        return cls(
            size_px=(message.width, message.height),
            matrix=message.p if rectified else message.k,
            distortion_model="plumb_bob" if rectified else message.distortion_model,
            distortion=() if rectified else message.d,
            binning=(message.binning_x, message.binning_y),
            region_px=(roi.x_offset, roi.y_offset, roi.width, roi.height),
        )

    @property
    def intrinsics(self) -> Intrinsics:
        """Unchecked."""
        row = len(self.matrix) // 3
        fx, cx, fy, cy = (float(self.matrix[index]) for index in (0, 2, row + 1, row + 2))
        left, top, width, height = self._region_px
        across, down = (max(factor, 1) for factor in self.binning)
        model = model_named(self.distortion_model)
        # OpenCV, and so ROS, goes by the count: some drivers send eight as plumb_bob.
        if model == "plumb_bob" and any(self.distortion[COEFFICIENTS[model] :]):
            model = "rational_polynomial"
        return Intrinsics(
            width // across,
            height // down,
            fx / across,
            fy / down,
            (cx - left) / across,
            (cy - top) / down,
            model,
            tuple(self.distortion),
        )

    def check_nothing_is_lost(self) -> None:
        """Raises ValueError, with the cause, if it says something that `intrinsics` cannot."""
        (left, top, width, height), row = self._region_px, len(self.matrix) // 3
        if left + width > self.size_px[0] or top + height > self.size_px[1]:
            raise ValueError(
                f"the region of interest ends at ({left + width}, {top + height}), outside the "
                f"{self.size_px[0]}x{self.size_px[1]} image; give the full sensor's size"
            )
        skew, fy, scale = (self.matrix[index] for index in (1, row + 1, 2 * row + 2))
        if fy > 0 and abs(skew) * height / 2 / fy > _MOST_SKEW_PX:
            raise ValueError(f"the matrix has a skew of {skew:g}; calibrate with none")
        if scale not in (0, 1):  # Some drivers fill in only the four values.
            raise ValueError(f"the matrix's last row has {scale:g} for 1; divide it by that")

    @property
    def _region_px(self) -> tuple[int, int, int, int]:
        return self.region_px if all(self.region_px[2:]) else (0, 0, *self.size_px)


def decode_info(message: Any, *, rectified: bool) -> Intrinsics:
    """Unchecked."""
    return CameraInfo.of(message, rectified=rectified).intrinsics
