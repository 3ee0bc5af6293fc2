"""Takes a held part into its hole: tilt it, touch until the hole is known, right it, and push."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.fits import Fit
from hardware_profiles.shapes.visible import surface_of
from skill_executor.context import Context, Wait
from skill_executor.insertion.hole_search import Dips, HoleBelief
from skill_executor.insertion.slant import lightest_slant, posture_near
from skill_executor.parts.beliefs import Hold
from skill_executor.parts.play import SEATED_M
from twinloop_types.entities import TABLE
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, yaw_rotation
from twinloop_types.motion import Comply

_TILT_RAD = 0.14
_UP = np.array([0.0, 0.0, 1.0])
_FREE_M_S, _PUSH_M_S = 0.06, 0.008
_RIGHTINGS_M_S = (0.009, 0.002, 0.001, 0.001)
"""Corners that wedge turn the part to the hole's heading, if they are given the time."""
_TOUCH_N, _NEST_SHARE, _DOWN_SHARE = 1.5, 0.3, 0.4
_ANSWER_S, _STUCK, _MOST_TOUCH_M_S = 0.057, 3.3, 0.006
"""The force rises for so long, as fast as the arm is stiff: `_STUCK` times that, if it sticks."""
_SPARING = 0.85
"""The joints' friction pushes too, at any speed."""
_SETTLE_S, _RAMP_S = 0.04, 0.3
_PLAY_M = 0.0004
"""The joints' play. After a turn, the part trails by up to this."""
_SHORT_M, _NESTED_M, _ENTERED_M = 0.0003, 0.00025, 0.0003
_SURE_M, _MOST_TOUCHES = 0.00065, 14
_CORNER_RAD, _ROUND, _DWELL_S, _NUDGE_S = (0.8, -0.8), 0.97, 0.15, 1.5
_OVERRUN_M = 0.0002
"""It turns about a point that is only believed to be its low one, and must not draw away."""
_WIGGLES_RAD = np.radians([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]) * 0.6
_MOST_WIGGLE_RAD, _GAINED_M = 0.05, 0.0005
_ASIDE, _EVERY_WAY = (np.array([0, 0, along, math.inf, math.inf, 0]) for along in (math.inf, 0))
"""Stiffnesses with which it yields freely. A lean shows too faintly at the wrist to yield to."""
_BACKS_OUT = {
    FaultCode.HOLE_NOT_FOUND,
    FaultCode.JAMMED,
    FaultCode.FORCE_LIMIT,
    FaultCode.TRAVEL_LIMIT,
}


