"""Follows a marked fixture from frame to frame, and speaks only when it has been moved."""

from collections import deque

import numpy as np

from perception_bridge.objects.markers import FixtureEstimate, locate_fixture
from perception_bridge.objects.poses import apart
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Pose, heading_rad, yaw_rotation
from twinloop_types.images import RgbdFrame

STEADY_FRAMES = 3
_STILL_PX = 0.6
_MOVED_M, _MOVED_RAD = 0.002, np.radians(1)
_MAX_SIGMA_M, _MAX_SIGMA_RAD = 0.005, np.radians(3)
_MAX_LIFT_M, _MAX_TILT_RAD = 0.025, np.radians(10)


class FixtureLocator:
    def __init__(self, fixture: Entity, table_m: float = 0.0) -> None:
        """It stands at the height of its pose, or with no pose on the table."""
        self.fixture, self._height_m = fixture, table_m + fixture.size_m[2] - fixture.top_m
        if fixture.pose:
            self._height_m = fixture.pose.position_m[2]
        self._cell_from_camera = IDENTITY
        self._recent: deque[FixtureEstimate] = deque(maxlen=STEADY_FRAMES)
        self._given: FixtureEstimate | None = None
        self.problem = ""
        """Why the last frame did not show the fixture; empty if it did."""

    def observe(self, frame: RgbdFrame, cell_from_camera: Pose) -> Pose | None:
        """The fixture's pose when it is first seen at rest, and at rest again after each move.

        It stands upright. The camera's pose must not be one that was registered on this fixture,
        which would place it where it was already thought to be.
        """
        seen = self._see(frame, cell_from_camera)
        if seen is None or (self._recent and _shift_px(self._recent[0], seen, frame) > _STILL_PX):
            self._recent.clear()
        if seen is None:
            return None
        self._recent.append(seen)
        if apart(self._cell_from_camera @ seen.pose, cell_from_camera @ seen.pose)[0] > _MOVED_M:
            self._given = None  # The camera has been registered since.
        if len(self._recent) < STEADY_FRAMES or not self._has_moved(seen, frame):
            return None
        self._given, self._cell_from_camera = seen, cell_from_camera
        poses = [cell_from_camera @ each.pose for each in self._recent]
        x_m, y_m, _ = np.mean([pose.position_m for pose in poses], axis=0)
        yaw_rad = heading_rad(np.sum([pose.rotation[:, 0] for pose in poses], axis=0))
        return Pose(np.array([x_m, y_m, self._height_m]), yaw_rotation(yaw_rad))

    def _see(self, frame: RgbdFrame, cell_from_camera: Pose) -> FixtureEstimate | None:
        markers, up = self.fixture.markers, cell_from_camera.rotation[2]
        try:
            result = locate_fixture(frame.rgb, frame.depth_mm, frame.intrinsics, markers, up)
        except InputError as error:
            self.problem = str(error).rstrip(".")
            return None
        self.problem, seen = result.reason, result.fixture
        if seen is None:
            return None
        lift_m = cell_from_camera.apply(seen.pose.position_m)[2] - self._height_m
        tilt_rad = np.arccos(min(seen.pose.rotation[:, 2] @ up, 1))
        if seen.sigma_m > _MAX_SIGMA_M or seen.sigma_rad > _MAX_SIGMA_RAD:
            self.problem = (
                f"its markers place it only to {seen.sigma_m * 1e3:.1f} mm and "
                f"{np.degrees(seen.sigma_rad):.1f} degrees; use more of them, or larger ones"
            )
        elif abs(lift_m) > _MAX_LIFT_M or tilt_rad > _MAX_TILT_RAD:
            self.problem = (
                f"its markers put it {lift_m * 1e3:+.0f} mm from its height and tilted by "
                f"{np.degrees(tilt_rad):.0f} degrees; check their poses and camera.optical_pose"
            )
        return None if self.problem else seen

    def _has_moved(self, seen: FixtureEstimate, frame: RgbdFrame) -> bool:
        """The image must say so too, since hiding one marker also changes the estimate."""
        given = self._given
        if given is None:
            return True
        distance_m, angle_rad = apart(given.pose, seen.pose)
        if given.used.keys().isdisjoint(seen.used):
            distance_m -= 2 * np.hypot(given.sigma_m, seen.sigma_m)
            angle_rad -= 2 * np.hypot(given.sigma_rad, seen.sigma_rad)
        far = distance_m > _MOVED_M or angle_rad > _MOVED_RAD
        return far and _shift_px(given, seen, frame) > _STILL_PX


def _shift_px(before: FixtureEstimate, after: FixtureEstimate, frame: RgbdFrame) -> float:
    """How far the corners of the stillest marker have gone; infinite if none is in both."""
    shifts = [
        np.linalg.norm(sighting.rays - before.used[marker].rays, axis=1).mean()
        for marker, sighting in after.used.items()
        if marker in before.used
    ]
    return float(min(shifts, default=np.inf) * frame.intrinsics.fx_px)
