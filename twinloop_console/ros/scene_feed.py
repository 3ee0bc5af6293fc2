"""What the console hears by way of a profile: fixtures, declared boxes and the cameras."""

import math

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node

from hardware_profiles.entities import cell_entities
from hardware_profiles.primitives import box
from hardware_profiles.ros.told import ToldInbox
from sim_bridge.world.outlines import SIGHTED_RGB, Outline, entity_solids, sighted
from twinloop_console.drawing import Drawing
from twinloop_console.ros.picture_feed import PictureFeed
from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import pose_from_msg
from twinloop_io.ros.node import Inbox
from twinloop_types.entities import Entity, Told
from twinloop_types.estimates import Sightings
from twinloop_types.geometry import Pose

_ARRANGE_S = 1.0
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
        self.pictures = {name: PictureFeed(node, drawing, name) for name in profile.cameras}
        self._arranged_s = -math.inf
        drawing.arrange(self._told.told)

    def close(self) -> None:
        for each in self.pictures.values():
            each.stop()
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
