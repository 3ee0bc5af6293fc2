"""Perception in a node. It estimates whatever the profile has the sensors for."""

from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
from geometry_msgs.msg import PointStamped
from std_srvs.srv import Trigger
from twinloop import msg

from hardware_profiles.drift import CAMERA, TABLE, WRIST, Drift
from hardware_profiles.entities import cell_entities
from hardware_profiles.ros.told import ToldInbox
from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import camera_key
from perception_bridge.camera_pose import CameraPose
from perception_bridge.ros.camera_feed import CameraFeed
from perception_bridge.ros.looks import LookTopics
from perception_bridge.ros.objects import ObjectTopics
from perception_bridge.ros.touch_feed import TouchFeed
from perception_bridge.touch.observer import ContactObserver
from perception_bridge.vision import Vision, vision_for
from twinloop_io.ros import messages, names, qos
from twinloop_io.ros.basic import points_from_msg
from twinloop_io.ros.drift import DriftPublisher
from twinloop_io.ros.node import COMPLAIN_EVERY_S, CellNode
from twinloop_io.ros.part import Health, Part
from twinloop_types.entities import Told
from twinloop_types.geometry import Array
from twinloop_types.images import MAIN_CAMERA
from twinloop_types.motion import TwinState

_SILENT_S = 1.0


class PerceptionPart(Part):
    def __init__(self, node: CellNode, profile: Profile, fingerprint: str) -> None:
        self._node, self._profile = node, profile
        # A look must not delay the contact estimate.
        self._vision = vision_for(profile, ThreadPoolExecutor(1))
        self._contact = ContactObserver(profile)
        self._twin: TwinState | None = None
        self._bad_frames = 0
        self._frame_problems = dict.fromkeys(profile.cameras, "")
        self._lost = "no frame yet"

    def connect(self) -> None:
        node, profile = self._node, self._profile
        self._cameras = [CameraFeed(node, profile, name) for name in profile.cameras]
        fixed = [name for name, camera in profile.cameras.items() if camera.is_fixed_rgbd]
        self._objects = ObjectTopics(node, profile, fixed[0]) if fixed else None
        if self._vision:
            self._looks = LookTopics(node, profile, self._vision.looks)
        self._touch = TouchFeed(node, profile)
        self._twin_inbox = node.inbox(msg.TwinState, names.TWIN_STATE, qos.sensor(4))
        self._expected = node.inbox(PointStamped, names.ROPE_EXPECTED, qos.reliable(1))
        self._told = ToldInbox(node, profile, Told(cell_entities(profile.cell)))
        self._ropes = node.create_publisher(msg.RopeEstimate, names.ROPE, qos.reliable(1))
        self._contacts = node.create_publisher(msg.ContactEstimate, names.CONTACT, qos.reliable(1))
        self._drifts = DriftPublisher(node, (CAMERA, TABLE, WRIST))
        node.create_service(Trigger, names.ZERO_WRIST, self._zero_wrist)

    def tick(self, now_s: float) -> None:
        for state in self._twin_inbox.read(messages.twin_state_from_msg):
            self._twin = state
            if self._vision:
                self._vision.twin.add(state, now_s)
        self._touch.pour(self._contact, now_s)
        if self._twin and (contact := self._contact.update(self._twin, now_s)):
            self._contacts.publish(messages.contact_to_msg(contact, now_s))
        self._drifts.say(self._drift)
        if self._vision:
            self._see(self._vision, now_s)

    @property
    def _drift(self) -> Drift:
        return self._contact.drift | (self._vision.drift if self._vision else {})

    def take_over(self, previous: Self) -> None:
        new, old = self._profile, previous._profile
        if (new.maybe_wrist, new.cell.tool) == (old.maybe_wrist, old.cell.tool):
            self._contact.keep_zero(previous._contact)

    def health(self) -> Health:
        now_s, feeds = self._node.now_s, (self._touch, *self._cameras)
        ages_s = {topic: age_s for each in feeds for topic, age_s in each.ages_s(now_s).items()}
        silent = [topic for topic, age_s in ages_s.items() if age_s > _SILENT_S]
        values: dict[str, object] = {
            f"{topic} age_s": f"{age:.2f}" for topic, age in ages_s.items()
        }
        values |= {
            "bad_frames": self._bad_frames,
            **self._contact.counts,
            **{key: count for each in self._cameras for key, count in each.counts.items()},
        }
        if self._vision:
            values["rope"] = self._lost or "tracked"
            values |= self._objects.problems if self._objects else {}
            for each in self._vision.viewpoints.values():
                values |= _registration_values(each.camera)
        problem = f"silent: {', '.join(silent)}" if silent else ""
        problem = problem or "; ".join(filter(None, self._frame_problems.values()))
        problem = problem or "; ".join(filter(None, self._drift.values()))
        return Health("WARN" if problem else "OK", problem or "sensing", values)

    def _zero_wrist(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        refusal = self._contact.zero_wrist(self._twin, self._node.now_s)
        response.success, response.message = refusal is None, refusal or ""
        return response

    def _see(self, vision: Vision, now_s: float) -> None:
        if self._told.poll():
            vision.rearrange(self._told.told, now_s)
        for near_m in self._expected.read(self._point_m):
            vision.expect_rope(near_m)
        for camera in self._cameras:
            try:
                self._looks.tick(now_s)
                self._take_frame(vision, camera, now_s)
            except ValueError as error:
                which = _prefix(camera.name)
                self._bad_frames += 1
                self._frame_problems[camera.name] = f"{which}bad frame: {error}"
                self._node.get_logger().error(
                    f"{which}Skipping a camera frame: {error}.",
                    throttle_duration_sec=COMPLAIN_EVERY_S,
                )

    def _take_frame(self, vision: Vision, camera: CameraFeed, now_s: float) -> None:
        objects, viewpoint = self._objects, vision.viewpoints[camera.name]
        if frame := camera.frame(now_s):
            if rope := vision.observe(frame, now_s):
                self._ropes.publish(messages.rope_to_msg(rope, self._profile.frame, now_s))
                self._lost = rope.lost
                self._contact.observe_rope(rope)
            age_s = now_s - viewpoint.stamp_s
            late = f"{_prefix(camera.name)}frames come {age_s:.1f} s late, by their stamps"
            self._frame_problems[camera.name] = late if age_s > _SILENT_S + frame.waited_s else ""
            if objects and objects.camera == camera.name:
                registration = viewpoint.camera.registration
                objects.look(viewpoint.frame or frame, registration, viewpoint.stamp_s)
        if objects:
            objects.publish()

    def _point_m(self, message: PointStamped) -> Array:
        (point_m,) = points_from_msg([message.point])
        if message.header.frame_id != self._profile.frame or not np.isfinite(point_m).all():
            raise ValueError(f"give a finite point in {self._profile.frame}")
        return point_m


def _prefix(camera: str) -> str:
    return "" if camera == MAIN_CAMERA else f"{camera_key(camera)}: "


def _registration_values(camera: CameraPose) -> dict[str, object]:
    registration, which = camera.registration, _prefix(camera.name)
    placed = "registered" if camera.declared.is_fixed_rgbd else "placed by its mount"
    values: dict[str, object] = {camera_key(camera.name): registration.problem or placed}
    if registration.errors:
        values[f"{which}depth_noise_at_1m_m"] = f"{registration.noise_at_1m_m:.5f}"
        for name, (more, sigma) in registration.errors.findings().items():
            values[f"{which}error of {name}"] = f"{more:+.5f} ± {sigma:.5f}"
    return values | dict(registration.misplaced)
