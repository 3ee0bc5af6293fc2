"""The robot's shape for any values of the unknowns, and how its surface moves with them.

Two things cannot be measured, and are settled by definition. The first joint is where the model
has it, so it defines the base's frame. And the last link's length is part of the tool's.
"""

from dataclasses import dataclass

import mujoco
import numpy as np

from hardware_profiles.mounting import (
    body_pose,
    follow_couplings,
    last_link,
    link_of,
    local_pose,
    mounted_spec,
    pads_outwards,
)
from hardware_profiles.schema import Profile
from perception_bridge.hand_eye.transforms import carried
from perception_bridge.objects.poses import moved
from sim_bridge.world.raycast import cast_rays
from twinloop_runtime.survey import unknowns
from twinloop_runtime.survey.unknowns import GAP, TOOL_LENGTH
from twinloop_types.geometry import IDENTITY, Array, Mask, Pose, unit

_ZERO_SIGMA_RAD, _ASKEW_SIGMA_RAD, _PLAY_SIGMA_RAD = 0.003, 0.0001, 0.0004
_LENGTH_SIGMA_M, _ASIDE_SIGMA_M = 0.0005, 0.00005
_FAR_M = 5.0


@dataclass(frozen=True, eq=False)
class Posture:
    joints_rad: Array
    gap_m: float
    ways: Array
    """From -1 to 1: the way in which each joint last took up its backlash."""


