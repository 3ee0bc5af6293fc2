"""The plant's truth, to and from its message."""

import numpy as np
from twinloop import msg
from twinloop.msg import PlantTruth

from sim_bridge.plant.truth import EntityState, Truth
from twinloop_io.ros.basic import header, points_from_msg, points_to_msg, pose_from_msg, pose_to_msg
from twinloop_io.ros.signals import doubles
from twinloop_types.geometry import IDENTITY

_PLAIN = (
    *("seed", "scene_s", "physics_healthy", "robot_touches_rope", "fault_begun"),
    *("peak_contact_n", "peak_tension_n", "anchor_pull_n"),
)
_PLAIN_OF_ENTITY = ("fixed", "kind", "pinched", "clearance_m", "handled")


def truth_to_msg(truth: Truth, now_s: float, frame: str) -> PlantTruth:
    entities = [
        msg.EntityState(
            name=name,
            pose=pose_to_msg(state.pose),
            size_m=np.array(state.size_m, float),
            touching=sorted(state.touching),
            **{key: getattr(state, key) for key in _PLAIN_OF_ENTITY},
        )
        for name, state in truth.entities.items()
    ]
    return PlantTruth(
        header=header(now_s, frame),
        entities=entities,
        tool=pose_to_msg(truth.cell_from_tool if truth.physics_healthy else IDENTITY),
        rope_points=points_to_msg(truth.rope_points_m),
        qpos=doubles(truth.qpos),
        **{name: getattr(truth, name) for name in _PLAIN},
    )


def truth_from_msg(message: PlantTruth) -> Truth:
    entities = {
        each.name: EntityState(
            pose=pose_from_msg(each.pose),
            size_m=np.array(each.size_m),
            touching=frozenset(each.touching),
            **{key: getattr(each, key) for key in _PLAIN_OF_ENTITY},
        )
        for each in message.entities
    }
    return Truth(
        entities=entities,
        cell_from_tool=pose_from_msg(message.tool),
        rope_points_m=points_from_msg(message.rope_points),
        qpos=np.array(message.qpos),
        **{name: getattr(message, name) for name in _PLAIN},
    )
