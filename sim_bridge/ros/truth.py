"""The plant's truth, to and from its message."""

import numpy as np
from twinloop.msg import PlantTruth

from sim_bridge.plant.truth import Truth
from twinloop_types.ros.basic import header, points_from_msg, points_to_msg
from twinloop_types.ros.signals import doubles


def truth_to_msg(truth: Truth, now_s: float, frame: str) -> PlantTruth:
    return PlantTruth(
        header=header(now_s, frame),
        seed=truth.seed,
        scene_s=truth.scene_s,
        rope_points=points_to_msg(truth.rope_points_m),
        eyelet_center_m=np.array(truth.eyelet_center_m),
        eyelet_axis=np.array(truth.eyelet_axis),
        eyelet_radius_m=truth.eyelet_radius_m,
        robot_touches_rope=truth.robot_touches_rope,
        peak_tension_n=truth.peak_tension_n,
        physics_healthy=truth.physics_healthy,
        qpos=doubles(truth.qpos),
    )


def truth_from_msg(message: PlantTruth) -> Truth:
    return Truth(
        seed=message.seed,
        scene_s=message.scene_s,
        rope_points_m=points_from_msg(message.rope_points),
        eyelet_center_m=np.array(message.eyelet_center_m),
        eyelet_axis=np.array(message.eyelet_axis),
        eyelet_radius_m=message.eyelet_radius_m,
        robot_touches_rope=message.robot_touches_rope,
        peak_tension_n=message.peak_tension_n,
        physics_healthy=message.physics_healthy,
        qpos=np.array(message.qpos),
    )
