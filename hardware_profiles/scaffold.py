"""A starting profile, and the MJCF that it needs, from a user's MJCF or URDF."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.documents import validated
from hardware_profiles.gripper_inference import infer_gripper
from hardware_profiles.home_pose import choose_home
from hardware_profiles.model_files import read_bytes, read_xml
from hardware_profiles.schema import Profile
from hardware_profiles.urdf import urdf_spec, urdf_speeds_rad_s
from hardware_profiles.writing import profile_yaml, refuse_existing
from twinloop_types.errors import InputError
from twinloop_types.files import writable_folder, write_atomically

_ARMATURE_KG_M2 = 0.1
"""A geared joint's rotor, without which a stiff servo shakes a light link."""
_FINGER_ARMATURE = 0.001
_GUESSES = {
    int(mujoco.mjtJoint.mjJNT_HINGE): (1.0, 2.0, 100.0),
    int(mujoco.mjtJoint.mjJNT_SLIDE): (0.25, 0.5, 1000.0),
}
"""Velocity, acceleration and effort, for a joint that has none."""


def new_profile(
    source: Path, tool_frame: str, out: Path, packages: Mapping[str, Path], *, force: bool
) -> tuple[Profile, list[str]]:
    """Also returns what the user should know of it."""
    model_path = out.absolute().parent / f"{out.stem}_model" / "robot.xml"
    if not force:
        refuse_existing(out, model_path.parent)
    if source.resolve() in (out.resolve(), model_path.resolve()):
        raise InputError(f"{out}: that would overwrite the model. Choose another --out.")
    mujoco.set_mju_user_warning(logging.getLogger("mujoco").warning)
    root = read_xml(source)
    if root.tag != "robot" and source.suffix != ".xml":
        raise InputError(
            f"{source}: expected a URDF, or an MJCF named *.xml. Rename or replace it."
        )
    try:
        is_urdf = root.tag == "robot"
        spec = (
            urdf_spec(source, root, packages) if is_urdf else mujoco.MjSpec.from_file(str(source))
        )
        spec.compiler.fusestatic = False  # A fixed body may be the tool frame.
        assets = _gather_assets(spec, source)
        values, notes = _describe(spec, source, tool_frame, urdf_speeds_rad_s(root))
        spec.compile()
        text = spec.to_xml()
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"{source}: MuJoCo cannot load it: {error}. Correct the model.") from error
    values |= {"format": 1, "name": out.stem[:80], "model": model_path}
    profile = validated(values, Profile, lambda _: str(source))
    writable_folder(model_path.parent)
    for name, content in (assets | {model_path.name: text.encode()}).items():
        write_atomically(model_path.parent / name, content)
    write_atomically(out, profile_yaml(profile, out.parent).encode())
    return profile, notes


def _gather_assets(spec: mujoco.MjSpec, source: Path) -> dict[str, bytes]:
    """Rename the model's files into one flat folder, so that it stands alone."""
    spec.compile()
    assets: dict[str, bytes] = {}

    def adopt(folder: str, file: str) -> str:
        name = f"{len(assets)}_{Path(file).name}"
        assets[name] = read_bytes(source.parent / folder / file)
        return name

    for asset in (*spec.meshes, *spec.hfields, *spec.skins):
        asset.file = asset.file and adopt(spec.meshdir, asset.file)
    for texture in spec.textures:
        texture.file = texture.file and adopt(spec.texturedir, texture.file)
        if any(texture.cubefiles):
            texture.cubefiles = [f and adopt(spec.texturedir, f) for f in texture.cubefiles]
    spec.meshdir = spec.texturedir = ""
    spec.assets = assets
    return assets


