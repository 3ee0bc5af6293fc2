"""One request being carried out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from sim_bridge.planning.paths import BlendedPath, Path
from twinloop_types.geometry import Array
from twinloop_types.motion import ArmMove

_SETTLE_S = 0.15
_OFF_PATH_RAD = 0.001
_GLANCE_S, _SAME_SPEED_RAD_S = 0.02, 0.06


@dataclass(frozen=True)
class Rehearsal:
    """It moves nothing."""

    checks: Iterator[None]
    """They may end with the motion that is to follow."""

    def proceed(self) -> "Rehearsal | Travel | None":
        """For a tick's time. Returns itself until it is done, or raises a FaultError."""
        try:
            next(self.checks)
        except StopIteration as stop:
            return cast(Travel | None, stop.value)
        return self


class Travel:
    """The twin's arm along a path. If `stepwise`, the robot follows only once the twin is done."""

    def __init__(self, move: ArmMove, path: Path, *, stepwise: bool) -> None:
        self.move, self.stepwise = move, stepwise
        self.path, self.twin_s, self._replay_s = path, 0.0, 0.0
        self._times_s: list[float] = []
        self._achieved: list[Array] = []
        self._low_rad = self._high_rad = path.knots_rad[0]
        self.arrived_s: float | None = None

    def take_over(self, other: "Travel") -> bool:
        """From one whose path this one's begins with. False if that is too far on, or slowing."""
        path, begun = self.path, other.path
        assert isinstance(path, BlendedPath)
        assert isinstance(begun, BlendedPath)
        gone_rad, corner = begun.share(other.twin_s) * begun.length_rad, len(begun.legs)
        if gone_rad >= path.corners_rad[corner] - path.blends_rad[corner]:
            return False
        time_s = path.when_s(gone_rad / path.length_rad)
        next_rad = path.setpoint_rad(time_s + _GLANCE_S)
        apart_rad = np.abs(next_rad - begun.setpoint_rad(other.twin_s + _GLANCE_S)).max()
        if apart_rad > _SAME_SPEED_RAD_S * _GLANCE_S:
            return False
        if min(self.free_until_s - time_s, other.free_until_s - other.twin_s) <= 0:
            return False
        self.move = replace(self.move, gap_m=other.move.gap_m)
        self.twin_s, self._low_rad, self._high_rad = time_s, other._low_rad, other._high_rad
        return True

    @property
    def free_until_s(self) -> float:
        """When it begins to feel for a surface."""
        return math.inf

    def advance(self, paced_s: float) -> Array:
        self.twin_s += paced_s
        if self.stepwise and self.twin_s > self.path.duration_s + _SETTLE_S:
            self._replay_s += paced_s
        setpoint_rad = self.path.setpoint_rad(self.twin_s)
        self._low_rad = np.minimum(self._low_rad, setpoint_rad)
        self._high_rad = np.maximum(self._high_rad, setpoint_rad)
        return setpoint_rad

    def target(self, twin_rad: Array, twin_rad_s: Array) -> tuple[Array, Array] | None:
        """The position and velocity for the robot to follow, if it is to move yet."""
        # A contact or a joint's stop may throw the twin off its path. The robot must not follow.
        kept_rad = np.clip(twin_rad, self._low_rad - _OFF_PATH_RAD, self._high_rad + _OFF_PATH_RAD)
        twin_rad, twin_rad_s = kept_rad, np.where(kept_rad == twin_rad, twin_rad_s, 0.0)
        if not self.stepwise:
            return twin_rad, twin_rad_s
        if not self._replay_s:
            self._times_s.append(self.twin_s)
            self._achieved.append(np.array([twin_rad, twin_rad_s]))
            return None
        place = float(np.interp(self._replay_s, self._times_s, range(len(self._times_s))))
        before, after = self._achieved[math.floor(place)], self._achieved[math.ceil(place)]
        position_rad, velocity_rad_s = before + place % 1 * (after - before)
        return position_rad, velocity_rad_s

    @property
    def overrun_s(self) -> float:
        """Time since the robot was sent the path's end; negative before it."""
        return self.robot_s - self.path.duration_s

    @property
    def robot_s(self) -> float:
        return self._replay_s if self.stepwise else self.twin_s
