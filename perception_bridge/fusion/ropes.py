"""One rope from each camera's latest estimate of it.

One camera leads: its frames set the pace and the stamps, and the others correct it point by point.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from twinloop_types import polyline
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Array, units

_SMOOTH_POINTS = 3.0
_DISAGREES_SIGMAS = 4.0


@dataclass(frozen=True, eq=False)
class RopeView:
    rope: RopeEstimate
    taken_s: float
    speeds_m_s: Array
    """Of each point, since this camera's last view."""
    eye_m: Array | None = None
    """Of a camera with no depth, which says nothing of a point's distance from there."""

    def reversed(self) -> "RopeView":
        rope = self.rope
        turned = {key: getattr(rope, key)[::-1] for key in ("points_m", "visible", "sigma_m")}
        return replace(self, rope=replace(rope, **turned), speeds_m_s=self.speeds_m_s[::-1])

    def facing(self, points_m: Array) -> "RopeView":
        own_m = self.rope.points_m
        return self if polyline.facing(own_m, points_m) is own_m else self.reversed()


def rope_view(
    rope: RopeEstimate, taken_s: float, before: RopeView | None, eye_m: Array | None = None
) -> RopeView:
    speeds_m_s = np.zeros(len(rope.points_m))
    if before and before.rope.found and rope.found and taken_s > before.taken_s:
        steps_m = rope.points_m - polyline.facing(before.rope.points_m, rope.points_m)
        speeds_m_s = np.linalg.norm(steps_m, axis=1) / (taken_s - before.taken_s)
    return RopeView(rope, taken_s, speeds_m_s, eye_m)


def fused_rope(leader: RopeView, others: Iterable[RopeView]) -> RopeEstimate:
    rope = leader.rope
    for other in others:
        if rope.found and other.rope.found and other.rope.visible.any():
            rope = _corrected(replace(leader, rope=rope), other.facing(rope.points_m))
    return rope


def _corrected(leader: RopeView, other: RopeView) -> RopeEstimate:
    """Only by what the other sees, since both take what is hidden from the same twin."""
    ours, theirs = leader.rope, other.rope
    moved_m = np.maximum(leader.speeds_m_s, other.speeds_m_s) * abs(leader.taken_s - other.taken_s)
    sigma_m = np.hypot(theirs.sigma_m, moved_m)
    gaps_m: Array = theirs.points_m - ours.points_m
    if other.eye_m is not None:
        gaps_m = _square_to(units(theirs.points_m - other.eye_m), gaps_m)
    across_m = np.linalg.norm(_square_to(units(np.gradient(ours.points_m, axis=0)), gaps_m), axis=1)
    if np.median((across_m / np.hypot(ours.sigma_m, sigma_m))[theirs.visible]) > _DISAGREES_SIGMAS:
        return ours  # It follows something else.
    shares = theirs.visible * ours.sigma_m**2 / (ours.sigma_m**2 + sigma_m**2)
    shares = gaussian_filter1d(shares, _SMOOTH_POINTS, mode="nearest")
    # The cameras' errors are partly the same, so the result is said to be no surer than either.
    surer = theirs.visible & (sigma_m < ours.sigma_m) & (other.eye_m is None)
    left_m = np.hypot((1 - shares) * ours.sigma_m, shares * sigma_m)
    return replace(
        ours,
        points_m=polyline.resample(ours.points_m + shares[:, None] * gaps_m, len(shares)),
        sigma_m=np.where(surer, np.maximum(sigma_m, left_m), ours.sigma_m),
        visible=ours.visible | surer,
    )


def _square_to(ways: Array, vectors: Array) -> Array:
    return vectors - ways * np.vecdot(ways, vectors)[:, None]
