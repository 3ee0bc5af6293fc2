"""Publishes where the marked eyelet and the boxes are, if the profile declares any."""

import math

from geometry_msgs.msg import PoseStamped, PoseWithCovariance, PoseWithCovarianceStamped
from rclpy.node import Node

from hardware_profiles.schema import Profile
from perception_bridge.objects.box_observer import BoxObserver
from perception_bridge.objects.fixture_locator import FixtureLocator
from twinloop_types.geometry import Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.ros import names, qos
from twinloop_types.ros.basic import header, pose_to_msg

OBJECTS = "twinloop/objects"
PERIOD_S = 0.2
SEARCH_PERIOD_S = 1.0
"""While a box is missing, since searching costs far more than following."""


class ObjectTopics:
    def __init__(self, node: Node, profile: Profile) -> None:
        cell, self._frame = profile.cell, profile.frame
        marked = cell.maybe_eyelet and cell.eyelet.markers
        self._locator = FixtureLocator(profile) if marked else None
        self._observer = BoxObserver(profile) if cell.objects else None
        if self._locator:
            self._fixtures = node.create_publisher(PoseStamped, names.FIXTURE, qos.LATCHED)
        self._boxes = {
            name: node.create_publisher(
                PoseWithCovarianceStamped, f"{OBJECTS}/{name}", qos.reliable(1)
            )
            for name in cell.objects
        }
        self._looked_s = self._searched_s = -math.inf
        self.problems: dict[str, str] = {}
        """For diagnostics: what the last look did not find, and why."""

    def publish(self, frame: RgbdFrame, cell_from_camera: Pose, stamp_s: float) -> None:
        """Call it for every frame; most are skipped. `stamp_s` is by the cell's clock."""
        if abs(stamp_s - self._looked_s) < PERIOD_S - 1e-6:
            return
        self._looked_s, self.problems = stamp_s, {}
        stamped = header(stamp_s, self._frame)
        if self._locator:
            if pose := self._locator.observe(frame, cell_from_camera):
                self._fixtures.publish(PoseStamped(header=stamped, pose=pose_to_msg(pose)))
            if self._locator.problem:
                self.problems["eyelet"] = self._locator.problem
        if self._observer:
            search = abs(stamp_s - self._searched_s) >= SEARCH_PERIOD_S - 1e-6
            self._searched_s = stamp_s if search else self._searched_s
            boxes = self._observer.observe(frame, cell_from_camera, search=search)
            for name, box in boxes.items():
                placed = PoseWithCovariance(
                    pose=pose_to_msg(box.pose), covariance=box.covariance.ravel()
                )
                self._boxes[name].publish(PoseWithCovarianceStamped(header=stamped, pose=placed))
            self.problems |= {
                f"box {name}": "not seen" for name in self._boxes if name not in boxes
            }
