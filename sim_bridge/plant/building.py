"""Builds a scene's world, with the robot as it truly is."""

import mujoco
import numpy as np

from hardware_profiles.bodies import add_board
from hardware_profiles.mounting import extend_hand, last_link, spread_pads
from hardware_profiles.schema import Profile
from sim_bridge.plant.decor import decorate
from sim_bridge.plant.errors import Errors
from sim_bridge.plant.scene import Scene
from sim_bridge.world.cell import World, cell_spec
from sim_bridge.world.robot import open_position
from twinloop_types.geometry import Array, unit


def build_world(declared: Profile, scene: Scene) -> World:
    profile = scene.plant.profile or declared
    robot = _as_built(profile, scene.errors) if scene.errors else cell_spec(profile)
    if scene.board:
        add_board(robot, scene.board, profile.arm.tool_site)
    world = World(
        profile,
        scene.entities.values(),
        rope=scene.rope if len(scene.rope_points_m) else None,
        tie=scene.tie,
        pad_friction=scene.pad_friction,
        table_friction=scene.table_friction,
        table_contact=scene.table_contact,
        table_moved=scene.table_moved,
        robot=robot,
    )
    if scene.errors:
        _load_and_wear(profile, world, scene.errors)
    decorate(world, profile.cell, scene.seed)
    if world.maybe_rope:
        world.rope.steady(profile.cell.rope.max_tension_n)  # The wear has reset its constants.
        world.rope.lay(scene.rope_points_m, scene.rope_twists_rad)
    world.robot.place(profile.arm.per_joint("home_rad"), open_position(profile))
    return world


def per_joint(profile: Profile, errors: Errors, kind: str, least: float = -1.0) -> Array:
    """From `least` times the error's amount, to the amount."""
    return errors[kind] * errors.pattern(kind).uniform(least, 1, len(profile.arm.joints))


def _as_built(profile: Profile, errors: Errors) -> mujoco.MjSpec:
    spec = cell_spec(profile)
    zeros_rad = per_joint(profile, errors, "joint_zeros")
    longer_m = per_joint(profile, errors, "link_lengths")
    for number, name in enumerate(profile.arm.names):
        joint = spec.joint(name)
        in_degrees = spec.compiler.degree and joint.type == mujoco.mjtJoint.mjJNT_HINGE
        joint.ref -= np.degrees(zeros_rad[number]) if in_degrees else zeros_rad[number]
        if number:  # A link lies between two joints.
            joint.parent.pos += longer_m[number] * unit(joint.parent.pos)
    extend_hand(profile, spec, errors["tool_length"])
    if profile.maybe_gripper:
        spread_pads(profile, spec, errors["finger_gap"])
    return spec


def _load_and_wear(profile: Profile, world: World, errors: Errors) -> None:
    model, heavier = world.model, 1 + errors["payload"]
    hand = np.zeros(model.nbody, bool)
    for body in range(link := last_link(profile, model), model.nbody):
        hand[body] = model.body_parentid[body] == link or hand[model.body_parentid[body]]
    model.body_mass[hand] *= heavier
    model.body_inertia[hand] *= heavier
    model.body_gravcomp[hand] /= heavier  # The controller holds up only the declared weight.
    mujoco.mj_setConst(model, mujoco.MjData(model))
    shares = per_joint(profile, errors, "joint_friction", 1 / 3)
    model.dof_frictionloss[world.robot.dofs] += shares * profile.arm.per_joint("max_effort_nm")
