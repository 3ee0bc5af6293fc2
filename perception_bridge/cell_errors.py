"""How the camera, the table and the tool differ from the profile, by least squares.

There are three frames. In the robot's, things are where the joints would reach them. The *level*
one is the same but for a table that is as declared: perception reports in it. In the *seen* one,
things are where the profile's camera puts them once the table has been made to look flat.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hardware_profiles.schema import Camera, Cell, Profile
from perception_bridge.objects.poses import PoseEstimate, moved
from perception_bridge.optics import Optics, Warp, tile_rays
from perception_bridge.parts.fitting import lever
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.images import MAIN_CAMERA, Intrinsics

CALIBRATED_SIGMAS = np.repeat([0.005, np.radians(0.5)], 3)
"""Of the profile's camera.optical_pose, on each axis."""
POSE, DEPTH_SCALE, FOCAL_SCALE, LEAN = np.s_[:6], 6, 7, np.s_[8:11]
TABLE_HEIGHT, TABLE_SLOPE, TOOL_LENGTH = 11, np.s_[12:14], 14
"""Places among the values. The lean is the part of the warp that is linear in the ray."""
_SIGMAS = np.r_[CALIBRATED_SIGMAS, 0.008, 0.007, 0.002, 0.002, 0.0007, 0.0025, 0.003, 0.003, 0.002]
_NAMES = {
    **{f"camera_{axis}_m": at for at, axis in enumerate("xyz")},
    **{f"camera_about_{axis}_rad": at for at, axis in enumerate("xyz", 3)},
    "depth_scale": DEPTH_SCALE,
    "focal_scale": FOCAL_SCALE,
    "table_height_m": TABLE_HEIGHT,
    **{f"table_slope_{axis}": at for at, axis in enumerate("xy", TABLE_SLOPE.start)},
    "tool_length_m": TOOL_LENGTH,
}
_STEP = 1e-6


def pose_sigmas(camera: Camera) -> Array:
    """Of its optical_pose, on each axis: three of position and three of turn."""
    stated = np.repeat([camera.pose_sigma_m or 0.0, camera.pose_sigma_rad or 0.0], 3)
    return np.where(stated > 0, stated, CALIBRATED_SIGMAS)


@dataclass(frozen=True, eq=False)
class Clue:
    """`rows @ values` should be `wanted`, each to a standard deviation of 1."""

    rows: Array
    wanted: Array


