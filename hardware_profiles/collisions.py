"""Finds what a robot touches in a pose."""

from collections.abc import Mapping

import mujoco

from hardware_profiles.bodies import add_entity, body_name
from hardware_profiles.entities import cell_entities
from hardware_profiles.mounting import follow_couplings
from hardware_profiles.schema import Cell, Profile
from twinloop_types.entities import OBSTACLE

_TOLERANCE_M = 1e-4


def posed(
    model: mujoco.MjModel, positions: Mapping[str, float], data: mujoco.MjData | None = None
) -> mujoco.MjData:
    """With coupled joints following. For many poses give `data`, which is slow to make."""
    data = data or mujoco.MjData(model)
    for name, position in positions.items():
        data.joint(name).qpos = position
    follow_couplings(model, data)
    mujoco.mj_kinematics(model, data)
    return data


def touching(model: mujoco.MjModel, data: mujoco.MjData) -> set[tuple[str, str]]:
    """The pairs of bodies that penetrate each other."""
    mujoco.mj_collision(model, data)
    pairs = set()
    for geoms in data.contact.geom[data.contact.dist < -_TOLERANCE_M]:
        a, b = (body_name(model, geom) or "a link" for geom in geoms)
        pairs.add((min(a, b), max(a, b)))
    return pairs


def with_surroundings(robot: mujoco.MjSpec, cell: Cell) -> mujoco.MjSpec:
    spec = robot.copy()
    table = spec.worldbody.add_body(name="the table", pos=[0, 0, cell.table_height_m])
    table.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=1, conaffinity=1)
    for entity in cell_entities(cell):
        if (
            entity.fixed
            and entity.pose
            and (entity.kind == OBSTACLE or entity.name in cell.entities)
        ):
            add_entity(spec, entity)
    return spec


def home_overlaps(profile: Profile, robot: mujoco.MjSpec) -> list[tuple[str, str]]:
    home = {joint.name: joint.home_rad for joint in profile.arm.joints}
    if gripper := profile.maybe_gripper:
        home[gripper.joint] = gripper.opening[0][0]
    model = with_surroundings(robot, profile.cell).compile()
    return sorted(touching(model, posed(model, home)))
