"""Publishes where the marked fixtures and the boxes are, if the profile declares any."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from geometry_msgs.msg import PoseStamped, PoseWithCovariance, PoseWithCovarianceStamped
from rclpy.node import Node
from twinloop import msg

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from perception_bridge.jobs import Job
from perception_bridge.objects.box import BoxEstimate
from perception_bridge.objects.box_observer import BoxObserver
from perception_bridge.objects.fixture_locator import FixtureLocator
from perception_bridge.optics import Optics
from perception_bridge.registrar import Registration
from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import header, pose_to_msg
from twinloop_io.ros.entities import poses_to_msg
from twinloop_types.geometry import Pose
from twinloop_types.images import MAIN_CAMERA, RgbdFrame

PERIOD_S = 0.2
SEARCH_PERIOD_S = 1.0
"""While a box is missing, since searching costs far more than following."""


class ObjectTopics:
    def __init__(self, node: Node, profile: Profile, camera: str = MAIN_CAMERA) -> None:
        """It is given the frames of that camera, which is fixed and has depth."""
        self.camera = camera
        cell, self._frame = profile.cell, profile.frame
        self._datum, self._calibrated = cell.datum, profile.cameras[camera].optical_pose.pose
        self._registered = self._calibrated, Optics()
        self._locators = {
            each.name: FixtureLocator(each, cell.table_height_m)
            for each in cell_entities(cell)
            if each.fixed and each.markers and each.told_within
        }
        self._observer = BoxObserver(profile) if cell.objects else None
        if self._datum in self._locators:
            self._datum_pose = node.create_publisher(PoseStamped, names.FIXTURE, qos.LATCHED)
        if self._locators.keys() - {self._datum}:
            self._poses = node.create_publisher(msg.Poses, names.POSES, qos.LATCHED)
        self._placed: dict[str, Pose] = {}
        self._boxes = {
            name: node.create_publisher(
                PoseWithCovarianceStamped, f"{names.OBJECTS}/{name}", qos.reliable(1)
            )
            for name in cell.objects
        }
        # A search takes tenths of a second, for which a slip must not go unreported.
        self._job = Job[tuple[dict[str, Pose], dict[str, BoxEstimate]]](ThreadPoolExecutor(1))
        self._looked_s = self._searched_s = -math.inf
        self.problems: dict[str, str] = {}
        """For diagnostics: what the last look did not find, and why."""

    def look(self, frame: RgbdFrame, registration: Registration, stamp_s: float) -> None:
        """Call it for every frame; most are skipped. `stamp_s` is by the cell's clock."""
        self._registered = registration.without_fixtures or self._registered
        due = abs(stamp_s - self._looked_s) >= PERIOD_S - 1e-6
        if due and not self._job.busy and (self._locators or self._observer):
            search = abs(stamp_s - self._searched_s) >= SEARCH_PERIOD_S - 1e-6
            self._looked_s, self._searched_s = stamp_s, stamp_s if search else self._searched_s
            self._job.start(partial(self._find, frame, self._registered, search))

    def publish(self) -> None:
        """What a look has found, once it has ended."""
        if (found := self._job.take()) is None:
            return
        (moved, boxes), stamped = found, header(self._looked_s, self._frame)
        if self._datum in moved:
            datum = pose_to_msg(moved.pop(self._datum))
            self._datum_pose.publish(PoseStamped(header=stamped, pose=datum))
        if moved:  # All of them, since only the last message is kept for a late listener.
            self._placed |= moved
            self._poses.publish(poses_to_msg(self._placed, self._frame, self._looked_s))
        for name, box in boxes.items():
            placed = PoseWithCovariance(
                pose=pose_to_msg(box.pose), covariance=box.covariance.ravel()
            )
            self._boxes[name].publish(PoseWithCovarianceStamped(header=stamped, pose=placed))
        self.problems = {f"box {name}": "not seen" for name in self._boxes if name not in boxes}
        self.problems |= {name: e.problem for name, e in self._locators.items() if e.problem}

    def _find(
        self, frame: RgbdFrame, registered: tuple[Pose, Optics], search: bool
    ) -> tuple[dict[str, Pose], dict[str, BoxEstimate]]:
        """The registered pose would follow a datum that has been moved."""
        pose, corrected = registered[0], registered[1].corrected(frame)
        poses = {
            name: each.observe(
                *(frame, self._calibrated) if name == self._datum else (corrected, pose)
            )
            for name, each in self._locators.items()
        }
        observer = self._observer
        boxes = observer.observe(corrected, pose, search=search) if observer else {}
        return {name: pose for name, pose in poses.items() if pose}, boxes
