"""What perception would report of the true rope, without the cost of an image."""

import math

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.plant.scene import Scene
from twinloop_tasks.common.equipment import EYELET
from twinloop_types.geometry import Array

_FIT_M, _TIP_ALONG_M = 0.0005, 0.001
"""Standard deviations that the rope tracker adds to the camera's own noise."""


def seen_rope_m(
    profile: Profile, scene: Scene, rope_m: Array, random: np.random.Generator
) -> Array:
    """The camera is registered against the declared eyelet, and so inherits its error."""
    camera_m = scene.cell_from_camera.position_m
    range_m = math.dist(rope_m[0], camera_m)
    depth_m = random.normal(0, profile.camera.depth_noise_at_1m_m * range_m**2 / 2)
    seen_m = rope_m + depth_m * (rope_m[0] - camera_m) / range_m + random.normal(0, _FIT_M, 3)
    seen_m = seen_m + random.normal(0, _FIT_M / 2, rope_m.shape)
    edge_m = rope_m[0] - rope_m[1]
    seen_m[0] += random.normal(0, _TIP_ALONG_M) * edge_m / np.linalg.norm(edge_m)
    if EYELET not in scene.entities:
        return seen_m
    return (scene.told_pose(EYELET) @ scene.pose(EYELET).inverse()).apply(seen_m)
