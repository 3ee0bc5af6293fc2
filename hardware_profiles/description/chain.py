"""The arm: the joints that lead to the tool, and their limits."""

import math
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.description.description import Description
from hardware_profiles.mounting import couplings
from hardware_profiles.schema.robot import MAX_JOINTS
from twinloop_types.errors import InputError

_GUESSES = {
    int(mujoco.mjtJoint.mjJNT_HINGE): {"velocity": 1.0, "acceleration": 2.0, "effort": 100.0},
    int(mujoco.mjtJoint.mjJNT_SLIDE): {"velocity": 0.25, "acceleration": 0.5, "effort": 1000.0},
}
_RAMP_S = 0.05
_LIKE_DEGREES_RAD = 20.0


def lineage(model: mujoco.MjModel, body: int) -> list[int]:
    """The body and its ancestors, up to the world."""
    return [int(body), *lineage(model, model.body_parentid[body])] if body else []


def arm_joints(found: Description, model: mujoco.MjModel, tool_frame: str) -> list[int]:
    coupled = couplings(model)
    followers, leaders = model.eq_obj1id[coupled], model.eq_obj2id[coupled]
    passed = np.flatnonzero(
        np.isin(model.jnt_bodyid, lineage(model, model.site(tool_frame).bodyid[0]))
    ).tolist()
    chain = [joint for joint in passed if joint not in followers]
    for joint in passed:
        slides = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE
        partners = {*followers[leaders == joint], *leaders[followers == joint]} - set(passed)
        if model.jnt_type[joint] not in _GUESSES:
            cause = "is a free or a ball joint. Make it fixed"
        elif slides and joint in chain and not model.jnt_limited[joint]:
            cause = "slides without end. Give it a range"
        elif partners and joint != passed[0] and (slides or not chain or joint >= chain[-1]):
            cause = "moves a finger. Choose a --tool-frame on the hand"
        elif set(leaders[followers == joint]) - set(passed):
            cause = "follows a joint that is not on that way. Let the other follow it"
        else:
            continue
        name = model.joint(joint).name
        raise InputError(f"{found.path}: {name}, on the way to {tool_frame}, {cause}.")
    if not chain:
        raise InputError(
            f"{found.path}: no joint moves {tool_frame}. Name a frame at the arm's end."
        )
    if len(chain) > MAX_JOINTS:
        raise InputError(
            f"{found.path}: {len(chain)} joints lead to {tool_frame}, and an arm may have "
            f"{MAX_JOINTS}. Choose a --tool-frame nearer to the base, or make some joints fixed."
        )
    return chain


def joint_span(found: Description, model: mujoco.MjModel, joint: int) -> tuple[float, float]:
    low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-math.tau, math.tau)
    return found.spans.get(model.joint(joint).name, (float(low), float(high)))


def joint_limits(found: Description, model: mujoco.MjModel, chain: list[int]) -> list[Any]:
    """The profile's `arm.joints`, with cautious limits where the description has none."""
    joints, names = [], [model.joint(joint).name for joint in chain]
    for joint, name in zip(chain, names, strict=True):
        most = _GUESSES[model.jnt_type[joint]] | found.limits.get(name, {})
        joints.append(
            {
                "name": name,
                "range_rad": list(joint_span(found, model, joint)),
                "continuous": name in found.endless or not model.jnt_limited[joint],
                "max_velocity_rad_s": most["velocity"],
                "max_acceleration_rad_s2": most["acceleration"],
                "max_jerk_rad_s3": most.get("jerk", most["acceleration"] / _RAMP_S),
                "max_effort_nm": most["effort"],
            }
        )
    for quantity in ("velocity", "acceleration", "effort"):
        guessed = [name for name in names if quantity not in found.limits.get(name, {})]
        found.note(f"The file sets no {quantity} limit on {{}}: the profile's is a guess.", guessed)
    slides = dict(zip(names, model.jnt_type[chain] == mujoco.mjtJoint.mjJNT_SLIDE, strict=True))
    found.note(
        "The values of {} are in metres, whatever their keys say.", filter(slides.get, names)
    )
    wide = [
        each["name"]
        for each in joints
        if np.abs(each["range_rad"]).max() > _LIKE_DEGREES_RAD and not slides[each["name"]]
    ]
    found.note("The range of {} is several turns. Was it meant in degrees?", wide)
    return joints
