"""The profile's robot as a MuJoCo model with position servos."""

import math

import mujoco
import numpy as np

from hardware_profiles.mounting import follow_couplings, last_link, mounted_spec
from hardware_profiles.schema import Profile
from sim_bridge.world.health import overflow_as_warning
from twinloop_types.geometry import Array, Mask, Pose

SERVO_LAG_S = 0.015
"""Damping over stiffness. It is the same for every joint, so the tool stays on its path."""
_FULL_EFFORT_RAD = 0.0033
_LOCKED_NM = 100.0
_FULL_GRIP_SHARE = 0.025
"""Of the stroke."""


def robot_spec(profile: Profile) -> mujoco.MjSpec:
    spec = mounted_spec(profile)
    for body in spec.bodies[1:]:
        body.gravcomp = 1  # As an industrial arm's controller does.
    for joint in profile.arm.joints:
        modelled = spec.joint(joint.name)
        in_degrees = spec.compiler.degree and modelled.type == mujoco.mjtJoint.mjJNT_HINGE
        modelled.range = np.degrees(joint.range_rad) if in_degrees else joint.range_rad
        modelled.limited = mujoco.mjtLimited.mjLIMITED_TRUE
        _add_servo(spec, joint.name, joint.max_effort_nm, _FULL_EFFORT_RAD)
    if gripper := profile.maybe_gripper:
        # By virtual work, where the fingers close on a thin object.
        (before, before_m), (closed, closed_m) = gripper.opening[-2:]
        effort = gripper.force_n * (before_m - closed_m) / abs(closed - before)
        _add_servo(spec, gripper.joint, effort, _FULL_GRIP_SHARE * gripper.stroke)
    else:  # Fingers that nothing drives would otherwise swing with every motion.
        for each in (each for each in spec.joints if each.name not in profile.arm.names):
            each.frictionloss = _LOCKED_NM
    return spec


def _add_servo(spec: mujoco.MjSpec, joint: str, effort: float, full_effort_error: float) -> None:
    stiffness = effort / full_effort_error
    servo = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=stiffness, kv=stiffness * SERVO_LAG_S)
    servo.forcerange = [-effort, effort]


class Robot:
    """The robot's part of a compiled model."""

    def __init__(self, profile: Profile, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data = model, data
        names, gripper = profile.arm.names, profile.maybe_gripper
        self.qpos = np.array([model.joint(name).qposadr[0] for name in names])
        self.dofs = np.array([model.joint(name).dofadr[0] for name in names])
        self.pads = [model.geom(name).id for name in gripper.pad_geoms] if gripper else []
        self.tool_site = model.site(profile.arm.tool_site).id
        self.root = int(model.body_rootid[model.site_bodyid[self.tool_site]])
        self.owns_geom = model.body_rootid[model.geom_bodyid] == self.root
        hand = np.arange(model.nbody) == (link := last_link(profile, model))
        for body in range(link + 1, model.nbody):
            hand[body] = hand[model.body_parentid[body]]
        self.in_hand: Mask = hand[model.geom_bodyid]
        """Of each geom: that it is beyond the arm's last joint."""
        self.servos = np.array([model.actuator(name).id for name in names])
        self._finger = gripper and model.joint(gripper.joint)
        if gripper:
            self._finger_servo = model.actuator(gripper.joint).id
            closing_s = (gripper.max_gap_m - gripper.opening[-1][1]) / gripper.speed_m_s
            self._finger_step = gripper.stroke / closing_s * model.opt.timestep

    @property
    def positions_rad(self) -> Array:
        return np.asarray(self._data.qpos[self.qpos])

    @property
    def velocities_rad_s(self) -> Array:
        return np.asarray(self._data.qvel[self.dofs])

    @property
    def finger_position(self) -> float:
        return float(self._data.qpos[self._finger.qposadr[0]]) if self._finger else math.nan

    @property
    def cell_from_tool(self) -> Pose:
        site = self.tool_site
        return Pose(
            self._data.site_xpos[site].copy(), self._data.site_xmat[site].reshape(3, 3).copy()
        )

    def drive(self, positions_rad: Array, finger_position: float) -> None:
        """Set the servos for one physics step. The fingers move at the profile's speed."""
        ctrl = self._data.ctrl
        ctrl[self.servos] = positions_rad
        if self._finger:
            error = finger_position - ctrl[self._finger_servo]
            ctrl[self._finger_servo] += min(max(error, -self._finger_step), self._finger_step)

    def place(self, positions_rad: Array, finger_position: float | None = None) -> None:
        """Put the robot at rest in a pose. For setting a scene up or resynchronizing.

        With no `finger_position`, the fingers go on squeezing as they were.
        """
        model, data = self._model, self._data
        data.qpos[self.qpos] = data.ctrl[self.servos] = positions_rad
        if finger_position is not None:
            if self._finger:
                data.qpos[self._finger.qposadr[0]] = data.ctrl[self._finger_servo] = finger_position
            follow_couplings(model, data)
        data.qvel[self.dofs] = 0
        with overflow_as_warning(data):
            mujoco.mj_forward(model, data)


def open_position(profile: Profile) -> float:
    return profile.gripper.opening[0][0] if profile.maybe_gripper else math.nan
