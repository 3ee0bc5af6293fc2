"""What a policy is shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose, unit

_BEHIND_TIP_M = np.array([0.015, 0.03, 0.045])


@dataclass(frozen=True, eq=False)
class Observation:
    rope_m: Array
    """From the tip that the fingers hold."""
    tool: Pose
    aim: Pose
    """A fixture as it was declared, or a target with the cell's axes."""

    def in_aim(self, points_m: Array) -> Array:
        return (points_m - self.aim.position_m) @ self.aim.rotation


@dataclass(frozen=True)
class Signal:
    size: int
    unit: str
    read: Callable[[Observation], Array]


def _pads(observed: Observation) -> Array:
    """The gripper is symmetric, so this is whichever way along its pads the tip lies."""
    along = observed.tool.rotation[:, 1]
    along = along * np.copysign(1, along @ (observed.rope_m[0] - observed.tool.position_m))
    return unit(along @ observed.aim.rotation)[:2]


def _overhang(observed: Observation) -> Array:
    return (observed.rope_m[0] - observed.tool.position_m) @ observed.aim.rotation


def _behind_tip(observed: Observation) -> Array:
    return observed.in_aim(polyline.point_at(observed.rope_m, _BEHIND_TIP_M)).ravel()


SIGNALS = {
    "tip": Signal(3, "m", lambda observed: observed.in_aim(observed.rope_m[0])),
    "tool": Signal(3, "m", lambda observed: observed.in_aim(observed.tool.position_m)),
    "tip_from_tool": Signal(3, "m", _overhang),
    "behind_tip": Signal(9, "m", _behind_tip),
    "pads_heading": Signal(2, "1", _pads),
}
"""All in the aim's frame."""


def signal_values(observed: Observation, names: Sequence[str]) -> Array:
    return np.concatenate([SIGNALS[name].read(observed) for name in names])
