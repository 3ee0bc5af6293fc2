"""Which columns of a log hold each joint: by twinloop's names, UR's RTDE's or PlotJuggler's."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hardware_profiles.calibration.actuator import MAX_JOINTS
from hardware_profiles.schema import Profile
from sim_bridge.calibration.actuator.topics import Topics, beside, chosen, matching
from sim_bridge.calibration.sheets import Header
from twinloop_types.errors import InputError

_OWN = re.compile(r"(cmd|q)[\s_.-]+(.+)", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"[\s_.-](deg|degrees|mm|mrad|ticks|counts)$", re.IGNORECASE)
_RTDE = re.compile(r"(target|actual)_q_(\d)")
_UR_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
_INDEX = r"(?:\[(?P<index>\d{1,3})\]|\.(?P<dotted>\d{1,3}))"
_SERIES = {
    "named": re.compile(r"(?P<topic>.+)/(?P<name>[^/]+)/position"),
    "bare": re.compile(rf"(?P<topic>.+)/data{_INDEX}"),
    "reference": re.compile(rf"(?P<topic>.+)/(?:reference|desired)/positions{_INDEX}"),
    "feedback": re.compile(rf"(?P<topic>.+)/(?:feedback|actual)/positions{_INDEX}"),
}
"""Of a JointState, a Float64MultiArray, and the trajectory controller's state."""
_RTDE_CAVEAT = (
    "target_q is the setpoint inside UR's controller, so delay_s lacks the way there from the "
    "ROS driver. For the twin's check on a cell, fit a bag of the driver's topics."
)

_Series = dict[str | int, int]
"""A topic's columns, by joint name or by index in its array."""


@dataclass(frozen=True)
class Columns:
    joints: tuple[str, ...]
    commands: list[int]
    measured: list[int]
    speeds: Mapping[str, int] = field(default_factory=dict)
    by_topic: bool = False
    """Each row holds only the topics that had a message at its time."""
    caveats: Sequence[str] = ()


def columns_of(
    header: Header, joints: Sequence[str], topics: Topics, profile: Profile | None
) -> Columns:
    """Of these joints, or else of all that the header has."""
    if not any(map(_OWN.fullmatch, header.names)):
        known = tuple(joints or (profile.arm.names if profile else ()))
        if columns := _rtde(header, known) or _plotjuggler(header, known, topics, profile):
            return columns
    joints = tuple(joints) or _own_joints(header)
    return Columns(
        joints,
        [header.index(f"cmd_{joint}") for joint in joints],
        [header.index(f"q_{joint}") for joint in joints],
        {joint: header.index(f"qd_{joint}") for joint in joints if header.has(f"qd_{joint}")},
    )


def _own_joints(header: Header) -> tuple[str, ...]:
    found = [match for name in header.names if (match := _OWN.fullmatch(name))]
    joints = tuple(match[2] for match in found if match[1].lower() == "cmd")
    if not joints:
        raise InputError(
            f"{header.path}: no column cmd_<joint>. The header needs t, and for each joint "
            "cmd_<joint> and q_<joint>; or the names that PlotJuggler or UR's RTDE give."
        )
    _check_count(header, joints)
    for joint in joints:
        if unit := _OTHER_UNIT.search(joint):
            raise InputError(
                f"{header.path}: cmd_{joint} is in {unit[1]}, by its name. Convert it to radians."
            )
        if not header.has(f"q_{joint}"):
            raise InputError(
                f"{header.path}: the header has cmd_{joint} and no q_{joint}. "
                "Add the measured position, or remove the command."
            )
    return joints


def _check_count(header: Header, joints: Sequence[str]) -> None:
    if len(joints) > MAX_JOINTS:
        raise InputError(f"{header.path}: over {MAX_JOINTS} joints. Choose some with --joints.")


