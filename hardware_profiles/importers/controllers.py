"""A ros2_control or MoveIt controller file, into the drivers, their topics and the rates."""

from collections.abc import Iterator
from dataclasses import dataclass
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
from hardware_profiles.merging import merged
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError
from twinloop_types.text import listed

# A part of the controller's type, its driver and its topic; the first that fits is preferred.
_FORWARD = [
    ("JointGroupPositionController", "forward_position", "commands"),
    ("ForwardCommandController", "forward_position", "commands"),
]
_ARM = [
    ("ScaledJointTrajectoryController", "trajectory_topic", "joint_trajectory"),
    ("/JointTrajectoryController", "trajectory_topic", "joint_trajectory"),
    ("FollowJointTrajectory", "trajectory_action", "follow_joint_trajectory"),
    *_FORWARD,
]
_GRIPPER = [
    ("parallel_gripper_action_controller/", "parallel_gripper_command", "gripper_cmd"),
    ("ParallelGripperCommand", "parallel_gripper_command", "gripper_cmd"),
    ("GripperActionController", "gripper_command", "gripper_cmd"),
    ("GripperCommand", "gripper_command", "gripper_cmd"),
    *_FORWARD,
]
_STATUS = {
    "speed_scaling_topic": ("/SpeedScalingStateBroadcaster", "speed_scaling"),
    "program_running_topic": ("ur_controllers/GPIOController", "robot_program_running"),
}
_MANAGER = "controller_manager"
_READ = ("type", "joint", "joints", "action_ns", "default", "interface_name", "update_rate")
_MAX_FIRST_POINT_S = 0.05
_MAX_NODES = 200


@dataclass(frozen=True, eq=False)
class _Controller:
    namespace: str
    """From the cell's, with a slash after each part."""
    name: str
    parameters: dict[str, Any]
    manager: dict[str, Any]
    joints: list[str]
    """As the profile names them, if it does."""

    @property
    def rate_hz(self) -> float | None:
        """Its own, which cannot be above its manager's. At 0 it is the manager's."""
        rates = (each.get("update_rate", 0) for each in (self.parameters, self.manager))
        return min(filter(None, (number(each, "update_rate") for each in rates)), default=None)

    def is_a(self, kind: str) -> bool:
        return kind in str(self.parameters.get("type"))

    def topic(self, leaf: str) -> str:
        return f"{'' if self.name.startswith('/') else self.namespace}{self.name}/{leaf}"


def import_controllers(
    config: dict[str, Any], profile: Profile, options: Options
) -> Imported | None:
    known = [*profile.arm.names, *([profile.gripper.joint] if profile.maybe_gripper else [])]
    found = list(_controllers(config, known, options))
    typed = [each for each in found if "type" in each.parameters]
    result = Imported("controllers")
    untyped = (
        each.name for each in found if each.joints and each not in typed and each.name != _MANAGER
    )
    result.note_unused(untyped, "the file does not give their `type`")
    if not typed:
        # UR keeps the manager's rate in a file of its own.
        rates = {each.rate_hz for each in found if each.name == _MANAGER} - {None}
        if len(rates) == 1 and not result.notes:
            _set_rates(result, *[rates.pop()] * 2)
        return result if result.override or result.notes else None
    arm = _choose(typed, _ARM, profile.arm.names, profile.arm.command_topic, result)
    if arm is None:
        result.notes.append(_why_no_arm(typed, profile))
    elif arm[1]["driver"] == "forward_position" and tuple(arm[0].joints) != profile.arm.names:
        # Its commands carry no names, so another order would move the wrong joints.
        result.notes.append(f"List arm.joints in the controller's order: {listed(arm[0].joints)}.")
    else:
        result.override["arm"] = arm[1]
        _beside_the_arm(arm[0], typed, profile, result)
    _gripper(typed, profile, result)
    return result


