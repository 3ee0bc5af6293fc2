"""A seen rope: its ends, and whether the hand is clear of it."""

import numpy as np

from skill_executor.context import Context
from twinloop_types import polyline
from twinloop_types.estimates import REGION_95_SIGMAS, Purchase, RopeEstimate
from twinloop_types.geometry import Array

_HIDDEN_TIP_M = 0.015
"""The ring may hide this much of a tip, which the rope's known length makes up for."""
_HAND_CLEAR_M = 0.025
"""From the middle of the open fingers."""


def not_let_go(context: Context, rope: RopeEstimate) -> str | None:
    """A rope that only leans on a finger, or hangs over one, is too light for the pads to feel."""
    if context.contact.purchase is not Purchase.NONE:
        return "the gripper has not let go"
    _, (apart_m,) = polyline.project(rope.points_m, context.twin.cell_from_tool.position_m[None])
    return "the hand is not clear of the rope" if apart_m < _HAND_CLEAR_M else None


def tip_first(rope: RopeEstimate, near_m: Array) -> Array | None:
    """The rope from whichever end is nearer to a point, or None if that end is not seen."""
    first_m, last_m = np.linalg.norm(rope.points_m[[0, -1]] - near_m, axis=1)
    order = 1 if first_m <= last_m else -1
    points_m, visible = rope.points_m[::order], rope.visible[::order]
    nearly = visible[polyline.arc_lengths_m(points_m) < _HIDDEN_TIP_M].any()
    length_known = REGION_95_SIGMAS * rope.size.length_sigma_m < _HIDDEN_TIP_M
    return points_m if visible[0] or (nearly and length_known) else None
