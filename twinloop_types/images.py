"""What a camera gives."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import Array

if TYPE_CHECKING:
    from twinloop_types.lens import Lens

COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
"""How many each distortion model takes."""
MAIN_CAMERA = "main"
"""The name of the camera in a profile's section `camera`."""
MAX_DEPTH_M = 65.0
"""What 16 bits of millimetres hold."""

_BEHIND = -1e3
"""Where on the plane z = 1 a point behind the lens is put."""
_FIELD_OF_VIEW_DEG = (1.0, 160.0)
_MOST_ASPECT = 2.5
_OFF_CENTRE_EITHER, _OFF_CENTRE_BOTH = 0.3, 0.15
"""Of the image's size. Real cameras are up to 0.17 off on one axis, where a sensor is cropped."""
_MODELLED, _LEAST_MODELLED = 1.2, 0.75
"""Of the way to the farthest corner. Many a sound calibration gives out in the corners."""
_MOST_TANGENTIAL, _MOST_STRETCH = 0.1, 2.0
_SLACK_PX, _DISTORTION_SLACK = 0.5, 1e-3
_PLAINLY_NOT_METRES = 30.0


@dataclass(frozen=True)
class Picture:
    """A camera's latest colour image."""

    heard_s: float
    rgb: Callable[[], NDArray[np.uint8]]
    """Decodes it. Raises ValueError."""


@dataclass(frozen=True)
class Intrinsics:
    width_px: int
    height_px: int
    fx_px: float
    fy_px: float
    cx_px: float
    cy_px: float
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    """In camera_info's order. Coefficients left off the end are 0."""

    def __post_init__(self) -> None:
        """One spelling for one lens, so that equal ones compare equal."""
        coefficients = [float(value) for value in self.distortion]
        while coefficients and coefficients[-1] == 0:
            coefficients.pop()
        object.__setattr__(self, "distortion", tuple(coefficients))
        if not coefficients and self.distortion_model in ("", "rational_polynomial"):
            object.__setattr__(self, "distortion_model", "plumb_bob")

    @property
    def size(self) -> str:
        return f"{self.width_px}x{self.height_px}"

    def rays(self, columns: Array, rows: Array) -> Array:
        """Rays through pixels, whole or not, in the optical frame, with z = 1."""
        x: Array = (columns - self.cx_px) / self.fx_px
        y: Array = (rows - self.cy_px) / self.fy_px
        if self._lens:
            x, y = self._lens.undistort(x, y)
        return np.stack([x, y, np.ones_like(x)], axis=-1)

    @cached_property
    def every_ray(self) -> Array:
        """By row and column. Made on first use and shared, so it is read-only."""
        rows, columns = np.indices((self.height_px, self.width_px), float)
        rays = self.rays(columns, rows)
        rays.flags.writeable = False
        return rays

    def pixels(self, optical_m: Array) -> Array:
        """The column and row at which each point is seen.

        A point that is out of view, even behind the camera, lands outside the image.
        """
        behind = optical_m[..., 2] <= 0
        depth_m = np.maximum(optical_m[..., 2], 1e-6)
        x: Array = optical_m[..., 0] / depth_m
        y: Array = optical_m[..., 1] / depth_m
        if behind.any():
            x, y = np.where(behind, _BEHIND, x), np.where(behind, _BEHIND, y)
        if self._lens:
            x, y = self._lens.distort(x, y)
        return np.stack([x * self.fx_px + self.cx_px, y * self.fy_px + self.cy_px], axis=-1)

    def share_in_view(self, optical_m: Array) -> float:
        pixels = self.pixels(optical_m)
        return float(((pixels >= 0) & (pixels < (self.width_px, self.height_px))).all(-1).mean())

    def check(self) -> None:
        """Raises ValueError, with the cause, if no camera of this size could be like this."""
        self._check_pinhole()
        model, count = self.distortion_model, len(self.distortion)
        if model not in COEFFICIENTS:
            known = ", ".join(COEFFICIENTS)
            raise ValueError(f"the distortion model is {model!r:.40}; use one of {known}")
        if count > max(COEFFICIENTS.values()):
            raise ValueError(
                f"there are {count} distortion coefficients, so a thin prism or a tilted sensor "
                "is modelled; calibrate without those"
            )
        if count > COEFFICIENTS[model]:
            raise ValueError(
                f"there are {count} distortion coefficients and {model} takes "
                f"{COEFFICIENTS[model]}; correct the model's name, or calibrate again"
            )
        tangential = () if model == "equidistant" else self.distortion[2:4]
        if any(abs(value) > _MOST_TANGENTIAL for value in tangential):
            raise ValueError(
                f"the tangential distortion is {list(tangential)}, which no lens has; "
                "the order is k1, k2, p1, p2, k3"
            )
        if self._lens and not self._lens.reach >= _LEAST_MODELLED * self._corner:
            raise ValueError(
                f"the distortion gives out {self._lens.reach / self._corner:.0%} of the way to the "
                "image's corner; calibrate again, with the board in the corners too"
            )
        if self._lens and self._lens.reach > _MOST_STRETCH * math.tan(self._lens.reach_rad):
            raise ValueError("the distortion more than doubles the image; calibrate again")

    def differences(self, other: "Intrinsics") -> dict[str, str]:
        """Our value, as YAML, of each field that is further from `other`'s than rounding."""
        found = {
            name: f"{getattr(self, name):g}"
            for name in ("width_px", "height_px", "fx_px", "fy_px", "cx_px", "cy_px")
            if not abs(getattr(self, name) - getattr(other, name)) <= _SLACK_PX
        }
        pairs = zip_longest(self.distortion, other.distortion, fillvalue=0.0)
        if not all(abs(ours - theirs) <= _DISTORTION_SLACK for ours, theirs in pairs):
            found["distortion"] = f"[{', '.join(f'{value:g}' for value in self.distortion)}]"
        models = (self.distortion_model, other.distortion_model)
        if models[0] != models[1] and ("equidistant" in models or "distortion" in found):
            found["distortion_model"] = self.distortion_model
        return found

    def _check_pinhole(self) -> None:
        fx, fy, cx, cy = self.fx_px, self.fy_px, self.cx_px, self.cy_px
        if not all(map(math.isfinite, (fx, fy, cx, cy, *self.distortion))):
            raise ValueError("the calibration has a value that is not finite; calibrate the camera")
        if not (fx > 0 and fy > 0):
            raise ValueError("the calibration has no positive focal length; calibrate the camera")
        if min(self.width_px, self.height_px) < 1:
            raise ValueError(f"the calibration is for {self.size} images; give their true size")
        view_deg = math.degrees(2 * math.atan(self.width_px / 2 / fx))
        narrowest, widest = _FIELD_OF_VIEW_DEG
        if not narrowest <= view_deg <= widest or max(fx / fy, fy / fx) > _MOST_ASPECT:
            raise ValueError(
                f"focal lengths of {fx:g} and {fy:g} fit no {self.size} camera (the view would be "
                f"{view_deg:.3g}° wide); give both in pixels"
            )
        off = abs((cx + 0.5) / self.width_px - 0.5), abs((cy + 0.5) / self.height_px - 0.5)
        if max(off) > _OFF_CENTRE_EITHER or min(off) > _OFF_CENTRE_BOTH:
            raise ValueError(
                f"the principal point ({cx:g}, {cy:g}) fits an image of about {2 * cx:.0f}x"
                f"{2 * cy:.0f}, not {self.size}; calibrate at the size that the camera sends"
            )

    @property
    def _corner(self) -> float:
        across_px = max(self.cx_px, self.width_px - self.cx_px)
        down_px = max(self.cy_px, self.height_px - self.cy_px)
        return math.hypot(across_px / self.fx_px, down_px / self.fy_px)

    @cached_property
    def _lens(self) -> "Lens | None":
        if not self.distortion and self.distortion_model != "equidistant":
            return None
        from twinloop_types.lens import Lens  # OpenCV would slow the start of every node.

        return Lens(self.distortion_model, self.distortion, _MODELLED * self._corner)


