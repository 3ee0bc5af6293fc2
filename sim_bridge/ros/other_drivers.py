"""Finds a driver other than the plant. The plant speaks a real arm's topics, so on one graph a
command meant for the simulation would move the arm."""

from typing import Any

from rclpy.node import Node

from hardware_profiles.schema import Profile
from sim_bridge.ros.drivers import stock_driver
from twinloop_io.ros import names

UNIDENTIFIED = "_NODE_NAME_UNKNOWN_"
"""What the middleware calls a node until discovery has brought its name."""
_ONLY_LISTEN = ("_ros2cli_", "rosbag2_recorder", names.node_name("client"))
_PLANT = names.node_name("plant")


def other_drivers(node: Node, profile: Profile) -> set[str]:
    """The nodes that publish joint states or take commands."""
    return {end.node_name for end in driver_ends(node, profile)}


def driver_ends(node: Node, profile: Profile) -> list[Any]:
    found = list(node.get_publishers_info_by_topic(profile.arm.state_topic))
    for part in ("arm", "gripper") if profile.maybe_gripper else ("arm",):
        takers = _takers(node, profile, part)
        found += [end for end in takers if not end.node_name.startswith(_ONLY_LISTEN)]
    return [end for end in found if end.node_name != _PLANT]


def plant_count(node: Node, profile: Profile) -> int:
    return sum(end.node_name == _PLANT for end in _takers(node, profile, "arm"))


def twin_count(node: Node, profile: Profile) -> int:
    """Of twins, and exported controllers, that command this arm."""
    topic, is_action = command_channel(profile, "arm")
    ask = node.get_subscriptions_info_by_topic if is_action else node.get_publishers_info_by_topic
    # Counted by process, since one twin may command arm and gripper on one topic.
    return len(
        {bytes(end.endpoint_gid)[:12] for end in ask(topic) if end.node_name in names.COMMANDERS}
    )


def command_channel(profile: Profile, part: str) -> tuple[str, bool]:
    """The topic that shows who is at each end, and whether it is an action's.

    An action's server publishes its status, and its clients subscribe.
    """
    section = profile.arm if part == "arm" else profile.gripper
    is_action = hasattr(stock_driver(part, section.driver), "action")
    return section.command_topic + ("/_action/status" if is_action else ""), is_action


def _takers(node: Node, profile: Profile, part: str) -> list[Any]:
    topic, is_action = command_channel(profile, part)
    ask = node.get_publishers_info_by_topic if is_action else node.get_subscriptions_info_by_topic
    return list(ask(topic))
