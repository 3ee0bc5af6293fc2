"""One robot's measured link poses, as UR, UFACTORY and Franka write them, into `arm.link_poses`.

They are in the vendor's link frames, so they fit only a model that has the same ones.
"""

import math
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.importers.values import (
    Imported,
    Options,
    joint_named,
    number,
    prefix_hint,
    section,
)
from hardware_profiles.mounting import local_pose
from hardware_profiles.schema import Profile
from twinloop_types import geometry
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose
from twinloop_types.text import listed

MOST_SHIFT_M, MOST_TURN_RAD = 0.01, 0.035
"""Of one link. The two UR models that are most alike, the UR3 and UR3e, differ by 19 mm."""

_UR_LINKS = ("shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3")
_UR_BASE = Pose.from_rpy((0, 0, 0), (0, 0, math.pi))
"""UR's kinematics start from this frame in base_link, and a converted model may have lost it."""
_OWN_FRAMES = "Make the profile from the vendor's current description, which has the file's frames"


def import_kinematics(
    config: dict[str, Any], profile: Profile, options: Options
) -> Imported | None:
    if "kinematics" in config:
        links = section(config["kinematics"], "kinematics")
    elif not (links := _by_joint(config)):
        return None
    model, names = _model(profile), profile.arm.names
    chain = sorted(names, key=lambda name: model.joint(name).id)
    is_ur = not links.keys().isdisjoint(_UR_LINKS)
    keys: dict[str | None, str] = {joint_named(key, names, options): key for key in links}
    entries = {key: _pose(links, key) for key in _UR_LINKS} if is_ur else {}
    if is_ur and len(chain) == len(_UR_LINKS):
        keys = dict(zip(chain, _UR_LINKS, strict=True))
    if absent := [joint for joint in chain if joint not in keys]:
        note = f"It has no link for {listed(absent)}.{prefix_hint(links, names)}"
        return Imported("kinematics", notes=[note])
    poses, shifts_m, turns_rad = {}, [], []
    for joint in chain:
        key, body = keys[joint], model.body(model.joint(joint).bodyid[0])
        pose, nominal = entries.get(key) or _pose(links, key), local_pose(body)
        if is_ur and joint == chain[0]:
            pose = min(pose, _UR_BASE @ pose, key=lambda each: _apart(each, nominal)[1])
        shift_m, turn_rad = _apart(pose, nominal)
        about_z = np.allclose([*model.joint(joint).axis, *model.joint(joint).pos], np.eye(6)[2])
        if turn_rad > MOST_TURN_RAD or not about_z or not body.name:
            how = f"is turned {turn_rad:.3g} rad from" if about_z else "turns about z, unlike"
            raise InputError(
                f"{key} {how} the model's {body.name or joint}, so the two use different link "
                f"frames, and the tool would be misplaced. {_OWN_FRAMES}."
            )
        poses[body.name] = {
            "position_m": pose.position_m.tolist(),
            "rpy_rad": pose.rpy_rad.tolist(),
        }
        shifts_m.append(shift_m)
        turns_rad.append(turn_rad)
    if max(shifts_m) > MOST_SHIFT_M:
        worst = int(np.argmax(shifts_m))
        raise InputError(
            f"{keys[chain[worst]]} is {1e3 * shifts_m[worst]:.0f} mm from the model's "
            f"{list(poses)[worst]}, and a calibration moves a link by under "
            f"{1e3 * MOST_SHIFT_M:.0f} mm. It is for another size of arm, or not in metres. "
            "Give this robot's own file, or make a profile from that arm's description."
        )
    result = Imported("kinematics", {"arm": {"link_poses": poses}})
    result.notes.append(
        f"Links differ from the model's by up to {1e3 * max(shifts_m):.2f} mm and "
        f"{1e3 * max(turns_rad):.2f} mrad."
    )
    used = {keys[joint] for joint in chain} | {"hash"}
    result.note_unused((key for key in links if key not in used), "no joint of the arm moves them")
    return result


def misplaced_links(profile: Profile) -> list[str]:
    """A sentence for each of the arm's `link_poses` that is too far off to be a calibration."""
    if not profile.arm.link_poses:
        return []
    model, found = _model(profile), []
    for joint in profile.arm.names:
        body = model.body(model.joint(joint).bodyid[0])
        if placement := profile.arm.link_poses.get(body.name):
            shift_m, turn_rad = _apart(placement.pose, local_pose(body))
            if shift_m > MOST_SHIFT_M or turn_rad > MOST_TURN_RAD:
                found.append(
                    f"arm.link_poses.{body.name} is {1e3 * shift_m:.0f} mm and {turn_rad:.2f} rad "
                    "from the model's, so it is for another arm or in other link frames. "
                    "Remove link_poses, and import this robot's kinematics again."
                )
    return found


def _by_joint(config: dict[str, Any]) -> dict[str, Any]:
    entries = {key: value for key, value in config.items() if isinstance(value, dict)}
    return {key: entry["kinematic"] for key, entry in entries.items() if "kinematic" in entry}


def _model(profile: Profile) -> mujoco.MjModel:
    try:
        model = mujoco.MjSpec.from_file(str(profile.model)).compile()
        for name in profile.arm.names:
            model.joint(name)
    except (ValueError, KeyError) as error:
        raise InputError(f"MuJoCo cannot load the arm from {profile.model}: {error}") from error
    return model


def _pose(links: dict[str, Any], key: str) -> Pose:
    entry = section(links.get(key), f"kinematics.{key}")
    values = [number(entry.get(k), f"{key}.{k}") for k in ("x", "y", "z", "roll", "pitch", "yaw")]
    return Pose.from_rpy(values[:3], values[3:])


def _apart(a: Pose, b: Pose) -> tuple[float, float]:
    return math.dist(a.position_m, b.position_m), geometry.turn_rad(a.rotation, b.rotation)
