"""Inserts a rope with the plant's truth in view. It only ever labels a student's practice."""

import numpy as np

from skill_executor.learned.observation import Observation
from twinloop_tasks.thread_rope.policy import Inserting
from twinloop_types import polyline
from twinloop_types.geometry import Array, heading_rad, yaw_rotation

_WAIT_M = 0.008
"""How far before the bore a tip waits until it is in line."""
_IN_LINE_M = (0.006, 0.012)
_LEAD_M = 0.003


def insert(observed: Observation) -> Array:
    """Turns the rope along the axis, and centres the part of it that reaches the bore next."""
    rope_m, tool_m = observed.in_aim(observed.rope_m), observed.in_aim(observed.tool.position_m)
    most_m, most_rad = Inserting.MOST_SHIFT_M, Inserting.MOST_TURN_RAD
    turn_rad = float(np.clip(-heading_rad(rope_m[0] - tool_m), -most_rad, most_rad))
    turned_m = tool_m + (rope_m - tool_m) @ yaw_rotation(turn_rad).T
    tip_m = turned_m[0]
    if rope_m[0, 0] > _LEAD_M and np.hypot(*_at_bore_m(rope_m, 0.0)[1:]) < _IN_LINE_M[1]:
        advance_m = most_m
    else:
        in_line = float(np.interp(np.hypot(*rope_m[0, 1:]), _IN_LINE_M, (1, 0)))
        waiting_m = min(-_WAIT_M - tip_m[0], most_m)
        advance_m = waiting_m + in_line * (most_m - waiting_m)
    aside_m = -_at_bore_m(turned_m, advance_m / 2)[1:]
    return np.array([advance_m, *aside_m, turn_rad])


def _at_bore_m(rope_m: Array, advance_m: float) -> Array:
    return polyline.point_at(rope_m, max(rope_m[0, 0] + advance_m, _LEAD_M))
