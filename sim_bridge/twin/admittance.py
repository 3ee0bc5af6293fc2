"""Admittance: how far the tool yields to the wrench on it, and the gains that steel allows.

Along each axis,  damping * speed + stiffness * offset = target - applied.  On steel the applied
force follows the offset as stiffly as the arm does, but late. That bounds the damping from below.
"""

import math

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.command_filter import STEERING_S
from sim_bridge.twin.touch_sense import NEWEST_S
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array

AXES = ("x", "y", "z", "roll", "pitch", "yaw")
LEAD = 0.6
"""The share of the servos' delay by which the command runs ahead."""
_WELL_DAMPED = 0.8
"""The loop's gain times its delay. It rings from 1 / e on, and is unstable from pi / 2."""
_GRASP = np.diag([1 / 4e5] * 3 + [1 / 150] * 3)
"""How a part gives between the pads, in m/N and rad/Nm."""
_MOST_SPEEDS = np.array([0.02] * 3 + [0.2] * 3)
_LEARNING_S, _MOST_SLOPE, _IN_CONTACT = 0.35, 0.7, 0.3
_LASTING_S, _SLOW_M_S = 0.05, 0.0002


def why_not_compliant(profile: Profile, max_force_n: float) -> str | None:
    if not profile.maybe_wrist:
        return "compliance needs a force sensor, and the profile has no `wrist`"
    if profile.control.mode == "step":
        return "compliance needs control.mode: lead, since the robot must answer at once"
    if not max_force_n <= profile.control.max_load_n:
        return f"{max_force_n:g} N is more than control.max_load_n"
    return None


def own_delay_s(profile: Profile) -> float:
    """From a force until the command has answered it."""
    sensor_s = profile.wrist.delay_s[1] + max(NEWEST_S, 1 / profile.wrist.rate_hz) / 2
    return sensor_s + profile.control.period_s / 2 + STEERING_S


def stable_damping(
    profile: Profile,
    compliance: Array,
    stiffness: Array,
    damping: Array,
    servo_delay_s: float,
    *,
    holding: bool,
) -> Array:
    """As a matrix. Raises FaultError if one that is given is too little.

    If none is given it is in proportion to the stiffness on steel, so every way settles alike.

    `compliance` is the arm's, 6 by 6 in the task frame. Friction may hold the tool where it
    touches, so the translations count as blocked whether they yield or not.
    """
    yields = np.isfinite(stiffness)
    blocked = np.flatnonzero(yields | (np.arange(6) < 3))
    steel = np.zeros((6, 6))
    steel[np.ix_(blocked, blocked)] = np.linalg.inv(
        (compliance + holding * _GRASP)[np.ix_(blocked, blocked)]
    )
    if not yields.any():
        return np.eye(6)
    scales = np.sqrt(np.diag(steel)[yields])
    coupled = np.linalg.eigvalsh(steel[np.ix_(yields, yields)] / np.outer(scales, scales))[-1]
    hardest = np.where(yields, coupled * np.diag(steel), 1.0)
    worst_s = own_delay_s(profile) + max(servo_delay_s, profile.control.servo_delay_s)
    for axis in np.flatnonzero(yields & (damping > 0) & (stiffness < hardest)):
        hard, own = hardest[axis], stiffness[axis]
        least = worst_s * math.sqrt(hard**2 - own**2) / math.acos(-own / hard)
        if damping[axis] < least:
            raise FaultError(
                FaultCode.BAD_GOAL,
                f"a damping of {damping[axis]:g} in {AXES[axis]} would be unstable on steel, at "
                f"{profile.control.rate_hz:g} Hz and with a delay of {worst_s * 1e3:.0f} ms; give "
                f"at least {least:.3g}, or leave it out",
            )
    left_s = own_delay_s(profile) + (1 - LEAD) * servo_delay_s
    if damping[yields].any():
        return np.diag(np.where(damping > 0, damping, hardest * left_s / _WELL_DAMPED))
    return np.where(np.outer(yields, yields), steel * left_s / _WELL_DAMPED, np.eye(6))


def shared_damping(
    profile: Profile, damping: Array, servo_delay_s: float, inertia_s: float
) -> Array:
    """For a robot that yields in its own loop: alike in every direction, and with no lead."""
    ours_s = own_delay_s(profile) + (1 - LEAD) * servo_delay_s
    robots_s = profile.wrist.delay_s[1] + inertia_s + servo_delay_s
    shared = np.zeros((6, 6))
    shared[:3, :3] = np.eye(3) * np.linalg.eigvalsh(damping[:3, :3])[-1] * robots_s / ours_s
    shared[3:, 3:] = damping[3:, 3:]
    return shared


class Admittance:
    def __init__(self, stiffness: Array, damping: Array, target: Array) -> None:
        self.offset, self.speed = np.zeros(6), np.zeros(6)
        self._yields, self._damping, self._target = np.isfinite(stiffness), damping, target
        self._stiffness = np.where(self._yields, stiffness, 0.0)
        self._slopes, self._lasting_n = np.zeros(6), np.zeros(3)

    @property
    def lasting_error_n(self) -> float:
        """Of the force, without the sensor's noise."""
        return math.hypot(*self._lasting_n)

    def step(
        self, applied: Array, elapsed_s: float, sliding_m_s: float, passed_on: Array | None = None
    ) -> None:
        """An axis that only presses learns the slope, which would otherwise be a lasting error.

        `passed_on` takes the place of the force's error, where the robot answers that itself.
        """
        error = self._target - applied - self._stiffness * self.offset
        news_n = (self._yields * error)[:3] - self._lasting_n
        self._lasting_n += -math.expm1(-elapsed_s / _LASTING_S) * news_n
        error = error if passed_on is None else np.append(passed_on, error[3:])
        speed = np.linalg.solve(
            self._damping + np.diag(self._stiffness * elapsed_s), self._yields * error
        )
        pressing = (self._stiffness == 0) & (applied * self._target > _IN_CONTACT * self._target**2)
        if sliding_m_s > 0:
            self._slopes += (
                pressing * speed * elapsed_s / (_LEARNING_S * max(sliding_m_s, _SLOW_M_S))
            )
            self._slopes = self._slopes.clip(-_MOST_SLOPE, _MOST_SLOPE)
        self.speed = (speed + sliding_m_s * self._slopes).clip(-_MOST_SPEEDS, _MOST_SPEEDS)
        self.offset = self.offset + self.speed * elapsed_s
