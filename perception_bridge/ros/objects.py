"""Publishes where the marked datum and the boxes are, if the profile declares any."""

import math
from concurrent.futures import Future, ThreadPoolExecutor

from geometry_msgs.msg import PoseStamped, PoseWithCovariance, PoseWithCovarianceStamped
from rclpy.node import Node

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from perception_bridge.objects.box import BoxEstimate
from perception_bridge.objects.box_observer import BoxObserver
from perception_bridge.objects.fixture_locator import FixtureLocator
from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import header, pose_to_msg
from twinloop_types.geometry import Pose
from twinloop_types.images import RgbdFrame

PERIOD_S = 0.2
SEARCH_PERIOD_S = 1.0
"""While a box is missing, since searching costs far more than following."""


class ObjectTopics:
    def __init__(self, node: Node, profile: Profile) -> None:
        cell, self._frame = profile.cell, profile.frame
        marked = [e for e in cell_entities(cell) if e.name == cell.datum and e.markers]
        self._locator = FixtureLocator(marked[0]) if marked else None
        self._observer = BoxObserver(profile) if cell.objects else None
        if self._locator:
            self._fixtures = node.create_publisher(PoseStamped, names.FIXTURE, qos.LATCHED)
        self._boxes = {
            name: node.create_publisher(
                PoseWithCovarianceStamped, f"{names.OBJECTS}/{name}", qos.reliable(1)
            )
            for name in cell.objects
        }
        # A search takes tenths of a second, for which a slip must not go unreported.
        self._worker = ThreadPoolExecutor(1)
        self._looking: Future[tuple[Pose | None, dict[str, BoxEstimate]]] | None = None
        self._looked_s = self._searched_s = -math.inf
        self.problems: dict[str, str] = {}
        """For diagnostics: what the last look did not find, and why."""

    def look(self, frame: RgbdFrame, cell_from_camera: Pose, stamp_s: float) -> None:
        """Call it for every frame; most are skipped. `stamp_s` is by the cell's clock."""
        due = abs(stamp_s - self._looked_s) >= PERIOD_S - 1e-6
        if due and not self._looking and (self._locator or self._observer):
            search = abs(stamp_s - self._searched_s) >= SEARCH_PERIOD_S - 1e-6
            self._looked_s, self._searched_s = stamp_s, stamp_s if search else self._searched_s
            self._looking = self._worker.submit(self._find, frame, cell_from_camera, search)

    def publish(self) -> None:
        """What a look has found, once it has ended."""
        if not (self._looking and self._looking.done()):
            return
        ended, self._looking = self._looking, None
        (fixture, boxes), stamped = ended.result(), header(self._looked_s, self._frame)
        if fixture:
            self._fixtures.publish(PoseStamped(header=stamped, pose=pose_to_msg(fixture)))
        for name, box in boxes.items():
            placed = PoseWithCovariance(
                pose=pose_to_msg(box.pose), covariance=box.covariance.ravel()
            )
            self._boxes[name].publish(PoseWithCovarianceStamped(header=stamped, pose=placed))
        self.problems = {f"box {name}": "not seen" for name in self._boxes if name not in boxes}
        if self._locator and self._locator.problem:
            self.problems[self._locator.fixture.name] = self._locator.problem

    def _find(
        self, frame: RgbdFrame, cell_from_camera: Pose, search: bool
    ) -> tuple[Pose | None, dict[str, BoxEstimate]]:
        locator, observer = self._locator, self._observer
        return (
            locator.observe(frame, cell_from_camera) if locator else None,
            observer.observe(frame, cell_from_camera, search=search) if observer else {},
        )