class Insertion:
    """Places are those of the middle of the part's end, in the frame of the hole's mouth."""

    def __init__(
        self, context: Context, hold: Hold, goal: Pose, holder: str, fit: Fit, max_force_n: float
    ) -> None:
        self._context, self._name, self._fit = context, hold.name, fit
        self._touching, self._max_force_n = (holder, TABLE), max_force_n
        self._mouth = goal @ Pose(np.append(fit.middle_m, fit.mouth_m), np.eye(3))
        self._part_from_end = Pose(np.append(fit.middle_m, fit.foot_m), np.eye(3))
        self._end_from_tool = (hold.tool_from_part @ self._part_from_end).inverse()
        self._turn: Array = np.eye(3)
        self._yaw_rad = 0.0
        kinematics, frame = context.kinematics, self._mouth
        positions_rad = posture_near(kinematics, self._tool(0 * _UP), context.twin.measured_rad)
        friction = max(context.entities[name].friction or 0.0 for name in (hold.name, holder))
        self._slant = lightest_slant(kinematics, positions_rad, frame, friction)
        self._way = _leading_way(fit.end_m, self._slant)
        gives_m_n = kinematics.compliance(positions_rad, frame)[2, 2]
        self._sliding_m_s = gives_m_n * max_force_n / _ANSWER_S
        self._touch_m_s = self._sliding_m_s / _STUCK
        self._push_m_s = _PUSH_M_S
        if context.retries:
            self._go_gently()
        self._turn = self._leaning(_TILT_RAD)
        points_m = surface_of(context.entities[hold.name].shape).vertices_m
        points_m = points_m - self._part_from_end.position_m
        points_m[:, 2] = np.minimum(points_m[:, 2], np.abs(fit.end_m).max())
        self._points_m = points_m @ self._turn.T

    def hover(self, up_m: float) -> Pose:
        """The tool, with the part tilted and so far over the mouth."""
        low_m = self._points_m[self._points_m[:, 2].argmin()]
        return self._tool(np.append(-low_m[:2], up_m - low_m[2]))

    def run(self, aside_m: float, up_m: float) -> Wait[None]:
        """The hole is within these of where it is believed. If it fails, the part is drawn out."""
        belief = HoleBelief(self._points_m, self._fit.hole_m, self._slant, aside_m, up_m)
        dips = Dips(self._points_m, self._fit.hole_m, 4 * _SHORT_M)
        try:
            yield from self._search(belief, dips)
            yield from self._enter(self._turn.T @ dips.low_m, belief.middle_m[2])
            yield from self._push_home(belief.middle_m[2])
        except FaultError as error:
            if error.fault.code in _BACKS_OUT:
                yield from self._back_out(belief.clear_m + up_m)
            raise

    def _search(self, belief: HoleBelief, dips: Dips) -> Wait[None]:
        """Until the part comes down into the hole, as deep as was expected."""
        short_m = _SHORT_M * self._way
        while belief.touches < _MOST_TOUCHES:
            nest_m = belief.middle_m + dips.at(-2 * short_m[:2])[0] * _UP - short_m / 3
            sure = belief.spread_m < _SURE_M
            line_m = belief.line_through_m(nest_m) if sure else belief.next_line_m()
            touched = yield from self._touch(belief.clear_m, *line_m)
            at_m = self._end(self._context.twin.touched_at if touched else None).position_m
            if sure and at_m[2] < nest_m[2] + _NESTED_M:
                return
            if not touched:
                message = f"the {self._name} met nothing where the hole's rim should be"
                raise FaultError(FaultCode.HOLE_NOT_FOUND, message)
            belief.touched(at_m)
        message = f"the hole was not found in {belief.touches} touches"
        raise FaultError(FaultCode.HOLE_NOT_FOUND, message)

    def _touch(self, clear_m: float, start_m: Array, end_m: Array) -> Wait[bool]:
        """Back the way that it came, over to the start of a line, and slowly along that."""
        now_m, back = self._end().position_m, np.append(-self._slant, 1.0)
        over_m = max(clear_m, start_m[2]) + _PLAY_M
        if now_m[2] < over_m:
            yield from self._withdraw(now_m + back * (over_m - now_m[2]))
            yield from self._go(start_m + back * (over_m - start_m[2]), _FREE_M_S)
        yield from self._go(start_m, _FREE_M_S, for_s=_SETTLE_S)
        speed_m_s = min(_SPARING * self._sliding_m_s * math.hypot(*back), _MOST_TOUCH_M_S)
        yield from self._go(end_m, speed_m_s, until_n=_TOUCH_N)
        return self._context.twin.touched

    def _withdraw(self, place_m: Array) -> Wait[None]:
        """The last touch's force may still be rising as it sets off."""
        with suppressed(FaultCode.FORCE_LIMIT):
            return (yield from self._go(place_m, _FREE_M_S))
        yield from self._go(place_m, _FREE_M_S)

    def _enter(self, low_m: Array, mouth_m: float) -> Wait[None]:
        """Its low edge is pressed into the hole's far side, which centres it as it is righted."""
        radii_m = np.hypot(*self._fit.end_m.T)
        # A corner goes to each wall in turn, or friction on one would keep it off the other.
        for aside_rad in _CORNER_RAD if radii_m.min() < _ROUND * radii_m.max() else ():
            yield from self._lean(low_m, yaw_rotation(aside_rad) @ self._way, _DWELL_S)
        self._turn = np.eye(3)
        yield from self._lean(low_m, self._way, 0.0)
        if (place_m := self._end().position_m)[2] > mouth_m - _ENTERED_M:
            goal_m = np.append(place_m[:2], mouth_m - _ENTERED_M - _SHORT_M)
            yield from self._go(goal_m, self._touch_m_s, stiffness=_ASIDE, until_n=2 * _TOUCH_N)
            if self._context.twin.touched:
                raise FaultError(FaultCode.HOLE_NOT_FOUND, f"the {self._name} stands on the rim")

    def _lean(self, about_m: Array, way: Array, for_s: float) -> Wait[None]:
        """To its present turn, about a point of it, while it is pressed down and to one side."""
        press_n = _NEST_SHARE * self._max_force_n * (way - _DOWN_SHARE * _UP)
        for speed_m_s in _RIGHTINGS_M_S[bool(self._context.retries) :]:
            place_m = self._end().apply(about_m) - self._turn @ about_m + _OVERRUN_M * way
            with suppressed(FaultCode.FORCE_LIMIT):  # It has then eased off by itself.
                yield from self._go(
                    place_m,
                    speed_m_s,
                    force_n=press_n,
                    stiffness=_EVERY_WAY,
                    ramp_s=_RAMP_S if not for_s else _NUDGE_S,
                    for_s=for_s,
                )
                return
            self._go_gently()
        raise FaultError(FaultCode.JAMMED, f"the {self._name} wedges in the hole's mouth")

    def _go_gently(self) -> None:
        """A part that has resisted once may be cocked between the pads, and so wedge later."""
        self._push_m_s = min(_PUSH_M_S, 2 * self._touch_m_s)

    def _leaning(self, angle_rad: float) -> Array:
        return np.asarray(Rotation.from_rotvec(angle_rad * np.cross(_UP, self._way)).as_matrix())

    def _push_home(self, mouth_m: float) -> Wait[None]:
        """Where it sticks it is turned a little: on in the way that helps, or else another way."""
        home_m = mouth_m + self._fit.foot_m - self._fit.mouth_m
        short_m, best_rad, failures = (yield from self._push(home_m)), np.zeros(3), 0
        ways_rad = deque(_WIGGLES_RAD)
        while short_m >= SEATED_M:
            if failures == len(ways_rad) or math.hypot(*best_rad) > _MOST_WIGGLE_RAD:
                message = f"the {self._name} sticks {short_m * 1e3:.1f} mm short of home"
                raise FaultError(FaultCode.JAMMED, message)
            self._go_gently()
            place_m = self._end().position_m
            # Turned the wrong way where it is wedged, it would lever hard on the walls.
            place_m[2] = max(place_m[2], min((place_m[2] + mouth_m) / 2, mouth_m - 2 * _ENTERED_M))
            with suppressed(FaultCode.FORCE_LIMIT):
                yield from self._go(place_m, _PUSH_M_S / 2, stiffness=_ASIDE)
                self._turn = Rotation.from_rotvec(best_rad + ways_rad[0]).as_matrix()
                place_m = self._end().position_m
                yield from self._go(place_m, _PUSH_M_S / 2, stiffness=_ASIDE, ramp_s=_RAMP_S)
            last_m, short_m = short_m, (yield from self._push(home_m))
            if short_m < last_m - _GAINED_M:
                best_rad, failures = best_rad + ways_rad[0], 0
            else:
                failures += 1
                ways_rad.rotate(-1)
            short_m = min(short_m, last_m)

    def _push(self, home_m: float) -> Wait[float]:
        """Until it sticks. Returns how far that is from home."""
        with suppressed(FaultCode.FORCE_LIMIT):
            for height_m, speed_m_s in (  # The floor may come early.
                (home_m + _SHORT_M, self._push_m_s),
                (home_m - _SHORT_M, self._touch_m_s),
            ):
                if height_m < (place_m := self._end().position_m)[2]:
                    goal_m, until_n = np.append(place_m[:2], height_m), self._max_force_n / 3
                    yield from self._go(goal_m, speed_m_s, stiffness=_ASIDE, until_n=until_n)
                    if self._context.twin.touched:
                        break
        twin = self._context.twin
        return float(self._end(twin.touched_at if twin.touched else None).position_m[2] - home_m)

    def _back_out(self, height_m: float) -> Wait[None]:
        self._turn, self._yaw_rad, place_m = (end := self._end()).rotation, 0.0, end.position_m
        out_m = np.append(place_m[:2], max(height_m, place_m[2]))
        yield from self._go(out_m, _PUSH_M_S / 2, stiffness=_ASIDE)

    def _go(
        self, place_m: Array, speed_m_s: float, *, force_n: Array = 0 * _UP, **more: Any
    ) -> Wait[None]:
        move = Comply(
            cell_from_tool=self._tool(place_m),
            speed_m_s=min(speed_m_s, self._context.profile.control.tool_speed_m_s),
            cell_from_task=self._task,
            touching=self._touching,
            max_force_n=self._max_force_n,
            wrench=np.append(force_n, np.zeros(3)),
        )
        try:
            yield from self._context.do(replace(move, **more))
        finally:
            if "stiffness" in more:  # It keeps the turn that the walls have given it.
                self._yaw_rad = heading_rad((self._end().rotation @ self._turn.T)[:, 0])

    @property
    def _task(self) -> Pose:
        return Pose((self._mouth @ self._end()).position_m, self._mouth.rotation)

    def _tool(self, place_m: Array) -> Pose:
        return (
            self._mouth
            @ Pose(place_m, yaw_rotation(self._yaw_rad) @ self._turn)
            @ self._end_from_tool
        )

    def _end(self, tool: Pose | None = None) -> Pose:
        tool = tool or self._context.twin.cell_from_tool
        return self._mouth.inverse() @ tool @ self._end_from_tool.inverse()


@contextmanager
def suppressed(code: FaultCode) -> Iterator[None]:
    try:
        yield
    except FaultError as error:
        if error.fault.code is not code:
            raise


def _leading_way(end_m: Array, wanted: Array) -> Array:
    """Towards a corner of the end."""
    radii_m = np.hypot(*end_m.T)
    corners_m = end_m[radii_m > 0.97 * radii_m.max()]
    return np.append(unit(corners_m[(corners_m @ wanted).argmax()]), 0.0)
