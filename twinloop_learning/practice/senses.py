"""What perception would report of the true rope, without the cost of an image."""

import math
from typing import NamedTuple, Self

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.plant.scene import Scene
from twinloop_types.geometry import IDENTITY, Array, Pose

_FIT_M, _TIP_ALONG_M = 0.0005, 0.001
"""Standard deviations that the rope tracker adds to the camera's own noise."""


class Viewpoint(NamedTuple):
    position_m: Array
    told_from_true: Pose = IDENTITY
    """A camera that is registered on a declared fixture inherits that declaration's error."""

    @classmethod
    def of(cls, profile: Profile, scene: Scene) -> Self:
        position_m, datum = scene.cell_from_camera.position_m, profile.cell.datum
        if not datum or datum not in scene.entities:
            return cls(position_m)
        return cls(position_m, scene.told_pose(datum) @ scene.pose(datum).inverse())


def seen_rope_m(
    profile: Profile, camera: Viewpoint, rope_m: Array, random: np.random.Generator
) -> Array:
    camera_m = camera.position_m
    range_m = math.dist(rope_m[0], camera_m)
    depth_m = random.normal(0, profile.camera.depth_noise_at_1m_m * range_m**2 / 2)
    seen_m = rope_m + depth_m * (rope_m[0] - camera_m) / range_m + random.normal(0, _FIT_M, 3)
    seen_m = seen_m + random.normal(0, _FIT_M / 2, rope_m.shape)
    edge_m = rope_m[0] - rope_m[1]
    seen_m[0] += random.normal(0, _TIP_ALONG_M) * edge_m / np.linalg.norm(edge_m)
    return camera.told_from_true.apply(seen_m)
