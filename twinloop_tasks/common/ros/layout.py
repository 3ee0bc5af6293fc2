"""`twinloop/layout`, which declares every clip and the anchor at once."""

from itertools import zip_longest

import numpy as np
from twinloop import msg

from hardware_profiles.ros.told import Announcement
from hardware_profiles.schema import Cell
from twinloop_io.ros.basic import points_from_msg, pose_from_msg
from twinloop_tasks.common.equipment import Clips
from twinloop_types.entities import ANCHOR, Poses
from twinloop_types.geometry import IDENTITY


def _poses(message: msg.Layout, cell: Cell) -> Poses:
    most = clips.count if (clips := Clips.maybe(cell)) else 0
    anchors_m = points_from_msg(message.anchor)
    if len(message.clips) > most:
        raise ValueError(f"it has {len(message.clips)} clips, and cell.clips allows {most}")
    if len(anchors_m) and not cell.maybe_anchor:
        raise ValueError("it has an anchor, and the profile has no cell.anchor")
    if not np.isfinite(anchors_m).all():
        raise ValueError("the anchor needs a finite position")
    names = (Clips.ENTITY.format(number + 1) for number in range(most))
    poses = dict(zip_longest(names, map(pose_from_msg, message.clips)))
    return poses | {ANCHOR: next(map(IDENTITY.shifted, anchors_m), None)}


LAYOUT = Announcement("twinloop/layout", msg.Layout, _poses)
