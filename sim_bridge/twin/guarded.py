"""A motion that is slow where it may meet a surface, and backs off when it does."""

import math
from typing import NamedTuple

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.paths import BlendedPath
from sim_bridge.twin.activities import Travel
from sim_bridge.twin.approach import Approach, Stretch
from sim_bridge.twin.clearances import Clearance
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.touch_sense import TouchSense
from twinloop_types.entities import TABLE
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.motion import ArmMove, Probe

_CATCH_UP_S, _WITHOUT_WRIST = 0.3, 1.7
"""The arm trails its path, so it is given this long before and after a slow stretch; and so many
times that if only its lag can tell a touch."""
_LISTEN_S = 0.12
_RECOIL_M, _RECOIL_S = 0.002, 0.03
"""The command filter closes a share of its error each period, so a longer step turns it sooner."""
_BACK_OFF_M, _BACK_OFF_S = 0.0001, 0.35
_FACING, _SINGULAR = 0.5, 0.01
_TRAILS_M = 0.001
"""The most that the arm is behind its path, where that is slow."""
_TURNING_S = 0.04
"""From a touch until the arm has turned, besides the wait for a tick: the sensor and the servos."""
_GRASP_N_M = 4e5
_STUCK = 0.65
"""Joints that stick keep an arm this stiff, of its stiffness straight on, whichever way it goes."""
_MOST_FRICTION = 1.3
_SLIDING = 0.45
"""A tool that closes on a surface by less of its speed slides along it."""


class Touch(NamedTuple):
    positions_rad: Array
    push: Array
    """The way in which the surface pushed."""


