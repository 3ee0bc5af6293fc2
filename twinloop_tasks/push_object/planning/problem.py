"""What a planner is asked, what it searches, and what it answers.

The pusher's frame stands on the table, under the middle of the fingers' leading face, with x the
way that they travel and z up.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from hardware_profiles.calibration.document import Values
from hardware_profiles.schema.physics import Physics
from twinloop_tasks.common.items.item import Item
from twinloop_types.geometry import Array, Pose, heading_rad, wrap_rad, yaw_rotation

GOOD_ENOUGH_M = 0.005
SPREAD = np.array([math.radians(2), 0.003, 0.002])
"""Of a search. Narrow: the pushes near the first guess depend least on what is only believed."""
SETTLE_S = 0.2
"""After the stroke, for the cubes to come to rest."""
_RUN_UP_M = 0.008
"""From the fingers to the first cube, however it is turned. More than the camera's error."""
_HEADING_SPAN_RAD = math.radians(12)
_OFFSET_SPAN_M = 0.005
"""From the middle of the face that is pushed. Further aside, a finger could miss the cube."""
_STROKE_SPAN_M = 0.025
_IN_LINE, _WELL_IN_LINE = 0.27, 0.1
"""Of the first cube's edge."""
_NUDGE_GAP_M = 0.008


class PlanningError(Exception):
    """A planner refuses a problem. The message says why, and what to do about it."""


class Push(NamedTuple):
    """One straight stroke, from rest to rest."""

    heading_rad: float
    """In the cell's frame."""
    offset_m: float
    """Of the stroke's line, to the left of the first cube's middle."""
    stroke_m: float

    @property
    def ahead(self) -> Array:
        return yaw_rotation(self.heading_rad)[:, 0]


@dataclass(frozen=True, eq=False)
class Finger:
    """An upright box in the pusher's frame, along its axes."""

    middle_m: Array
    size_m: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class PushProblem:
    first: Item
    """The cube that the fingers push."""
    struck: Item
    target_m: Array
    """x and y at which the struck cube's middle is to stop."""
    masses_kg: tuple[float, float]
    """Of the first cube and of the struck one."""
    table_height_m: float
    table_friction: float
    finger_friction: float
    cube_friction: float
    fingers: tuple[Finger, ...]
    speed_m_s: float
    acceleration_m_s2: float
    physics: Physics
    table_contact: Values | None = None
    """A contact calibration's best fit. If there is one, `table_friction` is its friction."""

    @property
    def standoff_m(self) -> float:
        """How far behind the first cube's middle every push starts."""
        return math.hypot(*self.first.size_m[:2]) / 2 + _RUN_UP_M

    @property
    def first_guess(self) -> Push:
        """As if both cubes squared up to the fingers, and then went straight on with them."""
        first_m, struck_m = self.first.pose.position_m[:2], self.struck.pose.position_m[:2]
        heading = heading_rad(self.target_m - struck_m)
        ahead_m, left_m = (self.target_m - first_m) @ yaw_rotation(heading)[:2, :2]
        train_m = self.first.size_m[0] + self.struck.size_m[0] / 2
        face_m = self.face_offset_m(heading)
        # Towards the middle of the load, so that the first cube is not levered off the fingers.
        aside_m = np.clip((left_m - face_m) / 4, -_OFFSET_SPAN_M / 2, _OFFSET_SPAN_M / 2)
        return Push(heading, face_m + float(aside_m), float(self.standoff_m + ahead_m - train_m))

    @property
    def bounds(self) -> tuple[Push, Push]:
        """The least and the greatest of each number."""
        heading, _, stroke_m = self.first_guess
        shortest_m = max(stroke_m - _STROKE_SPAN_M, _RUN_UP_M / 2)
        least_rad, most_rad = heading - _HEADING_SPAN_RAD, heading + _HEADING_SPAN_RAD
        faces_m = [self.face_offset_m(each) for each in (least_rad, heading, most_rad)]
        return (
            Push(least_rad, min(faces_m) - _OFFSET_SPAN_M, shortest_m),
            Push(most_rad, max(faces_m) + _OFFSET_SPAN_M, stroke_m + _STROKE_SPAN_M),
        )

    def nudge(self, *, fussy: bool = False) -> Push | None:
        """Of the first cube alone, from its side, if the struck one would roll off its face."""
        heading, edge_m = self.first_guess.heading_rad, float(self.first.size_m[0])
        apart_m = self.struck.pose.position_m - self.first.pose.position_m
        ahead_m, left_m, _ = (apart_m @ yaw_rotation(heading)).tolist()
        left_m += _face_offset_m(self.struck, heading) / 2
        gap_m = ahead_m - _half_depth_m(self.first, heading) - _half_depth_m(self.struck, heading)
        in_line_m = (_WELL_IN_LINE if fussy else _IN_LINE) * edge_m
        if abs(left_m - self.face_offset_m(heading)) < in_line_m or gap_m < _NUDGE_GAP_M:
            return None
        side = heading + math.copysign(math.pi / 2, left_m)
        return Push(side, self.face_offset_m(side), self.standoff_m - edge_m / 2 + abs(left_m))

    def face_offset_m(self, heading: float) -> float:
        """Of the line through the middle of the face that is pushed.

        Far from it, a corner of the cube slips between the fingers, and it never squares up.
        """
        return _face_offset_m(self.first, heading)

    def start(self, push: Push) -> Pose:
        """The pusher's frame in the cell's. It moves along its own x, and does not turn."""
        under_m = np.append(self.first.pose.position_m[:2], self.table_height_m)
        turn = yaw_rotation(push.heading_rad)
        return Pose(under_m + turn @ [-self.standoff_m, push.offset_m, 0.0], turn)

    def duration_s(self, push: Push) -> float:
        top_m_s = self._top_speed_m_s(push)
        return push.stroke_m / top_m_s + top_m_s / self.acceleration_m_s2

    def travel_m(self, push: Push, times_s: Array) -> Array:
        """How far the pusher has come, by a trapezoid of speed. The arm rounds its corners."""
        top_m_s = self._top_speed_m_s(push)
        ramp_s, braking_s = top_m_s / self.acceleration_m_s2, push.stroke_m / top_m_s

        def ramp_m(from_s: float) -> Array:
            return self.acceleration_m_s2 / 2 * np.maximum(times_s - from_s, 0.0) ** 2

        return ramp_m(0.0) - ramp_m(ramp_s) - ramp_m(braking_s) + ramp_m(braking_s + ramp_s)

    def _top_speed_m_s(self, push: Push) -> float:
        return min(self.speed_m_s, math.sqrt(push.stroke_m * self.acceleration_m_s2))


def _face_offset_m(cube: Item, heading: float) -> float:
    turn_rad = wrap_rad(4 * (heading_rad(cube.pose.rotation[:, 0]) - heading)) / 4
    return -float(cube.size_m[0]) / 2 * math.sin(turn_rad)


def _half_depth_m(cube: Item, heading: float) -> float:
    return float(np.abs(yaw_rotation(heading)[:, 0] @ cube.pose.rotation) @ cube.size_m) / 2


@dataclass(frozen=True, eq=False)
class Plan:
    push: Push
    stop_m: Array
    """x and y at which the planner's own model has the struck cube stop."""
    miss_m: float
    """From there to the target."""
    iterations: int
    """Updates of the first guess: 0 if that was good enough."""
    rollouts: int


PushPlanner: TypeAlias = Callable[[PushProblem], Generator[None, None, Plan]]
"""It yields after each bounded piece of work, and reads no clock, so that a trial repeats.

It may raise a PlanningError, when it is called or at any piece.
"""
