"""Finds a driver other than the plant. The plant speaks a real arm's topics, so on one graph a
command meant for the simulation would move the arm."""

from rclpy.node import Node

from hardware_profiles.schema import Profile
from twinloop_types.ros import names

UNIDENTIFIED = "_NODE_NAME_UNKNOWN_"
"""What the middleware calls a node until discovery has brought its name."""
_ONLY_LISTEN = ("_ros2cli_", "rosbag2_recorder")
_PLANT = names.node_name("plant")


def other_drivers(node: Node, profile: Profile) -> set[str]:
    """The nodes that publish joint states or take commands."""
    found = {end.node_name for end in node.get_publishers_info_by_topic(profile.arm.state_topic)}
    for topic in (profile.arm.command_topic, profile.gripper.command_topic):
        takers = (end.node_name for end in node.get_subscriptions_info_by_topic(topic))
        found.update(name for name in takers if not name.startswith(_ONLY_LISTEN))
    return found - {_PLANT}


def plant_count(node: Node, profile: Profile) -> int:
    takers = node.get_subscriptions_info_by_topic(profile.arm.command_topic)
    return sum(end.node_name == _PLANT for end in takers)


def twin_count(node: Node, profile: Profile) -> int:
    senders = node.get_publishers_info_by_topic(profile.arm.command_topic)
    return sum(end.node_name == names.node_name("twin") for end in senders)
