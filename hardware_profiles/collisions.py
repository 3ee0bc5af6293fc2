"""Finds what a robot touches in a pose."""

from collections.abc import Mapping

import mujoco
import numpy as np

from hardware_profiles.mounting import follow_couplings
from hardware_profiles.schema import Cell, Profile

_TOLERANCE_M = 1e-4


def posed(model: mujoco.MjModel, positions: Mapping[str, float]) -> mujoco.MjData:
    """With coupled joints following."""
    data = mujoco.MjData(model)
    for name, position in positions.items():
        data.joint(name).qpos = position
    follow_couplings(model, data)
    mujoco.mj_kinematics(model, data)
    return data


def overlaps(model: mujoco.MjModel, positions: Mapping[str, float]) -> set[tuple[str, str]]:
    return touching(model, posed(model, positions))


def touching(model: mujoco.MjModel, data: mujoco.MjData) -> set[tuple[str, str]]:
    """The pairs of bodies that penetrate each other."""
    mujoco.mj_collision(model, data)
    pairs = set()
    for contact in data.contact:
        if contact.dist < -_TOLERANCE_M:
            a, b = (model.body(model.geom_bodyid[geom]).name or "a link" for geom in contact.geom)
            pairs.add((min(a, b), max(a, b)))
    return pairs


def with_surroundings(robot: mujoco.MjSpec, cell: Cell) -> mujoco.MjSpec:
    spec = robot.copy()
    table = spec.worldbody.add_body(name="the table", pos=[0, 0, cell.table_height_m])
    table.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=1, conaffinity=1)
    for name, box in cell.obstacles.items():
        body = spec.worldbody.add_body(
            name=f"obstacle {name}", pos=box.position_m, quat=box.pose.quat_wxyz
        )
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX, size=np.divide(box.size_m, 2), contype=1, conaffinity=1
        )
    return spec


def home_overlaps(profile: Profile, robot: mujoco.MjSpec) -> list[tuple[str, str]]:
    home = {joint.name: joint.home_rad for joint in profile.arm.joints}
    if gripper := profile.maybe_gripper:
        home[gripper.joint] = gripper.opening[0][0]
    return sorted(overlaps(with_surroundings(robot, profile.cell).compile(), home))
