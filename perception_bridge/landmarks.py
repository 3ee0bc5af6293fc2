"""What the table, the arm and a fixture each say about the error of a camera's calibrated pose."""

from dataclasses import dataclass, replace

import numpy as np

from perception_bridge.objects.depth import MAD_TO_SIGMA
from perception_bridge.objects.poses import PoseEstimate, motion_between, moved
from perception_bridge.parts.alignment import approach, refine, relocate
from perception_bridge.parts.evidence import weigh
from perception_bridge.parts.fitting import covariance_at, lever
from perception_bridge.parts.marked import by_markers
from perception_bridge.parts.model import model_of, told_off_m
from perception_bridge.parts.view import MAX_ERROR_M, View, smoothed
from twinloop_types.entities import Entity
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Surface

_TABLE_SIGMAS = np.array([10.0, 10.0, 0.001, 0.0015, 0.0015, 10.0])
"""How well a table is declared: its height and its slope. It says nothing of x, y and yaw."""
_ARM_SIGMA_M, _ARM_REACH_M = 0.0005, 0.5
"""How well a robot's links are where its joints say, and over what length that tilts it."""
_LEAST_ARM_PIXELS = 500
_CLOSELY_TOLD_M = 0.005


@dataclass(frozen=True, eq=False)
class Correction:
    """The motion from where a landmark is seen to where it is declared, about a pivot on it."""

    pivot_m: Array
    motion: Array
    covariance: Array
    """Of the sight of it and of its declaration together."""

    @property
    def as_pose(self) -> Pose:
        pivot = IDENTITY.shifted(self.pivot_m)
        return moved(pivot, self.motion) @ pivot.inverse()

    def about(self, pivot_m: Array) -> "Correction":
        matrix = lever(pivot_m - self.pivot_m)
        return Correction(pivot_m, matrix @ self.motion, matrix @ self.covariance @ matrix.T)


def by_table(view: View, middle_m: Array) -> Correction:
    """`middle_m` is a point of the declared table."""
    motion = np.r_[0, 0, view.heights_m(middle_m), np.cross(view.up, [0, 0, 1])]
    return Correction(middle_m, motion, np.diag(_TABLE_SIGMAS**2))


def by_arm(view: View, arm: Surface, seen_from_cell: Pose) -> Correction | None:
    """`seen_from_cell` is a guess at the camera's error. None if too little of the arm is seen."""
    rendering = view.render(arm, seen_from_cell)
    if rendering is None or (on := np.isfinite(rendering.depth_m)).sum() < _LEAST_ARM_PIXELS:
        return None
    middle_m = view.points_m(rendering.window, on, rendering.depth_m).mean(axis=0)
    declared = Pose(seen_from_cell.inverse().apply(middle_m), np.eye(3))
    arm = Surface(arm.vertices_m - declared.position_m, arm.faces)
    near = approach(view, arm, seen_from_cell @ declared, MAX_ERROR_M)
    seen = refine(view, arm, near) if near else None
    if seen is None or (rendering := view.render(arm, seen.pose)) is None:
        return None
    # A model of a few primitives, or of hulls, is only so much like the robot.
    depth_m = view.depth_m[rendering.window]
    if (on := np.isfinite(depth_m - rendering.depth_m)).sum() < _LEAST_ARM_PIXELS:
        return None
    misfit_m = MAD_TO_SIGMA * np.median(np.abs(smoothed(depth_m - rendering.depth_m)[on]))
    noise_m = view.smooth_noise_at_1m_m * np.median(depth_m[on]) ** 2
    sigma_m = np.sqrt(max(misfit_m**2 - noise_m**2, _ARM_SIGMA_M**2))
    return _correction(seen, declared, np.repeat([sigma_m, sigma_m / _ARM_REACH_M], 3))


def by_fixture(
    view: View, frame: RgbdFrame, fixture: Entity, seen_from_cell: Pose
) -> Correction | None:
    """By its markers if they are in sight, and otherwise by its shape."""
    assert fixture.told_within
    model = model_of(fixture.shape)
    told = fixture.placed @ model.entity_from_model
    if seen := by_markers(view, frame, fixture):
        pose = seen.pose @ model.entity_from_model
        seen = PoseEstimate(pose, covariance_at(seen, pose.position_m))
    else:
        fit = relocate(
            view, model.surface, seen_from_cell @ told, MAX_ERROR_M + told_off_m(fixture)
        )
        if fit is None or fit[1].objection(fixed=True):
            return None
        # Its height and its tilt may have been taken from the table, which must not count twice.
        unsure = np.diag([0, 0, 1, 1, 1, 0])
        seen = PoseEstimate(model.symmetry.nearest(fit[0].pose, told), fit[0].covariance + unsure)
    # It stands on the table, and shares its error. It was told by its origin, not its middle.
    sigmas = np.hypot(np.repeat(fixture.told_within, 3) / 2, _TABLE_SIGMAS * [0, 0, 1, 1, 1, 0])
    doubt = covariance_at(PoseEstimate(fixture.placed, np.diag(sigmas**2)), told.position_m)
    return _correction(replace(seen, covariance=seen.covariance + doubt), told, np.zeros(6))


def is_missing(view: View, fixture: Entity, seen_from_cell: Pose) -> bool:
    """Whether the camera sees through much of the place where it is told to be."""
    if told_off_m(fixture) > _CLOSELY_TOLD_M:
        return False
    model = model_of(fixture.shape)
    rendering = view.render(
        model.surface, seen_from_cell @ fixture.placed @ model.entity_from_model
    )
    evidence = rendering and weigh(view, rendering)
    return bool(evidence and evidence.through > max(evidence.expected / 4, 30))


def _correction(seen: PoseEstimate, declared: Pose, sigmas: Array) -> Correction:
    motion = motion_between(seen.pose, declared)
    return Correction(seen.pose.position_m, motion, seen.covariance + np.diag(sigmas**2))
