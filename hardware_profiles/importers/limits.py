"""Limits as MoveIt, ros2_control and the vendors write them. They only tighten, unasked."""

import difflib
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from hardware_profiles.importers.values import (
    Imported,
    Options,
    flag,
    joint_named,
    namespace_of,
    number,
    prefix_hint,
    section,
    sections,
)
from hardware_profiles.schema import Profile
from hardware_profiles.schema.robot import Joint
from twinloop_types.errors import InputError
from twinloop_types.text import listed

_LOW, _HIGH = "range_rad.0", "range_rad.1"
_FIELDS = {
    "position": {"min_position": _LOW, "max_position": _HIGH},
    "soft": {"soft_lower_limit": _LOW, "soft_upper_limit": _HIGH},
    "velocity": dict.fromkeys(("max_velocity", "min_velocity"), "max_velocity_rad_s"),
    "acceleration": dict.fromkeys(
        ("max_acceleration", "min_acceleration"), "max_acceleration_rad_s2"
    ),
    "deceleration": {"max_deceleration": "max_acceleration_rad_s2"},
    "jerk": {"max_jerk": "max_jerk_rad_s3"},
    "effort": {"max_effort": "max_effort_nm"},
}
"""The file's keys under each of its `has_…_limits` switches, and the profile's that each sets."""
_SIGNED = ("min_velocity", "min_acceleration", "max_deceleration")
_AS_IN_URDF = {
    "lower": "min_position",
    "upper": "max_position",
    "velocity": "max_velocity",
    "effort": "max_effort",
}
_KNOWN = [
    *(key for keys in _FIELDS.values() for key in keys),
    *(f"has_{kind}_limits" for kind in _FIELDS),
    "angle_wraparound",
]
_TOOL = {
    "max_trans_vel": "tool_speed_m_s",
    "max_trans_acc": "tool_acceleration_m_s2",
    "max_trans_dec": "tool_acceleration_m_s2",
    "maximum_linear_velocity": "tool_speed_m_s",
    "maximum_linear_acceleration": "tool_acceleration_m_s2",
}
_LISTS = {"maximum_velocities": "max_velocity", "maximum_accelerations": "max_acceleration"}
"""Kinova's, in the order of `joint_names`."""
_SCALINGS = ("default_velocity_scaling_factor", "default_acceleration_scaling_factor")
_SAME, _ROUNDING = 1e-9, 1e-4
_TYPO = 0.85


def import_limits(config: dict[str, Any], profile: Profile, options: Options) -> Imported | None:
    entries = list(_entries(config, options))
    holders = [each for _, each in sections(config)]
    tools = [
        section(each["cartesian_limits"], "cartesian_limits")
        for each in holders
        if "cartesian_limits" in each
    ] + [config] * (not config.keys().isdisjoint(_TOOL))
    if not entries and not tools:
        return None
    result, strangers = Imported("joint_limits"), []
    by_joint = defaultdict(list)
    for name, entry in entries:
        if known := joint_named(name, profile.arm.names, options):
            by_joint[known].append((name, section(entry, name)))
        else:
            strangers.append(name)
    joints = [
        _joint(joint, by_joint[joint.name], options, result)
        for joint in profile.arm.joints
        if joint.name in by_joint
    ]
    if joints:
        result.override["arm"] = {"joints": joints}
    if strangers:
        hint = "" if joints else prefix_hint(strangers, profile.arm.names)
        result.notes.append(f"Not joints of the profile's arm: {listed(strangers)}.{hint}")
    result.note_unused(
        (f"{name}.{key}" for name, entry in entries for key in _others(name, entry, strangers))
    )
    for limits in tools:
        _tool(limits, profile, result)
    result.note_unused(
        (key for holder in holders for key in _SCALINGS if key in holder),
        "they are MoveIt's working speeds, and the profile has its own under `control`",
    )
    return result