@dataclass(frozen=True, eq=False)
class RgbdFrame:
    stamp_s: float
    """When it was taken, by the camera's clock."""
    rgb: NDArray[np.uint8]
    depth_mm: NDArray[np.uint16] | NDArray[np.float32]
    """Aligned to the colour image; 0 where there is no reading. In floats once it is corrected."""
    intrinsics: Intrinsics
    mask: NDArray[np.uint8] | None = None
    """Not zero on the rope, if the user's own segmentation says where that is."""
    waited_s: float = 0.0
    """How long ago its depth arrived: the wait for its other parts, a slow mask above all."""
    camera: str = MAIN_CAMERA


def millimetres(depth: np.ndarray) -> NDArray[np.uint16]:
    """From 16-bit millimetres or float metres. Raises ValueError, with the cause, for others."""
    wanted = "give one channel of 16-bit millimetres or 32-bit float metres"
    if depth.ndim != 2:
        raise ValueError(f"it has {depth.shape[2]} channels, so it is colour, not depth; {wanted}")
    if depth.dtype == np.uint16:
        return np.ascontiguousarray(depth)
    if depth.dtype.kind != "f":
        bits = f"{'signed ' * (depth.dtype.kind == 'i')}{8 * depth.itemsize}-bit"
        raise ValueError(f"it is {bits}, so the scale of its depth is unknown; {wanted}")
    with np.errstate(all="ignore"):
        # Only the nearest tell, since a simulator may fill the background with its far plane.
        sample = depth.ravel()[:: max(depth.size // 5000, 1) | 1]
        sample = sample[(sample > 0) & np.isfinite(sample)]
        if sample.size and np.quantile(sample, 0.02) > _PLAINLY_NOT_METRES:
            raise ValueError(
                f"its floats are about {np.median(sample):.4g}, so its scale is not metres; "
                "if they are millimetres, divide by 1000 or store them as 16-bit integers"
            )
        return np.where((depth > 0) & (depth < MAX_DEPTH_M), depth * 1e3 + 0.5, 0).astype(np.uint16)
