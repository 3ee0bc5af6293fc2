"""What the gripper has been told, and what it is to be told next."""

import math
from collections.abc import Callable
from enum import Enum

from hardware_profiles.schema import Gripper, Profile
from sim_bridge.twin.feedback import RobotFeedback
from twinloop_types.estimates import ContactEstimate
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.motion import Grip, Motion, Rehearse

_FINGER_START_S = 0.3
"""A gripper may take this long to react, so stillness before then means nothing."""
_FINGER_STILL_S = 0.2
_FINGER_TOLERANCE_M = 0.0008
_SQUEEZE_STEP, _STEADY_S = 0.1, 0.07
_STUCK_M = 0.003
_MOST_STROKES = 5
"""A grip may take as long as this many full strokes at the profile's speed."""
_DRIVER_S = 4.0
"""How long a driver may be busy with one move, beyond a full stroke."""


class FingerOrder(Enum):
    START = "start"
    REPEAT = "repeat"
    HOLD = "hold"


class FingerMove:
    """Judged from position and the pads, since grippers report no useful velocity."""

    def __init__(self, gripper: Gripper, grip: Grip, start_rad: float | None, now_s: float) -> None:
        if not 0 <= grip.gap_m <= gripper.max_gap_m:
            raise FaultError(FaultCode.BAD_GOAL, f"the gripper cannot open to {grip.gap_m} m")
        self._gripper = gripper
        self.target_rad = gripper.position(grip.gap_m)
        self._target_m, self._last_m = self._gap_m(self.target_rad), self._gap_m(start_rad)
        self._first_n, self._steady_n, self._steady_s = math.nan, math.nan, now_s
        self._still_by_s = now_s + _FINGER_START_S + _FINGER_STILL_S
        self._deadline_s = self._still_by_s + _MOST_STROKES * gripper.max_gap_m / gripper.speed_m_s

    def ended(self, finger_position: float | None, now_s: float, squeeze_n: float) -> bool:
        """Closing may end early, on an object. Opening may not.

        `squeeze_n` is what the pads feel, or NaN. Once it has risen and steadied, the grip is made.
        """
        gap_m = self._gap_m(finger_position)
        if abs(gap_m - self._last_m) > _FINGER_TOLERANCE_M:
            self._last_m, self._still_by_s = gap_m, now_s + _FINGER_STILL_S
        if gap_m > self._target_m and self._has_squeezed(squeeze_n, now_s):
            return True
        if now_s >= self._still_by_s and gap_m < self._target_m - _STUCK_M:
            message = f"the fingers did not open past {gap_m * 1e3:.0f} mm"
            raise FaultError(FaultCode.GRIPPER_STUCK, message)
        if now_s > self._deadline_s:
            raise FaultError(FaultCode.GRIPPER_STUCK, "the fingers did not come to rest")
        return abs(gap_m - self._target_m) < _FINGER_TOLERANCE_M or now_s >= self._still_by_s

    def _has_squeezed(self, squeeze_n: float, now_s: float) -> bool:
        step_n = _SQUEEZE_STEP * self._gripper.force_n
        if math.isnan(self._first_n):
            self._first_n = self._steady_n = squeeze_n
        if not abs(squeeze_n - self._steady_n) < step_n / 2:
            self._steady_n, self._steady_s = squeeze_n, now_s
        risen = squeeze_n > min(self._first_n + 2 * step_n, self._gripper.force_n - step_n)
        return risen and now_s - self._steady_s >= _STEADY_S

    def _gap_m(self, finger_position: float | None) -> float:
        if finger_position is None:
            raise FaultError(FaultCode.SENSOR_STALE, "the gripper is not reporting its position")
        return self._gripper.gap_m(finger_position)


class Fingers:
    def __init__(self, profile: Profile, feedback: RobotFeedback) -> None:
        self._profile, self._feedback = profile, feedback
        self.target = profile.gripper.opening[0][0] if profile.maybe_gripper else math.nan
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

    def begin(
        self, grip: Grip, now_s: float, rehearse: Callable[[float], None] = lambda _: None
    ) -> FingerMove:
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
