"""The control loop: requests move the twin, and what the twin achieves goes to the robot."""

import math
from dataclasses import dataclass

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.activities import FingerMove, Travel
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.twin.kinematics import Kinematics
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.planner import plan
from sim_bridge.twin.stream import ArmStream
from sim_bridge.world.robot import open_position
from twinloop_types.estimates import RopeEstimate
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.motion import (
    Command,
    Grip,
    Halt,
    MotionRequest,
    MoveJoints,
    MoveTool,
    SyncRope,
    TwinMode,
    TwinState,
)
from twinloop_types.signals import Trajectory

MAX_CATCH_UP_PERIODS = 3
_BLOCKED_S = 0.6
_MAX_BRAKING_S = 10.0
_ROPE_FRESH_S = 1.0
_WORKSPACE_SLACK_M = 0.005


@dataclass(frozen=True)
class Commands:
    trajectory: Trajectory | None
    finger_position: float | None


class Twin:
    def __init__(self, profile: Profile) -> None:
        self.feedback = RobotFeedback(profile)
        self.model = TwinModel(profile)
        self._profile = profile
        self._kinematics = Kinematics(profile)
        self._stream = ArmStream(profile, self.feedback)
        self._setpoint_rad = self.feedback.positions_rad
        self._finger_position = open_position(profile)
        self._finger_due = self._finger_known = False
        self._mode = TwinMode.WAITING
        self._activity: Travel | FingerMove | None = None
        self._postponed: MoveJoints | MoveTool | None = None
        self._fault: Fault | None = None
        self._refusal: Fault | None = None
        self._request_id = 0
        self._outside_m = self._unsimulated_s = 0.0
        self._looking_since_s: float | None = None
        self._now_s = self._rope_still_s = self._lease_ends_s = self._braking_s = math.inf
        self._rope: RopeEstimate | None = None
        self._rope_error_m = math.nan

    @property
    def fault(self) -> Fault | None:
        return self._fault

    def observe_rope(self, estimate: RopeEstimate) -> None:
        self._rope = estimate
        # Images are late and the twin is early, so they agree only while the rope is left alone.
        if estimate.stamp_s >= self._rope_still_s:
            self._rope_error_m = self.model.correct_rope(estimate)

    def request(self, request: MotionRequest, now_s: float) -> None:
        """A repeat of the current request renews its lease. An older one can only be a halt."""
        if request.id >= self._request_id:
            self._lease_ends_s = now_s + (request.lease_s or math.inf)
        if request.id > self._request_id:
            self._request_id, self._refusal = request.id, None
        elif not isinstance(request.command, Halt):
            return
        try:
            self._begin(request.command, now_s)
        except FaultError as error:
            self._refusal = error.fault

    def stop(self, fault: Fault) -> None:
        """Brake, hold, and latch. The first cause is kept."""
        self._fault = self._fault or fault
        if self._mode is TwinMode.WAITING:
            self._mode = TwinMode.HELD
        elif self._mode is not TwinMode.HELD:
            self._brake()

    def resume(self, now_s: float) -> Fault | None:
        """Resynchronize with the robot and allow motion, or say why not. Nothing moves."""
        if self._mode is TwinMode.BRAKING:
            return Fault(FaultCode.NOT_READY, "the arm is still braking")
        if self._mode in (TwinMode.READY, TwinMode.MOVING):
            return None
        if doubt := self.feedback.doubt(now_s):
            return doubt
        finger_position = self.feedback.finger_position(now_s)
        self._finger_position = (
            self._finger_position if finger_position is None else finger_position
        )
        self._setpoint_rad = self.feedback.positions_rad
        self.model.reset(self._setpoint_rad, self._finger_position)
        self._stream.restart(self._setpoint_rad)
        self._fault, self._rope_error_m = None, math.nan
        self._finish(now_s)
        return None

    def tick(self, now_s: float) -> None:
        """Call this, `commands` and `simulate` in turn: physics must not delay a command."""
        elapsed_s, self._now_s = max(now_s - self._now_s, 0.0), now_s
        self.feedback.update()
        if (
            not self._finger_known
            and (position := self.feedback.finger_position(now_s)) is not None
        ):
            self._finger_position, self._finger_known = (
                position,
                True,
            )  # It may be slower than the arm.
        if self._mode is TwinMode.WAITING:
            self.resume(now_s)
        elif self._mode is TwinMode.HELD:
            self._stream.keep_holding(now_s)
        else:
            # Speed scaling slows the controller's clock, so it slows ours.
            controller_s = elapsed_s * (self.feedback.speed_scaling or 0.0)
            self._supervise(elapsed_s, self._stream.advance(controller_s), now_s)
            most_s = MAX_CATCH_UP_PERIODS * self._profile.control.period_s
            self._unsimulated_s = min(controller_s, most_s)
            if isinstance(self._activity, Travel):
                self._lead(self._activity, now_s)
            elif isinstance(self._activity, FingerMove):
                self._grip(self._activity, now_s)
            elif self._mode is TwinMode.BRAKING:
                self._come_to_rest(now_s)

    def commands(self, now_s: float) -> Commands:
        """What to send after a tick. `now_s` is the moment of sending, however long that took."""
        due, self._finger_due = self._finger_due and not self.feedback.other_driver, False
        return Commands(
            self._stream.take(now_s - self._now_s), self._finger_position if due else None
        )

    def simulate(self) -> TwinState:
        elapsed_s, self._unsimulated_s = self._unsimulated_s, 0.0
        if elapsed_s:
            self._step_model(elapsed_s)
        return self._state(self._now_s)

    def _supervise(self, elapsed_s: float, divergence: Fault | None, now_s: float) -> None:
        if fault := self.feedback.doubt(now_s) or divergence:
            self.stop(fault)
        elif self._activity is None:
            return
        elif elapsed_s > self._profile.control.state_timeout_s:
            self.stop(Fault(FaultCode.TWIN_LATE, f"the twin did not run for {elapsed_s:.2f} s"))
        elif self._tool_outside_m() > self._outside_m + _WORKSPACE_SLACK_M:
            self.stop(Fault(FaultCode.OUTSIDE_WORKSPACE, "the tool has left control.workspace"))
        elif now_s > self._lease_ends_s:
            self._refusal = Fault(FaultCode.INTERRUPTED, "whoever asked for the motion fell silent")
            self._brake()
        elif isinstance(travel := self._activity, Travel):
            if stall := self._stream.sync.stall:
                self.stop(stall)
            elif self._stream.let_go:  # Stop sending, and see whether the arm arrives.
                self._brake()
                self._postponed = travel.move

    def _begin(self, command: Command, now_s: float) -> None:
        if isinstance(command, Halt):
            if self._mode in (TwinMode.MOVING, TwinMode.BRAKING):
                self._brake()
            return
        if fault := self._fault or self.feedback.doubt(now_s):
            raise FaultError(fault.code, fault.message)
        if self._mode is not TwinMode.READY:
            raise FaultError(FaultCode.BUSY, f"the twin is {self._mode}")
        if isinstance(command, SyncRope):
            if not (self._rope and self._rope.found and now_s - self._rope.stamp_s < _ROPE_FRESH_S):
                raise FaultError(FaultCode.ROPE_NOT_SEEN, "the twin has no fresh rope estimate")
            self.model.sync_rope(self._rope)
            return
        if isinstance(command, Grip):
            if self._profile.maybe_gripper is None:
                raise FaultError(FaultCode.BAD_GOAL, "the profile has no gripper")
            if trouble := self.feedback.gripper_trouble:
                raise FaultError(FaultCode.GRIPPER_STUCK, trouble)
            move = FingerMove(
                self._profile.gripper, command, self.feedback.finger_position(now_s), now_s
            )
            self._activity, self._finger_position = move, move.target_rad
            self.model.allow_path([self._setpoint_rad])
        else:
            self._activity = plan(
                self._profile, self._kinematics, self.model, self._setpoint_rad, command
            )
        self._mode, self._looking_since_s = TwinMode.MOVING, None
        self._stream.restart()
        self._outside_m = self._tool_outside_m()
        if self._gap_m(self._finger_position) <= self._profile.cell.rope.diameter_m[1]:
            self._rope_still_s, self._rope_error_m = math.inf, math.nan
            self.model.release_rope()

    def _step_model(self, elapsed_s: float) -> None:
        if isinstance(self._activity, Travel):
            try:
                self._setpoint_rad = self._activity.advance(elapsed_s * self._stream.sync.pace)
            except FaultError as error:
                self._refusal = error.fault
                self._brake()
        elif self._mode is TwinMode.BRAKING:
            self._setpoint_rad = self._stream.command_rad
        if self.model.healthy:
            self.model.advance(self._setpoint_rad, self._finger_position, elapsed_s)
        if not self.model.healthy:
            self.stop(Fault(FaultCode.TWIN_UNSTABLE, "the twin's simulation went unstable"))
        elif self._activity and (collision := self.model.collision()):
            self.stop(Fault(FaultCode.TWIN_COLLISION, f"in the twin, {collision}"))

    def _lead(self, travel: Travel, now_s: float) -> None:
        robot, settled_rad = self.model.robot, self._profile.control.settled_rad
        if target := travel.target(robot.positions_rad, robot.velocities_rad_s):
            self._stream.follow(*target)
        arm_short_rad = np.abs(self._setpoint_rad - self.feedback.positions_rad).max()
        twin_short_rad = np.abs(self._setpoint_rad - robot.positions_rad).max()
        if travel.overrun_s >= 0 and arm_short_rad <= settled_rad:
            if not (travel.rehearsed and self._awaits_a_look(now_s)):
                self._finish(now_s)
        elif travel.overrun_s > _BLOCKED_S and twin_short_rad > settled_rad / 2:
            self.stop(Fault(FaultCode.TWIN_COLLISION, "in the twin, something blocks the arm"))

    def _awaits_a_look(self, now_s: float) -> bool:
        """Until perception has seen the robot at rest, unless the camera is silent."""
        if self._looking_since_s is None:
            self._looking_since_s = now_s
        rope = self._rope
        return bool(rope and now_s - _ROPE_FRESH_S < rope.stamp_s < self._looking_since_s)

    def _grip(self, move: FingerMove, now_s: float) -> None:
        self._finger_due = True
        try:
            if move.ended(self.feedback.finger_position(now_s), now_s):
                self._finish(now_s)
        except FaultError as error:
            self._refusal = error.fault
            self._finish(now_s)

    def _brake(self) -> None:
        """Fingers that are moving stop where they are. A grip that is made is kept."""
        finger_position = self.feedback.finger_position(self._now_s)
        if isinstance(self._activity, FingerMove) and finger_position is not None:
            self._finger_position, self._finger_due = finger_position, True
        if isinstance(self._activity, Travel) and self._activity.rehearsed:
            self.model.put_arm_back(self._stream.command_rad)
        if self._mode is not TwinMode.BRAKING:
            self._mode, self._braking_s = TwinMode.BRAKING, self._now_s
            self._stream.brake(self._now_s)
        self._activity = self._postponed = None

    def _come_to_rest(self, now_s: float) -> None:
        stream, postponed = self._stream, self._postponed
        overdue = now_s - self._braking_s > _MAX_BRAKING_S
        if not (stream.settled or stream.given_up or self.feedback.stopped or overdue):
            return
        if not stream.settled:
            late = Fault(FaultCode.ARM_STALLED, f"the arm did not settle in {_MAX_BRAKING_S:g} s")
            self._fault = self._fault or stream.sync.stall or late
        if self._fault or not postponed:
            stream.hold(now_s)
        self._setpoint_rad, self._postponed = stream.command_rad, None
        self._finish(now_s)
        if postponed and not self._fault:
            stream.forgive()
            try:
                self._begin(postponed, now_s)
            except FaultError as error:
                self._refusal = error.fault

    def _finish(self, now_s: float) -> None:
        self._stream.restart()  # From here on, sliding back along the path is a divergence too.
        self._activity, self._rope_still_s = None, min(self._rope_still_s, now_s)
        self._mode = TwinMode.HELD if self._fault else TwinMode.READY

    def _gap_m(self, finger_position: float | None) -> float:
        gripper = self._profile.maybe_gripper
        return (
            gripper.gap_m(finger_position) if gripper and finger_position is not None else math.nan
        )

    def _tool_outside_m(self) -> float:
        workspace = self._profile.control.workspace
        if workspace is None:
            return 0.0
        return workspace.outside_m(self._kinematics.forward(self.feedback.positions_rad).position_m)

    def _state(self, now_s: float) -> TwinState:
        measured_rad = self.feedback.positions_rad
        return TwinState(
            stamp_s=now_s,
            mode=self._mode,
            fault=self.feedback.doubt(now_s) if self._mode is TwinMode.WAITING else self._fault,
            request_id=self._request_id,
            refusal=self._refusal,
            twin_rad=self.model.robot.positions_rad,
            measured_rad=measured_rad,
            cell_from_tool=self._kinematics.forward(measured_rad),
            gap_m=self._gap_m(self.feedback.finger_position(now_s)),
            gap_command_m=self._gap_m(self._finger_position),
            lag_rad=self._stream.sync.lag_rad,
            rope_points_m=self.model.rope_points_m(),
            rope_error_m=self._rope_error_m,
        )
