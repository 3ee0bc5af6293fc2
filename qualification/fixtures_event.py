"""A recording's `fixtures` event: the poses of a profile's equipment, by its sections' keys."""

from collections.abc import Callable, Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np

from hardware_profiles.schema.cell import EQUIPMENT
from sim_bridge.world.outlines import listed, pose_row
from twinloop_types.entities import ANCHOR
from twinloop_types.geometry import IDENTITY, Pose


def fixtures_event(pose_of: Callable[[str], Pose | None]) -> dict[str, Any]:
    event: dict[str, Any] = {}
    for key, kind in EQUIPMENT.items():
        if "{}" in kind.ENTITY:
            poses = takewhile(bool, (pose_of(kind.ENTITY.format(number)) for number in count(1)))
            event[key] = [pose_row(pose) for pose in poses if pose]
        elif kind.ENTITY:
            event[key] = pose_row(pose) if (pose := pose_of(kind.ENTITY)) else None
    anchor = pose_of(ANCHOR)
    return event | {"anchor_m": listed(anchor.position_m) if anchor else None}


def fixtures_in(event: Mapping[str, Any]) -> dict[str, Pose]:
    """By entity."""
    poses: dict[str, Pose] = {}
    for key, kind in EQUIPMENT.items():
        if kind.ENTITY and (given := event.get(key)):
            rows = given if "{}" in kind.ENTITY else [given]
            for number, row in enumerate(rows, 1):
                poses[kind.ENTITY.format(number)] = Pose.from_wxyz(row[:3], row[3:])
    if event.get("anchor_m"):
        poses[ANCHOR] = IDENTITY.shifted(np.array(event["anchor_m"]))
    return poses
