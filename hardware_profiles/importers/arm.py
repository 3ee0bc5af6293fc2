"""Joint limits, and Universal Robots' per-robot kinematics, into `arm`."""

from typing import Any

import mujoco

from hardware_profiles.importers.values import Imported, number, section
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError

LIMITS = {
    "velocity": "max_velocity_rad_s",
    "acceleration": "max_acceleration_rad_s2",
    "jerk": "max_jerk_rad_s3",
    "effort": "max_effort_nm",
}
_UR_LINKS = ("shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3")


def import_limits(limits: dict[str, Any], profile: Profile, tf_prefix: str) -> Imported:
    joints, strangers = [], []
    for name, entry in limits.items():
        joint = _joint_limits(section(entry, name), name)
        if known := [each for each in (name, tf_prefix + name) if each in profile.arm.names]:
            joints.append({"name": known[0]} | joint)
        else:
            strangers.append(name)
    result = Imported("joint_limits", {"arm": {"joints": joints}} if joints else {})
    if strangers:
        result.notes.append(f"Not joints of the profile's arm: {', '.join(strangers)}.")
    return result


def _joint_limits(entry: dict[str, Any], name: str) -> dict[str, Any]:
    def applies(kind: str) -> bool:
        flag = entry.get(f"has_{kind}_limits", f"max_{kind}" in entry)
        if str(flag).lower() not in ("true", "false"):
            raise InputError(f"{name}.has_{kind}_limits is {flag!r:.60}. Write true or false.")
        return str(flag).lower() == "true"

    def value(key: str) -> float:
        return number(entry.get(key), f"{name}.{key}")

    joint: dict[str, Any] = {
        key: value(f"max_{kind}") for kind, key in LIMITS.items() if applies(kind)
    }
    if applies("position"):
        joint["range_rad"] = [value("min_position"), value("max_position")]
    return joint


def import_kinematics(links: dict[str, Any], profile: Profile) -> Imported:
    try:
        spec = mujoco.MjSpec.from_file(str(profile.model))
    except ValueError as error:
        raise InputError(f"MuJoCo cannot load {profile.model}: {error}") from error
    poses = {}
    for link in _UR_LINKS:
        entry = section(links.get(link), f"kinematics.{link}")
        pose = [
            number(entry.get(k), f"{link}.{k}") for k in ("x", "y", "z", "roll", "pitch", "yaw")
        ]
        for joint in spec.joints:
            body = joint.parent.name
            if joint.name in profile.arm.names and body.removesuffix("_link").endswith(link):
                poses[body] = {"position_m": pose[:3], "rpy_rad": pose[3:]}
    if len(poses) != len(_UR_LINKS):
        return Imported(
            "kinematics", notes=[f"The model lacks UR's links: {', '.join(_UR_LINKS)}."]
        )
    return Imported("kinematics", {"arm": {"link_poses": poses}})
