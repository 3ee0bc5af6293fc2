"""How far the robot, and what it holds, would be from each fixed thing."""

import math
from collections.abc import Collection
from typing import NamedTuple

import mujoco
import numpy as np

from sim_bridge.world.cell import World
from twinloop_types.entities import TABLE
from twinloop_types.geometry import Array, Mask, Pose, unit

REACH_M = 0.06
"""What is further off is left out."""
_UNDER = 0.7


class Clearance(NamedTuple):
    gap_m: float
    normal: Array
    """The way in which the fixed thing would push."""
    surface: str
    held: str
    """The entity that would touch it; empty for the robot itself."""


_FAR = Clearance(REACH_M, np.zeros(3), "", "")


def geoms_of(world: World, names: Collection[str]) -> Mask:
    """Of these entities, and of the table if it is named."""
    found = (np.arange(world.model.ngeom) == world.model.geom(TABLE).id) & (TABLE in names)
    for name in world.bodies.keys() & names:
        found |= world.bodies[name].owns_geom
    return np.asarray(found)


class Clearances:
    """For the fingers and the entities as they are now, and any pose of the arm."""

    def __init__(self, world: World, data: mujoco.MjData, but: Collection[str] = ()) -> None:
        """`data` is for it to write over. The surfaces in `but` are left out."""
        self._world, self._model, self._data = world, world.model, data
        model, robot, tool_from_cell = (
            world.model,
            world.robot,
            world.robot.cell_from_tool.inverse(),
        )
        data.qpos[:] = world.data.qpos
        self._held = [(body, tool_from_cell @ body.pose) for body in world.held()]
        solid = (model.geom_contype | model.geom_conaffinity) > 0
        is_fixed = model.body_weldid[model.geom_bodyid] == 0
        carried = np.any([robot.owns_geom, *(body.owns_geom for body, _ in self._held)], axis=0)
        self._moving = np.flatnonzero(solid & carried & ~is_fixed)
        self._fixed = np.flatnonzero(solid & is_fixed & ~robot.owns_geom & ~geoms_of(world, but))
        self._is_table = self._fixed == model.geom(TABLE).id
        self._names = {body.id: name for name, body in world.bodies.items()}
        self.queries = 0
        """Of the distance between two geoms, so far."""

    @property
    def tool_m(self) -> Array:
        """In the pose that was last asked about."""
        return np.array(self._data.site_xpos[self._world.robot.tool_site])

    def at(self, positions_rad: Array) -> dict[tuple[int, int, bool], Clearance]:
        """By the moving body and the fixed one, and whether that lies under it.

        A pocket's floor must not hide behind its nearer walls.
        """
        self._pose(positions_rad)
        model, data, moving, fixed = self._model, self._data, self._moving, self._fixed
        apart_m = data.geom_xpos[moving, None] - data.geom_xpos[fixed]
        least_m = np.where(self._is_table, apart_m[..., 2], np.linalg.norm(apart_m, axis=2))
        least_m -= model.geom_rbound[moving, None] + model.geom_rbound[fixed]
        rows, columns = np.nonzero(least_m < REACH_M)
        order, ends_m = least_m[rows, columns].argsort(), np.zeros(6)
        found: dict[tuple[int, int, bool], Clearance] = {}
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            own, other = moving[row], fixed[column]
            bodies = int(model.geom_bodyid[own]), int(model.geom_bodyid[other])
            nearest_m = [found.get((*bodies, under), _FAR).gap_m for under in (False, True)]
            if least_m[row, column] >= (nearest_m[1] if self._is_table[column] else max(nearest_m)):
                continue
            self.queries += 1
            gap_m = mujoco.mj_geomDistance(model, data, own, other, REACH_M, ends_m)
            if gap_m >= max(nearest_m):
                continue
            normal = unit(ends_m[:3] - ends_m[3:]) * math.copysign(1, gap_m)
            if gap_m < nearest_m[under := bool(normal[2] > _UNDER)]:
                names = self._names.get(bodies[1], TABLE), self._names.get(bodies[0], "")
                found[*bodies, under] = Clearance(gap_m, normal, *names)
        return found

    def over_table_m(self, positions_rad: Array) -> float:
        """Of the robot itself."""
        near = self.at(positions_rad).values()
        return min((e.gap_m for e in near if e.surface == TABLE and not e.held), default=REACH_M)

    def furthest_m(self, poses_rad: list[Array]) -> float:
        """The most that any point moves from one of these poses to the next."""
        places_m, axes = [], []
        for pose_rad in poses_rad:
            self._pose(pose_rad)
            places_m.append(self._data.geom_xpos[self._moving])
            axes.append(self._data.geom_xmat[self._moving])
        moves_m, turns = (
            np.linalg.norm(np.diff(each, axis=0), axis=2) for each in (places_m, axes)
        )
        return float((moves_m + turns / math.sqrt(2) * self._model.geom_rbound[self._moving]).max())

    def _pose(self, positions_rad: Array) -> None:
        model, data, robot = self._model, self._data, self._world.robot
        data.qpos[robot.qpos] = positions_rad
        mujoco.mj_kinematics(model, data)
        if self._held:
            tool = Pose(self.tool_m, data.site_xmat[robot.tool_site].reshape(3, 3))
            for body, tool_from_part in self._held:
                pose = tool @ tool_from_part
                data.joint(model.body_jntadr[body.id]).qpos = [*pose.position_m, *pose.quat_wxyz]
            mujoco.mj_kinematics(model, data)
