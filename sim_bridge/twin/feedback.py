"""What the robot last reported, and whether that can be trusted now."""

import math
from collections import deque

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.controller_clock import ControllerClock
from sim_bridge.twin.robot_admittance import RobotAdmittance
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Array
from twinloop_types.signals import JointSample

_SENSOR_TIMEOUT_S = 0.5
_SCALING_TIMEOUT_S = 1.0
_ARRIVAL_JITTER_S = 0.05
_DISTRUST_S = 0.5
"""After an impossible reading, how long the stream must be sane before it is believed."""
_SPEED_TICKS = 3


class RobotFeedback:
    """Ages run from arrival on our clock, so the driver's clock does not matter."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        arm = profile.arm
        self._slots = {name: slot for slot, name in enumerate(arm.names)}
        if profile.maybe_gripper:
            self._slots[profile.gripper.joint] = len(arm.names)
        self._endless = [*(joint.continuous for joint in arm.joints), False]
        self._turns_rad = [0.0] * len(self._endless)
        self._scaling_s = math.inf
        self._max_rad_s = [*arm.per_joint("max_velocity_rad_s").tolist(), math.inf]
        self._positions_rad = [*arm.per_joint("home_rad").tolist(), 0.0]
        self._heard_s = [-math.inf] * len(self._endless)
        self._stamps_s = [0.0] * len(self._endless)
        self._recent: deque[tuple[float, Array]] = deque(maxlen=_SPEED_TICKS)
        self._jumped, self._jumped_s = "", -math.inf
        self.controller_clock = ControllerClock()
        self.speed_rad_s = 0.0
        """Of the fastest joint, from positions: drivers' velocities may be missing."""
        self.speed_scaling = None if arm.speed_scaling_topic else 1.0
        self.program_running = None if arm.program_running_topic else True
        self.driver_trouble: str | None = None
        """Why the arm's driver cannot deliver commands."""
        self.gripper_trouble: str | None = None
        self.gripper_busy = False
        """Its driver has yet to see the last order through."""
        self.other_driver: str | None = None
        """A node that should not share the arm's topics: a second twin, or beside the plant, any
        other driver."""
        self.admittance: RobotAdmittance | None = None
        """Set by whoever links the twin to a robot that has one."""

    def observe_joints(self, sample: JointSample, now_s: float) -> None:
        """Merge by name. Unknown joints, NaN and repeats of an old sample are passed over."""
        if len(sample.names) != len(sample.positions_rad):
            return
        for name, position_rad in zip(sample.names, sample.positions_rad.tolist(), strict=True):
            slot = self._slots.get(name)
            if slot is None or not math.isfinite(position_rad):
                continue
            if sample.stamp_s and sample.stamp_s == self._stamps_s[slot]:
                continue
            if self._endless[slot]:
                turns = round((self._positions_rad[slot] - position_rad) / math.tau)
                self._turns_rad[slot] = turns * math.tau
            unwrapped_rad = position_rad + self._turns_rad[slot]
            reach_rad = self._max_rad_s[slot] * (now_s - self._heard_s[slot] + _ARRIVAL_JITTER_S)
            if abs(unwrapped_rad - self._positions_rad[slot]) > reach_rad:
                self._jumped, self._jumped_s = name, now_s
            self._positions_rad[slot], self._heard_s[slot] = unwrapped_rad, now_s
            self._stamps_s[slot] = sample.stamp_s

    def observe_speed_scaling(self, percent: float, now_s: float) -> None:
        self._scaling_s = now_s
        self.speed_scaling = min(max(percent / 100, 0.0), 1.0) if math.isfinite(percent) else 0.0

    def update(self) -> None:
        """Once a tick."""
        heard_s = max(self._heard_s[:-1])
        if math.isfinite(heard_s) and not (self._recent and self._recent[-1][0] >= heard_s):
            self._recent.append((heard_s, self.positions_rad))
            then_s, then_rad = self._recent[0]
            travel_rad = float(np.abs(self.positions_rad - then_rad).max())
            self.speed_rad_s = travel_rad / max(heard_s - then_s, 1e-3)

    @property
    def positions_rad(self) -> Array:
        return np.array(self._positions_rad[:-1])

    @property
    def turns_rad(self) -> Array:
        """What has been added to the driver's wrapped angles to make them continuous."""
        return np.array(self._turns_rad[:-1])

    @property
    def reported_rad(self) -> Array:
        return self.positions_rad - self.turns_rad

    @property
    def offset_rad(self) -> Array:
        """What the robot's own admittance controller adds to our commands."""
        return self.admittance.offset_rad if self.admittance else np.zeros(len(self._endless) - 1)

    @property
    def stopped(self) -> bool:
        """The robot has stopped itself, or has not yet said that it runs."""
        return not (self.speed_scaling and self.program_running)

    def finger_position(self, now_s: float) -> float | None:
        return self._positions_rad[-1] if now_s - self._heard_s[-1] <= _SENSOR_TIMEOUT_S else None

    def believable(self, now_s: float) -> bool:
        return self.doubt_about_pose(now_s) is None

    def doubt(self, now_s: float) -> Fault | None:
        """Why the arm must not be moved, if there is a reason."""
        arm = self._profile.arm
        if fault := self.doubt_about_pose(now_s):
            return fault
        if trouble := self.driver_trouble or (self.admittance and self.admittance.doubt(now_s)):
            return Fault(FaultCode.ROBOT_STOPPED, trouble)
        if not self.program_running:
            return Fault(FaultCode.ROBOT_STOPPED, f"{arm.program_running_topic} is not true")
        if not self.speed_scaling:
            return Fault(FaultCode.ROBOT_STOPPED, f"{arm.speed_scaling_topic} is not above 0")
        if now_s - self._scaling_s > _SCALING_TIMEOUT_S:
            return Fault(FaultCode.ROBOT_STOPPED, f"{arm.speed_scaling_topic} has fallen silent")
        return None

    def doubt_about_pose(self, now_s: float) -> Fault | None:
        arm, oldest_s = self._profile.arm, min(self._heard_s[:-1])
        if self.other_driver:
            return Fault(FaultCode.OTHER_DRIVER, f"{self.other_driver} also uses the arm's topics")
        if now_s - oldest_s > self._profile.control.state_timeout_s:
            joint = arm.names[self._heard_s.index(oldest_s)]
            return Fault(FaultCode.ARM_STATE_LOST, f"no fresh {joint} on {arm.state_topic}")
        if now_s - self._jumped_s < _DISTRUST_S:
            return Fault(
                FaultCode.ARM_STATE_LOST,
                f"{self._jumped} jumps faster than it can move; do two nodes publish it on "
                f"{arm.state_topic}?",
            )
        return None
