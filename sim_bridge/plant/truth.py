"""The plant's true state, for the trial judge and for tests only."""

import math
from dataclasses import dataclass, field

import mujoco
import numpy as np

from sim_bridge.world.cell import World
from sim_bridge.world.item import ItemBody
from twinloop_types.geometry import Array, Pose
from twinloop_types.layout import Item

_FAR_M = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Truth:
    seed: int
    scene_s: float
    """Simulated time since the scene was staged."""
    rope_points_m: Array
    """Empty if the scene has no rope."""
    eyelet_center_m: Array
    eyelet_axis: Array
    eyelet_radius_m: float
    robot_touches_rope: bool
    peak_tension_n: float
    """The greatest since the scene was staged."""
    physics_healthy: bool
    qpos: Array
    """The whole configuration, from which a picture can be drawn."""
    tool_position_m: Array = field(default_factory=lambda: np.full(3, math.nan))
    anchor_pull_n: float = math.nan
    clips: tuple[Pose, ...] = ()
    item: Item | None = None
    item_on_table: bool = False
    item_pinched: bool = False
    """Both pads press on it, and nothing else of the robot touches it."""
    item_clearance_m: float = math.nan
    """From the robot, up to 0.1 m."""
    struck: Item | None = None
    """A second item, which only the first may move."""
    struck_on_table: bool = False
    struck_clearance_m: float = math.nan
    robot_touched_struck: bool = False
    """At any time since the scene was staged."""
    fault_struck: bool = False
    """The injected fault has begun to act. Most wait for a moment that a trial may never reach."""


def clearance_m(world: World, item: ItemBody | None) -> float:
    if item is None:
        return math.nan
    model, data = world.model, world.data
    own, robots = np.flatnonzero(item.owns_geom), np.flatnonzero(world.robot.owns_geom)
    apart_m = np.linalg.norm(data.geom_xpos[own, None] - data.geom_xpos[robots], axis=2)
    least_m = apart_m - model.geom_rbound[own, None] - model.geom_rbound[robots]
    nearest_m = _FAR_M
    for pair in np.argsort(least_m, axis=None):
        first, second = divmod(pair, len(robots))
        if not least_m[first, second] < nearest_m or nearest_m <= 0:
            break
        distance_m = mujoco.mj_geomDistance(model, data, own[first], robots[second], _FAR_M, None)
        nearest_m = min(nearest_m, distance_m)
    return max(nearest_m, 0.0)
