"""What a sensor on the pads can say."""

import math
from dataclasses import dataclass

from twinloop_types.geometry import Array

GRIP_SHARE = 0.25
"""Of the gripper's force: each pad feels at least this much in a grasp."""
_HARD_PUSH_N = 2.0
_TABLE_FRICTION = 0.5


@dataclass(frozen=True)
class Feeling:
    touching: bool
    squeezed: bool
    """Both pads press, on an object or on each other."""
    moved: bool
    """What they press has moved on them."""
    normal_n: float
    shear_n: float


def pull_n(shear_n: Array) -> float:
    """From a force whose last axis points out of the fingers.

    A rope cannot pull towards the wrist: that load is the table, under closing pads. A hard push
    also brings the table's friction with it.
    """
    outwards_n = float(shear_n[-1])
    rubbing_n = _TABLE_FRICTION * max(-outwards_n - _HARD_PUSH_N, 0.0)
    return math.hypot(max(math.hypot(*shear_n[:-1]) - rubbing_n, 0.0), max(outwards_n, 0.0))
