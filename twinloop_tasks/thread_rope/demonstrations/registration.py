"""Non-rigid registration: a thin-plate spline from one scene's landmarks to another's."""

import numpy as np
from scipy.interpolate import RBFInterpolator

from twinloop_tasks.thread_rope.demonstrations.insertion import through_m
from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose, units

_SPAN_M = 0.015
"""Each way. Tangents and the Jacobian are taken over it, which is about a pad's width."""
_ARCS_M = np.array([0, 15, 30, 50, 70, 90, 120, 160, 220, 300]) / 1e3
_AROUND_EYELET_M = np.array(
    [(x, y, 0.0) for x in (-0.12, -0.06, 0.0, 0.06, 0.12) for y in (-0.04, 0.04)]
)
_FULL_LIFT_M = 0.02


class Spline:
    """Over the table's plane, so that an upright tool stays upright and the table stays put."""

    def __init__(self, from_m: Array, to_m: Array, slack: Array, table_m: float) -> None:
        """The more slack a landmark has, the further the spline may miss it to bend less."""
        self._shift_m = RBFInterpolator(
            from_m[:, :2], to_m - from_m, smoothing=slack, kernel="thin_plate_spline"
        )
        self._table_m = table_m

    def points_m(self, points_m: Array) -> Array:
        shifts_m = self._shift_m(points_m[:, :2])
        shifts_m[:, 2] *= np.clip((points_m[:, 2] - self._table_m) / _FULL_LIFT_M, 0, 1)
        return np.asarray(points_m + shifts_m)

    def turns_rad(self, points_m: Array, directions: Array) -> Array:
        """How far the Jacobian turns each direction about the vertical, unwrapped along them."""
        steps_m = _SPAN_M * units(directions * [1, 1, 0])
        after_m = self.points_m(points_m + steps_m) - self.points_m(points_m - steps_m)
        sines, cosines = np.cross(steps_m, after_m)[:, 2], np.einsum("ij,ij->i", steps_m, after_m)
        return np.unwrap(np.arctan2(sines, cosines))


def rope_landmarks_m(
    ropes_m: tuple[Array, Array], eyelets: tuple[Pose, Pose], bore_radius_m: float
) -> list[Array]:
    """On each of two ropes, at the same lengths from the tip, or else from the bore."""
    arcs_m = [_ARCS_M[min(map(polyline.length_m, ropes_m)) >= _ARCS_M]] * 2
    before_m, now_m = (
        through_m(*pair, bore_radius_m) for pair in zip(ropes_m, eyelets, strict=True)
    )
    if before_m and now_m:
        arcs_m[1] = np.interp(arcs_m[0], [0, before_m, before_m + 1], [0, now_m, now_m + 1])
    return [_ribbon_m(*pair) for pair in zip(ropes_m, arcs_m, strict=True)]


def eyelet_landmarks_m(eyelet: Pose) -> Array:
    """They enclose the way in and the way out."""
    return eyelet.apply(_AROUND_EYELET_M)


def _ribbon_m(rope_m: Array, arcs_m: Array) -> Array:
    """To each side of the rope, since points on a straight line would not fix the spline."""
    ahead_m, behind_m = (polyline.point_at(rope_m, arcs_m + way * _SPAN_M) for way in (1, -1))
    aside_m = _SPAN_M / 2 * units(np.cross(ahead_m - behind_m, [0, 0, 1]))
    middles_m = polyline.point_at(rope_m, arcs_m)
    return np.vstack([middles_m + aside_m, middles_m - aside_m])
