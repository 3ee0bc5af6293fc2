"""Perception in a node. It estimates whatever the profile has the sensors for."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import CameraInfo, Image
from twinloop import msg

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from perception_bridge.contact import ContactObserver
from perception_bridge.rope import RopeObserver, rope_observer_for
from twinloop_types.motion import TwinState
from twinloop_types.ros import messages, names, qos, signals
from twinloop_types.ros.basic import to_seconds
from twinloop_types.ros.fixture import FixtureInbox
from twinloop_types.ros.node import COMPLAIN_EVERY_S, CellNode, Inbox
from twinloop_types.ros.part import Health, Part

_UNPAIRED_IMAGES = 3
_SILENT_S = 1.0
_STREAMS = {
    "camera.color_topic": (Image, 1),
    "camera.depth_topic": (Image, 1),
    "camera.info_topic": (CameraInfo, 1),
    "wrist.topic": (WrenchStamped, 32),
    "touch.topic": (msg.Taxels, 8),
}
"""Each one's type and queue."""


class PerceptionPart(Part):
    def __init__(self, node: CellNode, profile: Profile, fingerprint: str) -> None:
        self._node, self._profile = node, profile
        self._rope = rope_observer_for(profile)
        self._contact = ContactObserver(profile) if profile.maybe_wrist else None
        self._colors: deque[Image] = deque(maxlen=_UNPAIRED_IMAGES)
        self._depths: deque[Image] = deque(maxlen=_UNPAIRED_IMAGES)
        self._info: CameraInfo | None = None
        self._twin: TwinState | None = None
        self._heard_s: dict[str, float] = {}
        self._bad_frames = 0

    def connect(self) -> None:
        node, profile = self._node, self._profile
        self._inboxes: dict[str, Inbox] = {
            key: node.inbox(
                _STREAMS[key][0], topic, qos_for(profile, topic, qos.sensor(_STREAMS[key][1]))
            )
            for key, topic in profile.topics().items()
            if key in _STREAMS and (self._rope if key.startswith("camera") else self._contact)
        }
        self._twin_inbox = node.inbox(msg.TwinState, names.TWIN_STATE, qos.sensor(1))
        self._fixture = FixtureInbox(node, profile.frame)
        self._ropes = node.create_publisher(msg.RopeEstimate, names.ROPE, qos.reliable(1))
        self._contacts = node.create_publisher(msg.ContactEstimate, names.CONTACT, qos.reliable(1))

    def tick(self, now_s: float) -> None:
        self._twin = next(self._twin_inbox.read(messages.twin_state_from_msg), self._twin)
        if self._contact:
            self._feel(self._contact, now_s)
        try:
            if self._rope:
                self._see(self._rope, now_s)
        except ValueError as error:
            self._bad_frames += 1
            self._node.get_logger().error(
                f"Skipping a camera frame: {error}.", throttle_duration_sec=COMPLAIN_EVERY_S
            )

    def health(self) -> Health:
        topics, now_s = self._profile.topics(), self._node.now_s
        ages_s = {topics[key]: now_s - self._heard_s.get(key, -math.inf) for key in self._inboxes}
        silent = [topic for topic, age_s in ages_s.items() if age_s > _SILENT_S]
        values: dict[str, object] = {
            f"{topic} age_s": f"{age:.2f}" for topic, age in ages_s.items()
        }
        values["bad_frames"] = self._bad_frames
        return (
            Health("WARN", f"silent: {', '.join(silent)}", values)
            if silent
            else Health("OK", "sensing", values)
        )

    def _take(
        self, key: str, now_s: float, convert: Callable[[Any], Any] = lambda m: m
    ) -> list[Any]:
        values = list(self._inboxes[key].read(convert)) if key in self._inboxes else []
        if values:
            self._heard_s[key] = now_s
        return values

    def _feel(self, observer: ContactObserver, now_s: float) -> None:
        for wrench in self._take("wrist.topic", now_s, signals.wrench_from_msg):
            observer.observe_wrench(wrench, now_s)
        for touch in self._take("touch.topic", now_s, signals.touch_from_msg):
            observer.observe_touch(touch, now_s)
        if self._twin and (contact := observer.update(self._twin, now_s)):
            self._contacts.publish(messages.contact_to_msg(contact))

    def _see(self, observer: RopeObserver, now_s: float) -> None:
        if fixture := self._fixture.take():
            observer.set_fixture(fixture, now_s)
        self._colors.extend(self._take("camera.color_topic", now_s))
        self._depths.extend(self._take("camera.depth_topic", now_s))
        self._info = next(iter(self._take("camera.info_topic", now_s)), self._info)
        if self._info and (pair := self._newest_pair()):
            rope = observer.observe(signals.frame_from_msgs(*pair, self._info), self._twin, now_s)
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
