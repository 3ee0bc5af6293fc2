"""A push as a sawtooth: forwards and up, back, and down while still going back.

A pad that goes level has friction to spare for holding a part down. If the table grips well too,
the part wedges between them, and only the arm's stiffness bounds the force. A pad that climbs the
part's face can only unload it. It must then leave the face before it comes down, and a light part
that has tipped up with it follows it back for some way.
"""

import math

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.legs import Legs
from sim_bridge.planning.paths import BlendedPath, Path
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.motion import PushAgainst

_CLIMB = 1.5
"""A slope. MuJoCo's sliding contacts rise by their friction, so it is over a rubber mat's."""
_GAIN, _SLANT = 0.7, 0.6
"""Shares of the way back: that each shove gains, and that is left for the way down."""
_SHOVE_M, _MOST_SHOVES = (0.001, 0.01), 300
_JOINT_SHARE = 0.5
"""Of the joints' limits, so that the command filter has some left to track with."""


class ShovePath(Path):
    """Every leg has the same share of the way. The last ends at the push's pose."""

    def __init__(
        self, profile: Profile, kinematics: Kinematics, start_rad: Array, push: PushAgainst
    ) -> None:
        legs = Legs(profile, kinematics)
        line = BlendedPath(profile, [legs.line(start_rad, push.cell_from_tool, push.speed)])
        start, end = kinematics.forward(start_rad), push.cell_from_tool
        way_m = (end.position_m - start.position_m) * [1, 1, 0]
        length_m, (least_m, most_m) = math.hypot(*way_m), _SHOVE_M
        gain_m = _GAIN * push.shove_m
        if not (least_m <= push.shove_m <= most_m and 0 < length_m < _MOST_SHOVES * gain_m):
            raise FaultError(
                FaultCode.BAD_GOAL,
                f"shove_m is {push.shove_m:g} for a push of {length_m:.3f} m; give 0, or "
                f"{least_m:g} to {most_m:g} m for 1 to {_MOST_SHOVES} shoves",
            )
        count, past = math.ceil(length_m / gain_m), push.shove_m / length_m
        ahead_m = length_m / count + push.shove_m
        up_m = np.array([0, 0, _CLIMB * ahead_m])
        top_rad = kinematics.inverse(start.shifted(up_m), start_rad)
        top = BlendedPath(profile, [legs.line(top_rad, end.shifted(past * way_m + up_m), 1.0)])
        self.knots_rad = [start_rad]
        for share in np.linspace(0, 1, count + 1)[1:].tolist():
            tops_rad = (
                top.near_rad(each / (1 + past)) for each in (share + past, share + _SLANT * past)
            )
            self.knots_rad += [*tops_rad, line.near_rad(share)]
        backs_m = push.shove_m * np.array([1 - _SLANT, _SLANT])
        legs_m = np.tile(np.hypot([ahead_m, *backs_m], [up_m[2], 0, up_m[2]]), count)
        legs_s = _durations_s(profile, legs_m, np.abs(np.diff(self.knots_rad, axis=0)), push.speed)
        self._times_s = np.append(0, legs_s.cumsum())
        self.duration_s = float(self._times_s[-1])

    def share(self, time_s: float) -> float:
        legs = len(self._times_s) - 1
        place = float(np.interp(time_s, self._times_s, np.arange(legs + 1)))
        return (place - math.sin(math.tau * place) / math.tau) / legs

    def near_rad(self, share: float) -> Array:
        """A leg is so short that a straight line in the joints is one for the tool too."""
        legs = len(self._times_s) - 1
        leg = min(int(place := share * legs), legs - 1)
        return (leg + 1 - place) * self.knots_rad[leg] + (place - leg) * self.knots_rad[leg + 1]


def _durations_s(profile: Profile, legs_m: Array, legs_rad: Array, speed: float) -> Array:
    """Each leg is a cycloid in time, from rest to rest."""
    control = profile.control
    most_rad_s, most_rad_s2, most_rad_s3 = (
        _JOINT_SHARE * profile.arm.per_joint(name)
        for name in ("max_velocity_rad_s", "max_acceleration_rad_s2", "max_jerk_rad_s3")
    )
    needed_s = [
        2 * legs_m / (speed * control.tool_speed_m_s),
        np.sqrt(math.tau * legs_m / control.tool_acceleration_m_s2),
        2 * legs_rad / np.minimum(most_rad_s, speed * control.joint_speed_rad_s),
        np.sqrt(math.tau * legs_rad / most_rad_s2),
        np.cbrt(math.tau**2 * legs_rad / most_rad_s3),
    ]
    return np.column_stack(needed_s).max(axis=1)