def _rtde(header: Header, joints: tuple[str, ...]) -> Columns | None:
    present = sorted({int(match[2]) for name in header.names if (match := _RTDE.fullmatch(name))})
    if not present:
        return None
    joints = joints or tuple(f"{name}_joint" for i, name in enumerate(_UR_JOINTS) if i in present)
    indices = [
        index
        for joint in joints
        for index, name in enumerate(_UR_JOINTS)
        if joint.removesuffix("_joint").endswith(name) and index in present
    ]
    if len(indices) != len(joints):
        _check_named(header, "target_q", len(present), joints)
        indices = present
    return Columns(
        joints,
        [header.index(f"target_q_{index}") for index in indices],
        [header.index(f"actual_q_{index}") for index in indices],
        {
            joint: header.index(f"actual_qd_{index}")
            for joint, index in zip(joints, indices, strict=True)
            if header.has(f"actual_qd_{index}")
        },
        caveats=[f"{header.path}: {_RTDE_CAVEAT}"],
    )


def _plotjuggler(
    header: Header, joints: tuple[str, ...], topics: Topics, profile: Profile | None
) -> Columns | None:
    series: dict[str, dict[str, _Series]] = {kind: defaultdict(dict) for kind in _SERIES}
    for column, name in enumerate(header.headings):
        for kind, pattern in _SERIES.items():
            if match := pattern.fullmatch(name):
                key = match["name"] if kind == "named" else int(match["index"] or match["dotted"])
                series[kind][match["topic"]][key] = column
    if not any(series.values()):
        return None
    command, state = _topics(header, series, joints, topics, profile)
    commands = series["reference"].get(command) or (series["bare"] | series["named"])[command]
    states = (series["feedback"] | series["named"])[state]
    for each in (commands, states):  # Names in the columns' order tell nothing of an array's.
        if not joints and isinstance(min(each), str) and (each is commands or len(each) == 1):
            joints = tuple(map(str, each))
    _check_count(header, joints)
    return Columns(
        joints,
        _of_joints(header, command, commands, joints),
        _of_joints(header, state, states, joints),
        {
            joint: header.headings.index(name)
            for joint in joints
            if (name := f"{state}/{joint}/velocity") in header.headings
        },
        by_topic=True,
    )


def _topics(
    header: Header,
    series: Mapping[str, Mapping[str, _Series]],
    joints: tuple[str, ...],
    topics: Topics,
    profile: Profile | None,
) -> tuple[str, str]:
    """The command's and the state's."""
    arrays = {**series["bare"], **series["reference"]}
    # Joint states are commands only to someone who says so.
    commands = [*arrays, *series["named"]] if topics.command else list(arrays)
    states = [*series["named"], *series["feedback"]]
    if not commands or not states:
        lacking = "measured positions" if commands else "commands"
        raise InputError(
            f"{header.path}: no column holds {lacking}. Export the joint states with a forward "
            "controller's commands, or a trajectory controller's controller_state; or name a "
            "JointState with --command-topic. Only a bag's trajectory messages can be played."
        )
    usual = profile.arm.command_topic if profile else None
    if usual and not matching(commands, usual):
        usual = f"{usual.rpartition('/')[0]}/controller_state"
    if not topics.command:
        commands = [each for each in commands if len(arrays[each]) == len(joints)] or commands
        commands = beside(commands, topics.state or "")
    command = chosen(header.path, "command", commands, topics.command, usual)
    if command in series["feedback"] and not topics.state:
        return command, command  # Both are of one instant.
    if command in series["named"]:
        states.remove(command)
    usual = profile.arm.state_topic if profile else "joint_states"
    states = states if topics.state else beside(states, command.rpartition("/")[0])
    return command, chosen(header.path, "state", states, topics.state, usual)


def _of_joints(header: Header, topic: str, series: _Series, joints: Sequence[str]) -> list[int]:
    if isinstance(min(series), int):
        _check_named(header, topic, len(series), joints)
        return [series[index] for index in sorted(series)]
    if absent := [joint for joint in joints if joint not in series]:
        raise InputError(
            f"{header.path}: {topic} has no {absent[0]}, but {', '.join(map(str, series)):.300}. "
            "Check --joints, --profile and --state-topic."
        )
    return [series[joint] for joint in joints]


def _check_named(header: Header, source: str, count: int, joints: Sequence[str]) -> None:
    if count != len(joints):
        raise InputError(
            f"{header.path}: {source} has {count} positions with no names. "
            "Name them all, in order, with --joints or --profile."
        )
