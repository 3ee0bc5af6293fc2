"""ros2_controllers' admittance controller, between the trajectory controller and the arm.

It adds an offset to what it is sent, and has no timeout. So it is rigid except in a compliant
motion, and even then it is a spring: if this process dies, the tool stops within a few millimetres.
The twin's own law takes over that spring's stretch as fast as the spring would undo it, which
leaves a pure damper, whose quick part runs in the robot's own loop.
"""

import math
from dataclasses import dataclass

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_types.geometry import Array, Mask
from twinloop_types.motion import Comply

_HANDOVER_S = 0.5
"""The spring's damping over its stiffness."""
_INERTIA_CYCLES = 5
"""It has no damping apart from a spring's but in the joints, and a faster one would be unstable."""
_ALIGNED = 0.02
_CONFIRM_S = 0.5
_MOST_OFFSET_RAD = 0.05


@dataclass(frozen=True)
class Gains:
    """For x, y and z of its control frame. The turns are always rigid."""

    selected: tuple[bool, ...] = (False,) * 3
    mass_kg: float = 1.0
    stiffness_n_m: float = 0.0


RIGID = Gains()


@dataclass(frozen=True, eq=False)
class Status:
    offset_rad: Array
    selected: Array
    mass_kg: Array
    stiffness: Array
    """These three have six values each."""

    def shows(self, gains: Gains) -> bool:
        selected = np.append(gains.selected, [False] * 3)
        return bool(
            (self.selected == selected).all()
            and np.allclose(self.stiffness, selected * gains.stiffness_n_m)
            and np.allclose(self.mass_kg[selected], gains.mass_kg)
        )


class RobotAdmittance:
    def __init__(self, profile: Profile) -> None:
        self._name, self._timeout_s = (
            profile.arm.admittance_controller,
            profile.control.state_timeout_s,
        )
        self._base = profile.cell.base_pose.pose.rotation
        self.inertia_s = _INERTIA_CYCLES / profile.arm.state_rate_hz
        self.offset_rad: Array = np.zeros(len(profile.arm.names))
        self.gains = RIGID
        self.reference_n: Array = np.zeros(3)
        """The link sends these two. The controller adds this one to the sensor's reading."""
        self.trouble: str | None = None
        """With its settings."""
        self._status: Status | None = None
        self._heard_s = self._agreed_s = -math.inf

    def observe(self, status: Status, now_s: float) -> None:
        if np.isfinite(status.offset_rad).all():
            self._status, self._heard_s, self.offset_rad = status, now_s, status.offset_rad
            self._agreed_s = now_s if self.confirmed else self._agreed_s

    @property
    def confirmed(self) -> bool:
        return self._status is not None and self._status.shows(self.gains)

    def doubt(self, now_s: float) -> str | None:
        if now_s - self._heard_s > self._timeout_s:
            return f"{self._name}/status is silent; is that controller active?"
        if now_s - self._agreed_s > _CONFIRM_S:
            return f"{self._name} does not have the gains that it was given"
        if np.abs(self.offset_rad).max() > _MOST_OFFSET_RAD:
            return f"{self._name} is over {_MOST_OFFSET_RAD} rad from its input; reactivate it"
        return self.trouble

    def axes_for(self, move: Comply) -> Mask:
        """Those of the task frame's translations that it can take: all that yield, or none.

        Its axes are a link's, of which only z is known here. It turns about the sensor, and so
        turning is left to the twin.
        """
        yields, axes = np.isfinite(move.stiffness[:3]), self._base.T @ move.cell_from_task.rotation
        shares = np.square(axes[:, yields]).sum(axis=1)
        aligned = np.abs(shares - shares.round()).max() < _ALIGNED**2
        plain = not (move.stiffness[:3][yields].any() or move.damping.any())
        return np.asarray(yields & (aligned and plain and abs(shares[0] - shares[1]) < 0.5))

    def engage(self, axes: Array, damping_ns_m: float) -> None:
        """`axes` are columns, in the cell's frame."""
        selected = np.square(self._base.T @ axes).sum(axis=1) > 0.5
        mass_kg, stiffness_n_m = damping_ns_m * self.inertia_s, damping_ns_m / _HANDOVER_S
        self.gains = Gains(tuple(selected.tolist()), mass_kg, stiffness_n_m)

    def release(self) -> None:
        """Its offset stays as it is."""
        self.gains = RIGID

    def spring_n(self, stretch_m: Array) -> Array:
        """From the tool's measured place less its input's, which its status does not give."""
        return self.gains.stiffness_n_m * stretch_m
