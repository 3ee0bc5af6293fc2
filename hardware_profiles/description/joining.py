"""Mounts a gripper's description on an arm's."""

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.description.chain import arm_joints
from hardware_profiles.description.description import Description
from hardware_profiles.mounting import local_pose
from twinloop_types.geometry import Array, Pose, unit

MOUNTED = "gripper/"
"""Before the names of a mounted gripper's parts. It stays only where the arm has the same name."""
_Z = np.array([0.0, 0.0, 1.0])
_ON_AXIS_M = 0.005


@dataclass(frozen=True)
class Seat:
    """Of a gripper's base, in the tool frame."""

    position_m: tuple[float, ...] = (0.0, 0.0, 0.0)
    rpy_rad: tuple[float, ...] | None = None
    """Without it, the fingers point out of the flange."""


def mount(arm: Description, gripper: Description, frame: str, seat: Seat) -> None:
    """`frame` is one of the arm's sites."""
    for body in list(gripper.spec.worldbody.bodies):
        free = [joint for joint in body.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
        if body.mocap or (free and not body.bodies):
            gripper.notes.append(f"Left out {body.name}, which is loose.")
            gripper.spec.delete(body)
        elif free:
            gripper.spec.delete(free[0])
    model = arm.spec.copy().compile()
    rpy_rad = seat.rpy_rad
    if rpy_rad is None:
        turn = Rotation.align_vectors(_out_of_flange(arm, model, frame), _along_fingers(gripper))[0]
        rpy_rad = tuple(Pose(np.zeros(3), turn.as_matrix()).rpy_rad.tolist())
        if turn.magnitude() > 0.01:
            angles = ", ".join(f"{round(angle, 4) + 0:g}" for angle in rpy_rad)
            arm.notes.append(
                f"The gripper was turned by R, P, Y = {angles} in {frame}, to point out of the "
                "flange. Give the true angles in --gripper-pose."
            )
    pose = local_pose(model.site(frame)) @ Pose.from_rpy(seat.position_m, rpy_rad)
    body = arm.spec.site(frame).parent.add_body(
        name=f"{MOUNTED}gripper_mount", pos=pose.position_m, quat=pose.quat_wxyz
    )
    compiler, other = arm.spec.compiler, gripper.spec.compiler
    compiler.boundmass = max(compiler.boundmass, other.boundmass)
    compiler.boundinertia = max(compiler.boundinertia, other.boundinertia)
    gripper.spec.option = arm.spec.option
    arm.spec.attach(gripper.spec, prefix=MOUNTED, frame=body.add_frame())
    arm.limits |= {MOUNTED + name: limits for name, limits in gripper.limits.items()}
    arm.spans |= {MOUNTED + name: span for name, span in gripper.spans.items()}
    arm.surfaces |= {MOUNTED + name: each for name, each in gripper.surfaces.items()}
    arm.notes += [f"{gripper.path.name}: {note}" for note in gripper.notes]


def _out_of_flange(arm: Description, model: mujoco.MjModel, frame: str) -> Array:
    """In that frame. It is z for most makers, but x for ROS-Industrial's `flange`."""
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    chain, site = arm_joints(arm, model, frame), data.site(frame)
    axis, offset_m = data.xaxis[chain[-1]], site.xpos - data.xanchor[chain[-1]]
    rolls = model.jnt_type[chain[-1]] == mujoco.mjtJoint.mjJNT_HINGE
    if not rolls or np.linalg.norm(np.cross(axis, offset_m)) > _ON_AXIS_M:
        return _Z
    wrist = np.isin(model.body_weldid[model.geom_bodyid], model.jnt_bodyid[chain[-2:]])
    behind_m = [*data.geom_xpos[wrist], *data.xanchor[chain[-2:]]]
    outwards_m = axis * (axis @ (site.xpos - np.mean(behind_m, axis=0)))
    return _nearest_axis(outwards_m @ site.xmat.reshape(3, 3))


def _along_fingers(gripper: Description) -> Array:
    model = gripper.spec.copy().compile()
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    moving = model.body_weldid[model.geom_bodyid] > 0
    return _nearest_axis(data.geom_xpos[moving].mean(axis=0)) if moving.any() else _Z


def _nearest_axis(vector_m: Array) -> Array:
    if np.linalg.norm(vector_m) < _ON_AXIS_M:
        return _Z
    return unit(vector_m * np.eye(3)[np.abs(vector_m).argmax()])
