"""Where the robot, or what it holds, is near something; and how each joint closes the gap."""

from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.bodies import geom_name
from hardware_profiles.mounting import follow_couplings
from hardware_profiles.schema import Profile
from sim_bridge.planning.free_space import FreeSpace
from sim_bridge.world.cell import World
from twinloop_types.geometry import Array

_ARM_M = 0.025


@dataclass(frozen=True, eq=False)
class Near:
    """A row for each pair of shapes."""

    gaps_m: Array
    normals: Array
    """The way in which the other shape would push ours."""
    levers_m: Array
    """How our point moves against the other, for each joint: pairs by 3 by joints."""
    geoms: NDArray[np.intp]
    """Ours, and the other."""

    @property
    def closing_m(self) -> Array:
        """For each joint's radian."""
        return np.asarray(-np.einsum("ni,nij->nj", self.normals, self.levers_m))


class Nearness(FreeSpace):
    def __init__(self, world: World, profile: Profile) -> None:
        super().__init__(world)
        model, self._world = self._model, world
        self.held = [body.entity.name for body in world.held()]
        self._arm = model.dof_jntid[self._dofs]
        self._turns = (model.jnt_type[self._arm] == mujoco.mjtJoint.mjJNT_HINGE)[:, None]
        carried = np.arange(model.nbody)[:, None] == model.jnt_bodyid[self._arm]
        for body in range(1, model.nbody):
            carried[body] |= carried[model.body_parentid[body]]
        carried[[body.id for body in world.held()]] = True
        self._carried = carried[model.geom_bodyid].astype(float)
        is_arm = world.robot.owns_geom & ~world.robot.in_hand
        model.geom_margin[is_arm] = _ARM_M  # It must see its own links in time to stop.
        np.maximum.at(model.body_margin, model.geom_bodyid, model.geom_margin)
        self._finger = profile.maybe_gripper and model.joint(profile.gripper.joint).qposadr[0]

    def follow_world(self) -> None:
        """Loose parts may have been pushed."""
        self._data.qpos[:] = self._world.data.qpos

    def set_fingers(self, position: float) -> None:
        if self._finger is not None:
            self._data.qpos[self._finger] = position
            follow_couplings(self._model, self._data)

    def at(self, positions_rad: Array) -> Near:
        self._pose(positions_rad)
        mujoco.mj_collision(self._model, data := self._data)
        contact, carried = data.contact, self._carried
        joints = carried[contact.geom].sum(axis=2)
        apart = np.flatnonzero(joints[:, 0] != joints[:, 1])
        is_first = (joints[:, 0] > joints[:, 1])[apart, None]
        geoms = np.where(is_first, contact.geom[apart], contact.geom[apart, ::-1])
        axes = data.xaxis[self._arm]
        arms_m = contact.pos[apart, None] - data.xanchor[self._arm]
        levers_m = np.where(self._turns, np.cross(axes, arms_m), axes)
        levers_m *= (carried[geoms[:, 0]] - carried[geoms[:, 1]])[..., None]
        normals = np.where(is_first, -1, 1) * contact.frame[apart, :3]
        return Near(contact.dist[apart], normals, levers_m.transpose(0, 2, 1), geoms)

    def named(self, geoms: NDArray[np.intp]) -> str:
        return " against ".join(geom_name(self._model, geom) for geom in geoms)
