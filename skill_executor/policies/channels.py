"""The channels that a streamed policy may have, and whether a pack declares them soundly."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hardware_profiles.schema import Profile
from skill_executor.policies.schema import PROMPT, Channel, Policy
from twinloop_types.entities import ROPE, TABLE
from twinloop_types.geometry import Array

CELL, TOOL = "cell", "tool"
MAX_RATE_HZ, MAX_SIZE = 250, 1024
_ANGLE, _LENGTH, _PLAIN = {"rad": 1.0, "deg": math.pi / 180}, {"m": 1.0, "mm": 1e-3}, {"1": 1.0}
_SPEED = {"rad/s": 1.0, "deg/s": math.pi / 180}
_FORM_SIZES = {"quat_xyzw": 4, "quat_wxyz": 4, "rotation_vector": 3, "rpy": 3, "matrix_6d": 6}
_OPTIONS = ("frame", "joints", "relative", "form", "entity", "camera", "size_px", "fit")


@dataclass(frozen=True)
class Kind:
    size: int
    """0 if it depends on the arm, or on the channel's own keys."""
    units: Mapping[str, float]
    """What each is in SI."""
    needs: tuple[str, ...] = ()
    """Keys of the channel."""
    takes: tuple[str, ...] = ()
    section: str = ""
    """Of the profile."""


_GRIPPER = {
    "gripper_closed": Kind(1, _PLAIN, section="gripper"),
    "gripper_gap": Kind(1, _LENGTH, section="gripper"),
}
OBSERVATIONS = {
    "joints": Kind(0, _ANGLE, takes=("joints",)),
    "joint_velocities": Kind(0, _SPEED, takes=("joints",)),
    "tool_position": Kind(3, _LENGTH, ("frame",)),
    "tool_rotation": Kind(0, _ANGLE, ("frame", "form")),
    **_GRIPPER,
    "wrench": Kind(6, {"N": 1.0}, ("frame",), section="wrist"),
    "touch": Kind(2, {"N": 1.0}, section="gripper"),
    "entity_position": Kind(3, _LENGTH, ("entity", "frame")),
    "entity_rotation": Kind(0, _ANGLE, ("entity", "frame", "form")),
    "image": Kind(3, {"byte": 1.0, "1": 255.0}, ("camera", "size_px"), ("fit",)),
    "unused": Kind(0, _PLAIN, ("size",)),
}
ACTIONS = {
    "joints": Kind(0, _ANGLE, takes=("joints", "relative")),
    "joint_velocities": Kind(0, _SPEED, takes=("joints",)),
    "tool_position": Kind(3, _LENGTH, ("frame",), ("relative",)),
    "tool_rotation": Kind(0, _ANGLE, ("frame", "form"), ("relative",)),
    **_GRIPPER,
    "done": Kind(1, _PLAIN),
    "unused": OBSERVATIONS["unused"],
}
_RIVALS = (
    ("joints", "joint_velocities", "tool_position"),
    ("joints", "joint_velocities", "tool_rotation"),
    tuple(_GRIPPER),
)


def size_of(channel: Channel, joints: int) -> int:
    return channel.size or _natural_size(channel, joints)


def _natural_size(channel: Channel, joints: int) -> int:
    if channel.name == "unused":
        return channel.size or 0
    return _FORM_SIZES[channel.form] if channel.form else _kind(channel).size or joints


def scale_of(channel: Channel) -> float:
    return _units(channel)[channel.unit] if channel.unit else 1.0


def normalized(channel: Channel, values: Array) -> Array:
    return values if channel.mean is None else (values - np.array(channel.mean)) / channel.std


def denormalized(channel: Channel, values: Array) -> Array:
    return (
        values if channel.mean is None else values * np.array(channel.std) + np.array(channel.mean)
    )