def _describe(
    spec: mujoco.MjSpec, source: Path, tool_frame: str, speeds_rad_s: Mapping[str, float]
) -> tuple[dict[str, Any], list[str]]:
    for kind, elements in (("body", spec.bodies), ("joint", spec.joints), ("geom", spec.geoms)):
        for index, element in enumerate(elements):
            element.name = element.name or f"{kind}_{index}"
    if spec.site(tool_frame) is None:
        if spec.body(tool_frame) is None:
            names = ", ".join(each.name for each in (*spec.sites, *spec.bodies[1:]) if each.name)
            raise InputError(f"{source}: no frame {tool_frame!r}. Use one of: {names}.")
        spec.body(tool_frame).add_site(name=tool_frame)
    model = spec.compile()
    base = model.body(model.body_rootid[model.site(tool_frame).bodyid[0]])
    chain = _chain(model, source, tool_frame)
    joints = [_limits(model, each, speeds_rad_s) for each in chain]
    gripper, notes = infer_gripper(model, [each.name for each in chain], tool_frame)
    if sliding := [each.name for each in chain if each.type[0] == mujoco.mjtJoint.mjJNT_SLIDE]:
        notes.append(f"The values of {', '.join(sliding)} are in metres, whatever their keys say.")
    poses = [*model.key_qpos, model.qpos0]
    preferred = [[pose[model.joint(each["name"]).qposadr[0]] for each in joints] for pose in poses]
    _strip_scene(spec, base.name)
    for joint in joints:
        element = spec.joint(joint["name"])
        element.armature = element.armature or _ARMATURE_KG_M2
        element.frictionloss = 0  # A real controller overcomes it, and our servo would stop short.
    for element in spec.joints:
        element.armature = element.armature or _FINGER_ARMATURE
    table_m = choose_home(spec, source, joints, preferred, gripper)
    at_origin = not base.pos.any() and base.quat[0] == 1 and not base.jntnum[0]
    reach_m = round(float(np.linalg.norm(model.body_pos, axis=1).sum()), 2) or 1.0
    values = {
        "gripper": gripper,
        "arm": {
            "base_frame": base.name if at_origin else "world",
            "tool_site": tool_frame,
            "joints": joints,
            "command_topic": "joint_trajectory_controller/joint_trajectory",
            "state_topic": "joint_states",
            "state_rate_hz": 100,
        },
        "cell": {
            "table_height_m": table_m,
            "work_x_m": [0, reach_m],
            "work_y_m": [-reach_m, reach_m],
        },
    }
    return values, notes


def _chain(model: mujoco.MjModel, source: Path, tool_frame: str) -> list[Any]:
    coupled = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj2id >= 0)
    followers, leaders = model.eq_obj1id[coupled], model.eq_obj2id[coupled]
    passed: list[int] = []
    chain: list[Any] = []
    body = model.site(tool_frame).bodyid[0]
    while body:
        own = np.flatnonzero(model.jnt_bodyid == body)
        passed += own.tolist()
        chain[:0] = [model.joint(index) for index in own if index not in followers]
        body = model.body_parentid[body]
    for joint in chain:
        slides = joint.type[0] == mujoco.mjtJoint.mjJNT_SLIDE
        if joint.type[0] not in _GUESSES:
            cause = "is a free or a ball joint. Make it fixed"
        elif slides and not model.jnt_limited[joint.id]:
            cause = "slides without end. Give it a range"
        elif slides and set(followers[leaders == joint.id]) - set(passed):
            cause = "moves a finger. Choose a --tool-frame on the hand"
        else:
            continue
        raise InputError(f"{source}: {joint.name}, on the way to {tool_frame}, {cause}.")
    if not chain:
        raise InputError(f"{source}: no joint moves {tool_frame}. Name a frame at the arm's end.")
    return chain


def _limits(model: mujoco.MjModel, joint: Any, speeds_rad_s: Mapping[str, float]) -> dict[str, Any]:
    """The model's own limits, and cautious ones where it has none."""
    driving = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (
        model.actuator_trnid[:, 0] == joint.id
    )
    efforts_nm = [
        model.jnt_actfrcrange[joint.id, 1],
        *abs(model.actuator_forcerange[driving, 1] * model.actuator_gear[driving, 0]),
    ]
    velocity, acceleration, effort = _GUESSES[joint.type[0]]
    limited = bool(model.jnt_limited[joint.id])
    return {
        "name": joint.name,
        "range_rad": joint.range.tolist() if limited else [-math.tau, math.tau],
        "continuous": not limited,
        "max_velocity_rad_s": speeds_rad_s.get(joint.name) or velocity,
        "max_acceleration_rad_s2": acceleration,
        "max_jerk_rad_s3": 20 * acceleration,
        "max_effort_nm": min((float(each) for each in efforts_nm if each > 0), default=effort),
    }


def _strip_scene(spec: mujoco.MjSpec, base: str) -> None:
    """The profile brings the servos, the table and the objects."""
    floors = [each for each in spec.worldbody.geoms if each.type == mujoco.mjtGeom.mjGEOM_PLANE]
    names = {floor.name for floor in floors}
    pairs = [pair for pair in spec.pairs if names & {pair.geomname1, pair.geomname2}]
    aimed = [each for each in (*spec.lights, *spec.cameras) if each.targetbody]
    for element in (*spec.keys, *spec.sensors, *spec.actuators, *pairs, *floors, *aimed):
        spec.delete(element)
    for body in list(spec.worldbody.bodies):
        if body.name != base:
            spec.delete(body)
    for key in list(spec.keys):  # Deleting a body brings stored keyframes back.
        spec.delete(key)
