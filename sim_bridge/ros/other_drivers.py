"""Finds a driver other than the plant. The plant speaks a real arm's topics, so on one graph a
command meant for the simulation would move the arm."""

from rclpy.node import Node

from hardware_profiles.schema import Profile
from twinloop_types.ros import names

UNIDENTIFIED = "_NODE_NAME_UNKNOWN_"
"""What the middleware calls a node until discovery has brought its name."""
_ACTION_DRIVERS = ("trajectory_action", "gripper_command", "parallel_gripper_command")
_ONLY_LISTEN = ("_ros2cli_", "rosbag2_recorder", names.node_name("client"))
_PLANT, _TWIN = names.node_name("plant"), names.node_name("twin")


def other_drivers(node: Node, profile: Profile) -> set[str]:
    """The nodes that publish joint states or take commands."""
    found = {end.node_name for end in node.get_publishers_info_by_topic(profile.arm.state_topic)}
    for part in (profile.arm, profile.maybe_gripper):
        takers = _takers(node, part.driver, part.command_topic) if part else ()
        found.update(name for name in takers if not name.startswith(_ONLY_LISTEN))
    return found - {_PLANT}


def plant_count(node: Node, profile: Profile) -> int:
    return _takers(node, profile.arm.driver, profile.arm.command_topic).count(_PLANT)


def twin_count(node: Node, profile: Profile) -> int:
    """Of twins that command this arm."""
    topic = profile.arm.command_topic
    if profile.arm.driver in _ACTION_DRIVERS:
        ends = node.get_subscriptions_info_by_topic(f"{topic}/_action/status")
    else:
        ends = node.get_publishers_info_by_topic(topic)
    # Counted by process, since one twin may command arm and gripper on one topic.
    return len({bytes(end.endpoint_gid)[:12] for end in ends if end.node_name == _TWIN})


def _takers(node: Node, driver: str, topic: str) -> list[str]:
    if driver in _ACTION_DRIVERS:  # An action's server is whoever publishes its status.
        return [
            end.node_name for end in node.get_publishers_info_by_topic(f"{topic}/_action/status")
        ]
    return [end.node_name for end in node.get_subscriptions_info_by_topic(topic)]
