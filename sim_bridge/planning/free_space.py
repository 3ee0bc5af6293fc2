"""How far the arm, and what it holds, is from all else in any pose."""

import copy
import math

import mujoco
import numpy as np

from hardware_profiles.bodies import geom_name
from sim_bridge.world.bodies import set_pairs_aside
from sim_bridge.world.cell import World
from sim_bridge.world.convex_boxes import make_convex
from twinloop_types.geometry import Array, Mask

SEEN_M = 0.03
"""No clearance is reported as more than this."""
_SELF_M = 0.002
"""Links pass close to each other by design, so this much between them counts as ample."""
_ARC_RAD, _ARC_SPARE = 0.4, 1.2
"""Speeds are taken from chords this long, and so a little more is allowed for."""
_DAMPING = 1e-4 * np.eye(6)
_STILL, _HELD = 1 << 20, 1 << 21
"""Bits of `contype`, so that MuJoCo tests only what moves."""


class FreeSpace:
    """For the fingers and the entities as they are now. It works on a copy of the world."""

    def __init__(self, world: World) -> None:
        self._model = model = copy.copy(world.model)
        self._data = data = mujoco.MjData(model)
        data.qpos[:] = world.data.qpos
        robot, self.checks = world.robot, 0
        self._joints, self._dofs, self._site = robot.qpos, robot.dofs, robot.tool_site
        held, tool_from_cell = world.held(), robot.cell_from_tool.inverse()
        self._held = [
            (data.joint(model.body_jntadr[body.id]).qpos, pose.position_m, pose.quat_wxyz)
            for body in held
            for pose in [tool_from_cell @ body.pose]
        ]
        self._tool_wxyz = np.zeros(4)
        is_held = np.any([0 * robot.owns_geom, *(body.owns_geom for body in held)], axis=0)
        in_hand = robot.in_hand
        self._sort_geoms(world, is_held, in_hand)
        self._moving = np.flatnonzero((robot.owns_geom | is_held) & (model.geom_contype > 0))
        self._radii_m = model.geom_rbound[self._moving] / math.sqrt(2)

    @property
    def tool_m(self) -> Array:
        """This and the next two are of the pose that was last asked about."""
        return np.asarray(self._data.site_xpos[self._site])

    @property
    def tool_rotation(self) -> Array:
        return np.asarray(self._data.site_xmat[self._site]).reshape(3, 3)

    @property
    def nearest(self) -> str:
        pair = self._data.contact.geom[np.nanargmin(self._clearances_m())]
        return " against ".join(geom_name(self._model, geom) for geom in pair)

    def sweep_m(self, start_rad: Array, way_rad: Array) -> float:
        """How far the fastest point would go along a line, if it kept up its greatest speed."""
        steps, data, frames = 1 + int(np.abs(way_rad).max() / _ARC_RAD), self._data, []
        for step in range(steps + 1):
            self._pose(start_rad + step / steps * way_rad)
            frames.append(np.concatenate([data.geom_xpos, data.geom_xmat], axis=1))
        squares = np.square(np.diff(np.array(frames)[:, self._moving], axis=0))
        shifts_m, turns = (
            np.sqrt(squares[..., :3].sum(axis=2)),
            np.sqrt(squares[..., 3:].sum(axis=2)),
        )
        return _ARC_SPARE * steps * float((shifts_m + turns * self._radii_m).max())

    def step_rad(self, shift_m: Array) -> Array:
        """From the pose that was last asked about: what shifts the tool a little, unturned."""
        model, data, jacobian = self._model, self._data, np.zeros((6, self._model.nv))
        mujoco.mj_comPos(model, data)
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], self._site)
        levers = jacobian[:, self._dofs]
        return levers.T @ np.linalg.solve(levers @ levers.T + _DAMPING, [*shift_m, 0, 0, 0])

    def clearance_m(self, positions_rad: Array | list[float]) -> float:
        self.checks += 1
        self._pose(positions_rad)
        mujoco.mj_collision(self._model, self._data)
        return min([SEEN_M, *self._clearances_m().tolist()]) if self._data.ncon else SEEN_M

    def _clearances_m(self) -> Array:
        contact = self._data.contact
        return np.asarray(contact.dist * self._scales[contact.geom1, contact.geom2])

    def _pose(self, positions_rad: Array | list[float]) -> None:
        model, data = self._model, self._data
        data.qpos[self._joints] = positions_rad
        mujoco.mj_kinematics(model, data)
        if self._held:
            mujoco.mju_mat2Quat(self._tool_wxyz, data.site_xmat[self._site])
            for qpos, place_m, wxyz in self._held:
                mujoco.mju_mulPose(qpos[:3], qpos[3:], self.tool_m, self._tool_wxyz, place_m, wxyz)
            mujoco.mj_kinematics(model, data)

    def _sort_geoms(self, world: World, is_held: Mask, in_hand: Mask) -> None:
        model, is_robot = self._model, world.robot.owns_geom
        solid = (model.geom_contype | model.geom_conaffinity) > 0
        mounted = is_robot & (model.body_weldid[model.geom_bodyid] == 0)
        still = ~(is_robot | is_held)
        # A loose thing that the robot touches already will not stay where it is.
        pairs, trees = world.data.contact.geom, model.body_rootid[model.geom_bodyid]
        touched = np.isin(trees, trees[pairs[is_robot[pairs][:, ::-1]]])
        solid &= ~(still & touched & (model.body_weldid[model.geom_bodyid] > 0))
        model.geom_contype[still], model.geom_conaffinity[still] = _STILL, 0
        model.geom_contype[is_held], model.geom_conaffinity[is_held] = _HELD, _STILL
        model.geom_conaffinity[is_robot & ~mounted] |= _STILL
        model.geom_conaffinity[is_robot & ~in_hand] |= _HELD
        model.geom_contype[~solid] = model.geom_conaffinity[~solid] = 0
        make_convex(model, solid & ~(still | mounted))
        model.geom_margin[:] = np.where(still, SEEN_M, _SELF_M) - _SELF_M / 2
        for per_body, per_geom, combine in (
            (model.body_contype, model.geom_contype, np.bitwise_or),
            (model.body_conaffinity, model.geom_conaffinity, np.bitwise_or),
            (model.body_margin, model.geom_margin, np.maximum),
        ):
            per_body[:] = 0
            combine.at(per_body, model.geom_bodyid, per_geom)
        set_pairs_aside(model, np.ones(model.ngeom, bool), True)
        model.pair_margin[is_held[model.pair_geom1] != is_held[model.pair_geom2]] = SEEN_M
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MULTICCD
        self._scales = np.where(still[:, None] | still, 1.0, SEEN_M / _SELF_M)
        self._scales[np.ix_(in_hand, in_hand)] = math.nan  # Python's `min` passes over it.
