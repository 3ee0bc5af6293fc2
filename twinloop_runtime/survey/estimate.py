"""What is known of the cell so far: the unknowns' values and covariance, and what follows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hardware_profiles.depth_warp import warp_image
from hardware_profiles.schema import Profile
from perception_bridge import cell_errors
from perception_bridge.cell_errors import CellErrors
from perception_bridge.objects.poses import moved
from perception_bridge.optics import Optics
from twinloop_runtime.survey import unknowns
from twinloop_runtime.survey.arm import ArmModel, Posture
from twinloop_runtime.survey.unknowns import (
    CAMERA,
    DEPTH_SCALE,
    FOCAL_SCALE,
    TABLE,
    TABLE_HEIGHT,
    TABLE_SLOPE,
    WARP,
    WARP_NODES,
)
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import Intrinsics


@dataclass(frozen=True, eq=False)
class Estimate:
    """Poses are in the robot's frame."""

    profile: Profile
    arm: ArmModel
    values: Array
    covariance: Array

    def sigmas(self, rows: Array) -> Array:
        return np.sqrt(np.maximum(np.vecdot(rows @ self.covariance, rows), 0))

    def sigma(self, unknown: int | slice) -> float:
        """The greatest, of several."""
        return float(np.sqrt(np.diag(self.covariance)[unknown].max()))

    @cached_property
    def robot_from_level(self) -> Pose:
        cell = self.profile.cell
        tilted = cell.tilted(cell.slope + self.values[TABLE_SLOPE])
        return tilted.shifted(np.array([0, 0, self.values[TABLE_HEIGHT]]))

    @cached_property
    def table(self) -> Pose:
        """On its surface, at the middle of the work area."""
        middle_m, moved = self.profile.cell.middle_m, self.robot_from_level
        return Pose(moved.apply(middle_m), moved.rotation)

    def heights_m(self, points_m: Array) -> Array:
        return (points_m - self.table.position_m) @ self.table.rotation[:, 2]

    def table_rows(self, points_m: Array) -> Array:
        """How far the table rises under each point, for each unknown."""
        rows = np.zeros((len(points_m), len(self.values)))
        rows[:, TABLE] = np.c_[np.ones(len(rows)), (points_m - self.table.position_m)[:, :2]]
        return rows

    def clearance(self, posture: Posture) -> tuple[float, Array, Array]:
        """Of the hand over the table; how that changes with each unknown; and its lowest point."""
        self.arm.place(self.values, posture)
        clear_m, point_m, geom = self.arm.lowest(self.table)
        rows = self.arm.rows(point_m[None], self.table.rotation[None, :, 2], np.array([geom]))
        return clear_m, (rows - self.table_rows(point_m[None]))[0], point_m

    @cached_property
    def camera(self) -> Pose:
        return moved(self.profile.camera.optical_pose.pose, self.values[CAMERA])

    @cached_property
    def lens(self) -> Intrinsics:
        lens, times = self.profile.camera.intrinsics, 1 + self.values[FOCAL_SCALE]
        return replace(lens, fx_px=lens.fx_px * times, fy_px=lens.fy_px * times)

    @property
    def warp_grid_m(self) -> Array:
        return self.values[WARP].reshape(WARP_NODES, WARP_NODES)

    @cached_property
    def optics(self) -> Optics:
        depth, focal = (1 + self.values[[DEPTH_SCALE, FOCAL_SCALE]]).tolist()
        return Optics(depth, focal, warp_image(self.warp_grid_m, self.profile.camera))

    @cached_property
    def errors(self) -> CellErrors:
        """As perception has them, for frames that `optics` has corrected."""
        prior = CellErrors.prior(self.profile)
        prior.values[cell_errors.TABLE_HEIGHT] = self.values[TABLE_HEIGHT]
        prior.values[cell_errors.TABLE_SLOPE] = self.values[TABLE_SLOPE]
        return replace(prior, calibrated=self.camera)

    @property
    def plays_rad(self) -> Array:
        return self.values[[*map(unknowns.play, range(len(self.profile.arm.joints)))]]
