"""A hash of whatever in a profile changes behaviour, and what differs between two profiles."""

import hashlib
import json
from fnmatch import fnmatchcase
from typing import Any

from hardware_profiles.entities import mesh_files, read_mesh
from hardware_profiles.model_files import model_digest
from hardware_profiles.schema import Profile
from hardware_profiles.schema.cell import ROPE_COLOR

_DEMANDS = ("cell.evidence", "admission.")
"""Demanding evidence must not void the evidence."""
_ADDED = {
    "arm.joints.*.deadband_rad": 0,
    "cell.rope.segments": 25,
    "cell.rope.twists": False,
    "cell.table_within_m": 0.01,
    "control.max_touch_n": 8,
    "control.servo_delay_s": 0.06,
    "control.touch_n": 2,
    "control.touch_speed_m_s": 0.003,
    "wrist.max_offset_n": 10,
    "wrist.posture_error_n_rad": 0,
    "wrist.rpy_rad": [0, 0, 0],
    "wrist.sign": 1,
    "wrist.zeroed_at_program_start": False,
}
"""Keys that format 1 has gained. At these values they are left out, since ledgers and training runs
know a stored profile by its fingerprint."""


def fingerprint(profile: Profile) -> str:
    values = {
        key: value
        for key, value in _behaviour(profile).items()
        if not key.startswith(_DEMANDS)
        and not any(value == unset and fnmatchcase(key, added) for added, unset in _ADDED.items())
    }
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def differences(a: Profile, b: Profile) -> list[dict[str, Any]]:
    """Each `key` that differs, with its values `a` and `b`. Models and fits go by hash."""
    first, second = ({"name": each.name} | _behaviour(each) for each in (a, b))
    return [
        {"key": key, "a": first.get(key), "b": second.get(key)}
        for key in first | second
        if first.get(key) != second.get(key)
    ]


def _behaviour(profile: Profile) -> dict[str, Any]:
    values = profile.model_dump(mode="json", exclude={"name", "format"}, exclude_none=True)
    values["model"] = model_digest(profile.model)
    values["arm"]["joint_order"] = profile.arm.names
    values["arm"]["joints"] = {joint.pop("name"): joint for joint in values["arm"]["joints"]}
    values["cell"]["rope"]["color"] = (profile.cell.rope.color or ROPE_COLOR).upper()
    for (key, name), path in mesh_files(profile.cell).items():
        values["cell"][key][name]["mesh"] = hashlib.sha256(read_mesh(path)[1]).hexdigest()
    values["calibration"] = {kind: each.digest() for kind, each in profile.calibration if each}
    # Only what departs from the defaults, so that a setting added later voids no evidence.
    values["physics"] = profile.physics.model_dump(mode="json", exclude_defaults=True)
    return _flattened(values, "")


def _flattened(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {key.removeprefix("."): _plain(value)}
    return {
        name: leaf
        for part, child in value.items()
        for name, leaf in _flattened(child, f"{key}.{part}").items()
    }


def _plain(value: Any) -> Any:
    """One spelling for 1 and 1.0, and for 0.0 and -0.0."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
