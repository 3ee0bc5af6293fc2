"""Tells the robots on a graph apart: those that the plant stands behind, and real ones.

Controllers over the plant have a real robot's names. What marks them is their process, which also
sends the plant its commands.
"""

from collections.abc import Iterator
from typing import Any

from rclpy.node import Node

from hardware_profiles.schema import Profile
from sim_bridge.ros.other_drivers import driver_ends
from twinloop_io.ros import names

PLANT_ALONE = "The plant has found no real robot, and is simulating."
"""It logs this, and a launch file waits for it."""
_PLANT = names.node_name("plant")


def real_drivers(node: Node, profile: Profile) -> set[str]:
    """The nodes on the profile's topics that no plant stands behind."""
    return _unsimulated(node, driver_ends(node, profile), set())


def real_robots(node: Node, own_topics: set[str]) -> set[str]:
    """The same on any topic: every robot publishes joint states.

    `own_topics` are those on which the asking plant takes commands, or is about to.
    """
    ends = [
        end for topic in _joint_topics(node) for end in node.get_publishers_info_by_topic(topic)
    ]
    return _unsimulated(
        node, [end for end in ends if end.node_name not in names.COMMANDERS], own_topics
    )


def _unsimulated(node: Node, ends: list[Any], own_topics: set[str]) -> set[str]:
    if not (ends := [end for end in ends if end.node_name != _PLANT]):
        return set()
    to_plants = own_topics | {
        topic
        for topic in _joint_topics(node)
        if any(end.node_name == _PLANT for end in node.get_subscriptions_info_by_topic(topic))
    }
    simulated = {
        _process(end) for topic in to_plants for end in node.get_publishers_info_by_topic(topic)
    }
    return {end.node_name for end in ends if _process(end) not in simulated}


def _joint_topics(node: Node) -> Iterator[str]:
    for topic, types in node.get_topic_names_and_types():
        if "sensor_msgs/msg/JointState" in types:
            yield topic


def _process(end: Any) -> bytes:
    return bytes(end.endpoint_gid)[:12]
