"""A seen rope: its ends, and where it crosses a fixture's plane."""

from dataclasses import dataclass

import numpy as np

from skill_executor.context import Context
from twinloop_types import polyline
from twinloop_types.estimates import REGION_95_SIGMAS, Purchase, RopeEstimate
from twinloop_types.geometry import Array, Pose

_HIDDEN_TIP_M = 0.015
"""The ring may hide this much of a tip, which the rope's known length makes up for."""
_HAND_CLEAR_M = 0.025
"""From the middle of the open fingers."""


def not_let_go(context: Context, rope: RopeEstimate) -> str | None:
    """A rope that only leans on a finger, or hangs over one, is too light for the pads to feel."""
    if context.contact.purchase is not Purchase.NONE:
        return "the gripper has not let go"
    _, (apart_m,) = polyline.project(rope.points_m, context.twin.cell_from_tool.position_m[None])
    return "the hand is not clear of the rope" if apart_m < _HAND_CLEAR_M else None


def tip_first(rope: RopeEstimate, near_m: Array) -> Array | None:
    """The rope from whichever end is nearer to a point, or None if that end is not seen."""
    first_m, last_m = np.linalg.norm(rope.points_m[[0, -1]] - near_m, axis=1)
    order = 1 if first_m <= last_m else -1
    points_m, visible = rope.points_m[::order], rope.visible[::order]
    nearly = visible[polyline.arc_lengths_m(points_m) < _HIDDEN_TIP_M].any()
    length_known = REGION_95_SIGMAS * rope.size.length_sigma_m < _HIDDEN_TIP_M
    return points_m if visible[0] or (nearly and length_known) else None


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
    rope: RopeEstimate, cell_from_eyelet: Pose, radius_m: float, *, predicted: bool = False
) -> Passage | None:
    """Through the bore, if exactly once. A stretch that may lie beside the bore never counts."""
    inside = [
        each
        for each in passages(rope, cell_from_eyelet, predicted=predicted)
        if np.linalg.norm(each.place_m) + each.doubt_m < radius_m
    ]
    return inside[0] if len(inside) == 1 else None
