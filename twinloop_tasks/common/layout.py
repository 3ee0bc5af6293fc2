"""Where the eyelet, the clips and the anchor have been declared to be."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from hardware_profiles.schema import Cell
from skill_executor.context import Context, Wait
from twinloop_tasks.common.equipment import EYELET, Clips, Eyelet
from twinloop_types.entities import ANCHOR
from twinloop_types.estimates import PARTS, RECENT_S, Look
from twinloop_types.geometry import Array, Pose, yaw_rotation

_ALONG_SHARE = 0.72
_SEEN_HIGHER = "eyelet_higher_m"


@dataclass(frozen=True, eq=False)
class Layout:
    clips: tuple[Pose, ...] = ()
    """In the order of routing: on the table, x along the rope, z up."""
    anchor_m: Array | None = None

    @classmethod
    def of(cls, pose_of: Callable[[str], Pose | None]) -> "Layout":
        clips = (pose_of(Clips.ENTITY.format(number)) for number in count(1))
        anchor = pose_of(ANCHOR)
        return cls(
            tuple(filter(None, takewhile(bool, clips))), anchor.position_m if anchor else None
        )


def work_frame(cell: Cell) -> Pose:
    """What the shipped scenes are laid out by: the eyelet, or else where one would stand."""
    if eyelet := Eyelet.maybe(cell):
        return eyelet.pose
    spans_m, position_m = np.array([cell.work_x_m, cell.work_y_m]), cell.middle_m
    longer = int(np.ptp(spans_m, axis=1).argmax())
    position_m[longer] = np.interp(_ALONG_SHARE, (0, 1), spans_m[longer])
    return Pose(position_m, yaw_rotation(longer * np.pi / 2))


def cell_from_eyelet(context: Context) -> Pose:
    """In a cell that has none, its work frame."""
    told = context.told.pose(EYELET) or work_frame(context.profile.cell)
    return told.shifted(np.array([0, 0, context.memory.get(_SEEN_HIGHER, 0.0)]))


def see_eyelet(context: Context) -> Wait[None]:
    """For the rest of the goal, takes it to be as high as it is seen from clear of it.

    The rope near it is already reported as if its told x and y were true.
    """
    told = context.told.pose(EYELET)
    seen = (yield from context.see(Look(PARTS, (EYELET,), age_s=RECENT_S))).seen
    if told and seen:
        context.memory[_SEEN_HIGHER] = float(seen[0].pose.position_m[2] - told.position_m[2])


def layout_of(context: Context) -> Layout:
    return Layout.of(context.told.pose)
