"""What a camera gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import Array


@dataclass(frozen=True)
class Intrinsics:
    width_px: int
    height_px: int
    fx_px: float
    fy_px: float
    cx_px: float
    cy_px: float

    def rays(self, columns: Array, rows: Array) -> Array:
        """Rays through pixels, in the optical frame, with z = 1."""
        x, y = (columns - self.cx_px) / self.fx_px, (rows - self.cy_px) / self.fy_px
        return np.stack([x, y, np.ones_like(x)], axis=-1)

    def pixels(self, optical_m: Array) -> Array:
        """The column and row at which each point in front of the camera is seen."""
        focal_px, centre_px = np.array([[self.fx_px, self.fy_px], [self.cx_px, self.cy_px]])
        return optical_m[..., :2] / optical_m[..., 2:] * focal_px + centre_px


@dataclass(frozen=True, eq=False)
class RgbdFrame:
    stamp_s: float
    """When it was taken, by the camera's clock."""
    rgb: NDArray[np.uint8]
    depth_mm: NDArray[np.uint16]
    """Aligned to the colour image; 0 where there is no reading."""
    intrinsics: Intrinsics
    mask: NDArray[np.uint8] | None = None
    """Not zero on the rope, if the user's own segmentation says where that is."""
