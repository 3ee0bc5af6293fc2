"""The plant's true state, for the trial judge and for tests only."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np

from hardware_profiles.mounting import local_pose
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.tunnelling import Tunnelling
from sim_bridge.world.anchor import anchor_pull_n
from sim_bridge.world.bodies import Body
from sim_bridge.world.cell import TIMESTEP_S, World
from twinloop_types.entities import ROBOT, ROPE, TABLE
from twinloop_types.geometry import Array, Pose

_FAR_M = 0.1
_CONTACT_WINDOW_S = 0.02
_TENSION_SMOOTHING = 0.25
"""Per look: averages over about 40 ms, so that one impact is not taken for tension."""


@dataclass(frozen=True, eq=False, kw_only=True)
class EntityState:
    pose: Pose
    fixed: bool
    kind: str
    size_m: Array
    touching: frozenset[str] = frozenset()
    """`table`, `robot`, `rope` and entities. This and the rest are kept only for a loose one."""
    pinched: bool = False
    """Both pads press on it, and nothing else of the robot touches it."""
    clearance_m: float = math.nan
    """From the robot, up to 0.1 m."""
    handled: bool = False
    """The robot has touched it, at any time since the scene was staged."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Truth:
    seed: int
    plant: str
    """Its name."""
    scene_s: float
    """Simulated time since the scene was staged."""
    entities: Mapping[str, EntityState]
    cell_from_tool: Pose
    table: Pose
    """A frame on its surface, whose z is its normal."""
    peak_contact_n: float
    """Over any 20 ms so far, between the robot or what it holds and anything fixed."""
    rope_points_m: Array
    """Empty if the scene has no rope."""
    robot_touches_rope: bool
    peak_tension_n: float
    """The greatest since the scene was staged."""
    anchor_pull_n: float
    """NaN unless the rope is tied."""
    physics_healthy: bool
    qpos: Array
    """The whole configuration, from which a picture can be drawn."""
    fault_begun: bool = False
    """The injected fault has begun to act. Most wait for a moment that a trial may never reach."""

    def heights_m(self, points_m: Array) -> Array:
        """Above the table."""
        return (points_m - self.table.position_m) @ self.table.rotation[:, 2]


class TruthKeeper:
    """Watches every step of a world, for what no single instant shows."""

    def __init__(self, world: World, scene: Scene) -> None:
        self._world, self._scene, model = world, scene, world.model
        self._is_fixed = model.body_weldid[model.geom_bodyid] == 0
        self._is_rope = np.zeros(model.ngeom, bool)
        if world.maybe_rope:
            self._is_rope[world.rope.geoms] = True
        self._owners = np.where(self._is_rope, ROPE, np.where(world.robot.owns_geom, ROBOT, TABLE))
        self._owners = self._owners.astype(object)
        for name, body in world.bodies.items():
            self._owners[body.owns_geom] = name
        self._fixtures = {
            name: EntityState(pose=each.placed, fixed=True, kind=each.kind, size_m=each.size_m)
            for name, each in scene.entities.items()
            if each.fixed
        }
        self._table = local_pose(model.geom(TABLE))
        rope = world.maybe_rope
        self._tunnelling = rope and Tunnelling(scene.rope.segments, rope.segment_m)
        self._handled: set[str] = set()
        self._moved = world.robot.owns_geom
        steps = round(_CONTACT_WINDOW_S / TIMESTEP_S)
        self._contacts_n = deque([0.0] * steps, steps)
        self._peak_contact_n = self._tension_n = self._peak_tension_n = 0.0

    def step(self) -> None:
        world, pairs = self._world, self._world.data.contact.geom
        on_robot = pairs[world.robot.owns_geom[pairs][:, ::-1]]
        self._handled.update(self._owners[on_robot])
        self._contacts_n.append(self._contact_n(pairs) if len(on_robot) else 0.0)
        mean_n = sum(self._contacts_n) / len(self._contacts_n)
        self._peak_contact_n = max(self._peak_contact_n, mean_n)

    def look(self) -> None:
        """At 100 Hz: what is held, and the rope's tension and crossings."""
        world = self._world
        self._moved = world.robot.owns_geom | (self._is_rope & world.pinches_rope())
        for body in world.held():
            self._moved |= body.owns_geom
        tension_n = self._world.rope_tension_n() if self._world.maybe_rope else 0.0
        if self._tunnelling:
            self._tunnelling.watch(world.rope.points_m())
        self._tension_n += _TENSION_SMOOTHING * (tension_n - self._tension_n)
        self._peak_tension_n = max(self._peak_tension_n, self._tension_n)

    def truth(self, scene_s: float, *, fault_begun: bool) -> Truth:
        world, robot, rope = self._world, self._world.robot, self._world.maybe_rope
        return Truth(
            seed=self._scene.seed,
            plant=self._scene.plant.name,
            scene_s=scene_s,
            entities=self._fixtures | {body.entity.name: self._state(body) for body in world.loose},
            cell_from_tool=robot.cell_from_tool,
            table=self._table,
            peak_contact_n=self._peak_contact_n,
            rope_points_m=rope.points_m() if rope else np.empty((0, 3)),
            robot_touches_rope=bool(rope and robot.owns_geom[world.geoms_on_rope()[0]].any()),
            peak_tension_n=self._peak_tension_n,
            anchor_pull_n=anchor_pull_n(world.model, world.data) if self._scene.tie else math.nan,
            physics_healthy=world.healthy and not (self._tunnelling and self._tunnelling.happened),
            qpos=world.data.qpos.copy(),
            fault_begun=fault_begun,
        )

    def _state(self, body: Body) -> EntityState:
        robot, entity, geoms = self._world.robot, body.entity, self._world.geoms_on(body)
        fingers = set(geoms[robot.owns_geom[geoms]].tolist())
        return EntityState(
            pose=body.pose,
            fixed=False,
            kind=entity.kind,
            size_m=entity.size_m,
            touching=frozenset(self._owners[geoms]),
            pinched=bool(fingers) and fingers == set(robot.pads),
            clearance_m=_clearance_m(self._world, body),
            handled=entity.name in self._handled,
        )

    def _contact_n(self, pairs: np.ndarray) -> float:
        """The greatest net force on any one fixed thing."""
        model, data = self._world.model, self._world.data
        contacts, sides = np.nonzero(self._is_fixed[pairs] & self._moved[pairs][:, ::-1])
        if not len(contacts):
            return 0.0
        wrenches = np.empty((len(contacts), 6))
        for contact, wrench in zip(contacts.tolist(), wrenches, strict=True):
            mujoco.mj_contactForce(model, data, contact, wrench)
        frames = data.contact.frame[contacts].reshape(-1, 3, 3)
        forces_n = np.einsum("ni,nij,n->nj", wrenches[:, :3], frames, 2.0 * sides - 1)
        nets_n = np.zeros((model.nbody, 3))
        np.add.at(nets_n, model.geom_bodyid[pairs[contacts, sides]], forces_n)
        return math.sqrt((nets_n * nets_n).sum(axis=1).max())


def _clearance_m(world: World, body: Body) -> float:
    model, data = world.model, world.data
    own = np.setdiff1d(np.flatnonzero(body.owns_geom), body.hull)
    robots = np.flatnonzero(world.robot.owns_geom)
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