class ArmModel:
    def __init__(self, profile: Profile) -> None:
        spec = mounted_spec(profile)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        self._model = model = spec.compile()
        self._data = data = mujoco.MjData(model)
        self._gripper, self._site = profile.maybe_gripper, data.site(profile.arm.tool_site)
        self._joints = joints = [model.joint(name).id for name in profile.arm.names]
        self._bodies, self._qpos = model.jnt_bodyid[joints], model.jnt_qposadr[joints]
        self._declared = [local_pose(model.body(body)) for body in self._bodies]
        self._table = int(np.flatnonzero(model.geom_bodyid == 0)[-1])
        self._last = last = last_link(profile, model)
        self._hand = np.flatnonzero(model.body_parentid == last)
        self.hand_kg = float(model.body_subtreemass[self._hand].sum())
        self._hand_m, self._geoms_m = model.body_pos[self._hand], model.geom_pos.copy()
        mujoco.mj_kinematics(model, data)
        self._along = data.xmat[last].reshape(3, 3).T @ self._site.xmat[2::3]
        self._outwards = np.zeros((model.ngeom, 3))
        for name, way in (pads_outwards(profile, model) if self._gripper else {}).items():
            self._outwards[model.geom(name).id] = way / 2
        model.geom_sameframe[:] = 0
        self._carries = np.eye(model.nbody, dtype=bool)
        for body in range(1, model.nbody):
            self._carries[body] |= self._carries[model.body_parentid[body]]
        moves = self._carries[model.geom_bodyid][:, self._bodies]
        self._of_hand = self._carries[model.geom_bodyid][:, self._hand].any(axis=1)
        self.link_of_geom = moves.sum(axis=1)
        self._solid = np.flatnonzero(
            moves[:, -1] & (model.geom_contype | model.geom_conaffinity > 0)
        )
        model.geom_group[:] = model.geom_bodyid == 0
        self._axes = np.zeros((len(joints), 6))
        """Of each joint's own motion, among its link's six unknowns."""
        for axis, joint in zip(self._axes, joints, strict=True):
            turns = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE
            axis[np.s_[3:] if turns else np.s_[:3]] = model.jnt_axis[joint]
        self._ways: Array = np.zeros(len(joints))
        self._frames: list[Pose] = []

    def prior_covariance(self) -> Array:
        covariance = unknowns.prior_covariance(len(self._joints))
        for number, (body, pose) in enumerate(zip(self._bodies, self._declared, strict=True)):
            covariance[unknowns.play(number), unknowns.play(number)] = _PLAY_SIGMA_RAD**2
            if not (number and self._model.body(body).name):  # A profile places bodies by name.
                continue
            along = unit(pose.position_m @ pose.rotation)
            if body == self._last:
                along -= self._along * (along @ self._along)
            main = [_LENGTH_SIGMA_M * np.r_[along, 0, 0, 0], _ZERO_SIGMA_RAD * self._axes[number]]
            rest = np.diag(np.repeat([_ASIDE_SIGMA_M, _ASKEW_SIGMA_RAD], 3) ** 2)
            covariance[unknowns.link(number), unknowns.link(number)] = (
                rest + np.transpose(main) @ main
            )
        if not self._gripper:
            covariance[GAP, GAP] = 0
        return covariance

    def zero_rows(self) -> Array:
        """By joint: what makes its zero's error of the unknowns."""
        rows = np.zeros((len(self._joints), unknowns.count(len(self._joints))))
        for number, axis in enumerate(self._axes):
            rows[number, unknowns.link(number)] = axis
        return rows

    def link_poses(self, values: Array) -> dict[str, Pose]:
        """As arm.link_poses has them."""
        named = [(self._model.body(body).name, at) for at, body in enumerate(self._bodies) if at]
        return {name: self._link_pose(values, number) for name, number in named if name}

    def place(self, values: Array, posture: Posture) -> None:
        model, data, numbers = self._model, self._data, range(len(self._joints))
        poses = [self._link_pose(values, number) for number in numbers]
        model.body_pos[self._bodies] = [each.position_m for each in poses]
        model.body_quat[self._bodies] = [each.quat_wxyz for each in poses]
        model.body_pos[self._hand] = self._hand_m + values[TOOL_LENGTH] * self._along
        model.geom_pos[:] = self._geoms_m + values[GAP] * self._outwards
        plays_rad = values[[*map(unknowns.play, numbers)]]
        data.qpos[self._qpos], self._ways = (
            posture.joints_rad - plays_rad * posture.ways,
            posture.ways,
        )
        if self._gripper:
            data.joint(self._gripper.joint).qpos = self._gripper.position(posture.gap_m)
        follow_couplings(model, data)
        mujoco.mj_kinematics(model, data)
        parents = data.xmat[model.body_parentid[self._bodies]].reshape(-1, 3, 3)
        self._frames = [
            Pose(data.xanchor[joint].copy(), parent @ pose.rotation)
            for joint, parent, pose in zip(self._joints, parents, poses, strict=True)
        ]

    def link(self, name: str) -> tuple[Pose, Array]:
        """A body's or a site's pose as last placed, and its small motion for each unknown."""
        body, body_from_link = link_of(self._model, name)
        pose = body_pose(self._data, body) @ body_from_link
        moves = np.zeros((6, unknowns.count(len(self._joints))))
        for number in np.flatnonzero(self._carries[body, self._bodies]).tolist():
            frame = self._frames[number]
            own = carried(frame.rotation, (pose.position_m - frame.position_m)[None])[0]
            moves[:, unknowns.link(number)] = own
            moves[:, unknowns.play(number)] = -self._ways[number] * own @ self._axes[number]
        return pose, moves

    def on_last_link(self, name: str) -> bool:
        """Whether a body or a site is rigid on it."""
        return bool(self._model.body_weldid[link_of(self._model, name)[0]] == self._last)

    def near(self, points_m: Array, margin_m: float) -> tuple[Mask, Mask]:
        """Which may be within that of the robot, and which of its hand."""
        own = np.flatnonzero(self._model.geom_bodyid > 0)
        centres_m = self._data.geom_xpos[own]
        squares_m2 = np.vecdot(points_m, points_m)[:, None] - 2 * points_m @ centres_m.T
        near = squares_m2 < (self._model.geom_rbound[own] + margin_m) ** 2 - np.vecdot(
            centres_m, centres_m
        )
        return near.any(axis=1), near[:, self._of_hand[own]].any(axis=1)

    def cast(self, origin_m: Array, rays: Array) -> tuple[np.ndarray, Array, Array]:
        """The geom that each ray meets, or -1; how many rays' lengths away; and its normal."""
        lengths = np.linalg.norm(rays, axis=1)
        geoms, ranges_m, normals = cast_rays(
            self._model, self._data, origin_m, rays / lengths[:, None], 0
        )
        return geoms, ranges_m / lengths, normals

    def lowest(self, table: Pose) -> tuple[float, Array, int]:
        """The hand's height over a plane, and the point and the geom that are lowest."""
        model, data, ends_m = self._model, self._data, np.zeros((len(self._solid), 6))
        data.geom_xpos[self._table], data.geom_xmat[self._table] = (
            table.position_m,
            table.rotation.flat,
        )
        heights_m = [
            mujoco.mj_geomDistance(model, data, geom, self._table, _FAR_M, each_m)
            for geom, each_m in zip(self._solid, ends_m, strict=True)
        ]
        least = int(np.argmin(heights_m))
        return heights_m[least], ends_m[least, :3], self._solid[least]

    def rows(self, points_m: Array, normals: Array, geoms: np.ndarray) -> Array:
        """How far each point of a geom moves along its normal, for each unknown."""
        rows, bodies = (
            np.zeros((len(geoms), unknowns.count(len(self._joints)))),
            self._model.geom_bodyid[geoms],
        )
        for number, frame in enumerate(self._frames):
            levers = np.cross(points_m - frame.position_m, normals)
            moves = np.c_[normals @ frame.rotation, levers @ frame.rotation]
            moves *= self._carries[bodies, self._bodies[number], None]
            rows[:, unknowns.link(number)] = moves
            rows[:, unknowns.play(number)] = -self._ways[number] * moves @ self._axes[number]
        axes = self._data.xmat.reshape(-1, 3, 3)
        rows[:, TOOL_LENGTH] = normals @ (axes[self._last] @ self._along) * self._of_hand[geoms]
        rows[:, GAP] = np.einsum("ni,nij,nj->n", normals, axes[bodies], self._outwards[geoms])
        return rows

    def _link_pose(self, values: Array, number: int) -> Pose:
        anchor = IDENTITY.shifted(self._model.jnt_pos[self._joints[number]])
        return (
            self._declared[number] @ moved(anchor, values[unknowns.link(number)]) @ anchor.inverse()
        )
