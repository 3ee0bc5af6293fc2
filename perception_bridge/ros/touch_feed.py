"""The wrist's and the fingertips' topics, into the contact observer."""

from geometry_msgs.msg import WrenchStamped
from twinloop import msg

from hardware_profiles.schema import Profile
from perception_bridge.ros.feed import Feed
from perception_bridge.touch.observer import ContactObserver
from twinloop_types.ros import signals
from twinloop_types.ros.node import CellNode


class TouchFeed(Feed):
    def __init__(self, node: CellNode, profile: Profile) -> None:
        streams = {"wrist.topic": (WrenchStamped, 32), "touch.topic": (msg.Taxels, 8)}
        super().__init__(node, profile, streams)

    def pour(self, observer: ContactObserver, now_s: float) -> None:
        for wrench in self.take("wrist.topic", now_s, signals.wrench_from_msg):
            observer.observe_wrench(wrench, now_s)
        for touch in self.take("touch.topic", now_s, signals.touch_from_msg):
            observer.observe_touch(touch, now_s)