class GuardedTravel(Travel):
    def __init__(
        self,
        move: ArmMove,
        path: BlendedPath,
        approach: Approach,
        kinematics: Kinematics,
        profile: Profile,
    ) -> None:
        super().__init__(move, path, stepwise=profile.control.mode == "step")
        self._kinematics, self._stretches = kinematics, approach.stretches
        self._catch_up_s = _CATCH_UP_S * (1 if profile.maybe_wrist else _WITHOUT_WRIST)
        self._twin_share = approach.clear if isinstance(move, Probe) else 1.0
        if isinstance(move, Probe):
            self._end_slowly(move)
        self._spans_s = path.slow(
            [(each.start, each.end, self._rate(each, profile)) for each in self._stretches],
            _LISTEN_S,
            self._catch_up_s,
        )
        self.touch: Touch | None = None
        self._watched: Stretch | None = None
        self._normals: Array = np.empty((0, 3))
        self._since_touch_s, self._touch_share, self._closing_m = 0.0, 0.0, 1.0
        self._wanted_rad = path.knots_rad[0]

    @property
    def feeling(self) -> bool:
        return self._stretch() is not None

    @property
    def free_until_s(self) -> float:
        return self._spans_s[0][0] - _LISTEN_S

    @property
    def _overtaken(self) -> bool:
        """The robot has gone further than the twin's arm could."""
        share = self._touch_share if self.touch else self.path.share(self.twin_s)
        return share > self._twin_share

    def feel(
        self, sense: TouchSense, measured_rad: Array, tool: Pose, command_rad: Array, now_s: float
    ) -> None:
        """Once a tick. Raises FaultError if nothing could feel a surface."""
        if not (found := self._stretch()):
            return
        stretch, start_s = found
        if stretch is not self._watched:
            self._watched, self._normals = stretch, np.array(stretch.normals)
            sense.begin()
        command_m = self._kinematics.forward(command_rad).position_m
        if self.robot_s <= start_s:
            sense.rest(tool, command_m, self._normals, now_s)
        elif (push := sense.push(tool, command_m, self._normals, now_s)) is not None:
            self.touch, self._closing_m = Touch(measured_rad, push), stretch.closing_m
            self._touch_share = self._share_of(tool.position_m)

    def advance(self, paced_s: float) -> Array:
        if not self.touch:
            self._wanted_rad = super().advance(paced_s)
            return self._wanted_rad
        self._since_touch_s += paced_s
        self._wanted_rad = self._backed_off_rad()
        return self._wanted_rad

    def twin_setpoint_rad(self) -> Array:
        return self.path.near_rad(self._twin_share) if self._overtaken else self._wanted_rad

    def target(self, twin_rad: Array, twin_rad_s: Array) -> tuple[Array, Array] | None:
        """The robot leaves the twin to back off, and to go on where the twin's surface is."""
        if self.touch:
            if self._since_touch_s < _RECOIL_S:
                return self._recoil_rad(self.touch.push), 0 * twin_rad_s
            return self._backed_off_rad(), 0 * twin_rad_s
        followed = super().target(twin_rad, twin_rad_s)
        if followed is None or self._twin_share == 1 or self.robot_s < self._spans_s[-1][0]:
            return followed
        now_rad, next_rad = (
            self.path.near_rad(self.path.share(self.robot_s + ahead_s)) for ahead_s in (0, 0.01)
        )
        return now_rad, (next_rad - now_rad) / 0.01

    def conclude(self, model: TwinModel, *, empty_handed: bool) -> Fault | None:
        """Corrects the twin by what was felt, or not felt. Only a probe's touch is no fault."""
        gaps, fault = model.clearances(), None
        if self.touch:
            near = gaps.at(self.touch.positions_rad).values()
            facing = [each for each in near if each.normal @ self.touch.push > _FACING]
            met = min(facing, key=lambda each: each.gap_m, default=None)
            fault = None if isinstance(self.move, Probe) else _unexpected(met, gaps.tool_m)
            if met and met.surface == TABLE and empty_handed and not met.held:
                model.feel_table(self.touch.positions_rad)
        if self._overtaken and model.clearances().over_table_m(self._wanted_rad) < 0:
            model.forget_touch(self._wanted_rad, probed=True)
        if self._overtaken or (self.touch and self.stepwise):
            model.put_arm_back(self._wanted_rad)
        return fault

    @property
    def overrun_s(self) -> float:
        return self._since_touch_s - _BACK_OFF_S if self.touch else super().overrun_s

    def _stretch(self) -> tuple[Stretch, float] | None:
        """The one that the robot is in or about to enter, and when that begins."""
        spans = zip(self._stretches, self._spans_s, strict=True)
        for stretch, (start_s, end_s) in () if self.touch else spans:
            if start_s - _LISTEN_S <= self.robot_s < end_s + self._catch_up_s:
                return stretch, start_s
        return None

    def _rate(self, stretch: Stretch, profile: Profile) -> float:
        """In shares a second. The force grows, as fast as the arm is stiff, until it has turned."""
        control, normal = profile.control, stretch.normals[-1]
        ends_rad = [self.path.near_rad(share) for share in (stretch.start, stretch.end)]
        way = unit(np.subtract(*(self._kinematics.forward(each).position_m for each in ends_rad)))
        stiffness_n_m = max(
            _stiffness_n_m(self._kinematics.compliance_m_n(each), way, normal) for each in ends_rad
        )
        if stretch.held:
            stiffness_n_m = 1 / (1 / stiffness_n_m + 1 / _GRASP_N_M)
        turning_s = _TURNING_S + control.period_s * (1 if profile.maybe_wrist else 3)
        speed_m_s = min(control.touch_speed_m_s, control.max_touch_n / (stiffness_n_m * turning_s))
        return speed_m_s / stretch.closing_m

    def _end_slowly(self, probe: Probe) -> None:
        """A probe goes on past what the twin expects, where nothing says what is near."""
        kept = [each for each in self._stretches if each.start <= self._twin_share]
        if probe.throughout or not kept:
            start_m = self._kinematics.forward(self.path.knots_rad[0]).position_m
            back_m = start_m - probe.cell_from_tool.position_m
            normals = [normal for each in kept for normal in each.normals]
            held = bool(kept) and all(each.held for each in kept)
            kept = [
                Stretch(0.0, 1.0, max(math.hypot(*back_m), 1e-6), [*normals, unit(back_m)], held)
            ]
        kept[-1].end = 1.0
        self._stretches = kept

    def _share_of(self, tool_m: Array) -> float:
        """Of the tool's place along the path, a little behind the setpoint's."""
        share = self.path.share(self.robot_s)
        step = min(share, _TRAILS_M / self._closing_m)
        here_m, before_m = (
            self._kinematics.forward(self.path.near_rad(each)).position_m
            for each in (share, share - step)
        )
        way_m = here_m - before_m
        return share - step * float(
            np.clip((here_m - tool_m) @ way_m / (way_m @ way_m + 1e-18), 0, 1)
        )

    def _backed_off_rad(self) -> Array:
        return self.path.near_rad(max(self._touch_share - _BACK_OFF_M / self._closing_m, 0.0))

    def _recoil_rad(self, push: Array) -> Array:
        """Straight off the surface. It is only aimed at, for a moment, and never reached.

        Back along a slanting path, friction could wedge the tool, like chalk that is pushed.
        """
        here_rad = self.path.near_rad(self._touch_share)
        normal = self._normals[(self._normals @ push).argmax()]
        tool = Pose(self._kinematics.forward(here_rad).position_m, np.eye(3))
        levers = np.linalg.pinv(self._kinematics.jacobian(here_rad, tool), rtol=_SINGULAR)
        return np.asarray(here_rad + levers[:, :3] @ normal * _RECOIL_M)


def _stiffness_n_m(compliance_m_n: Array, back: Array, normal: Array) -> float:
    """The force for each metre by which a tool closes on a surface. It has come from `back`.

    Friction holds it where it touches, which makes an arm several times as stiff, unless it slides.
    """

    def held_n_m(way: Array) -> float:
        return math.hypot(*np.linalg.solve(compliance_m_n, way))

    if (closing := back @ normal) > _SLIDING:
        return max(held_n_m(back / closing), held_n_m(_STUCK * normal))
    drag = unit(back - closing * normal)
    forces = (unit(normal + friction * drag) for friction in (0.0, _MOST_FRICTION))
    gives_m_n = min(float(normal @ compliance_m_n @ each) for each in forces)
    return 1 / max(1 / held_n_m(normal), gives_m_n)


def _unexpected(met: Clearance | None, tool_m: Array) -> Fault:
    place = f"with the tool at {np.array2string(tool_m, precision=3)} m"
    if met is None:
        return Fault(FaultCode.UNEXPECTED_CONTACT, f"the robot met something undeclared, {place}")
    return Fault(
        FaultCode.UNEXPECTED_CONTACT,
        f"the {met.held or 'robot'} met the {met.surface} {met.gap_m * 1e3:.1f} mm sooner than the "
        f"twin expected, {place}",
    )
