"""Which of the twin's contacts are collisions."""

from collections.abc import Sequence

import mujoco
import numpy as np

from hardware_profiles.bodies import geom_name
from sim_bridge.world.bodies import Body
from sim_bridge.world.cell import World
from twinloop_types.geometry import Mask

_DEEPER_M = 0.0003
_SINKING_M = 0.003
"""A part is set down by touch, so its plan may end this far into what is to bear it."""
_PIVOT_RAD, _RIGID_M = 0.35, 0.03
"""And further at a long end that droops, since the part then pivots back between the pads."""
_UPRIGHT = 0.7
_CRUSH_M = 0.002


class Contacts:
    """For a world and for its copies."""

    def __init__(self, world: World) -> None:
        self._model = world.model
        geoms = np.arange(world.model.ngeom)
        self._is_rope = np.isin(geoms, geoms[world.rope.geoms])
        self._is_pad, self._is_robot = np.isin(geoms, world.robot.pads), world.robot.owns_geom
        self._is_part = world.is_loose
        self._is_loose = self._is_rope | self._is_part
        self._is_table = geoms == world.model.geom("table").id
        self._tool, self._allowed_m = world.robot.tool_site, 0.0

    def allow(self, data: mujoco.MjData) -> None:
        """The robot may back out of the contact that it starts in."""
        depth_m, _ = self.deepest(data, self._of_robot(data))
        self._allowed_m = depth_m and depth_m + _DEEPER_M

    def collision(self, data: mujoco.MjData) -> str | None:
        """Of the robot with something fixed, or with itself."""
        depth_m, what = self.deepest(data, self._of_robot(data))
        return what if depth_m > self._allowed_m else None

    def part_collision(self, data: mujoco.MjData, held: Sequence[Body]) -> tuple[float, str]:
        """The deepest that a loose part is in anything, but for what bears it or holds it."""
        pairs = data.contact.geom
        counts = self._is_part[pairs].any(axis=1) & ~self._is_rope[pairs].any(axis=1)
        is_held = np.isin(self._model.geom_bodyid[pairs], [body.id for body in held]).any(axis=1)
        by_robot = self._is_robot[pairs].any(axis=1)
        borne = ~by_robot & (abs(data.contact.frame[:, 2]) > _UPRIGHT)
        levers_m = np.linalg.norm((data.contact.pos - data.site_xpos[self._tool])[:, :2], axis=1)
        sinking_m = _SINKING_M + _PIVOT_RAD * np.maximum(levers_m - _RIGID_M, 0)
        counts &= (by_robot | is_held) & ~(borne & (data.contact.dist > -sinking_m))
        return self.deepest(data, counts & ~(is_held & self._is_pad[pairs].any(axis=1)))

    def push_collision(self, data: mujoco.MjData, pushed: Body, against: Body) -> str | None:
        """The two may touch the table and each other, and the robot may touch the first."""
        pairs = data.contact.geom
        two, robot = (pushed.owns_geom | against.owns_geom)[pairs], self._is_robot[pairs]
        meant = two.all(axis=1) | self._is_table[pairs].any(axis=1)
        meant |= robot.any(axis=1) & pushed.owns_geom[pairs].any(axis=1)
        involved = two.any(axis=1) | (robot.any(axis=1) & self._is_part[pairs].any(axis=1))
        return self.deepest(data, involved & ~meant)[1] or None

    def crushes_rope(self, data: mujoco.MjData) -> bool:
        """Whether a part of the robot is deep in the rope, from above."""
        pairs, contact = data.contact.geom, data.contact
        pressed = self._is_rope[pairs].any(axis=1) & self._is_robot[pairs].any(axis=1)
        return bool(
            (pressed & (contact.dist < -_CRUSH_M) & (abs(contact.frame[:, 2]) > _UPRIGHT)).any()
        )

    def pad_meets_loose(self, data: mujoco.MjData) -> bool:
        pairs = data.contact.geom
        loose = self._is_loose[pairs].any(axis=1)
        return bool((loose & self._is_pad[pairs].any(axis=1)).any())

    def _of_robot(self, data: mujoco.MjData) -> Mask:
        pairs = data.contact.geom
        loose = self._is_loose[pairs].any(axis=1)
        return ~(loose | self._is_pad[pairs].all(axis=1))

    def deepest(self, data: mujoco.MjData, counts: Mask) -> tuple[float, str]:
        if not counts.any():
            return 0.0, ""
        model = self._model
        deepest = np.flatnonzero(counts)[data.contact.dist[counts].argmin()]
        names = (geom_name(model, geom) for geom in data.contact.geom[deepest])
        return max(-float(data.contact.dist[deepest]), 1e-9), " against ".join(names)
