"""The plant's true state, for the trial judge and for tests only."""

from dataclasses import dataclass

import mujoco
import numpy as np

from sim_bridge.world.cell import World
from twinloop_types.geometry import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Truth:
    seed: int
    scene_s: float
    """Simulated time since the scene was staged."""
    rope_points_m: Array
    eyelet_center_m: Array
    eyelet_axis: Array
    eyelet_radius_m: float
    robot_touches_rope: bool
    peak_tension_n: float
    """The greatest since the scene was staged."""
    physics_healthy: bool
    qpos: Array
    """The whole configuration, from which a picture can be drawn."""


def rope_tension_n(world: World) -> float:
    """The greatest pull along the rope, outside the stretch that the pads squeeze."""
    rope = world.rope
    # cfrc_int is the parent's force on each segment. Only a force sensor keeps it up to date.
    if mujoco.mjtSensor.mjSENS_FORCE.value not in world.model.sensor_type:
        mujoco.mj_rnePostConstraint(world.model, world.data)
    tensions_n = -np.einsum("ij,ij->i", world.data.cfrc_int[rope.bodies, 3:], rope.directions())
    others, segments = world.geoms_on_rope()
    squeezed = segments[world.robot.owns_geom[others]]
    if len(squeezed):
        tensions_n[squeezed.min() + 1 : squeezed.max() + 1] = 0
    return float(tensions_n.max())
