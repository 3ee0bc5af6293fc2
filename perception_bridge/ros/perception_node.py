"""Perception as a process."""

from collections import deque

from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import CameraInfo, Image
from twinloop import msg

from hardware_profiles.loading import load_profile
from perception_bridge.contact import ContactObserver
from perception_bridge.rope import RopeObserver
from twinloop_types.motion import TwinState
from twinloop_types.ros import messages, names, qos, signals
from twinloop_types.ros.basic import to_seconds
from twinloop_types.ros.fixture import FixtureInbox
from twinloop_types.ros.node import COMPLAIN_EVERY_S, CellNode

_UNPAIRED_IMAGES = 3


class PerceptionNode(CellNode):
    def __init__(self) -> None:
        super().__init__("perception")
        self._profile = profile = load_profile(self.profile_name)
        self._rope, self._contact = RopeObserver(profile), ContactObserver(profile)
        camera = profile.camera
        images = qos.reliable(1)
        self._color_inbox = self.inbox(Image, camera.color_topic, images)
        self._depth_inbox = self.inbox(Image, camera.depth_topic, images)
        self._info_inbox = self.inbox(CameraInfo, camera.info_topic, qos.sensor(1))
        self._wrench_inbox = self.inbox(WrenchStamped, profile.wrist.topic, qos.sensor(32))
        self._touch_inbox = self.inbox(msg.Taxels, profile.touch.topic, qos.sensor(8))
        self._twin_inbox = self.inbox(msg.TwinState, names.TWIN_STATE, qos.sensor(1))
        self._fixture = FixtureInbox(self, profile.frame)
        self._colors: deque[Image] = deque(maxlen=_UNPAIRED_IMAGES)
        self._depths: deque[Image] = deque(maxlen=_UNPAIRED_IMAGES)
        self._info: CameraInfo | None = None
        self._twin: TwinState | None = None
        self._ropes = self.create_publisher(msg.RopeEstimate, names.ROPE, qos.reliable(1))
        self._contacts = self.create_publisher(msg.ContactEstimate, names.CONTACT, qos.reliable(1))
        self.tick_every(profile.control.period_s, self._tick)

    def _tick(self, now_s: float) -> None:
        if fixture := self._fixture.take():
            self._rope.set_fixture(fixture, now_s)
        self._twin = next(self._twin_inbox.read(messages.twin_state_from_msg), self._twin)
        self._feel(now_s)
        try:
            self._see(now_s)
        except ValueError as error:
            self.get_logger().error(
                f"Skipping a camera frame: {error}.", throttle_duration_sec=COMPLAIN_EVERY_S
            )

    def _feel(self, now_s: float) -> None:
        for wrench in self._wrench_inbox.read(signals.wrench_from_msg):
            self._contact.observe_wrench(wrench, now_s)
        for touch in self._touch_inbox.read(signals.touch_from_msg):
            self._contact.observe_touch(touch, now_s)
        if self._twin and (contact := self._contact.update(self._twin, now_s)):
            self._contacts.publish(messages.contact_to_msg(contact))

    def _see(self, now_s: float) -> None:
        self._colors.extend(self._color_inbox.drain())
        self._depths.extend(self._depth_inbox.drain())
        self._info = next(self._info_inbox.drain(), self._info)
        if self._info and (pair := self._newest_pair()):
            frame = signals.frame_from_msgs(*pair, self._info)
            rope = self._rope.observe(frame, self._twin, now_s)
            self._ropes.publish(messages.rope_to_msg(rope, self._profile.frame))

    def _newest_pair(self) -> tuple[Image, Image] | None:
        tolerance_s = 0.5 / self._profile.camera.rate_hz
        for color in reversed(self._colors):
            for depth in reversed(self._depths):
                color_s, depth_s = to_seconds(color.header.stamp), to_seconds(depth.header.stamp)
                if abs(color_s - depth_s) < tolerance_s:
                    for queue, used in ((self._colors, color), (self._depths, depth)):
                        while queue.popleft() is not used:
                            pass
                    return color, depth
        return None
