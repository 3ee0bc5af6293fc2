"""Hears requests for a look, and publishes what is seen."""

from std_msgs.msg import Header
from twinloop import msg

from hardware_profiles.schema import Profile
from perception_bridge.looks import Looks
from twinloop_io.plug_ins import shipped
from twinloop_io.ros import names, qos
from twinloop_io.ros.entities import look_from_msg, sightings_to_msg
from twinloop_io.ros.node import CellNode
from twinloop_types.estimates import Look


class LookTopics:
    def __init__(self, node: CellNode, profile: Profile, looks: Looks) -> None:
        self._frame, self._looks = profile.frame, looks
        self._asked = node.inbox(msg.Look, names.LOOK, qos.reliable(1))
        self._wanted = {
            name: node.inbox(Header, names.wanted(name), qos.reliable(1))
            for name in shipped("observers")
        }
        self._sightings = node.create_publisher(msg.Items, names.SIGHTINGS, qos.reliable(1))

    def tick(self, now_s: float) -> None:
        for name, inbox in self._wanted.items():
            for _ in inbox.drain():
                self._looks.want(Look(name), now_s)
        for look in self._asked.read(look_from_msg):
            self._looks.want(look, now_s)
        if seen := self._looks.take():
            self._sightings.publish(sightings_to_msg(seen, self._frame))
