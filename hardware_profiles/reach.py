"""Where an arm can point its tool straight down, for choosing a home and checking a cell."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from hardware_profiles.collisions import touching
from hardware_profiles.mounting import follow_couplings
from hardware_profiles.schema import Profile
from twinloop_types.geometry import Array, Pose, yaw_rotation

_DOWN = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
_ITERATIONS, _MAX_STEP_RAD, _TOLERANCE, _DAMPING = 40, 0.4, 1e-4, 1e-4
_PULL, _PULLED_ITERATIONS = 0.3, 25
_MARGIN = 0.01
"""Of a joint's range."""


def pointing_down(point_m: Sequence[float] | Array, yaw_rad: float) -> Pose:
    """The tool, with its pads along this heading and closing across it."""
    return Pose(np.asarray(point_m, float), yaw_rotation(yaw_rad) @ _DOWN)


class Reach:
    """Damped least squares, which keeps to the arm's posture, as a straight move does."""

    def __init__(
        self,
        model: mujoco.MjModel,
        site: str,
        ranges_rad: Mapping[str, Sequence[float]],
        fingers: Mapping[str, float],
    ) -> None:
        self._model, self._data, self._site = model, mujoco.MjData(model), model.site(site).id
        joints = [model.joint(name).id for name in ranges_rad]
        self._qpos, self._dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self.turns = model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_HINGE
        low, high = np.transpose(list(ranges_rad.values()))
        self.low_rad, self.high_rad = low + _MARGIN * (high - low), high - _MARGIN * (high - low)
        for name, position in fingers.items():
            self._data.joint(name).qpos = position

    def tool(self, positions_rad: Array) -> Pose:
        data = self._data
        data.qpos[self._qpos] = positions_rad
        follow_couplings(self._model, data)
        mujoco.mj_kinematics(self._model, data)
        return Pose(
            data.site_xpos[self._site].copy(), data.site_xmat[self._site].reshape(3, 3).copy()
        )

    def joints_m(self, positions_rad: Array) -> Array:
        self.tool(positions_rad)
        return np.array(self._data.xanchor[self._model.dof_jntid[self._dofs]])

    def collides(self, positions_rad: Array) -> bool:
        self.tool(positions_rad)
        return bool(touching(self._model, self._data))

    def solve(self, goal: Pose, start_rad: Array, rest_rad: Array | None = None) -> Array | None:
        """A spare joint goes towards `rest_rad`, if that is given."""
        model, data = self._model, self._data
        positions_rad, jacobian = start_rad, np.zeros((6, model.nv))
        quat, turn_rad = np.zeros(4), np.zeros(3)
        pulled = 0 if rest_rad is None or len(start_rad) <= 6 else _PULLED_ITERATIONS
        for iteration in range(_ITERATIONS + pulled):
            tool = self.tool(positions_rad)
            mujoco.mju_mat2Quat(quat, (goal.rotation @ tool.rotation.T).ravel())
            mujoco.mju_quat2Vel(turn_rad, quat, 1)
            error = np.concatenate([goal.position_m - tool.position_m, turn_rad])
            if iteration >= pulled and error @ error < _TOLERANCE**2:
                return positions_rad
            mujoco.mj_comPos(model, data)
            mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], self._site)
            arm = jacobian[:, self._dofs]
            pull = np.zeros(len(start_rad))
            if rest_rad is not None and iteration < pulled:
                pull = _PULL * (rest_rad - positions_rad)
            step = pull + arm.T @ np.linalg.solve(
                arm @ arm.T + _DAMPING * np.eye(6), error - arm @ pull
            )
            step /= max(1, np.abs(step).max() / _MAX_STEP_RAD)
            positions_rad = np.clip(positions_rad + step, self.low_rad, self.high_rad)
        return None

    def can_go(self, start_rad: Array, goal: Pose) -> bool:
        end_rad = self.solve(goal, start_rad)
        return end_rad is not None and not self.collides(end_rad)


def arm_reach(profile: Profile, model: mujoco.MjModel) -> Reach:
    """With the fingers open."""
    ranges_rad = {joint.name: joint.range_rad for joint in profile.arm.joints}
    gripper = profile.maybe_gripper
    fingers = {gripper.joint: gripper.opening[0][0]} if gripper else {}
    return Reach(model, profile.arm.tool_site, ranges_rad, fingers)