def _entries(config: dict[str, Any], options: Options) -> Iterator[tuple[str, Any]]:
    """From any depth, except the nodes of another namespace than the one that was named."""
    wanted = [part for part in options.namespace.split("/") if part]
    for keys, holder in sections(config):
        space = namespace_of(keys)[:-1]
        if wanted and space and "*" not in "".join(space) and space[: len(wanted)] != wanted:
            continue
        if "joint_limits" in holder:
            yield from section(holder["joint_limits"], "joint_limits").items()
    for name, entry in config.items():
        if isinstance(entry, dict) and isinstance(limit := entry.get("limit"), dict):
            others = {key: value for key, value in entry.items() if key != "limit"}
            yield name, others | {_AS_IN_URDF.get(key, key): value for key, value in limit.items()}
    for key in filter(config.__contains__, _LISTS):
        names, values = config.get("joint_names"), config[key]
        if not (isinstance(names, list) and isinstance(values, list) and len(names) == len(values)):
            raise InputError(f"{key} does not have one value for each of joint_names. Correct it.")
        for name, value in zip(names, values, strict=True):
            yield str(name), {_LISTS[key]: value}


def _others(name: str, entry: Any, strangers: list[str]) -> Iterator[str]:
    for key in () if name in strangers else entry:
        if key not in _KNOWN:
            if close := difflib.get_close_matches(key.lower(), _KNOWN, 1, _TYPO):
                raise InputError(f"{name}.{key} is not a known key. Did you mean {close[0]}?")
            yield key


def _joint(
    joint: Joint, entries: list[tuple[str, dict[str, Any]]], options: Options, result: Imported
) -> dict[str, Any]:
    values = joint.model_dump()
    values[_LOW], values[_HIGH] = joint.range_rad
    stated = defaultdict(list)
    for name, entry in entries:
        for field, value, key in _stated(name, entry, result):
            stated[field].append((value, key))
        if flag(entry.get("angle_wraparound", False), f"{name}.angle_wraparound"):
            values["continuous"] |= _LOW not in stated and _HIGH not in stated
    for field, found in stated.items():
        tightest = max if field == _LOW else min
        (value, key), now = tightest(found), values[field]
        if math.isclose(value, now, rel_tol=_SAME):
            continue  # The fingerprint stays, and the evidence with it.
        if options.loosen_limits or tightest(value, now) == value:
            values[field] = value
        elif not math.isclose(value, now, rel_tol=_ROUNDING):
            result.notes.append(
                f"Warning: {key} is {value:g}, which would loosen the profile's limit of {now:g}, "
                "so that is kept. If the robot truly allows it, pass --loosen-limits."
            )
    low, high = values.pop(_LOW), values.pop(_HIGH)
    if not low < joint.home_rad < high:
        key = (max(stated[_LOW]) if low >= joint.home_rad else min(stated[_HIGH]))[1]
        raise InputError(
            f"{key} makes the range {low:g} to {high:g}, without the home pose's "
            f"{joint.home_rad:g}. Give it in radians, or change home_rad in the profile first."
        )
    return values | {"range_rad": [low, high]}


def _stated(name: str, entry: dict[str, Any], result: Imported) -> Iterator[tuple[str, float, str]]:
    """The profile's field, a value for it, and the key that gave it."""
    for kind, fields in _FIELDS.items():
        given, switch = [key for key in fields if key in entry], f"has_{kind}_limits"
        if not flag(entry.get(switch, bool(given)), f"{name}.{switch}"):
            # MoveIt's setup assistant writes a 0 under each switch that is off.
            off = (f"{name}.{key}" for key in given if entry[key])
            result.note_unused(off, f"{switch} is false")
            continue
        for key in given or fields:
            value = number(entry.get(key), f"{name}.{key}")
            value = abs(value) if key in _SIGNED else value
            if value <= 0 and fields[key] not in (_LOW, _HIGH):
                raise InputError(
                    f"{name}.{key} is {value:g}. Give a limit above 0, or set {switch} to false."
                )
            yield fields[key], value, f"{name}.{key}"


def _tool(limits: dict[str, Any], profile: Profile, result: Imported) -> None:
    """The profile's are working speeds, so a higher limit is no reason to raise them."""
    control = result.override.setdefault("control", {})
    for key, field in _TOOL.items():
        now = control.get(field, getattr(profile.control, field))
        control[field] = min(now, abs(number(limits.get(key, now), key)))
    result.note_unused(key for key in limits if key not in _TOOL)
