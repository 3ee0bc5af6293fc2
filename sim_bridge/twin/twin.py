"""The control loop: requests move the twin, and what the twin achieves goes to the robot."""

import math
from dataclasses import dataclass

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.activities import FingerMove, Travel
from sim_bridge.twin.command_filter import CommandFilter
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.twin.kinematics import Kinematics
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.paths import JointPath, ToolPath
from sim_bridge.twin.sync import SyncMonitor
from twinloop_types.estimates import ContactEstimate, RopeEstimate
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.geometry import Pose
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
from twinloop_types.signals import Trajectory, TrajectoryPoint

_MAX_CATCH_UP_PERIODS = 3
_CONVERGE_S = 0.6
"""How long after braking the arm may go on catching up before its pose is taken as the hold."""
_HOLD_POINT_S = 0.2
_ROPE_FRESH_S = 1.0


@dataclass(frozen=True)
class TwinOutput:
    state: TwinState
    trajectory: Trajectory | None
    finger_rad: float | None


class Twin:
    def __init__(self, profile: Profile) -> None:
        self.feedback = RobotFeedback(profile)
        self.model = TwinModel(profile)
        self._profile = profile
        self._kinematics = Kinematics(profile)
        self._setpoint_rad = self.feedback.positions_rad
        self._filter = CommandFilter(profile, self._setpoint_rad)
        self._sync = SyncMonitor(profile, self._setpoint_rad, 0.0)
        self._finger_rad = profile.gripper.opening[0][0]
        self._mode = TwinMode.WAITING
        self._activity: Travel | FingerMove | None = None
        self._fault: Fault | None = None
        self._refusal: Fault | None = None
        self._request_id = 0
        self._last_s: float | None = None
        self._rope_still_s = self._hold_by_s = math.inf
        self._rope: RopeEstimate | None = None
        self._rope_error_m = math.nan
        self._load_n = 0.0
        self._has_led = False

    def set_fixture(self, base_from_eyelet: Pose) -> None:
        self.model.set_eyelet(base_from_eyelet)

    def observe_contact(self, contact: ContactEstimate) -> None:
        self._load_n = contact.wrist_load_n

    def observe_rope(self, estimate: RopeEstimate) -> None:
        self._rope = estimate
        # Images are late and the twin is early, so they agree only while the rope is left alone.
        if estimate.stamp_s >= self._rope_still_s:
            self._rope_error_m = self.model.correct_rope(estimate)

    def request(self, request: MotionRequest, now_s: float) -> None:
        self._request_id, self._refusal = request.id, None
        try:
            self._begin(request.command, now_s)
        except FaultError as error:
            self._refusal = error.fault

    def refuse(self, request_id: int, fault: Fault) -> None:
        """Answer a request that could not even be read."""
        self._request_id, self._refusal = request_id, fault

    def stop(self, fault: Fault) -> None:
        """Brake, hold, and latch. The first cause is kept. The gripper keeps its grip."""
        self._fault = self._fault or fault
        if self._mode in (TwinMode.READY, TwinMode.MOVING):
            self._brake()
        elif self._mode is TwinMode.WAITING:
            self._mode = TwinMode.HELD

    def resume(self, now_s: float) -> Fault | None:
        """Resynchronize with the robot and allow motion, or say why not. Nothing moves."""
        if self._mode is TwinMode.BRAKING:
            return Fault(FaultCode.NOT_READY, "the arm is still braking")
        if self._mode in (TwinMode.READY, TwinMode.MOVING):
            return None
        if doubt := self._doubt(now_s):
            return doubt
        finger_rad = self.feedback.finger_rad(now_s)
        self._finger_rad = self._finger_rad if finger_rad is None else finger_rad
        self.model.reset(self.feedback.positions_rad, self._finger_rad)
        self._fault, self._rope_error_m = None, math.nan
        self._rest_at(self.feedback.positions_rad, now_s)
        return None

    def tick(self, now_s: float) -> TwinOutput:
        elapsed_s = 0.0 if self._last_s is None else max(now_s - self._last_s, 0.0)
        self._last_s = now_s
        if self._mode is TwinMode.WAITING:
            self.resume(now_s)
        if self._mode in (TwinMode.WAITING, TwinMode.HELD):
            return TwinOutput(self._state(now_s), self._keep_hold(now_s), None)

        # Speed scaling slows the controller's clock, so it slows ours.
        elapsed_s *= self.feedback.speed_scaling or 0.0
        self._filter.advance(elapsed_s)
        diverged = self._sync.check(self._filter.state[0], self.feedback.positions_rad, now_s)
        stalled = self._sync.stall(now_s) if isinstance(self._activity, Travel) else None
        if fault := self._doubt(now_s) or diverged or stalled:
            self.stop(fault)
        self._simulate(min(elapsed_s, _MAX_CATCH_UP_PERIODS * self._profile.control.period_s))

        trajectory, finger_rad = None, None
        if isinstance(self._activity, Travel):
            trajectory = self._lead(self._activity, now_s)
        elif isinstance(self._activity, FingerMove):
            finger_rad = self._grip(self._activity, now_s)
        elif self._mode is TwinMode.BRAKING:
            trajectory = self._come_to_rest(now_s)
        if self.feedback.other_driver:  # The last message ends at rest; a stranger gets none.
            trajectory, finger_rad = None, None
        return TwinOutput(self._state(now_s), trajectory, finger_rad)

    def _doubt(self, now_s: float) -> Fault | None:
        most_n = self._profile.control.max_load_n
        if not self._load_n <= most_n:
            return Fault(FaultCode.OVERLOAD, f"{self._load_n:.0f} N on the wrist; at most {most_n}")
        return self.feedback.doubt(now_s)

    def _begin(self, command: Command, now_s: float) -> None:
        if isinstance(command, Halt):
            if self._mode is TwinMode.MOVING:
                self._brake()
            return
        if fault := self._fault or self._doubt(now_s):
            raise FaultError(fault.code, fault.message)
        if self._mode is not TwinMode.READY:
            raise FaultError(FaultCode.BUSY, f"the twin is {self._mode}")
        match command:
            case SyncRope():
                rope = self._rope
                if not (rope and rope.found and now_s - rope.stamp_s < _ROPE_FRESH_S):
                    raise FaultError(FaultCode.ROPE_NOT_SEEN, "the twin has no fresh rope estimate")
                self.model.sync_rope(rope)
                return
            case Grip(gap_m):
                start_rad = self.feedback.finger_rad(now_s)
                if start_rad is None:
                    raise FaultError(FaultCode.SENSOR_STALE, "the gripper reports no position")
                if not 0 <= gap_m <= self._profile.gripper.max_gap_m:
                    raise FaultError(FaultCode.BAD_GOAL, f"the gripper cannot open to {gap_m} m")
                self._finger_rad = self._profile.gripper.joint_rad(gap_m)
                self._activity = FingerMove(self._finger_rad, start_rad, now_s)
            case MoveJoints():
                self._activity = Travel(JointPath(self._profile, self._setpoint_rad, command))
            case MoveTool():
                path = ToolPath(self._profile, self._kinematics, self._setpoint_rad, command)
                self._activity = Travel(path)
        self._mode = TwinMode.MOVING
        self._sync = SyncMonitor(self._profile, self._filter.state[0], now_s)
        if self._profile.gripper.gap_m(self._finger_rad) <= self._profile.cell.rope.diameter_m[1]:
            self._rope_still_s, self._rope_error_m = math.inf, math.nan
            self.model.release_rope()

    def _simulate(self, elapsed_s: float) -> None:
        if isinstance(self._activity, Travel):
            try:
                self._setpoint_rad = self._activity.advance(elapsed_s * self._sync.pace)
            except FaultError as error:
                self._refusal = error.fault
                self._brake()
        elif self._mode is TwinMode.BRAKING:
            self._setpoint_rad = self._filter.state[0]
        if self.model.healthy:
            self.model.advance(self._setpoint_rad, self._finger_rad, elapsed_s)
        if not self.model.healthy:
            self.stop(Fault(FaultCode.TWIN_UNSTABLE, "the twin's simulation went unstable"))
        elif self._activity and (collision := self.model.collision()):
            self.stop(Fault(FaultCode.TWIN_COLLISION, f"in the twin, {collision}"))

    def _lead(self, travel: Travel, now_s: float) -> Trajectory:
        robot = self.model.robot
        self._has_led = True
        self._filter.follow(robot.positions_rad, robot.velocities_rad_s)
        short_rad = np.abs(self._setpoint_rad - self.feedback.positions_rad).max()
        if travel.overrun_s >= 0 and short_rad <= self._profile.control.settled_rad:
            self._finish(now_s)
        elif travel.overrun_s > _CONVERGE_S and self._twin_is_blocked():
            self.stop(Fault(FaultCode.TWIN_COLLISION, "in the twin, the rope blocks the arm"))
        return self._filter.trajectory()

    def _twin_is_blocked(self) -> bool:
        short_rad = np.abs(self._setpoint_rad - self.model.robot.positions_rad).max()
        return bool(short_rad > self._profile.control.settled_rad / 2)

    def _grip(self, move: FingerMove, now_s: float) -> float:
        try:
            ended = move.ended(self.feedback.finger_rad(now_s), now_s)
        except FaultError as error:
            self._refusal, ended = error.fault, True
        if ended:
            self._finish(now_s)
        return self._finger_rad

    def _brake(self) -> None:
        self._activity, self._mode, self._hold_by_s = None, TwinMode.BRAKING, math.inf

    def _come_to_rest(self, now_s: float) -> Trajectory | None:
        """Brake along the plan, then target the measured pose so that nothing is left to chase."""
        feedback = self.feedback
        # A stopped robot would take its old motion up again when released, so replace it at once.
        frozen = feedback.stopped or (
            self._fault is not None and self._fault.code is FaultCode.ARM_STALLED
        )
        if not (frozen or self._filter.at_rest):
            # A fresh message would pull a strayed or unseen arm back onto the plan in one cycle.
            return None
        self._hold_by_s = min(self._hold_by_s, now_s + _CONVERGE_S)
        converged = self._sync.lag_rad <= self._profile.control.settled_rad
        if not (frozen or converged or now_s >= self._hold_by_s):
            return None
        self._rest_at(feedback.positions_rad, now_s)
        return self._hold(now_s)

    def _keep_hold(self, now_s: float) -> Trajectory | None:
        """A stopped arm may coast or be jogged. It must not return to an old hold on release."""
        moved_rad = np.abs(self.feedback.positions_rad - self._setpoint_rad).max()
        if (
            self._has_led
            and self.feedback.stopped
            and moved_rad > self._profile.control.settled_rad
        ):
            self._setpoint_rad = self.feedback.positions_rad
            return self._hold(now_s)
        return None

    def _hold(self, now_s: float) -> Trajectory | None:
        if self.feedback.other_driver or not self.feedback.arm_is_fresh(now_s):
            return None  # An old pose is no place to send the arm.
        still = np.zeros_like(self._setpoint_rad)
        hold = TrajectoryPoint(_HOLD_POINT_S, self._setpoint_rad, still, still)
        return Trajectory(self._profile.arm.names, (hold,))

    def _rest_at(self, positions_rad: np.ndarray, now_s: float) -> None:
        self._setpoint_rad = positions_rad
        self._filter.reset(positions_rad)
        self._sync = SyncMonitor(self._profile, positions_rad, now_s)
        self._finish(now_s)

    def _finish(self, now_s: float) -> None:
        self._activity, self._rope_still_s = None, min(self._rope_still_s, now_s)
        self._mode = TwinMode.HELD if self._fault else TwinMode.READY

    def _state(self, now_s: float) -> TwinState:
        gripper, measured_rad = self._profile.gripper, self.feedback.positions_rad
        finger_rad = self.feedback.finger_rad(now_s)
        return TwinState(
            stamp_s=now_s,
            mode=self._mode,
            fault=self._doubt(now_s) if self._mode is TwinMode.WAITING else self._fault,
            request_id=self._request_id,
            refusal=self._refusal,
            twin_rad=self.model.robot.positions_rad,
            measured_rad=measured_rad,
            base_from_tool=self._kinematics.forward(measured_rad),
            gap_m=math.nan if finger_rad is None else gripper.gap_m(finger_rad),
            gap_command_m=gripper.gap_m(self._finger_rad),
            lag_rad=self._sync.lag_rad,
            rope_points_m=self.model.rope_points_m(),
            rope_error_m=self._rope_error_m,
        )
