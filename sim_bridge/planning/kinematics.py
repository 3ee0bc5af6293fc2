"""Forward and inverse kinematics of the profile's arm."""

import math

import mink
import mujoco
import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.world.robot import robot_spec
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose

_ITERATIONS = 25
_TOLERANCE = 2e-5
"""Metres and radians together."""
_MAX_STEP_RAD = 0.4
_NUDGES, _FINE, _NEAR_SINGULAR = 6, 2e-7, 1e-4 * np.eye(6)
_RIGID_N_M = 1e7
"""For the directions in which no joint gives."""


class Kinematics:
    def __init__(self, profile: Profile) -> None:
        model = robot_spec(profile).compile()
        self._site = profile.arm.tool_site
        self._qpos = [model.joint(name).qposadr[0] for name in profile.arm.names]
        self._dofs = [model.joint(name).dofadr[0] for name in profile.arm.names]
        self._stiffness = [model.actuator(name).gainprm[0] for name in profile.arm.names]
        self._ranges_rad = profile.arm.per_joint("range_rad").T
        self.turns = model.jnt_type[model.dof_jntid[self._dofs]] == mujoco.mjtJoint.mjJNT_HINGE
        """Of each joint: that it does not slide."""
        self._configuration = mink.Configuration(model)
        self._task = mink.FrameTask(self._site, "site", position_cost=1.0, orientation_cost=1.0)
        self._limits = [mink.ConfigurationLimit(model, min_distance_from_limits=0.02)]

    def forward(self, positions_rad: Array) -> Pose:
        self._set(positions_rad)
        site = self._configuration.data.site(self._site)
        return Pose(site.xpos.copy(), site.xmat.reshape(3, 3).copy())

    def compliance_m_n(self, positions_rad: Array) -> Array:
        """How far the servos let a force on the tool move it: 3 by 3, in the cell's frame."""
        origin = Pose(self.forward(positions_rad).position_m, np.eye(3))
        return self.compliance(positions_rad, origin)[:3, :3]

    def compliance(self, positions_rad: Array, frame: Pose) -> Array:
        """The same for a wrench, about a frame's origin and in its axes: 6 by 6."""
        levers = self.jacobian(positions_rad, frame)
        return (levers / self._stiffness) @ levers.T + np.eye(6) / _RIGID_N_M

    def jacobian(self, positions_rad: Array, frame: Pose) -> Array:
        """Of a frame that the tool carries, in its own axes."""
        self._set(positions_rad)
        return np.asarray(np.kron(np.eye(2), frame.rotation.T) @ self._jacobian(frame.position_m))

    def nudged(self, near_rad: Array, cell_from_tool: Pose) -> Array:
        """To a pose that is very near, and far more finely than `inverse`: a micron is a force."""
        positions_rad = near_rad
        for _ in range(_NUDGES):
            tool = self.forward(positions_rad)
            turn = cell_from_tool.rotation @ tool.rotation.T
            error = np.append(
                cell_from_tool.position_m - tool.position_m,
                (turn - turn.T)[[2, 0, 1], [1, 2, 0]] / 2,
            )
            if math.hypot(*error) < _FINE:
                if (
                    (self._ranges_rad[0] < positions_rad) & (positions_rad < self._ranges_rad[1])
                ).all():
                    return positions_rad
                break
            levers = self._jacobian(tool.position_m)
            step_rad = levers.T @ np.linalg.solve(levers @ levers.T + _NEAR_SINGULAR, error)
            positions_rad = positions_rad + step_rad
        message = "the tool is at the end of a joint's range, or too near a singular pose"
        raise FaultError(FaultCode.UNREACHABLE, message)

    def inverse(self, cell_from_tool: Pose, near_rad: Array) -> Array:
        if self._is_at(near_rad, cell_from_tool):
            return near_rad
        target = np.concatenate([cell_from_tool.quat_wxyz, cell_from_tool.position_m])
        self._task.set_target(mink.SE3(target))
        positions_rad = near_rad
        for _ in range(_ITERATIONS):
            self._set(positions_rad)
            if np.linalg.norm(self._task.compute_error(self._configuration)) < _TOLERANCE:
                return positions_rad
            try:
                step_rad = mink.solve_ik(
                    self._configuration, [self._task], 1.0, "daqp", 1e-6, limits=self._limits
                )[self._dofs]
            except mink.NoSolutionFound:
                break
            positions_rad = positions_rad + step_rad / max(1, abs(step_rad).max() / _MAX_STEP_RAD)
        place = np.array2string(cell_from_tool.position_m, precision=3)
        raise FaultError(FaultCode.UNREACHABLE, f"the tool cannot take that pose at {place} m")

    def _is_at(self, positions_rad: Array, cell_from_tool: Pose) -> bool:
        tool = self.forward(positions_rad)
        turn_rad = np.linalg.norm(tool.rotation - cell_from_tool.rotation) / np.sqrt(2)
        return (
            math.hypot(math.dist(tool.position_m, cell_from_tool.position_m), turn_rad) < _TOLERANCE
        )

    def _jacobian(self, point_m: Array) -> Array:
        """Of a point that the tool carries, in the pose that was last set."""
        model, data = self._configuration.model, self._configuration.data
        rows = np.zeros((6, model.nv))
        mujoco.mj_jac(model, data, rows[:3], rows[3:], point_m, model.site(self._site).bodyid[0])
        return rows[:, self._dofs]

    def _set(self, positions_rad: Array) -> None:
        qpos = self._configuration.model.qpos0.copy()
        qpos[self._qpos] = positions_rad
        self._configuration.update(qpos)
