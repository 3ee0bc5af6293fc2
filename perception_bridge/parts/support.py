"""How well a depth image bears out a part that others may touch and hide.

Anything may hide a part, so nearer pixels do not count against it. What does count is where the
camera sees through it, a surface that is almost its own, and one that runs on past its outline.
A shape that few other things have may show less of itself than a plain one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from perception_bridge.parts.model import Model
from perception_bridge.parts.relief import Relief
from perception_bridge.parts.render import Rendering
from perception_bridge.parts.view import View, smoothed
from twinloop_types.geometry import Array, Mask, Pose, units

_MESH_ERROR = 0.008
"""Of its diameter: between a part and its mesh, as a camera sees it."""
_ALMOST = 2.5
"""Tolerances, within which a nearer surface is too near to be of something else."""
_FORGIVEN = 0.7
"""Of an outline that something known hides."""
_ALIKE, _CHANCE = 0.9, 1.8
_LEAST_PIXELS, _EXACT_M = 20, 0.0001
_ACROSS_PX = (-2, 3, 6)
"""Outwards from the outline: on the part; just past it; and past a rim that the camera adds."""
_SQUARE, _CROSS = np.ones((3, 3), np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, eq=False)
class Support:
    pixels: np.ndarray
    """Those that have its depth, as indices of the flattened image."""
    readings: float
    """How many independent ones they are worth."""
    seen: float
    """Their share of all that it covers."""
    clear: float
    """Their share of what nothing known hides."""
    through: float
    """The pixels that see past it, for each that is seen."""
    hollow: float
    """Likewise, those that see a surface inside it. A scanned mesh often has its hollows filled."""
    almost: float
    """Likewise, those that are a little too near."""
    misfit: float
    """The root mean square error of what is seen, in tolerances."""
    askew: float
    """The share of what is seen that faces another way."""
    edged: float
    """The share of its outline that is seen, with something further off beside it."""
    overrun: float
    """The share of its outline that is seen, with the same surface going on beside it."""
    telling: float
    """The log of how much better the mesh fits what is seen than any smooth patch would."""

    @property
    def score(self) -> float:
        """A wrong shape can match a few pixels or a plain patch well, so those count for less."""
        shown = (self.seen * self.clear) ** 0.2
        fit = max(1 - 4 * self.through - 0.5 * self.hollow - 4 * self.almost, 0.0)
        fit *= (1 - self.askew) * (1 - self.misfit**2)
        outline = max(0.5 + 0.5 * self.edged - 3 * self.overrun, 0.0)
        weight = min(max(0.6 + 0.8 * self.telling, 0.65), 2.5)
        return weight * (shown * fit * outline - _CHANCE / self.readings**0.5)


def support_of(view: View, relief: Relief, model: Model, pose: Pose) -> Support | None:
    if (rendering := view.render(model.surface, pose)) is None:
        return None
    window, ours_m = rendering.window, rendering.depth_m
    covered, depth_m = np.isfinite(ours_m), view.depth_m[window]
    range_m = np.asarray(np.median(ours_m[covered]))
    tolerance_m = float(np.hypot(view.tolerance_m(range_m), _MESH_ERROR * model.diameter_m))
    normals, rays = rendering.normals[rendering.faces], view.intrinsics.every_ray[window]
    facing = np.abs(np.vecdot(normals, rays)).clip(0.4)
    visible = covered & (ours_m < view.background_m[window] + tolerance_m)
    read = visible & np.isfinite(depth_m)
    errors = np.where(read, (relief.depth_m[window] - ours_m) * facing / tolerance_m, np.nan)
    near = np.abs(errors) < 1
    seen = near & relief.unexplained[window]
    # An edge may be a pixel off, and its pixels may fly.
    farthest_m = cv2.dilate(np.where(covered, ours_m, 1e3).astype(np.float32), _SQUARE)
    nearest_m = cv2.erode(ours_m, _SQUARE)
    through = visible & (relief.free_m[window] > ours_m + tolerance_m) & (errors > 1)
    through |= read & (smoothed(np.where(read, depth_m - farthest_m, 0)) > tolerance_m) & ~near
    almost = (errors < -1) & (errors > -_ALMOST) & (relief.depth_m[window] < nearest_m)
    local_m = pose.inverse().apply(view.points_m(window, through, relief.depth_m[window]))
    surface_m, outwards = model.nearest(local_m)
    hollow = int((np.vecdot(local_m - surface_m, outwards) < 0).sum())
    # The camera's normals are means over a window, and so must ours be.
    side = 2 * relief.reach_px + 1
    blurred = cv2.blur(
        (normals / facing[..., None] * near[..., None]).astype(np.float32), (side, side)
    )
    plain = seen & (cv2.erode(near.view(np.uint8), _SQUARE) > 0)
    askew = np.vecdot(relief.normals[window][plain], units(blurred[plain])) < _ALIKE
    count, (rows, columns) = max(int(seen.sum()), 1), np.nonzero(seen)
    return Support(
        (rows + window[0].start) * view.depth_m.shape[1] + columns + window[1].start,
        count / view.correlation,
        count / covered.sum(),
        count / max(read.sum(), 1),
        (through.sum() - hollow) / count,
        hollow / count,
        almost.sum() / count,
        float(np.sqrt(np.square(errors[seen]).sum() / count)),
        float(askew.sum() / max(plain.sum(), 1)),
        *_outline(view, relief, rendering, seen, tolerance_m),
        _telling(rows, columns, depth_m[seen], ours_m[seen]),
    )


def _telling(rows: np.ndarray, columns: np.ndarray, seen_m: Array, ours_m: Array) -> float:
    if len(seen_m) < _LEAST_PIXELS:
        return 0.0
    u, v = columns - columns.mean(), rows - rows.mean()
    quadric = np.column_stack([np.ones_like(u), u, v, u * u, u * v, v * v])
    left_m = seen_m - quadric @ np.linalg.lstsq(quadric, seen_m)[0]
    return float(np.log((left_m.std() + _EXACT_M) / (np.std(seen_m - ours_m) + _EXACT_M)))


def _outline(
    view: View, relief: Relief, rendering: Rendering, seen: np.ndarray, tolerance_m: float
) -> tuple[float, float]:
    """Compares what is just past the outline with the plane that is seen just inside it."""
    window, covered = rendering.window, np.isfinite(rendering.depth_m).view(np.uint8)
    at = np.argwhere(covered > cv2.erode(covered, _CROSS, borderValue=0))
    slopes = np.gradient(cv2.GaussianBlur(covered.astype(np.float32), (5, 5), 1.2))
    outwards = -units(np.column_stack([each[tuple(at.T)] for each in slopes]))

    def stepped(steps_px: float) -> tuple[np.ndarray, ...]:
        places = np.rint(at + steps_px * outwards).astype(int)
        return tuple(places.clip(0, np.subtract(covered.shape, 1)).T)

    depth_m, rays, normals = (
        relief.depth_m[window],
        view.intrinsics.every_ray[window],
        relief.normals[window],
    )

    def compared(inner: tuple[np.ndarray, ...], outer: tuple[np.ndarray, ...]) -> tuple[Mask, Mask]:
        """Whether the surface goes on, and whether it ends with nothing in front of it."""
        gaps_m = rays[outer] * depth_m[outer][:, None] - rays[inner] * depth_m[inner][:, None]
        over_m, free = np.vecdot(gaps_m, normals[inner]), relief.unexplained[window][outer]
        goes_on = (np.abs(over_m) < tolerance_m) & (np.abs(gaps_m[:, 2]) < 4 * tolerance_m)
        goes_on &= free & (np.vecdot(normals[inner], normals[outer]) > 0.8)
        return goes_on, ~goes_on & ~((over_m > 0) & free)

    inner, outer, further = map(stepped, _ACROSS_PX)
    counted = seen[inner] & (covered[outer] == 0)
    (goes_on, ends), (goes_further, ends_further) = compared(inner, outer), compared(outer, further)
    edged = ends + 0.5 * (goes_on & ends_further)
    hidden = rendering.depth_m[inner] > view.background_m[window][inner] + tolerance_m
    length = len(at) - _FORGIVEN * (hidden & covered[inner].view(bool)).sum()
    return float(counted @ edged / length), float((counted & goes_on & goes_further).sum() / length)
