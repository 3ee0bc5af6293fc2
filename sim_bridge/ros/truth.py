"""The plant's truth, to and from its message."""

import numpy as np
from twinloop.msg import PlantTruth

from sim_bridge.plant.truth import Truth
from twinloop_io.ros.basic import (
    header,
    points_from_msg,
    points_to_msg,
    pose_from_msg,
    pose_to_msg,
)
from twinloop_io.ros.layout import item_from_msg, item_to_msg
from twinloop_io.ros.signals import doubles

_PLAIN = (
    *("seed", "scene_s", "physics_healthy", "eyelet_radius_m", "robot_touches_rope"),
    *("peak_tension_n", "anchor_pull_n", "item_on_table", "item_pinched", "item_clearance_m"),
    *("struck_on_table", "struck_clearance_m", "robot_touched_struck", "fault_struck"),
)


def truth_to_msg(truth: Truth, now_s: float, frame: str) -> PlantTruth:
    return PlantTruth(
        header=header(now_s, frame),
        rope_points=points_to_msg(truth.rope_points_m),
        eyelet_center_m=np.array(truth.eyelet_center_m),
        eyelet_axis=np.array(truth.eyelet_axis),
        qpos=doubles(truth.qpos),
        tool_position_m=np.array(truth.tool_position_m),
        clips=[pose_to_msg(clip) for clip in truth.clips],
        item=[item_to_msg(truth.item)] if truth.item else [],
        struck=[item_to_msg(truth.struck)] if truth.struck else [],
        **{name: getattr(truth, name) for name in _PLAIN},
    )


def truth_from_msg(message: PlantTruth) -> Truth:
    return Truth(
        rope_points_m=points_from_msg(message.rope_points),
        eyelet_center_m=np.array(message.eyelet_center_m),
        eyelet_axis=np.array(message.eyelet_axis),
        qpos=np.array(message.qpos),
        tool_position_m=np.array(message.tool_position_m),
        clips=tuple(map(pose_from_msg, message.clips)),
        item=next(map(item_from_msg, message.item), None),
        struck=next(map(item_from_msg, message.struck), None),
        **{name: getattr(message, name) for name in _PLAIN},
    )
