"""Publishes what is seen, for a second after each request for a look."""

from concurrent.futures import Future, ThreadPoolExecutor

from std_msgs.msg import Header
from twinloop import msg

from hardware_profiles.schema import Profile
from perception_bridge.observers import Looks
from perception_bridge.rope.observer import RopeObserver
from twinloop_io.plug_ins import shipped
from twinloop_io.ros import names, qos
from twinloop_io.ros.entities import look_from_msg, sightings_to_msg
from twinloop_io.ros.node import CellNode
from twinloop_types.estimates import Look, Sightings
from twinloop_types.images import RgbdFrame


class LookTopics:
    def __init__(self, node: CellNode, profile: Profile) -> None:
        self._frame, self._looks = profile.frame, Looks(profile)
        self._asked = node.inbox(msg.Look, names.LOOK, qos.reliable(1))
        self._wanted = {
            name: node.inbox(Header, names.wanted(name), qos.reliable(1))
            for name in shipped("observers")
        }
        self._sightings = node.create_publisher(msg.Items, names.SIGHTINGS, qos.reliable(1))
        self._worker = ThreadPoolExecutor(1)  # A look must not delay the contact estimate.
        self._looking: Future[Sightings] | None = None

    def look(self, frame: RgbdFrame, stamp_s: float, seen_by: RopeObserver, now_s: float) -> None:
        if not self._looking and (shot := self._looks.shot(frame, stamp_s, seen_by, now_s)):
            self._looking = self._worker.submit(self._looks.observe, shot)

    def tick(self, now_s: float) -> None:
        for name, inbox in self._wanted.items():
            for _ in inbox.drain():
                self._looks.want(Look(name), now_s)
        for look in self._asked.read(look_from_msg):
            self._looks.want(look, now_s)
        if self._looking and self._looking.done():
            ended, self._looking = self._looking, None
            self._sightings.publish(sightings_to_msg(ended.result(), self._frame))
