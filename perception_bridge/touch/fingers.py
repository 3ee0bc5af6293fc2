"""What the gap between the fingers says. Their velocity is never used: grippers report none."""

import math

from hardware_profiles.schema import Gripper
from perception_bridge.touch.channel import STALE_S
from twinloop_types.motion import TwinState

_LEAST_TOLERANCE_M = 0.0008
_STILL_S = 0.06
"""And two of the gripper's reports."""
_BETWEEN_STEPS_S = 0.6
"""Fingers that close in steps may already be touching when they pause."""
_CREEP_SHARE, _MOST_CREEP_M = 0.25, 0.003
"""How much thinner an object may become under the squeeze."""
_EASED_TOLERANCES = 3


class Fingers:
    def __init__(self, gripper: Gripper, thinnest_m: float) -> None:
        self.heard_s = -math.inf
        self.gap_m = self.command_m = math.nan
        self.tolerance_m = max(_LEAST_TOLERANCE_M, 2 * gripper.max_gap_m / gripper.steps)
        closed_m = gripper.opening[-1][1]
        self._empty_m = max(thinnest_m / 2, closed_m + self.tolerance_m)
        travel_s = 2 * self.tolerance_m / gripper.speed_m_s
        self._still_s = _STILL_S + 2 / gripper.state_rate_hz + travel_s
        self._stop_m, self._moved_s = math.nan, -math.inf
        self._has_closed = False
        self._told_closer_s = -math.inf
        self._grasp_m = math.nan
        self._left_grasp = True

    def observe(self, twin: TwinState) -> None:
        if math.isnan(twin.gap_m):  # The twin says so only once the gripper is stale.
            self.heard_s = min(self.heard_s, twin.stamp_s - STALE_S)
            return
        if twin.gap_command_m < self.command_m:
            self._told_closer_s = twin.stamp_s
        self.heard_s, self.gap_m, self.command_m = twin.stamp_s, twin.gap_m, twin.gap_command_m
        if not abs(self.gap_m - self._stop_m) <= self.tolerance_m:
            self._has_closed = self._has_closed or self.gap_m < self._stop_m
            self._stop_m, self._moved_s = self.gap_m, twin.stamp_s
        self._has_closed &= self.closing
        self._left_grasp |= abs(self.gap_m - self._grasp_m) > _EASED_TOLERANCES * self.tolerance_m

    def grasped(self) -> None:
        self._grasp_m, self._left_grasp = self.gap_m, False

    @property
    def apart(self) -> bool:
        """The pads are not pressing on each other."""
        return self.gap_m > self._empty_m

    @property
    def closing(self) -> bool:
        return self.gap_m - self.command_m > self.tolerance_m

    @property
    def still(self) -> bool:
        return self.heard_s - self._moved_s >= self._still_s

    @property
    def blocked(self) -> bool:
        """They closed, and stopped short. A gripper that never moved is deaf, not holding."""
        return self.apart and self._has_closed and self.still

    @property
    def clear(self) -> bool:
        """Open as far as they were asked, or on their way there."""
        arrived = self.command_m - self.gap_m < self.tolerance_m
        closing = self.closing or self.heard_s - self._told_closer_s < _BETWEEN_STEPS_S
        return self.apart and not closing and (arrived or not self.still)

    @property
    def told_to_let_go(self) -> bool:
        return self.command_m > self._grasp_m - self.tolerance_m

    @property
    def eased(self) -> bool:
        """Opened only so far that they may still hold what they grasped, lightly."""
        near = self.command_m < self._grasp_m + _EASED_TOLERANCES * self.tolerance_m
        return self.told_to_let_go and near and not self._left_grasp

    @property
    def narrowed(self) -> bool:
        """What they hold is leaving, or is thinner where it has slid to."""
        creep_m = min(_CREEP_SHARE * self._grasp_m, _MOST_CREEP_M)
        return self._grasp_m - self.gap_m > max(creep_m, self.tolerance_m)

    @property
    def keeping(self) -> bool:
        """Since the grasp they have not met, nor opened, nor closed as far as they were told."""
        opened = self.told_to_let_go and self.gap_m > self._grasp_m + self.tolerance_m
        arrived = not self.closing and self.narrowed
        return self.apart and not (opened or arrived)