def mistakes(policy: Policy) -> Iterator[str]:
    """On any cell. Each follows "it" in a sentence."""
    if policy.rate_hz > MAX_RATE_HZ:
        yield f"has a rate_hz over {MAX_RATE_HZ}; lower it"
    for channel in policy.observation:
        yield from _mistakes(channel, OBSERVATIONS, "observation")
    for channel in policy.action:
        yield from _mistakes(channel, ACTIONS, "action")
        if channel.key:
            yield f"gives the action {channel.name} a key; name the whole reply in `action_key`"
    names, keys = [each.name for each in policy.action], [e.its_key for e in policy.observation]
    for rivals in (*_RIVALS, ("done",)):
        if len(given := [name for name in names if name in rivals]) > 1:
            yield f"has the actions {' and '.join(given)}; keep one"
    for each in policy.observation:
        if each.its_key == PROMPT or (each.name == "image" and keys.count(each.its_key) > 1):
            yield f"uses the key {each.its_key!r} for two things; give each its own"


def misfits(policy: Policy, profile: Profile) -> Iterator[str]:
    """Of one that has no `mistakes`."""
    names = profile.arm.names
    filming = [name for name, camera in profile.cameras.items() if camera.color_topic]
    for channel in (*policy.observation, *policy.action):
        name, section = channel.name, _kind(channel).section
        size = _natural_size(channel, len(names))
        if section and not getattr(profile, f"maybe_{section}"):
            yield f"has the channel {name}, and the profile has no `{section}`"
        if name == "touch" and not (profile.maybe_touch or profile.maybe_gel):
            yield "has the channel touch, and the profile has no `touch` or `gel`"
        if channel.camera and channel.camera not in filming:
            known = ", ".join(filming) or "none"
            yield f"uses the camera {channel.camera!r:.60}; those with a color_topic are: {known}"
        if channel.joints and sorted(channel.joints) != sorted(names):
            yield f"must list each of {', '.join(names)} once under `joints`"
        lists = [each for each in (channel.mean, channel.std) if isinstance(each, tuple)]
        if {channel.size or size, *map(len, lists)} != {size}:
            yield f"gives {name} a size, mean or std that is not for {size} values"


def width_of(channels: Sequence[Channel], joints: int) -> int:
    return sum(size_of(each, joints) for each in channels)


def _kind(channel: Channel) -> Kind:
    return OBSERVATIONS.get(channel.name) or ACTIONS[channel.name]


def _units(channel: Channel) -> Mapping[str, float]:
    is_angles = channel.form in (None, "rotation_vector", "rpy")
    return _kind(channel).units if is_angles else _PLAIN


def _mistakes(channel: Channel, kinds: Mapping[str, Kind], role: str) -> Iterator[str]:
    if not (kind := kinds.get(name := channel.name)):
        yield f"has the {role} {name!r:.60}; use one of {', '.join(kinds)}"
        return
    for key in kind.needs:
        if getattr(channel, key) is None:
            yield f"does not say the `{key}` of {name}; add it"
    for key in _OPTIONS:
        if getattr(channel, key) is not None and key not in (*kind.needs, *kind.takes):
            yield f"gives the {role} {name} a `{key}`, which means nothing there; remove it"
    units = _units(channel)
    if channel.unit not in units and (channel.unit or name not in ("image", "unused")):
        yield f"must give {name} the unit {' or '.join(map(repr, units))}"
    if (channel.size or 0) > MAX_SIZE:
        yield f"gives {name} a size over {MAX_SIZE}"
    if name == "image" and channel.mean is not None and channel.unit != "1":
        yield 'normalizes an image of bytes; give it `unit: "1"`'
    if name == "wrench" and channel.frame not in (None, CELL, TOOL):
        yield f"must give the wrench in the frame {CELL} or {TOOL}"
    if {channel.frame, channel.entity} & {TABLE, ROPE}:
        yield f"takes {name} from what has no pose; name `{CELL}`, or a part or a fixture"
    own = channel.frame == TOOL and name.startswith("tool")
    if own and not channel.relative:
        yield f"has {name} in the tool's own frame, which only a `relative` action can be"
