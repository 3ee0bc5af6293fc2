"""Perception in a node. It estimates whatever the profile has the sensors for."""

from twinloop import msg

from hardware_profiles.schema import Profile
from perception_bridge.rope.observer import RopeObserver, rope_observer_for
from perception_bridge.ros.camera_feed import CameraFeed
from perception_bridge.ros.touch_feed import TouchFeed
from perception_bridge.touch.observer import ContactObserver
from twinloop_types.motion import TwinState
from twinloop_types.ros import messages, names, qos
from twinloop_types.ros.fixture import FixtureInbox
from twinloop_types.ros.node import COMPLAIN_EVERY_S, CellNode
from twinloop_types.ros.part import Health, Part

_SILENT_S = 1.0


class PerceptionPart(Part):
    def __init__(self, node: CellNode, profile: Profile, fingerprint: str) -> None:
        self._node, self._profile = node, profile
        self._rope = rope_observer_for(profile)
        self._contact = ContactObserver(profile)
        self._twin: TwinState | None = None
        self._bad_frames = 0

    def connect(self) -> None:
        node, profile = self._node, self._profile
        self._camera = CameraFeed(node, profile) if self._rope else None
        self._touch = TouchFeed(node, profile)
        self._twin_inbox = node.inbox(msg.TwinState, names.TWIN_STATE, qos.sensor(1))
        self._fixture = FixtureInbox(node, profile.frame)
        self._ropes = node.create_publisher(msg.RopeEstimate, names.ROPE, qos.reliable(1))
        self._contacts = node.create_publisher(msg.ContactEstimate, names.CONTACT, qos.reliable(1))

    def tick(self, now_s: float) -> None:
        self._twin = next(self._twin_inbox.read(messages.twin_state_from_msg), self._twin)
        self._touch.pour(self._contact, now_s)
        if self._twin and (contact := self._contact.update(self._twin, now_s)):
            self._contacts.publish(messages.contact_to_msg(contact))
        try:
            if self._rope and self._camera:
                self._see(self._rope, self._camera, now_s)
        except ValueError as error:
            self._bad_frames += 1
            self._node.get_logger().error(
                f"Skipping a camera frame: {error}.", throttle_duration_sec=COMPLAIN_EVERY_S
            )

    def health(self) -> Health:
        now_s, camera = self._node.now_s, self._camera
        ages_s = self._touch.ages_s(now_s) | (camera.ages_s(now_s) if camera else {})
        silent = [topic for topic, age_s in ages_s.items() if age_s > _SILENT_S]
        values: dict[str, object] = {
            f"{topic} age_s": f"{age:.2f}" for topic, age in ages_s.items()
        }
        values |= {"bad_frames": self._bad_frames, **(camera.counts if camera else {})}
        return (
            Health("WARN", f"silent: {', '.join(silent)}", values)
            if silent
            else Health("OK", "sensing", values)
        )

    def _see(self, observer: RopeObserver, camera: CameraFeed, now_s: float) -> None:
        if fixture := self._fixture.take():
            observer.set_fixture(fixture, now_s)
        if frame := camera.frame(now_s):
            rope = observer.observe(frame, self._twin, now_s)
            self._ropes.publish(messages.rope_to_msg(rope, self._profile.frame))
