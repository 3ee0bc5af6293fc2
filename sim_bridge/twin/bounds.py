"""Bounds on the joints' speeds, and the velocity within them that is nearest to a wanted one."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from qpsolvers import solve_qp

from twinloop_types.geometry import Array, Mask

EASE_S = 0.12
"""The arm trails its command, so the last of any approach is a decay that takes about this long."""
RECOIL_M_S = 0.012
_TURN_M, _ANY_M = 0.5, 0.02
"""Levers, by which a turn of the tool, and any turn of a joint, count as departures. The
first is longer than the hand, or the shield would tilt the hand where it should slow it."""


class Bound(NamedTuple):
    """rows @ velocity <= most."""

    rows: Array
    most: Array
    cause: Callable[[int], str]
    firm: Mask | bool = True


def stoppable(room: Array, deceleration: Array | float) -> Array:
    """The speed from which it stops within that room."""
    eased = deceleration * EASE_S
    return np.asarray(np.sqrt(eased**2 + 2 * deceleration * np.maximum(room, 0)) - eased)


class Projection:
    """For one period, in which each joint's speed may go from `moving_rad_s` by `change_rad_s`."""

    def __init__(self, jacobian: Array, moving_rad_s: Array, change_rad_s: Array) -> None:
        weighed = jacobian * np.repeat([1, _TURN_M], 3)[:, None]
        self._metric = weighed.T @ weighed + _ANY_M**2 * np.eye(len(moving_rad_s))
        self._moving_rad_s, self._change_rad_s = moving_rad_s, change_rad_s

    def nearest(self, wanted_rad_s: Array, rows: Array, most: Array) -> Array | None:
        """Within the joints' accelerations, if any is.

        A recoil between bounds that form a narrow wedge could take any speed, and then has none.
        """
        metric, moving_rad_s = self._metric, self._moving_rad_s
        solve = partial(
            solve_qp, metric, -metric @ wanted_rad_s, rows, most, solver="daqp", primal_tol=1e-9
        )
        most_m_s = max(
            self._speed_m_s(wanted_rad_s) + 2 * RECOIL_M_S, self._speed_m_s(moving_rad_s)
        )
        within = {"lb": moving_rad_s - self._change_rad_s, "ub": moving_rad_s + self._change_rad_s}
        for found in (solve(**limits) for limits in (within, {})):
            if found is not None and self._speed_m_s(found) <= most_m_s:
                return np.asarray(found)
        return None

    def _speed_m_s(self, velocity_rad_s: Array) -> float:
        return math.sqrt(velocity_rad_s @ self._metric @ velocity_rad_s)
