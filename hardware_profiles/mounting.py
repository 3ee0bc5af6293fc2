"""The profile's robot as a MuJoCo model, mounted in its cell."""

import logging
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.schema import Camera, Profile
from hardware_profiles.schema.camera import camera_key
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Array, Mask, Pose, unit

_MAX_MIMIC_CHAIN = 3
_PAYLOAD_GYRATION_M = 0.03
_LENS_PROUD_M = 0.006
"""Of a housing, so that a lens that is a little off its declared pose is not inside that."""


def mounted_spec(profile: Profile) -> mujoco.MjSpec:
    # By default MuJoCo warns on standard output, and into a file in the working folder.
    mujoco.set_mju_user_warning(logging.getLogger("mujoco").warning)
    try:
        spec = mujoco.MjSpec.from_file(str(profile.model))
        spec.copy().compile()
    except ValueError as error:
        raise InputError(f"{profile.model}: MuJoCo cannot load it: {error}") from error
    _check_names(profile, spec)
    for name, placement in profile.arm.link_poses.items():
        _move(spec.body(name), placement.pose)
    fit_into_cell(profile, spec)
    return spec


def couplings(model: mujoco.MjModel) -> Mask:
    """Which equalities make one joint follow another."""
    between_joints = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj2id >= 0)
    return between_joints & model.eq_active0.astype(bool)


def follow_couplings(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """Put each joint that mimics another where that one has it."""
    coupled = couplings(model)
    followers, leaders = model.jnt_qposadr[[model.eq_obj1id[coupled], model.eq_obj2id[coupled]]]
    is_chain = not set(followers.tolist()).isdisjoint(leaders.tolist())
    for _ in range(_MAX_MIMIC_CHAIN if is_chain else 1):
        powers = (data.qpos - model.qpos0)[leaders, None] ** np.arange(5)
        moved = (model.eq_data[coupled, :5] * powers).sum(axis=1)
        data.qpos[followers] = model.qpos0[followers] + moved


def fit_into_cell(profile: Profile, spec: mujoco.MjSpec) -> None:
    """Mount the base, and move the tool's site to the site's own tool frame."""
    for index, body in enumerate(spec.worldbody.bodies):
        body.name = body.name or f"root_{index}"
    model, tool = spec.copy().compile(), profile.cell.tool
    for body in spec.worldbody.bodies:
        _move(body, profile.cell.base_pose.pose @ local_pose(model.body(body.name)))
    site = spec.site(profile.arm.tool_site)
    _move(site, local_pose(model.site(site.name)) @ tool.pose)
    if tool.extension_m:
        extend_hand(profile, spec, tool.extension_m)
    if profile.maybe_gripper and profile.gripper.pad_offset_m:
        spread_pads(profile, spec, profile.gripper.pad_offset_m)
    if tool.payload_kg:
        payload = site.parent.add_body(name="payload", pos=site.pos, explicitinertial=True)
        payload.mass, payload.ipos = tool.payload_kg, [0, 0, 0]
        payload.inertia = [tool.payload_kg * _PAYLOAD_GYRATION_M**2] * 3
    for name, camera in profile.cameras.items():
        if camera.link:
            _add_housing(spec, name, camera)


def link_of(model: mujoco.MjModel, link: str) -> tuple[int, Pose]:
    """The body that has a site of this name, with the site's pose in it; or the body so named."""
    if (site := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, link)) >= 0:
        return int(model.site_bodyid[site]), local_pose(model.site(site))
    return model.body(link).id, IDENTITY


def body_pose(data: mujoco.MjData, body: int) -> Pose:
    return Pose(data.xpos[body].copy(), data.xmat[body].reshape(3, 3).copy())


def _add_housing(spec: mujoco.MjSpec, name: str, camera: Camera) -> None:
    """So that every check of a motion knows of it. Its mass belongs in cell.tool."""
    links = [each.name for each in (*spec.bodies[1:], *spec.sites) if each.name]
    if camera.link not in links:
        raise InputError(
            f"{camera_key(name)}.link is {camera.link!r:.80}, and the robot's model has no such "
            f"body or site. Use one of: {', '.join(links)}."
        )
    if (halves_m := np.array(camera.housing_size_m) / 2).all():
        body, body_from_link = link_of(spec.copy().compile(), str(camera.link))
        behind = IDENTITY.shifted(np.array([0, 0, -halves_m[2] - _LENS_PROUD_M]))
        geom = spec.bodies[body].add_geom(
            name=f"camera {name}", type=mujoco.mjtGeom.mjGEOM_BOX, size=halves_m, mass=0
        )
        geom.rgba, geom.contype, geom.conaffinity = [0.62, 0.64, 0.68, 1], 1, 1
        _move(geom, body_from_link @ camera.optical_pose.pose @ behind)


def extend_hand(profile: Profile, spec: mujoco.MjSpec, by_m: float) -> None:
    """Move all that the last link carries along the axis of the tool's site."""
    model = spec.copy().compile()
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    link, site = last_link(profile, model), spec.site(profile.arm.tool_site)
    along = data.xmat[link].reshape(3, 3).T @ data.site(site.name).xmat[2::3]
    bodies = spec.bodies
    for child in np.flatnonzero(model.body_parentid == link).tolist():
        _move(bodies[child], local_pose(model.body(child)).shifted(by_m * along))
    if model.site(site.name).bodyid[0] == link:
        _move(site, local_pose(model.site(site.name)).shifted(by_m * along))


def spread_pads(profile: Profile, spec: mujoco.MjSpec, by_m: float) -> None:
    """Move each pad on its finger, so that the gap is this much wider."""
    for name, outwards in pads_outwards(profile, spec.copy().compile()).items():
        spec.geom(name).pos += by_m / 2 * outwards


def pads_outwards(profile: Profile, model: mujoco.MjModel) -> dict[str, Array]:
    """For each pad, the way from the other, in its own body's frame."""
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    pads = [model.geom(name) for name in profile.gripper.pad_geoms]
    return {
        pad.name: unit(data.geom_xpos[pad.id] - data.geom_xpos[other.id])
        @ data.xmat[pad.bodyid[0]].reshape(3, 3)
        for pad, other in (pads, pads[::-1])
    }


def last_link(profile: Profile, model: mujoco.MjModel) -> int:
    """The body that the arm's last joint moves."""
    return max(int(model.joint(name).bodyid[0]) for name in profile.arm.names)


def local_pose(element: Any) -> Pose:
    """Of a compiled model's body, site or geom, in its parent."""
    return Pose.from_wxyz(element.pos, element.quat)


def _move(element: Any, pose: Pose) -> None:
    element.pos, element.quat = pose.position_m, pose.quat_wxyz
    element.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def _check_names(profile: Profile, spec: mujoco.MjSpec) -> None:
    arm, gripper, wrist = profile.arm, profile.maybe_gripper, profile.maybe_wrist
    wanted = {
        "joint": (spec.joints, [*arm.names, *([gripper.joint] if gripper else [])]),
        "site": (spec.sites, [arm.tool_site, *([wrist.site] if wrist else [])]),
        "geom": (spec.geoms, gripper.pad_geoms if gripper else ()),
        "body": (spec.bodies, arm.link_poses),
    }
    for kind, (elements, names) in wanted.items():
        present = [element.name for element in elements if element.name]
        for name in names:
            if name not in present:
                raise InputError(
                    f"{profile.model}: no {kind} {name!r}, which profile {profile.name!r} names. "
                    f"Use one of: {', '.join(present)}."
                )
