"""Lowering the fingertips onto a surface with the light joints of the wrist alone.

However slowly a joint moves, it pushes with all that it takes to overcome its friction, and the
surface gets that push when the tool stops. So the heavy joints rise a little meanwhile.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import approx_fprime

from skill_executor.context import Context
from twinloop_types.geometry import Array, Pose

_LEAST_LEVER_M = 0.08
"""Of the light joints. With less they would mostly drag the fingertips along."""
_LIGHT, _MOST_TURN_RAD, _NUDGE_RAD = 1.5, 0.15, 1e-3


class WristDip:
    def __init__(
        self,
        context: Context,
        joints_rad: Array,
        clear_m: Callable[[Array], float],
        ease_rad: float,
    ) -> None:
        """`clear_m` gives the hand's height over the surface, and is 0 at `joints_rad`.

        `ease_rad` is how far the heavy joints rise, and must exceed their play.
        """
        self._forward, self._joints_rad = context.kinematics.forward, joints_rad
        self._clear_m = clear_m
        efforts_nm = context.profile.arm.per_joint("max_effort_nm")
        light = efforts_nm < _LIGHT * efforts_nm.min()
        # Both ways, since a tilt changes which corner of the hand is the lowest.
        rises_m = sum(approx_fprime(joints_rad, clear_m, way * _NUDGE_RAD) for way in (1, -1)) / 2
        self._light_m, self._heavy = rises_m * light, not light.all()
        self._eased_rad = ease_rad * np.sign(rises_m) * (~light & (abs(rises_m) > _LEAST_LEVER_M))
        self.lever_m = math.hypot(*self._light_m)

    def spans(self, height_m: float) -> bool:
        """The wrist can lower the hand this far, and it is worth its while."""
        return self._heavy and self.lever_m >= max(_LEAST_LEVER_M, height_m / _MOST_TURN_RAD)

    def pose(self, height_m: float, eased: int) -> Pose:
        """In a dip, `eased` goes from -1 to 1."""
        joints_rad = self._joints_rad + eased * self._eased_rad
        for _ in range(3):
            short_m = height_m - self._clear_m(joints_rad)
            joints_rad = joints_rad + short_m * self._light_m / self.lever_m**2
        return self._forward(joints_rad)
