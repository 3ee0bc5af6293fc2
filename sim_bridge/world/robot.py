"""The profile's robot as a MuJoCo model with position servos."""

import logging

import mujoco
import numpy as np

from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose

SERVO_LAG_S = 0.015
"""Damping over stiffness. It is the same for every joint, so the tool stays on its path."""
_FULL_EFFORT_RAD = 0.0033
_FULL_GRIP_RAD = 0.02


def robot_spec(profile: Profile) -> mujoco.MjSpec:
    # By default MuJoCo warns on standard output, and into a file in the working folder.
    mujoco.set_mju_user_warning(logging.getLogger("mujoco").warning)
    try:
        spec = mujoco.MjSpec.from_file(str(profile.model))
        spec.copy().compile()
    except ValueError as error:
        raise InputError(f"{profile.model}: MuJoCo cannot load it: {error}") from error
    _check_names(profile, spec)
    for body in spec.bodies[1:]:
        body.gravcomp = 1  # As an industrial arm's controller does.
    for joint in profile.arm.joints:
        spec.joint(joint.name).range = joint.range_rad
        _add_servo(spec, joint.name, joint.max_effort_nm, _FULL_EFFORT_RAD)
    # By virtual work, where the fingers close on a thin object.
    (before_rad, before_m), (closed_rad, closed_m) = profile.gripper.opening[-2:]
    grip_nm = profile.gripper.force_n * (before_m - closed_m) / (closed_rad - before_rad)
    _add_servo(spec, profile.gripper.joint, grip_nm, _FULL_GRIP_RAD)
    return spec


def _add_servo(spec: mujoco.MjSpec, joint: str, effort_nm: float, full_effort_rad: float) -> None:
    stiffness = effort_nm / full_effort_rad
    servo = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=stiffness, kv=stiffness * SERVO_LAG_S)
    servo.forcerange = [-effort_nm, effort_nm]


def _check_names(profile: Profile, spec: mujoco.MjSpec) -> None:
    wanted = {
        "joint": (spec.joints, [*profile.arm.names, profile.gripper.joint]),
        "site": (spec.sites, [profile.arm.tool_site, profile.wrist.site]),
        "geom": (spec.geoms, profile.gripper.pad_geoms),
    }
    for kind, (elements, names) in wanted.items():
        present = [element.name for element in elements if element.name]
        for name in names:
            if name not in present:
                raise InputError(
                    f"{profile.model}: no {kind} {name!r}, which profile {profile.name!r} names. "
                    f"Use one of: {', '.join(present)}."
                )


class Robot:
    """The robot's part of a compiled model."""

    def __init__(self, profile: Profile, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data = model, data
        names, gripper = profile.arm.names, profile.gripper
        self.qpos = np.array([model.joint(name).qposadr[0] for name in names])
        self.dofs = np.array([model.joint(name).dofadr[0] for name in names])
        self.pads = [model.geom(name).id for name in gripper.pad_geoms]
        self.tool_site = model.site(profile.arm.tool_site).id
        root = model.body_rootid[model.site_bodyid[self.tool_site]]
        self.owns_geom = model.body_rootid[model.geom_bodyid] == root
        self._servos = np.array([model.actuator(name).id for name in names])
        self._finger = model.joint(gripper.joint)
        self._finger_servo = model.actuator(gripper.joint).id
        self._finger_step_rad = gripper.speed_rad_s * model.opt.timestep

    @property
    def positions_rad(self) -> Array:
        return np.asarray(self._data.qpos[self.qpos])

    @property
    def velocities_rad_s(self) -> Array:
        return np.asarray(self._data.qvel[self.dofs])

    @property
    def finger_rad(self) -> float:
        return float(self._data.qpos[self._finger.qposadr[0]])

    @property
    def base_from_tool(self) -> Pose:
        site = self.tool_site
        return Pose(
            self._data.site_xpos[site].copy(), self._data.site_xmat[site].reshape(3, 3).copy()
        )

    def drive(self, positions_rad: Array, finger_rad: float) -> None:
        """Set the servos for one physics step. The fingers move at the profile's speed."""
        ctrl, step_rad = self._data.ctrl, self._finger_step_rad
        ctrl[self._servos] = positions_rad
        error_rad = finger_rad - ctrl[self._finger_servo]
        ctrl[self._finger_servo] += min(max(error_rad, -step_rad), step_rad)

    def place(self, positions_rad: Array, finger_rad: float) -> None:
        """Put the robot at rest in a pose. For setting a scene up or resynchronizing."""
        model, data = self._model, self._data
        data.qpos[self.qpos] = data.ctrl[self._servos] = positions_rad
        data.qpos[self._finger.qposadr[0]] = data.ctrl[self._finger_servo] = finger_rad
        coupled = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj2id == self._finger.id)
        for index in np.flatnonzero(coupled):
            follower = model.jnt_qposadr[model.eq_obj1id[index]]
            data.qpos[follower] = np.polyval(model.eq_data[index, 4::-1], finger_rad)
        data.qvel[self.dofs] = 0
        mujoco.mj_forward(model, data)
