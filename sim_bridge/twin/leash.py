"""How far the arm may go where the twin cannot foresee what it would meet."""

import math

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.paths import Path, sweep
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, turn_rad

UNCONFIRMED_RAD, UNCONFIRMED_M = 0.25, 0.15
_STRETCH_M = 0.0001
"""A fifth of a newton on a tie of 2000 N/m."""


class Leash:
    def __init__(self, profile: Profile, kinematics: Kinematics) -> None:
        self._profile, self._kinematics = profile, kinematics

    def check_short(self, path: Path) -> None:
        """In a cell that nobody has confirmed, a rehearsal shows nothing."""
        turns_rad = np.abs(np.array(path.knots_rad) - path.knots_rad[0]).max(axis=0)
        joint = int(turns_rad.argmax())
        if turns_rad[joint] > UNCONFIRMED_RAD:
            found = f"turn {self._profile.arm.names[joint]} by {turns_rad[joint]:.2f} rad"
        else:
            start, *tools = self._tools(path.knots_rad)
            far_m = max((math.dist(each.position_m, start.position_m) for each in tools), default=0)
            if far_m <= UNCONFIRMED_M:
                return
            found = f"take the tool {far_m:.2f} m"
        raise FaultError(
            FaultCode.CELL_UNCONFIRMED,
            f"that move would {found}, and until cell.confirmed is true a move is at most "
            f"{UNCONFIRMED_RAD:g} rad and {UNCONFIRMED_M:g} m; take smaller steps with `move --by`",
        )

    def check_tie(
        self, knots_rad: list[Array], anchor_m: Array | None, gap_m: float, to_m: float = -1.0
    ) -> None:
        """A stiff tie is overloaded within millimetres, sooner than any sensor can stop the arm.

        It rests on nothing that the twin remembers, so it holds after a `resume` or a restart.
        Unless `to_m` is negative, the fingers go to that gap on the way.
        """
        profile = self._profile
        if anchor_m is not None and 0 <= to_m < gap_m:  # They may close on it.
            gap_m = min(max(profile.cell.rope.diameter_m[1], to_m), gap_m)
        if anchor_m is None or not (profile.maybe_gripper and profile.cell.rope.may_fill(gap_m)):
            return
        start, *tools = self._tools(knots_rad)
        now_m = math.dist(start.position_m, anchor_m)
        if now_m > profile.cell.rope.length_m[1] + profile.gripper.pad_width_m:
            return
        for tool in tools:
            wound_m = profile.gripper.pad_width_m / 2 * turn_rad(start.rotation, tool.rotation)
            if math.dist(tool.position_m, anchor_m) + wound_m > now_m + _STRETCH_M:
                raise FaultError(
                    FaultCode.WOULD_OVERLOAD,
                    "the fingers may hold the tied rope, and that motion leads away from its "
                    "anchor; open them first, with `move --gap`",
                )

    def _tools(self, knots_rad: list[Array]) -> list[Pose]:
        return [self._kinematics.forward(pose_rad) for pose_rad in sweep(knots_rad)]
