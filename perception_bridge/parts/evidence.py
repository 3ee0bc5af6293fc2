"""How well a depth image bears out a surface at a pose, counted in pixels."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from perception_bridge.parts.clusters import LEAST_PIXELS
from perception_bridge.parts.render import Rendering
from perception_bridge.parts.view import View, smoothed
from twinloop_types.geometry import Mask

_LEAST_SEEN, _MOST_THROUGH, _MOST_OVERRUN = 0.6, 0.03, 0.08
_TRUNCATED_SIGMAS = 3.0
_SHAPE_SIGMA_M = 0.0004
_AROUND = np.ones((7, 7), np.uint8)
_APART_M = 0.012
"""Something that is this much nearer than a surface beside it may be another thing."""


@dataclass(frozen=True)
class Evidence:
    expected: int
    """Pixels where it would stand out from the background."""
    seen: int
    """Of those, the ones that have its depth."""
    through: int
    """Pixels that see past it."""
    overrun: int
    """Pixels where a surface that is not in the model goes on from it."""
    laden: int
    """Pixels of something unknown that is straight above it."""
    gain: float
    """How much less the image's chi-square is with it than without."""
    residual_m: float
    """The root mean square of the depth less its own, where it is seen."""

    @property
    def wrong(self) -> float:
        """The pixels that speak against it, for each that speaks for it."""
        return (self.through + self.overrun + self.laden) / max(self.seen, 1)

    def objection(self, fixed: bool) -> str:
        """Why this is not the entity, or nothing. A fixture may have parts standing in it."""
        if self.through > _MOST_THROUGH * self.seen:
            return "is smaller, or has another shape"
        if self.seen < max(LEAST_PIXELS, _LEAST_SEEN * self.expected / (2 if fixed else 1)):
            return "is mostly hidden"
        if self.overrun > _MOST_OVERRUN * self.seen * (4 if fixed else 1):
            return "is larger, or touches something else"
        if self.laden > _MOST_OVERRUN * self.seen and not fixed:
            return "is part of something larger, or has something on it"
        return ""


def weigh(view: View, rendering: Rendering) -> Evidence:
    window = rendering.window
    depth_m, background_m, ours_m = (
        view.depth_m[window],
        view.background_m[window],
        rendering.depth_m,
    )
    visible, expected_m = ours_m < background_m, np.minimum(ours_m, background_m)
    tolerance_m, errors_m = view.tolerance_m(expected_m), depth_m - expected_m
    smooth_m = smoothed(errors_m)
    expected = (background_m - ours_m > tolerance_m) & np.isfinite(depth_m)
    sigma_m = np.hypot(view.sigma_m(expected_m), _SHAPE_SIGMA_M)
    agrees = (np.abs(smooth_m) < tolerance_m) & (depth_m - ours_m < background_m - depth_m)
    through, nearer = visible & (smooth_m > tolerance_m), smooth_m < -tolerance_m
    seen = expected & agrees
    seen_m = np.where(seen, ours_m, np.inf).astype(np.float32)
    nearest_m = cv2.erode(seen_m, _AROUND)
    farthest_m = cv2.dilate(np.where(seen, ours_m, 0).astype(np.float32), _AROUND)
    overrun = nearer & (depth_m > nearest_m - _APART_M / 2) & (depth_m < farthest_m + _APART_M / 2)
    costs = [
        np.minimum(np.square(each[visible] / sigma_m[visible]), _TRUNCATED_SIGMAS**2)
        for each in (depth_m - background_m, errors_m)
    ]
    gain = np.nansum(costs[0] - costs[1]) - _TRUNCATED_SIGMAS**2 * through.sum()
    on = seen & (np.abs(errors_m) < 4 * sigma_m)  # Without the flying pixels.
    return Evidence(
        expected=int(expected.sum()),
        seen=int(seen.sum()),
        through=int(through.sum()),
        overrun=int(overrun.sum()),
        laden=_laden(view, rendering, nearer & np.isfinite(depth_m)),
        gain=float(gain),
        residual_m=float(np.sqrt(np.square(errors_m[on]).sum() / max(on.sum(), 1))),
    )


def _laden(view: View, rendering: Rendering, unknown: Mask) -> int:
    if not unknown.any():
        return 0
    window, ours_m = rendering.window, rendering.depth_m
    under_m = view.points_m(window, np.isfinite(ours_m), ours_m)
    over_m = view.points_m(window, unknown, view.depth_m[window])
    pixel_m = float(ours_m.min()) / view.intrinsics.fx_px
    tree = KDTree(under_m[:, :2], balanced_tree=False)
    aside_m, at = tree.query(over_m[:, :2], distance_upper_bound=0.7 * pixel_m)
    return int((over_m[:, 2] > under_m[:, 2].take(at, mode="clip"))[aside_m < np.inf].sum())
