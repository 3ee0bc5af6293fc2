"""A compliant motion. It steers the robot directly, since the twin's physics would delay it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.legs import between
from sim_bridge.twin.admittance import AXES, LEAD, Admittance
from sim_bridge.twin.robot_admittance import RobotAdmittance
from sim_bridge.twin.touch_sense import TouchSense
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, turn_rad, unit
from twinloop_types.motion import Comply

_TARE_S = 0.12
_MOST_M_S2 = 0.3
"""The command must keep to the line, within the joints' jerk."""
_TURN_M = 0.05
"""The line's speed turns the tool as if this were its lever."""
_MOST_TURNING_M_S2 = 0.04
"""A turn that stopped at once would have each joint brake by itself, and throw the tip aside."""
_MOST_TURN_RAD, _AMPLE, _SLOWEST = 0.2, 0.8, 0.1
_PINCH_M = 0.012
"""Corners that wedge show as a torque before they do as a force. This is taken as their lever."""
_RECOIL_M_S, _BACK_OFF_M = 0.01, 0.0002
_LOADED_N, _LOADED_S = 0.3, 0.3
"""It applies its wrench once it has been this near to it for so long."""
_BEARABLE_N, _MOST_BRAKING, _CREEP_M_S = 0.35, 8.0, 0.00002
_GATHERING_S, _SURELY_S = 0.8, 5.0
"""In which a slide's speed grows by e: at best, and whatever the force does."""
_RELAXED_N, _RELAX_S = 2.0, 1.5


@dataclass
class Bearing:
    """What lasts from one compliant motion to the next, while the tool may be pressed on."""

    positions_rad: Array
    tare: Array | None = None


