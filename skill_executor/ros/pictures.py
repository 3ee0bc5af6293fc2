"""The cameras' colour images, heard only while a policy wants them."""

from functools import partial

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from twinloop_io.image_messages import decode_color
from twinloop_io.ros import qos
from twinloop_io.ros.images import message_class
from twinloop_io.ros.node import CellNode, Inbox
from twinloop_types.images import Picture


class PictureFeed:
    def __init__(self, node: CellNode, profile: Profile, pictures: dict[str, Picture]) -> None:
        self._node, self._profile, self._pictures = node, profile, pictures
        self._inboxes: dict[str, Inbox] = {}

    def tick(self, wanted: set[str], now_s: float) -> None:
        profile = self._profile
        for name in self._inboxes.keys() - wanted:
            self._inboxes.pop(name).close()
            self._pictures.pop(name, None)
        for name in wanted - self._inboxes.keys():
            camera = profile.cameras[name]
            if topic := camera.color_topic:
                kind, newest = camera.message_types["color"], qos_for(profile, topic, qos.sensor(1))
                self._inboxes[name] = Inbox(self._node, message_class(kind), topic, newest)
        for name, inbox in self._inboxes.items():
            for message in inbox.drain():
                self._pictures[name] = Picture(now_s, partial(decode_color, message))
