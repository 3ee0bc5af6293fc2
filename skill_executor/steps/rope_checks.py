"""Where a seen rope crosses a fixture's plane, and the check `through`."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skill_executor import conditions
from skill_executor.context import Context, Wait
from skill_executor.steps.base import Check
from skill_executor.steps.motion import declared_pose
from twinloop_types import polyline
from twinloop_types.estimates import REGION_95_SIGMAS, RopeEstimate
from twinloop_types.geometry import Array, Pose

_CAMERA_M = 0.003
"""A registered camera is sure to this much."""


@dataclass(frozen=True, eq=False)
class Passage:
    points_m: Array
    """The rope, starting from the end that has come through."""
    through_m: float
    behind_m: float
    place_m: Array
    """In the fixture's frame."""
    doubt_m: float
    """Zero where the rope is seen."""


def passages(rope: RopeEstimate, cell_from_fixture: Pose, *, predicted: bool) -> list[Passage]:
    """Wherever the rope crosses the plane x = 0. Hidden ends count only if `predicted`."""
    seen = np.flatnonzero(rope.visible | predicted)
    if len(seen) < 2:
        return []
    span = slice(seen[0], seen[-1] + 1)
    points_m, doubts_m = (
        rope.points_m[span],
        (REGION_95_SIGMAS * rope.sigma_m * ~rope.visible)[span],
    )
    local_m = cell_from_fixture.inverse().apply(points_m)
    arcs_m, beyond = polyline.arc_lengths_m(points_m), local_m[:, 0] > 0
    found = []
    for index in np.flatnonzero(beyond[:-1] != beyond[1:]):
        start_m, end_m = local_m[index : index + 2]
        fraction = start_m[0] / (start_m[0] - end_m[0])
        before_m = float(arcs_m[index] + fraction * (arcs_m[index + 1] - arcs_m[index]))
        after_m = float(arcs_m[-1]) - before_m
        where = start_m + fraction * (end_m - start_m), float(doubts_m[index : index + 2].max())
        found.append(
            Passage(points_m, before_m, after_m, *where)
            if beyond[index]
            else Passage(points_m[::-1], after_m, before_m, *where)
        )
    return found


def find_passage(
    rope: RopeEstimate, cell_from_fixture: Pose, radius_m: float, *, predicted: bool = False
) -> Passage | None:
    """Through the bore, if exactly once. A stretch that may lie beside the bore never counts."""
    inside = [
        each
        for each in passages(rope, cell_from_fixture, predicted=predicted)
        if np.linalg.norm(each.place_m) + each.doubt_m < radius_m
    ]
    return inside[0] if len(inside) == 1 else None


class Through(Check, conditions.Through):
    """It must hold whatever the errors of the camera and of the frame's told pose."""

    NEEDS: ClassVar[tuple[str, ...]] = ("camera",)
    REFERENCES: ClassVar[tuple[str, ...]] = conditions.Through.REFERENCES
    ALSO: ClassVar[tuple[str, ...]] = conditions.Through.ALSO

    def objection(self, context: Context) -> Wait[str | None]:
        frame = declared_pose(context, self.frame)
        fixture = context.entities[self.frame.partition("/")[0]]
        told_m, told_rad = fixture.told_within or (0.0, 0.0)
        lever_m = math.dist(frame.position_m, fixture.placed.position_m)
        error_m = _CAMERA_M + told_m + told_rad * lever_m
        rope = yield from context.see_rope()
        possible = [
            each
            for each in passages(rope, frame, predicted=True)
            if np.linalg.norm(each.place_m) - each.doubt_m - error_m < self.radius_m
        ]
        if len(possible) > 1:
            return f"the rope may pass through {self.frame} {len(possible)} times"
        if not (passage := find_passage(rope, frame, self.radius_m - error_m)):
            return (
                f"the rope is not seen to pass within {self.radius_m * 1e3:g} mm of {self.frame}, "
                f"with {error_m * 1e3:.1f} mm to spare for errors"
            )
        # A rope's rounded end is seen beyond the end of its centreline.
        least_m = min(passage.through_m, passage.behind_m) - error_m - rope.size.diameter_m / 2
        if not least_m >= self.each_side_m:
            return f"only {max(least_m, 0) * 1e3:.0f} mm of rope is sure to be on one side"
        return None
