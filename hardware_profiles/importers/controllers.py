"""A ros2_control or MoveIt controller file, into the drivers, their topics and the rates."""

from collections.abc import Iterator
from typing import Any

from hardware_profiles.importers.values import Imported, number, section
from hardware_profiles.merging import merged
from hardware_profiles.schema import Profile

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
_MAX_FIRST_POINT_S = 0.05


def nodes_of(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each node's parameters, from under any wildcard or namespace."""
    nodes: dict[str, dict[str, Any]] = {}
    for name, parameters in _walk(config, ""):
        nodes[name] = merged(nodes.get(name), parameters)
    return nodes


def _walk(config: dict[str, Any], name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, value in config.items():
        if key == "ros__parameters":
            yield name, section(value, f"{name}.{key}")
        elif key == "moveit_simple_controller_manager":
            yield "controller_manager", section(value, key)
        elif isinstance(value, dict):
            yield from _walk(value, key.rpartition("/")[2])


def import_controllers(nodes: dict[str, dict[str, Any]], profile: Profile) -> Imported:
    manager = nodes.get("controller_manager", {})
    declared = {name: entry for name, entry in manager.items() if isinstance(entry, dict)}
    controllers = {name: declared.get(name, {}) | nodes.get(name, {}) for name in declared | nodes}
    result = Imported("controllers")
    if arm := _choose(controllers, _ARM, set(profile.arm.names)):
        keys, order = arm
        result.override["arm"] = keys
        if keys["driver"] == "forward_position" and tuple(order) != profile.arm.names:
            # Its commands carry no names, so another order would move the wrong joints.
            del result.override["arm"]
            result.notes.append(f"List arm.joints in the controller's order: {', '.join(order)}.")
        elif "update_rate" in manager:
            rate_hz = keys["state_rate_hz"] = number(manager["update_rate"], "update_rate")
            result.override["control"] = {
                "first_point_s": min(1 / max(rate_hz, 1), _MAX_FIRST_POINT_S)
            }
    else:
        result.notes.append(
            f"No position controller has the joints {', '.join(profile.arm.names)}."
        )
    if profile.maybe_gripper and (hand := _choose(controllers, _GRIPPER, {profile.gripper.joint})):
        result.override["gripper"] = hand[0]
    return result


def _choose(
    controllers: dict[str, dict[str, Any]], kinds: list[tuple[str, str, str]], joints: set[str]
) -> tuple[dict[str, Any], list[str]] | None:
    for kind, driver, topic in kinds:
        for name, entry in controllers.items():
            listed = entry.get("joints", [entry.get("joint")])
            order = [str(each) for each in listed] if isinstance(listed, list) else []
            positional = entry.get("interface_name", "position") == "position"
            if kind in str(entry.get("type")) and set(order) == joints and positional:
                address = f"{name}/{entry.get('action_ns') or topic}"
                return {"driver": driver, "command_topic": address}, order
    return None
