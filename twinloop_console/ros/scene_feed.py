"""What the console hears by way of a profile: fixtures, declared boxes and the camera."""

import math

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node

from hardware_profiles.entities import cell_entities
from hardware_profiles.primitives import box
from hardware_profiles.ros.told import ToldInbox
from perception_bridge.streams.clouds import decode_cloud
from sim_bridge.world.outlines import SIGHTED_RGB, Outline, entity_solids, sighted
from twinloop_console.drawing import Drawing
from twinloop_io.image_messages import decode_color
from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import pose_from_msg
from twinloop_io.ros.images import message_class
from twinloop_io.ros.node import Inbox
from twinloop_types.entities import Entity, Told
from twinloop_types.estimates import RopeEstimate, Sightings
from twinloop_types.geometry import Pose

_ARRANGE_S, _PICTURE_S = 1.0, 0.45
_KEPT_S = 2.0
_GLIMPSE_S = 5.0


class SceneFeed:
    def __init__(self, node: Node, drawing: Drawing) -> None:
        self._node, self.drawing, profile = node, drawing, drawing.profile
        self._told = ToldInbox(node, profile, Told(cell_entities(profile.cell)), bystander=True)
        self._boxes = {
            name: Inbox(node, PoseWithCovarianceStamped, f"{names.OBJECTS}/{name}", qos.sensor(1))
            for name in profile.cell.objects
        }
        self._seen: dict[str, list[Outline]] = {}
        self._glimpsed: tuple[float, list[Outline]] = -math.inf, []
        self._placed: dict[str, tuple[float, Pose]] = {}
        self._camera: Inbox | None = None
        self._arranged_s = self._pictured_s = -math.inf
        self._jpeg, self.camera_problem = b"", ""
        drawing.arrange(self._told.told)

    def close(self) -> None:
        self._stop_filming()
        self._told.close()
        for inbox in self._boxes.values():
            inbox.close()

    def poll(self, now_s: float) -> None:
        for name, inbox in self._boxes.items():
            for pose in inbox.read(lambda message: pose_from_msg(message.pose.pose)):
                self._placed[name] = now_s, pose
        if now_s - self._arranged_s > _ARRANGE_S:
            self._arranged_s = now_s
            if self._told.poll():
                self._seen.clear()
                self.drawing.arrange(self._told.told)

    def see(self, sightings: Sightings, now_s: float) -> None:
        """An entity stays where it was last seen. Anything else is shown only for a moment."""
        known = self._told.told.entities
        found = [each for seen in sightings.seen if (each := sighted(seen, known))]
        self._seen |= {each.name: entity_solids([each]) for each in found if each.name in known}
        self._glimpsed = now_s, entity_solids(each for each in found if each.name not in known)

    def solids(self, now_s: float) -> list[Outline]:
        """Of all that is loose."""
        declared = self.drawing.profile.cell.objects
        boxes = [
            Entity(
                name=name, shape=box(np.array(declared[name].size_m)), pose=pose, rgb=SIGHTED_RGB
            )
            for name, (heard_s, pose) in self._placed.items()
            if now_s - heard_s < _KEPT_S
        ]
        glimpsed_s, glimpsed = self._glimpsed
        seen = [solid for each in self._seen.values() for solid in each]
        return (
            seen
            + glimpsed * (now_s - glimpsed_s < _GLIMPSE_S)
            + (entity_solids(boxes) if boxes else [])
        )

    def picture(self, now_s: float) -> bytes:
        return self._jpeg if now_s - self._pictured_s < _KEPT_S else b""

    def film(self, now_s: float, rope: RopeEstimate | None, *, wanted: bool) -> None:
        """A subscriber costs the camera's driver a copy of each image, so only while wanted."""
        profile = self.drawing.profile
        if not (wanted and profile.maybe_camera):
            self._stop_filming()
            return
        camera = profile.camera
        if not (part := next((each for each in ("color", "cloud") if each in camera.topics), None)):
            self.camera_problem = "The camera has no colour topic"
            return
        self._camera = self._camera or Inbox(
            self._node,
            message_class(camera.message_types[part]),
            camera.topics[part],
            qos.sensor(1),
        )
        for image in self._camera.drain() if now_s - self._pictured_s > _PICTURE_S else ():
            try:
                lens = camera.intrinsics
                rgb = decode_color(image) if part == "color" else decode_cloud(image, lens)[0]
            except ValueError as error:
                self.camera_problem = f"Bad frame: {error}"
            else:
                self._jpeg, self._pictured_s = self.drawing.picture(rgb, rope), now_s
                self.camera_problem = ""

    def _stop_filming(self) -> None:
        if self._camera:
            self._camera.close()
        self._camera = None
