"""Reads a controller's parameters and its robot's description. It never waits, and sets nothing."""

import re
import time
from dataclasses import replace
from posixpath import dirname, join
from typing import Any

from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from sim_bridge.twin.driver_settings import PARAMETERS, Settings
from twinloop_io.ros.node import Inbox

_AGAIN_S = 1.0
"""A driver may be restarted with other settings."""
_DESCRIPTIONS = QoSProfile(depth=4, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class SettingsReader:
    def __init__(self, node: Node, command_topic: str) -> None:
        """A controller's topics lie under its node's name."""
        owner = dirname(node.resolve_topic_name(command_topic))
        self._lists = node.create_client(ListParameters, join(owner, "list_parameters"))
        self._gets = node.create_client(GetParameters, join(owner, "get_parameters"))
        topic = join(dirname(owner), "robot_description")
        self._descriptions = Inbox(node, String, topic, _DESCRIPTIONS)
        self.settings = self._reported = Settings()
        self._due_s = 0.0

    def poll(self) -> bool:
        """Whether `settings` have changed since the last call."""
        for message in self._descriptions.drain():
            latest = (message.data, *self.settings.descriptions)[: _DESCRIPTIONS.depth]
            self.settings = replace(self.settings, descriptions=latest)
        if (now_s := time.monotonic()) >= self._due_s and self._gets.service_is_ready():
            self._due_s = now_s + _AGAIN_S
            # To ask for one that it lacks would get no answer about the others.
            self._lists.call_async(ListParameters.Request()).add_done_callback(self._on_names)
        changed, self._reported = self.settings != self._reported, self.settings
        return changed

    def _on_names(self, listed: Any) -> None:
        names = [name for name in listed.result().result.names if re.fullmatch(PARAMETERS, name)]
        got = self._gets.call_async(GetParameters.Request(names=names))
        got.add_done_callback(lambda _: self._on_values(names, got.result().values))

    def _on_values(self, names: list[str], values: list[Any]) -> None:
        if len(values) == len(names):
            plain = dict(zip(names, map(parameter_value_to_python, values), strict=True))
            self.settings = replace(self.settings, parameters=plain)
