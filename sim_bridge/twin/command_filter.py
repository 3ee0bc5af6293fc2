"""Turns the twin's joint positions into commands within the arm's limits."""

from dataclasses import dataclass

import numpy as np
import ruckig

from hardware_profiles.schema import Profile
from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory, TrajectoryPoint

_RESPONSE_S = 0.03
"""The time allowed for a change of velocity. The command trails the twin by twice this."""
STEERING_S = 0.01
"""The same while it is steered, when it does not trail."""
_STEERING_LAG_S, _CATCH_UP_PERIODS = 0.025, 4
_PERIODS_AHEAD = 3
"""How late the next message may be before the arm starts to brake."""
_VELOCITY_SHARE = 0.9
"""Leaves room for the speed gained while an acceleration ramps down."""
_POINT_SPACING_S = 0.02
_RANGE_MARGIN_RAD = 0.005

State = tuple[Array, Array, Array]
"""Position, velocity and acceleration."""


@dataclass(frozen=True)
class _Plan:
    """Follow for a moment, then brake to rest."""

    follow: ruckig.Trajectory
    follow_s: float
    brake: ruckig.Trajectory

    @property
    def duration_s(self) -> float:
        return self.follow_s + float(self.brake.duration)

    def at(self, time_s: float) -> State:
        if time_s < self.follow_s:
            return _sample(self.follow, time_s)
        if time_s < self.duration_s:
            return _sample(self.brake, time_s - self.follow_s)
        positions_rad = _sample(self.brake, self.brake.duration)[0]
        return positions_rad, np.zeros_like(positions_rad), np.zeros_like(positions_rad)


def _sample(trajectory: ruckig.Trajectory, time_s: float) -> State:
    position, velocity, acceleration = trajectory.at_time(time_s)
    return np.array(position), np.array(velocity), np.array(acceleration)


class CommandFilter:
    """Always holds a plan that ends at rest, and starts each new plan from a point on the last.

    So the commands are one jerk-limited curve however irregular the ticks are, and the arm stops
    if this process dies.
    """

    def __init__(self, profile: Profile, positions_rad: Array) -> None:
        arm = profile.arm
        self._names = arm.names
        self._first_point_s = profile.control.first_point_s
        self._follow_s = _PERIODS_AHEAD * profile.control.period_s
        self._catch_up_s = _CATCH_UP_PERIODS * max(profile.control.period_s, 2 * STEERING_S)
        self._max_rad_s = _VELOCITY_SHARE * arm.per_joint("max_velocity_rad_s")
        self._max_rad_s2 = arm.per_joint("max_acceleration_rad_s2")
        self._low_rad, self._high_rad = arm.per_joint("range_rad").T
        self._solver = ruckig.Ruckig(len(self._names))
        self._input = ruckig.InputParameter(len(self._names))
        self._input.control_interface = ruckig.ControlInterface.Velocity
        self._input.max_velocity = self._max_rad_s.tolist()
        self._input.max_acceleration = self._max_rad_s2.tolist()
        self._input.max_jerk = arm.per_joint("max_jerk_rad_s3").tolist()
        # Ruckig's time synchronization has numerical failures, and braking must never fail.
        self._input.synchronization = ruckig.Synchronization.No
        self.reset(positions_rad)

    def reset(self, positions_rad: Array) -> None:
        still = np.zeros_like(positions_rad)
        rest = self._to_velocity((positions_rad, still, still), still)
        self._plan, self._time_s = _Plan(rest, 0.0, rest), 0.0

    @property
    def state(self) -> State:
        return self._plan.at(self._time_s)

    @property
    def at_rest(self) -> bool:
        return self._time_s >= self._plan.duration_s

    def advance(self, elapsed_s: float) -> None:
        self._time_s += elapsed_s

    def follow(self, target_rad: Array, target_rad_s: Array) -> None:
        """Head for the target, unless the arm could then not stop inside its range."""
        now = self.state
        error_rad = target_rad - now[0]
        # These gains make the loop a first-order lag, which cannot overshoot a pose.
        wanted_rad_s = target_rad_s / 2 + error_rad / (4 * _RESPONSE_S)
        stoppable_rad_s = np.sqrt(self._max_rad_s2 * np.abs(error_rad)) + np.abs(target_rad_s)
        self._head(now, np.clip(wanted_rad_s, -stoppable_rad_s, stoppable_rad_s), _RESPONSE_S)

    def steer(self, target_rad: Array, target_rad_s: Array) -> None:
        """As quickly as the jerk allows, for small motions that answer a force."""
        now = self.state
        # Making up for its own delay would only make it overshoot.
        error_rad = target_rad - _STEERING_LAG_S * now[1] - now[0]
        self._head(now, target_rad_s + error_rad / self._catch_up_s, STEERING_S)

    def _head(self, now: State, wanted_rad_s: Array, response_s: float) -> None:
        wanted_rad_s = np.clip(wanted_rad_s, -self._max_rad_s, self._max_rad_s)
        if not np.isfinite(wanted_rad_s).all():
            return
        # Ask for just the acceleration that is needed, or Ruckig would always use all of it.
        needed_rad_s2 = np.abs(wanted_rad_s - now[1]) / response_s
        follow = self._to_velocity(
            now, wanted_rad_s, np.clip(needed_rad_s2, 1e-6, self._max_rad_s2)
        )
        brake = self._to_velocity(_sample(follow, self._follow_s), 0 * wanted_rad_s)
        plan = _Plan(follow, self._follow_s, brake)
        rest_rad = plan.at(plan.duration_s)[0]
        low_rad = np.minimum(self._low_rad + _RANGE_MARGIN_RAD, now[0])
        high_rad = np.maximum(self._high_rad - _RANGE_MARGIN_RAD, now[0])
        if ((low_rad <= rest_rad) & (rest_rad <= high_rad)).all():
            self._plan, self._time_s = plan, 0.0

    def brake(self) -> None:
        """Now, and not when the plan would."""
        brake = self._to_velocity(self.state, np.zeros(len(self._names)))
        self._plan, self._time_s = _Plan(brake, 0.0, brake), 0.0

    def trajectory(self, delay_s: float = 0.0, speed_scaling: float = 1.0) -> Trajectory:
        """The rest of the plan, for sending `delay_s` after the last `advance`.

        The controller restarts each message from the measured pose, which lags. A first point
        one controller cycle away puts its setpoint straight back on the plan; a later one would
        cut a sawtooth as deep as the lag.
        """
        start_s = self._time_s + delay_s * speed_scaling
        first_s = self._first_point_s * speed_scaling
        count = int(max(self._plan.duration_s - start_s - first_s, 0.0) / _POINT_SPACING_S) + 2
        times_s = first_s + _POINT_SPACING_S * np.arange(count)
        points = (TrajectoryPoint(t, *self._plan.at(start_s + t)) for t in times_s.tolist())
        return Trajectory(self._names, tuple(points))

    def _to_velocity(
        self, start: State, velocity_rad_s: Array, max_rad_s2: Array | None = None
    ) -> ruckig.Trajectory:
        request = self._input
        request.current_position = start[0].tolist()
        request.current_velocity = start[1].tolist()
        request.current_acceleration = start[2].tolist()
        request.target_velocity = velocity_rad_s.tolist()
        request.max_acceleration = (self._max_rad_s2 if max_rad_s2 is None else max_rad_s2).tolist()
        trajectory = ruckig.Trajectory(len(self._names))
        self._solver.calculate(request, trajectory)
        return trajectory
