"""What the robot last reported, and whether that can be trusted now."""

import math

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.signals import JointSample

_GRIPPER_TIMEOUT_S = 0.5


class RobotFeedback:
    """Ages run from arrival on our clock, so the driver's clock does not matter."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._slots = {
            name: i for i, name in enumerate((*profile.arm.names, profile.gripper.joint))
        }
        self._positions_rad = np.append(profile.arm.per_joint("home_rad"), 0.0)
        self._heard_s = np.full(len(self._slots), -np.inf)
        self.speed_scaling = None if profile.arm.speed_scaling_topic else 1.0
        self.program_running = None if profile.arm.program_running_topic else True
        self.listening = True
        """Whether the controller has subscribed to our commands."""
        self.other_driver: str | None = None
        """A node, other than the plant, that drives a cell which should be simulated."""

    def observe_joints(self, sample: JointSample, now_s: float) -> None:
        """Merge by name. Unknown joints and positions that are not numbers are passed over."""
        if len(sample.names) != len(sample.positions_rad):
            return
        for name, position_rad in zip(sample.names, sample.positions_rad.tolist(), strict=True):
            slot = self._slots.get(name)
            if slot is not None and math.isfinite(position_rad):
                self._positions_rad[slot], self._heard_s[slot] = position_rad, now_s

    def observe_speed_scaling(self, percent: float) -> None:
        self.speed_scaling = min(max(percent / 100, 0.0), 1.0) if math.isfinite(percent) else 0.0

    @property
    def positions_rad(self) -> np.ndarray:
        return self._positions_rad[:-1].copy()

    @property
    def stopped(self) -> bool:
        """The robot has stopped itself, or has not yet said that it runs."""
        return not (self.speed_scaling and self.program_running)

    def finger_rad(self, now_s: float) -> float | None:
        fresh = now_s - self._heard_s[-1] <= _GRIPPER_TIMEOUT_S
        return float(self._positions_rad[-1]) if fresh else None

    def arm_is_fresh(self, now_s: float) -> bool:
        return bool(now_s - self._heard_s[:-1].min() <= self._profile.control.state_timeout_s)

    def doubt(self, now_s: float) -> Fault | None:
        """Why the arm must not be moved, if there is a reason."""
        arm = self._profile.arm
        if self.other_driver:
            return Fault(
                FaultCode.OTHER_DRIVER,
                f"{self.other_driver} drives an arm on this graph, beside the simulated one",
            )
        if not self.arm_is_fresh(now_s):
            joint = arm.names[int(self._heard_s[:-1].argmin())]
            return Fault(FaultCode.ARM_STATE_LOST, f"no fresh {joint} on {arm.state_topic}")
        if not self.listening:
            return Fault(FaultCode.ROBOT_STOPPED, f"nothing subscribes to {arm.command_topic}")
        if not self.program_running:
            return Fault(FaultCode.ROBOT_STOPPED, f"{arm.program_running_topic} is not true")
        if not self.speed_scaling:
            return Fault(FaultCode.ROBOT_STOPPED, f"{arm.speed_scaling_topic} is not above 0")
        return None
