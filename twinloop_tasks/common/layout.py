"""Where the eyelet, the clips and the anchor have been declared to be."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from hardware_profiles.schema import Cell
from skill_executor.context import Context, Wait
from twinloop_tasks.common.equipment import EYELET, Clips, Eyelet
from twinloop_types.entities import ANCHOR
from twinloop_types.estimates import PARTS, Look
from twinloop_types.geometry import Array, Pose, yaw_rotation

_ALONG_SHARE = 0.72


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
    return context.told.pose(EYELET) or work_frame(context.profile.cell)


def see_eyelet(context: Context) -> Wait[Pose]:
    """As it is told, but at the height at which it is seen. Call it with the hand clear of it.

    The rope near it is already reported as if its told x and y were true.
    """
    told = cell_from_eyelet(context)
    seen = (yield from context.see(Look(PARTS, (EYELET,)))).seen
    return told.shifted((seen[0].pose.position_m - told.position_m) * [0, 0, 1]) if seen else told


def layout_of(context: Context) -> Layout:
    return Layout.of(context.told.pose)