class Yielding:
    def __init__(
        self,
        profile: Profile,
        kinematics: Kinematics,
        move: Comply,
        bearing: Bearing,
        damping: Array,
        relaxing: Array,
        least_s: float,
        robot: RobotAdmittance | None = None,
    ) -> None:
        """`relaxing` is the damping with which every translation yields to too great a force.

        The line takes at least `least_s`. With `robot`, the translations yield in its controller.
        """
        self.move, self.bearing, self._kinematics = move, bearing, kinematics
        self.wrench: Array = np.zeros(6)
        self.touched_at: Pose | None = None
        self.fault: Fault | None = None
        self.ended = False
        self._law, self._relaxing = Admittance(move.stiffness, damping, move.wrench), relaxing
        tool, task = kinematics.forward(bearing.positions_rad), move.cell_from_task
        self._tool_from_origin, self._axes = tool.inverse() @ task, task.rotation
        self._ends = task, move.cell_from_tool @ self._tool_from_origin
        way_m = self._ends[1].position_m - task.position_m
        self._way = unit(way_m)
        turn_m = _TURN_M * turn_rad(task.rotation, self._ends[1].rotation)
        self._length_m = max(math.hypot(*way_m), turn_m, 1e-9)
        self._turns = turn_m == self._length_m
        self._most_m_s = min(move.speed_m_s, self._length_m / max(least_s, 1e-9))
        gathering_m_s2 = move.speed_m_s / max(move.ramp_s, 1e-9)
        self._braking_m_s2 = _MOST_TURNING_M_S2 * self._length_m / max(turn_m, 1e-12)
        self._most_m_s2 = min(
            profile.control.tool_acceleration_m_s2, gathering_m_s2, self._braking_m_s2, _MOST_M_S2
        )
        self._gone_m = self._speed_m_s = self._since_s = self._dwelt_s = self._back_to_m = 0.0
        self._earlier: Array = np.zeros(6)
        self._unloaded_s = _LOADED_S * move.loaded_first
        self._sent_rad, self._period_s = bearing.positions_rad, profile.control.period_s
        self._robot, self._damping_ns_m = robot, float(damping[0, 0])
        self._own_rad = bearing.positions_rad
        """Where the arm would be but for what the robot's controller has added since."""
        self._first_offset_rad = robot.offset_rad if robot else 0.0
        self._stretch_m: Array = np.zeros(3)
        self._readings: list[Array] = []
        self._least_n = self._least_along_n = math.inf

    @property
    def positions_rad(self) -> Array:
        return self.bearing.positions_rad

    def feel(self, sense: TouchSense, tool: Pose, now_s: float) -> None:
        """Once a tick. Raises FaultError if the wrist is silent."""
        if self._since_s < _TARE_S / 2 and not sense.hears(now_s):  # It has only now been asked.
            return
        reading = sense.reading(tool, now_s)
        if self.bearing.tare is None:
            self._readings.append(reading)
            if self._since_s >= _TARE_S:
                self.bearing.tare = np.mean(self._readings[len(self._readings) // 3 :], axis=0)
            return
        origin_m = (tool @ self._tool_from_origin).position_m
        applied = -sense.in_cell(reading - self.bearing.tare, tool, origin_m)
        self.wrench = (applied.reshape(2, 3) @ self._axes).ravel()
        along_n = float(applied[:3] @ self._way)
        force_n = math.hypot(*applied[:3])
        # It may begin under a load that the last motion left, and that has yet to fall.
        self._least_n, self._least_along_n = np.minimum(
            [self._least_n, self._least_along_n], [force_n, max(along_n, 0.0)]
        )
        if self.fault or self.touched_at:
            return
        if self._robot:  # It comes to rest where the sensor reads the opposite of its reference.
            sent = self._kinematics.forward(self._own_rad - self._first_offset_rad)
            self._stretch_m = (tool.position_m - sent.position_m) @ self._axes
            wanted_n = -self._axes @ self.move.wrench[:3]
            self._robot.reference_n = -sense.as_reported(wanted_n, self.bearing.tare, tool)
            self._robot.engage(self._axes[:, self._robot.axes_for(self.move)], self._damping_ns_m)
        if along_n - self._least_along_n > self.move.until_n:
            self.touched_at = tool
            reached_m = float((origin_m - self._ends[0].position_m) @ self._way)
            self._back_to_m = min(reached_m, self._gone_m) - _BACK_OFF_M
        elif force_n > max(self.move.max_force_n, self._least_n + _RELAXED_N):
            message = (
                f"the force reached {force_n:.1f} N, and {self.move.max_force_n:g} N is allowed"
            )
            self._relax(Fault(FaultCode.FORCE_LIMIT, message))

    def target(self, elapsed_s: float, servo_delay_s: float) -> tuple[Array, Array]:
        """The position and velocity to steer the robot by. Raises FaultError past a limit."""
        paced_s = min(max(elapsed_s, self._period_s / 100), 2 * self._period_s)
        last_rad, self._sent_rad = self._sent_rad, self._advance(paced_s, LEAD * servo_delay_s)
        added_rad = self._robot.offset_rad - self._first_offset_rad if self._robot else 0.0
        self.bearing.positions_rad = self._own_rad + added_rad
        if self.ended:
            return self._sent_rad + added_rad, 0 * last_rad
        return last_rad + added_rad, (self._sent_rad - last_rad) / max(paced_s, self._period_s)

    def _advance(self, elapsed_s: float, lead_s: float) -> Array:
        self._since_s += elapsed_s
        robot = None if self.fault else self._robot
        if self._least_n == math.inf or (robot and not robot.confirmed):  # It cannot yet yield.
            return self._own_rad
        self._follow_line(elapsed_s)
        passed_on_n = robot.spring_n(self._stretch_m) if robot else None
        sliding_m_s = self._speed_m_s * self.move.loaded_first
        self._law.step(self.wrench, elapsed_s, sliding_m_s, passed_on_n)
        offset = self._earlier + self._law.offset
        if not self.fault:
            self._check_travel(offset)
        self._own_rad = self._kinematics.nudged(self._own_rad, self._tool(self._gone_m, offset))
        if self.ended:
            return self._own_rad
        ahead_m = min(self._gone_m + lead_s * self._speed_m_s, self._length_m)
        ahead = self._tool(ahead_m, offset + lead_s * self._law.speed)
        return self._kinematics.nudged(self._own_rad, ahead)

    def _follow_line(self, elapsed_s: float) -> None:
        if self.fault:
            self._dwelt_s += elapsed_s
            self._speed_m_s = max(self._speed_m_s - self._braking_m_s2 * elapsed_s, 0.0)
            self._gone_m = min(self._gone_m + self._speed_m_s * elapsed_s, self._length_m)
            eased = math.hypot(*self.wrench[:3]) < _RELAXED_N and not self._speed_m_s
            self.ended = eased or self._dwelt_s > _RELAX_S
        elif self.touched_at:
            self.ended = self._gone_m <= self._back_to_m
            self._speed_m_s = -_RECOIL_M_S
            self._gone_m = max(self._gone_m - _RECOIL_M_S * elapsed_s, self._back_to_m)
        elif self._unloaded_s > 0:
            near = self._law.lasting_error_n < _LOADED_N
            self._unloaded_s = self._unloaded_s - elapsed_s if near else _LOADED_S
        elif (left_m := self._length_m - self._gone_m) > 0:
            gain_m_s = self._most_m_s2 * elapsed_s
            stoppable_m_s = math.sqrt(2 * self._most_m_s2 * left_m + gain_m_s**2 / 4) - gain_m_s / 2
            most_m_s = max(stoppable_m_s, min(gain_m_s, left_m / elapsed_s) * (1 + 1e-9))
            if self.move.loaded_first:
                most_m_s = min(most_m_s, self._bearable_m_s(elapsed_s))
            if self._turns:
                most_m_s = min(most_m_s, max(self._turning_m_s(), self._speed_m_s - gain_m_s))
            self._speed_m_s = min(self._speed_m_s + gain_m_s, self._most_m_s, most_m_s)
            self._gone_m = min(self._gone_m + self._speed_m_s * elapsed_s, self._length_m)
        else:
            self._speed_m_s, self._dwelt_s = 0.0, self._dwelt_s + elapsed_s
            self.ended = self._dwelt_s >= self.move.for_s

    def _turning_m_s(self) -> float:
        """A turn is slow to stop, so it slows as the load nears its limit, and lets axes yield."""
        limit_n, wanted_n = self.move.max_force_n, math.hypot(*self.move.wrench[:3])
        torques_nm = (self.wrench - self.move.wrench)[3:][np.isfinite(self.move.stiffness[3:])]
        load_n = math.hypot(*self.wrench[:3], *torques_nm / _PINCH_M)
        spare = (limit_n - load_n) / (limit_n - wanted_n)
        return self._most_m_s * min(max(spare / _AMPLE, _SLOWEST), 1.0)

    def _bearable_m_s(self, elapsed_s: float) -> float:
        """Friction and the joints' play disturb the force as it sets off, the more the faster."""
        spare = max(1 - (self._law.lasting_error_n / _BEARABLE_N) ** 2, -_MOST_BRAKING)
        least_m_s = _CREEP_M_S + self._gone_m / _SURELY_S
        return max(self._speed_m_s * math.exp(spare * elapsed_s / _GATHERING_S), least_m_s)

    def _relax(self, fault: Fault) -> None:
        self.fault, self._earlier = fault, self._law.offset
        self._dwelt_s = 0.0
        if self._robot:
            self._robot.release()
        self._law = Admittance(np.repeat([0.0, math.inf], 3), self._relaxing, np.zeros(6))

    def _check_travel(self, offset: Array) -> None:
        if (gone_m := math.hypot(*offset[:3])) > self.move.max_travel_m:
            found = f"{gone_m * 1e3:.1f} mm, mostly in {AXES[np.abs(offset[:3]).argmax()]}"
        elif (gone_rad := math.hypot(*offset[3:])) > _MOST_TURN_RAD:
            found = f"{gone_rad:.2f} rad"
        else:
            return
        raise FaultError(FaultCode.TRAVEL_LIMIT, f"the tool has yielded by {found}")

    def _tool(self, gone_m: float, offset: Array) -> Pose:
        (origin,) = between(*self._ends, np.array([gone_m / self._length_m]))
        turn = Rotation.from_rotvec(self._axes @ offset[3:]).as_matrix()
        yielded = Pose(origin.position_m + self._axes @ offset[:3], turn @ origin.rotation)
        return yielded @ self._tool_from_origin.inverse()
