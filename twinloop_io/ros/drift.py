"""The topic on which each node says what it finds to have drifted from the survey."""

import json
from collections.abc import Mapping

from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import String

from twinloop_io.ros import names, qos
from twinloop_io.ros.node import Inbox

SENDERS = 2
"""Perception and the executor."""
_Drift = dict[str, str | None]


class DriftPublisher:
    def __init__(self, node: Node, keys: tuple[str, ...]) -> None:
        """It begins by taking back whatever was said under another profile."""
        self._publisher, self._keys = node.create_publisher(String, names.DRIFT, qos.LATCHED), keys
        self._said: _Drift | None = None
        self.say({})

    def say(self, drift: Mapping[str, str | None]) -> None:
        if (own := {key: drift.get(key) for key in self._keys}) != self._said:
            self._said = own
            self._publisher.publish(String(data=json.dumps(own)))


class DriftInbox:
    def __init__(self, node: Node) -> None:
        latched = QoSProfile(depth=8, durability=qos.LATCHED.durability)
        self._inbox = Inbox(node, String, names.DRIFT, latched)

    def take(self) -> list[_Drift]:
        return [*self._inbox.read(_from_msg)]

    def close(self) -> None:
        self._inbox.close()


def _from_msg(message: String) -> _Drift:
    found = json.loads(message.data)
    if not (isinstance(found, dict) and all(isinstance(e, str | None) for e in found.values())):
        raise ValueError("give a JSON object of sentences or nulls")
    return found
