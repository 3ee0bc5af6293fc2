"""What the gripper has been told, and what it is to be told next."""

import math
from collections.abc import Callable
from enum import Enum

from hardware_profiles.schema import Profile
from sim_bridge.twin.activities import FingerMove
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.world.robot import open_position
from twinloop_types.estimates import ContactEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.motion import Grip, Motion, Rehearse

_DRIVER_S = 4.0
"""How long a driver may be busy with one move, beyond a full stroke."""


class FingerOrder(Enum):
    START = "start"
    REPEAT = "repeat"
    HOLD = "hold"


class Fingers:
    def __init__(self, profile: Profile, feedback: RobotFeedback) -> None:
        self._profile, self._feedback = profile, feedback
        self.target = open_position(profile)
        """Of the driven joint, in the twin and on the robot."""
        self._known, self._due_s = False, math.inf
        self._order: FingerOrder | None = None

    def observe(self, now_s: float) -> None:
        """The gripper may first be heard later than the arm."""
        if not self._known:
            self.resynchronize(now_s)

    def resynchronize(self, now_s: float) -> None:
        if (position := self._feedback.finger_position(now_s)) is not None:
            self.target, self._known = position, True

    def target_for(self, move: Motion | Rehearse) -> float:
        """Where they are to be by the end of it."""
        gripper = self._profile.maybe_gripper
        return gripper.position(move.gap_m) if gripper and move.gap_m >= 0 else self.target

    def begin(self, grip: Grip, now_s: float, rehearse: Callable[[float], None]) -> FingerMove:
        if self._profile.maybe_gripper is None:
            raise FaultError(FaultCode.BAD_GOAL, "the profile has no gripper")
        self._check_driver()
        move = FingerMove(self._profile.gripper, grip, self._feedback.finger_position(now_s), now_s)
        rehearse(move.target_rad)
        self.target, self._known, self._order = move.target_rad, True, FingerOrder.START
        gripper = self._profile.gripper
        self._due_s = now_s + _DRIVER_S + gripper.max_gap_m / gripper.speed_m_s
        return move

    def ended(self, move: FingerMove, now_s: float, pads: ContactEstimate | None) -> bool:
        """A move that fails is stopped, or the gripper would go on with it."""
        self._order = self._order or FingerOrder.REPEAT
        position = self._feedback.finger_position(now_s)
        try:
            self._check_driver()
            if not self._feedback.gripper_busy or position is None:
                return move.ended(position, now_s, pads.normal_n if pads else math.nan)
            if now_s > self._due_s:
                raise FaultError(FaultCode.GRIPPER_STUCK, "the gripper's driver did not finish")
        except FaultError:
            self.hold(now_s)
            raise
        return False

    def hold(self, now_s: float) -> None:
        """Stop moving fingers where they are."""
        position = self._feedback.finger_position(now_s)
        self._order = None if position is None else FingerOrder.HOLD
        self.resynchronize(now_s)

    def take_order(self) -> FingerOrder | None:
        order, self._order = self._order, None
        return None if self._feedback.other_driver else order

    def gap_m(self, position: float | None) -> float:
        gripper = self._profile.maybe_gripper
        return gripper.gap_m(position) if gripper and position is not None else math.nan

    def pinch_rope(self, position: float) -> bool:
        """Whether fingers at this position are near enough together to have hold of it."""
        return self.gap_m(position) <= self._profile.cell.rope.diameter_m[1]

    def _check_driver(self) -> None:
        if trouble := self._feedback.gripper_trouble:
            raise FaultError(FaultCode.GRIPPER_STUCK, trouble)
