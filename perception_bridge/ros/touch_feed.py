"""The wrist's and the fingertips' topics, into the contact observer."""

from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import Image
from twinloop import msg

from hardware_profiles.schema import Profile
from perception_bridge.ros.feed import Feed
from perception_bridge.touch.observer import ContactObserver
from twinloop_io.image_messages import decode_color
from twinloop_io.ros import signals, taxels
from twinloop_io.ros.basic import to_seconds
from twinloop_io.ros.node import COMPLAIN_EVERY_S, CellNode
from twinloop_types.signals import GelFrame, Wrench


def _gel_from_msg(finger: int, message: Image) -> GelFrame:
    return GelFrame(finger, decode_color(message), to_seconds(message.header.stamp))


_STREAMS: dict[str, tuple[type, int, Callable[[Any], Any]]] = {
    "wrist.topic": (WrenchStamped, 32, signals.wrench_from_msg),
    "touch.topic": (msg.Taxels, 8, taxels.touch_from_msg),
    "gel.left_topic": (Image, 2, partial(_gel_from_msg, 0)),
    "gel.right_topic": (Image, 2, partial(_gel_from_msg, 1)),
}


class TouchFeed(Feed):
    def __init__(self, node: CellNode, profile: Profile) -> None:
        super().__init__(node, profile, {key: stream[:2] for key, stream in _STREAMS.items()})
        self._logger, self._names = node.get_logger(), profile.topics()

    def pour(self, observer: ContactObserver, now_s: float) -> None:
        for key, channel in observer.channels.items():
            for message in self.take(key, now_s):
                try:
                    reading = _STREAMS[key][2](message)
                except ValueError as error:
                    channel.refuse(str(error))
                    continue
                if isinstance(reading, Wrench):
                    observer.observe_wrench(reading, now_s)
                else:
                    observer.observe_touch(reading, now_s)
            if problem := channel.take_problem():
                self._logger.error(
                    f"Skipping a message on {self._names[key]}: {problem}.",
                    throttle_duration_sec=COMPLAIN_EVERY_S,
                )