def _controllers(
    config: dict[str, Any], known: list[str], options: Options
) -> Iterator[_Controller]:
    """As each would find its parameters, in every namespace that the file names."""
    cell = "".join(f"{part}/" for part in options.namespace.split("/") if part)
    blocks = []
    for keys, holder in sections(config):
        if "ros__parameters" in holder:
            parts = namespace_of((*keys, "ros__parameters"))
            blocks.append((parts, section(holder["ros__parameters"], "ros__parameters")))
        names = holder.get("controller_names", [])
        if keys[-1:] == ("moveit_simple_controller_manager",) or (names and not keys):
            blocks.append((["**", _MANAGER], holder))
    if len(blocks) > _MAX_NODES:
        raise InputError(f"it has over {_MAX_NODES} nodes. Give the robot's own file.")
    if cell:  # A launch file that pushes a namespace puts bare names into it.
        blocks = [(["**", *parts] if len(parts) == 1 else parts, each) for parts, each in blocks]
    named = [
        "".join(f"{part}/" for part in parts[:-1])
        for parts, block in blocks
        if parts[-1:] == [_MANAGER] or block.keys() & {"type", "joint", "joints"}
    ]
    spaces = [each for each in named if "*" not in each and each.startswith(cell)]

    def parameters(space: str, name: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for parts, block in blocks:
            if _matches(parts, [*space.split("/")[:-1], name]):
                values = merged(values, block)
        return values

    for space in dict.fromkeys(spaces or [cell]):
        manager = parameters(space, _MANAGER)
        declared = {name: entry for name, entry in manager.items() if isinstance(entry, dict)}
        own = [
            parts[-1]
            for parts, _ in blocks
            if parts and "*" not in parts[-1] and _matches(parts[:-1], space.split("/")[:-1])
        ]
        for name in dict.fromkeys([*declared, *own]):
            if values := declared.get(name, {}) | parameters(space, name):
                given = values.get("joints", values.get("joint", []))
                joints = [
                    joint_named(str(each), known, options) or str(each)
                    for each in (given if isinstance(given, list) else [given])
                ]
                yield _Controller(space.removeprefix(cell), name, values, manager, joints)


def _matches(pattern: list[str], node: list[str]) -> bool:
    """`**` is any number of parts of the name, and `*` one. It may also be none, since
    `/*/name` is written for whichever namespace the robot will be started in."""
    ends = {0}
    for part in pattern:
        if part == "**":
            ends = set(range(min(ends, default=len(node) + 1), len(node) + 1))
        elif part == "*":
            ends |= {end + 1 for end in ends}
        else:
            ends = {end + 1 for end in ends if node[end : end + 1] == [part]}
    return len(node) in ends


def _choose(
    controllers: list[_Controller],
    kinds: list[tuple[str, str, str]],
    joints: tuple[str, ...],
    topic_now: str,
    result: Imported,
) -> tuple[_Controller, dict[str, Any]] | None:
    able = {
        each: {
            "driver": driver,
            "command_topic": each.topic(each.parameters.get("action_ns") or topic),
        }
        for kind, driver, topic in reversed(kinds)
        for each in controllers
        if each.is_a(kind)
        # MoveIt lists both fingers of a hand, and a gripper's action moves them together.
        and (set(each.joints) == set(joints) or ("Gripper" in kind and joints[0] in each.joints))
        and each.parameters.get("interface_name", "position") == "position"
    }
    if len(spaces := {f"/{each.namespace.rstrip('/')}" for each in able}) > 1:
        raise InputError(
            f"{_MANAGER} has controllers of {joints[0]} in {listed(sorted(spaces))}. "
            "Pass the one that the cell will run in as --namespace."
        )
    if not able:
        return None

    def rank(each: _Controller) -> tuple[int, bool, bool]:
        kind = next(index for index, (kind, _, _) in enumerate(kinds) if each.is_a(kind))
        known = able[each]["command_topic"] == topic_now
        return kind, not known, each.parameters.get("default") is not True

    chosen, *others = sorted(able, key=rank)
    result.note_unused((each.name for each in others), f"{chosen.name} was chosen")
    result.note_unused(f"{chosen.name}.{key}" for key in chosen.parameters if key not in _READ)
    if chosen.namespace:
        result.notes.append(
            f"{chosen.name} is in /{chosen.namespace.rstrip('/')}, and so are its topics. "
            "If the whole cell will run there, import with that --namespace."
        )
    return chosen, able[chosen]


def _why_no_arm(controllers: list[_Controller], profile: Profile) -> str:
    names = profile.arm.names
    note = f"No position controller has the joints {listed(names)}."
    for each in controllers:
        if any(each.is_a(kind) for kind, _, _ in _ARM) and each.joints:
            interface = each.parameters.get("interface_name", "position")
            if interface != "position":
                note += f" {each.name} commands {interface}."
            else:
                note += f" {each.name} has {listed(each.joints)}."
    return note + prefix_hint([name for each in controllers for name in each.joints], names)


def _beside_the_arm(
    arm: _Controller, controllers: list[_Controller], profile: Profile, result: Imported
) -> None:
    """What the broadcasters of the arm's manager publish."""

    def of_kind(kind: str) -> list[_Controller]:
        return [each for each in controllers if each.namespace == arm.namespace and each.is_a(kind)]

    keys = result.override["arm"]
    states = _states(arm, controllers)
    if topic := _state_topic(arm, states):
        keys["state_topic"] = topic
    _set_rates(result, (states or _Controller("", "", {}, arm.manager, [])).rate_hz, arm.rate_hz)
    for key, (kind, leaf) in _STATUS.items():
        for each in of_kind(kind)[:1]:
            keys[key] = each.topic(leaf)
    sensors = of_kind("/ForceTorqueSensorBroadcaster")
    if len(sensors) == 1 and profile.maybe_wrist:
        stated = {"frame": sensors[0].parameters.get("frame_id"), "rate_hz": sensors[0].rate_hz}
        wrist = {key: value for key, value in stated.items() if value}
        result.override["wrist"] = wrist | {"topic": sensors[0].topic("wrench")}
    else:
        reason = "there are several" if profile.maybe_wrist else "the profile has no `wrist`"
        result.note_unused((each.name for each in sensors), reason)


def _states(controller: _Controller, controllers: list[_Controller]) -> _Controller | None:
    """The broadcaster of its joints. One that lists none has them all."""
    able = [
        each
        for each in controllers
        if each.namespace == controller.namespace
        and each.is_a("/JointStateBroadcaster")
        and set(controller.joints) <= set(each.joints or controller.joints)
    ]
    return min(able, key=_is_local, default=None)


def _is_local(states: _Controller) -> bool:
    key = "use_local_topics"
    return flag(states.parameters.get(key, False), f"{states.name}.{key}")


def _state_topic(controller: _Controller, states: _Controller | None) -> str | None:
    """None if the file leaves it as usual, since a launch file may have remapped that."""
    if states and _is_local(states):
        return states.topic("joint_states")
    return f"{controller.namespace}joint_states" if controller.namespace else None


def _set_rates(result: Imported, state_hz: float | None, command_hz: float | None) -> None:
    if state_hz:
        result.override.setdefault("arm", {})["state_rate_hz"] = state_hz
    if command_hz:
        first_point_s = min(1 / max(command_hz, 1), _MAX_FIRST_POINT_S)
        result.override["control"] = {"first_point_s": first_point_s}


def _gripper(controllers: list[_Controller], profile: Profile, result: Imported) -> None:
    gripper = profile.maybe_gripper
    if gripper and (
        hand := _choose(controllers, _GRIPPER, (gripper.joint,), gripper.command_topic, result)
    ):
        result.override["gripper"] = hand[1]
        if hand[0].parameters.get("action_ns") == "gripper_action":
            # The Franka Hand's node, whose gripper_action closes fully on any narrowing.
            hand[1].update(driver="franka_hand", command_topic=hand[0].topic("grasp"))
        if topic := _state_topic(hand[0], _states(hand[0], controllers)):
            hand[1]["state_topic"] = topic
        if "arm" not in result.override and hand[0].rate_hz:
            result.note_unused(["update_rate"], "this manager does not run the arm")
        return
    if gripper and (others := [each for each in controllers if each.joints == [gripper.joint]]):
        result.note_unused(
            (f"{each.name} ({each.parameters['type']})" for each in others),
            "no gripper driver commands that type",
        )
        return
    result.note_unused(
        (
            f"{each.name} ({listed(each.joints)})"
            for each in controllers
            if each.is_a("Gripper") and each.joints
        ),
        f"the gripper's joint is {gripper.joint}" if gripper else "the profile has no `gripper`",
    )