@dataclass(frozen=True, eq=False)
class CellErrors:
    calibrated: Pose
    cell: Cell
    values: Array
    """Each is 0 in a cell that is as declared."""
    covariance: Array

    @classmethod
    def prior(cls, profile: Profile, camera: str = MAIN_CAMERA) -> "CellErrors":
        """A calibrated pose gets no more trust than another, since a mount may be knocked."""
        pose = profile.cameras[camera].optical_pose.pose
        return cls(pose, profile.cell, np.zeros(len(_SIGMAS)), np.diag(_SIGMAS**2))

    @cached_property
    def robot_from_camera(self) -> Pose:
        return moved(self.calibrated, self.values[POSE])

    @cached_property
    def robot_from_level(self) -> Pose:
        tilted = self.cell.tilted(self.cell.slope + self.values[TABLE_SLOPE])
        return tilted.shifted(np.array([0, 0, self.values[TABLE_HEIGHT]]))

    @property
    def level_from_camera(self) -> Pose:
        return self.robot_from_level.inverse() @ self.robot_from_camera

    def findings(self) -> dict[str, tuple[float, float]]:
        """By name, how much more each is than declared, and the standard deviation of that."""
        sigmas = np.sqrt(np.diag(self.covariance))
        return {name: (float(self.values[at]), float(sigmas[at])) for name, at in _NAMES.items()}

    def optics(self, warp: Warp, lens: Intrinsics) -> Optics:
        depth, focal = (1 + self.values[[DEPTH_SCALE, FOCAL_SCALE]]).tolist()
        return Optics(depth, focal, warp.at_1m_m + tile_rays(lens) @ self.values[LEAN])

    def seen_m(self, robot_m: Array) -> Array:
        optical_m = self.robot_from_camera.inverse().apply(robot_m) * self._stretch
        return self.calibrated.apply(optical_m / (1 - optical_m @ self.values[LEAN, None]))

    def robot_m(self, seen_m: Array) -> Array:
        optical_m = self.calibrated.inverse().apply(seen_m)
        optical_m = optical_m / (1 + optical_m @ self.values[LEAN, None])
        return self.robot_from_camera.apply(optical_m / self._stretch)

    def level_m(self, seen_m: Array) -> Array:
        return self.robot_from_level.inverse().apply(self.robot_m(seen_m))

    def seen_from_level(self, level_m: Array) -> Array:
        return self.seen_m(self.robot_from_level.apply(level_m))

    def seen_pose(self, level: Pose) -> Pose:
        """Of something small. What is level stays parallel to the table as that is seen."""
        origin_m, x_m, y_m = self.seen_from_level(level.position_m + 0.01 * np.eye(3, k=-1))
        x = unit(x_m - origin_m)
        z = unit(np.cross(x, y_m - origin_m))
        return Pose(origin_m, np.column_stack([x, np.cross(z, x), z]) @ level.rotation)

    def derivatives(self, of: Callable[["CellErrors"], Array]) -> Array:
        """With respect to each value, along a new last axis."""
        here = of(self)
        return np.stack([(of(each) - here) / _STEP for each in self._nudged], axis=-1)

    def clue(self, misfit: Callable[["CellErrors"], Array], covariance: Array) -> Clue:
        """That `misfit` should be 0, to within the covariance."""
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        rows = whiten @ self.derivatives(misfit)
        return Clue(rows, rows @ self.values - whiten @ misfit(self))

    def given(self, clues: Iterable[Clue]) -> "CellErrors":
        information = np.linalg.inv(self.covariance)
        pull = information @ self.values
        for each in clues:
            information = information + each.rows.T @ each.rows
            pull = pull + each.rows.T @ each.wanted
        covariance = np.linalg.inv(information)
        return replace(self, values=covariance @ pull, covariance=covariance)

    def chi2(self, clue: Clue) -> float:
        """How far a clue that has not been used contradicts this."""
        gap = clue.wanted - clue.rows @ self.values
        spread = np.eye(len(gap)) + clue.rows @ self.covariance @ clue.rows.T
        return float(gap @ np.linalg.solve(spread, gap))

    def covariance_at(self, level_m: Array) -> Array:
        """Of where something that is seen at these points truly is."""
        seen_m = self.seen_from_level(level_m)
        rows = self.derivatives(lambda errors: errors.level_m(seen_m))
        return rows @ self.covariance @ rows.mT

    def camera(self, floor_m: float) -> PoseEstimate:
        """In the level frame, with the rigid error that is most like the whole over the work area.

        `floor_m` is a further error in x and in y, that all the clues share.
        """
        cell, pose = self.cell, self.level_from_camera
        spans_m = (np.linspace(*span, 7)[1::2] for span in (cell.work_x_m, cell.work_y_m))
        grid_m = np.reshape(np.meshgrid(*spans_m, [cell.table_height_m]), (3, -1)).T
        seen_m = self.seen_from_level(grid_m)
        rows = self.derivatives(lambda errors: errors.level_m(seen_m).ravel())
        levers = lever(grid_m - pose.position_m)[:, :3].reshape(-1, 6)
        rigid = np.linalg.lstsq(levers, rows)[0]
        rest = rows - levers @ rigid
        rest_m2 = np.vdot(rest @ self.covariance, rest) / (2 * len(grid_m)) + floor_m**2
        covariance = rigid @ self.covariance @ rigid.T + np.diag([rest_m2, rest_m2, 0, 0, 0, 0])
        return PoseEstimate(pose, covariance)

    @property
    def _stretch(self) -> Array:
        focal = 1 + self.values[FOCAL_SCALE]
        return (1 + self.values[DEPTH_SCALE]) * np.array([focal, focal, 1])

    @cached_property
    def _nudged(self) -> list["CellErrors"]:
        return [replace(self, values=self.values + step) for step in _STEP * np.eye(len(_SIGMAS))]
