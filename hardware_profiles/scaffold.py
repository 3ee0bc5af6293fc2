"""A profile, and the MJCF that it needs, from a robot's URDF, xacro or MJCF."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.description.cell import at_bare_table, bare_cell, borrowed_cell, in_cell_of
from hardware_profiles.description.chain import arm_joints, joint_limits, lineage
from hardware_profiles.description.conversion import Converted
from hardware_profiles.description.description import Description
from hardware_profiles.description.fingers import Fingers, body_pose, find_fingers
from hardware_profiles.description.home_pose import exclude_overlaps
from hardware_profiles.description.joining import Seat, mount
from hardware_profiles.description.linkage import hand_joints, linkages
from hardware_profiles.description.pads import add_site, fit_gripper
from hardware_profiles.description.reading import (
    DescriptionFile,
    mujoco_errors,
    read_description,
)
from hardware_profiles.documents import validated
from hardware_profiles.schema import Profile
from hardware_profiles.writing import profile_yaml, refuse_existing
from twinloop_io.files import writable_folder, write_atomically
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose
from twinloop_types.text import listed


def new_profile(
    source: Path,
    tool_frame: str,
    out: Path,
    packages: Mapping[str, Path],
    *,
    force: bool,
    arguments: Mapping[str, str] | None = None,
    gripper: tuple[DescriptionFile, Seat] | None = None,
    cell_from: Profile | None = None,
    steadied: Callable[[Profile], Profile] = lambda profile: profile,
) -> tuple[Profile, list[str]]:
    """Also returns what the user should know of it. `steadied` may add substeps."""
    model_path = out.absolute().parent / f"{out.stem}_model" / "robot.xml"
    if not force:
        refuse_existing(out, model_path.parent)
    inputs = [source, *([gripper[0].path] if gripper else [])]
    if {each.resolve() for each in inputs} & {out.resolve(), model_path.resolve()}:
        raise InputError(f"{out}: that would overwrite the model. Choose another --out.")
    mujoco.set_mju_user_warning(logging.getLogger("mujoco").warning)
    found = read_description(DescriptionFile(source, arguments or {}), packages)
    with mujoco_errors(source):
        _mark_tool(found, tool_frame)
        if gripper:
            mount(found, read_description(gripper[0], packages), tool_frame, gripper[1])
        spec, values = _convert(found, tool_frame, cell_from, needs_gripper=bool(gripper))
        values |= {"format": 1, "name": out.stem[:80], "model": model_path}
        for joint in values["arm"]["joints"]:
            joint["home_rad"] = float(np.mean(joint["range_rad"]))
        draft = validated(values, Profile, lambda _: str(source))
        spec.compile()
        text = spec.to_xml()
        spec = mujoco.MjSpec.from_string(text)
        if cell_from:
            profile = in_cell_of(found, draft, spec, cell_from)
        else:
            profile = at_bare_table(found, draft, spec)
    writable_folder(model_path.parent)
    write_atomically(model_path, text.encode())
    substeps, profile = profile.physics.substeps, steadied(profile)
    if profile.physics.substeps != substeps:
        found.notes.append(
            f"physics.substeps is {profile.physics.substeps}, since with fewer a rope in these "
            "fingers fails the gates. The simulation is that much slower."
        )
    write_atomically(out, profile_yaml(profile, out.parent).encode())
    return profile, found.notes


def _mark_tool(found: Description, frame: str) -> None:
    spec = found.spec
    if spec.site(frame) is None:
        if spec.body(frame) is None:
            names = ", ".join(each.name for each in (*spec.sites, *spec.bodies[1:]) if each.name)
            raise InputError(f"{found.path}: no frame {frame!r}. Use one of: {names}.")
        spec.body(frame).add_site(name=frame)


def _convert(
    found: Description, tool_frame: str, other: Profile | None, *, needs_gripper: bool
) -> tuple[mujoco.MjSpec, dict[str, Any]]:
    model = found.spec.compile()
    chain = arm_joints(found, model, tool_frame)
    hand, joints = hand_joints(model, chain), joint_limits(found, model, chain)
    robot, tool = Converted(found, model, chain, hand), model.site(tool_frame)
    fingers = _fingers(found, model, chain, hand, tool.id, needed=needs_gripper)
    robot.add_equalities(replaced=hand if fingers else ())
    gripper = fingers and fit_gripper(found, robot, fingers)
    tool_site = tool_frame
    if fingers:
        tool_site = add_site(robot, fingers.palm, "fingertips", fingers.palm_from_tool)
        mujoco.mj_kinematics(model, data := mujoco.MjData(model))
        tips_m = (body_pose(data, fingers.palm) @ fingers.palm_from_tool).position_m
        offset_m = (tips_m - data.site_xpos[tool.id]) @ data.site_xmat[tool.id].reshape(3, 3)
        found.notes.append(
            f"The tool is the site {tool_site}, between the closed fingertips, at "
            f"{(offset_m.round(4) + 0.0).tolist()} m in {tool_frame}."
        )
    _note_shapeless(found, model, chain)
    spared = exclude_overlaps(
        robot.spec,
        {joint["name"]: joint["range_rad"] for joint in joints},
        {gripper["joint"]: gripper["opening"][0][0]} if gripper else {},
    )
    found.note("These overlap in nearly every pose, so their collisions are ignored: {}.", spared)
    path = lineage(model, tool.bodyid[0])
    values = {
        "gripper": gripper,
        "arm": {
            "base_frame": _stand(found, robot, path[-1], on_the_spot=bool(other)),
            "tool_site": tool_site,
            "joints": joints,
            "command_topic": "joint_trajectory_controller/joint_trajectory",
            "state_topic": "joint_states",
            "state_rate_hz": 100,
        },
    }
    if other:
        wrist = _wrist(robot, chain[-1], tool.id, fingers) if other.maybe_wrist else ("", 0.0)
        return robot.spec, values | borrowed_cell(found, other, values, wrist)
    reach_m = float(np.linalg.norm(model.body_pos[path], axis=1).sum())
    return robot.spec, values | bare_cell(round(reach_m, 2) or 1.0)


def _fingers(
    found: Description,
    model: mujoco.MjModel,
    chain: list[int],
    hand: list[int],
    tool: int,
    *,
    needed: bool,
) -> Fingers | None:
    for group in linkages(found, model, hand) if hand else ():
        tried = (find_fingers(model, found.surfaces, each, chain[-1], tool) for each in group)
        if ways := [way for way in tried if way]:
            return max(ways, key=lambda way: way.opening[0][1] - way.opening[-1][1])
    cause = (
        f"No gripper is inferred from {listed([model.joint(j).name for j in hand]) or 'it'}. That "
        "takes two fingers with shapes, which a joint with a range closes equally from both sides."
    )
    if needed:
        raise InputError(f"--gripper: {cause}")
    found.notes += [f"{cause} Add `gripper` by hand if there is one."] * bool(hand)
    return None


def _note_shapeless(found: Description, model: mujoco.MjModel, chain: list[int]) -> None:
    shaped = model.body_weldid[model.geom_bodyid[model.geom_contype > 0]]
    bare = [model.body(body).name for body in model.jnt_bodyid[chain] if body not in shaped]
    found.note("No shape is given for {}, so no collision there can be foreseen.", bare)


def _stand(found: Description, robot: Converted, root: int, *, on_the_spot: bool) -> str:
    """Returns the frame in which the model's positions are."""
    base = robot.bodies[root]
    # An MJCF's world is only a scene's. A URDF's is a frame that the driver publishes.
    if on_the_spot and found.is_scene and base.pos.any():
        found.notes.append(
            f"{base.name} stands at {base.pos.round(4).tolist()} m in its scene, and now stands "
            "where the other robot's base did."
        )
        offset_m = base.pos.copy()
        for body in robot.spec.worldbody.bodies:
            body.pos = body.pos - offset_m
    at_origin = not base.pos.any() and base.quat[0] == 1 and not base.joints
    return str(base.name if at_origin else found.root_frame)


def _wrist(robot: Converted, last: int, tool: int, fingers: Fingers | None) -> tuple[str, float]:
    """A site in the tool's axes where the hand meets the arm, and the mass beyond it."""
    model = robot.source
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    body, axes = int(model.site_bodyid[tool]), data.site_xmat[tool].reshape(3, 3)
    if fingers:
        body, axes = fingers.palm, (body_pose(data, fingers.palm) @ fingers.palm_from_tool).rotation
    link = model.jnt_bodyid[last]
    body = [link, *(each for each in lineage(model, body) if each > link)][-1]
    pose = Pose(np.zeros(3), body_pose(data, body).rotation.T @ axes)
    return add_site(robot, body, "wrist_sensor", pose), float(model.body_subtreemass[body])
