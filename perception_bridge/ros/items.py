"""Publishes the loose boxes and cups, for a second after each request."""

from concurrent.futures import Future, ThreadPoolExecutor

from std_msgs.msg import Header
from twinloop import msg

from hardware_profiles.schema import Profile
from perception_bridge.objects.items import ItemObserver
from perception_bridge.rope.observer import RopeObserver
from twinloop_io.ros import names, qos
from twinloop_io.ros.layout import items_to_msg
from twinloop_io.ros.node import CellNode
from twinloop_types.estimates import ItemsEstimate
from twinloop_types.images import RgbdFrame


class ItemTopics:
    def __init__(self, node: CellNode, profile: Profile) -> None:
        self._frame, self._observer = profile.frame, ItemObserver(profile)
        self._wanted = node.inbox(Header, names.ITEMS_WANTED, qos.reliable(1))
        self._cubes_wanted = node.inbox(Header, names.CUBES_WANTED, qos.reliable(1))
        self._items = node.create_publisher(msg.Items, names.ITEMS, qos.reliable(1))
        self._worker = ThreadPoolExecutor(1)  # A look must not delay the contact estimate.
        self._looking: Future[ItemsEstimate] | None = None

    def look(self, frame: RgbdFrame, stamp_s: float, seen_by: RopeObserver, now_s: float) -> None:
        if not self._looking and (shot := self._observer.shot(frame, stamp_s, seen_by, now_s)):
            self._looking = self._worker.submit(self._observer.observe, shot)

    def tick(self, now_s: float) -> None:
        for _ in self._wanted.drain():
            self._observer.want(now_s)
        for _ in self._cubes_wanted.drain():
            self._observer.want(now_s, cubes=True)
        if self._looking and self._looking.done():
            ended, self._looking = self._looking, None
            self._items.publish(items_to_msg(ended.result(), self._frame))
