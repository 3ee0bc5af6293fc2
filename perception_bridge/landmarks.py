"""What the table and a fixture each say about the camera's errors."""

from dataclasses import dataclass

import numpy as np

from perception_bridge.cell_errors import CellErrors, Clue
from perception_bridge.objects.poses import PoseEstimate, motion_between
from perception_bridge.parts.alignment import relocate
from perception_bridge.parts.evidence import weigh
from perception_bridge.parts.fitting import covariance_at
from perception_bridge.parts.marked import by_markers
from perception_bridge.parts.model import model_of, told_off_m
from perception_bridge.parts.view import MAX_ERROR_M, View
from twinloop_types.entities import Entity
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Surface

REACH_SIGMA_M = 0.0006
"""Between a place in the cell and where the tool goes when it is sent there, on each axis."""
_TABLE_SIGMA_M = 0.0001
_TABLE_POINTS_M = 0.3 * np.array([[1, 0, 0], [-0.5, 0.87, 0], [-0.5, -0.87, 0]])
_CLOSELY_TOLD_M = 0.005


@dataclass(frozen=True, eq=False)
class Landmark:
    """A fixture, as it was last seen."""

    clue: Clue
    told: Pose
    seen: Pose
    """In the seen frame."""
    frames: int = 1
    """How many it is the mean of."""

    def off(self, errors: CellErrors) -> Array:
        """The motion from where it was told to be."""
        return motion_between(errors.seen_pose(self.told), self.seen)


def by_table(view: View, guess: CellErrors) -> Clue:
    level_m = guess.cell.middle_m + _TABLE_POINTS_M
    return guess.clue(
        lambda errors: view.heights_m(errors.seen_from_level(level_m)),
        _TABLE_SIGMA_M**2 * np.eye(3),
    )


def by_fixture(
    view: View, corrected: RgbdFrame | None, fixture: Entity, guess: CellErrors
) -> Landmark | None:
    """By its markers if they are in sight, in a frame that `guess` has corrected; else by shape."""
    assert fixture.told_within
    told = fixture.placed @ model_of(fixture.shape).entity_from_model
    if marked := corrected and by_markers(guess.level_from_camera, corrected, fixture):
        pose = marked.pose @ fixture.placed.inverse() @ told
        seen = PoseEstimate(guess.seen_pose(pose), covariance_at(marked, pose.position_m))
    else:
        surface, start = _as_seen(fixture, guess)
        fit = relocate(view, surface, start, MAX_ERROR_M + told_off_m(fixture))
        if fit is None or fit[1].objection(fixed=True):
            return None
        # Its height and its tilt may have been taken from the table, which must not count twice.
        seen = PoseEstimate(fit[0].pose, fit[0].covariance + np.diag([0, 0, 1, 1, 1, 0]))
    # It was told by its origin, not its middle.
    sigmas = np.hypot(np.repeat(fixture.told_within, 3) / 2, np.repeat([REACH_SIGMA_M, 0.001], 3))
    doubt = covariance_at(PoseEstimate(fixture.placed, np.diag(sigmas**2)), told.position_m)
    clue = guess.clue(
        lambda errors: motion_between(errors.seen_pose(told), seen.pose), seen.covariance + doubt
    )
    return Landmark(clue, told, seen.pose)


def is_missing(view: View, fixture: Entity, errors: CellErrors) -> bool:
    """Whether the camera sees through much of the place where it is told to be."""
    if told_off_m(fixture) > _CLOSELY_TOLD_M:
        return False
    rendering = view.render(*_as_seen(fixture, errors))
    evidence = rendering and weigh(view, rendering)
    return bool(evidence and evidence.through > max(evidence.expected / 4, 30))


def _as_seen(fixture: Entity, errors: CellErrors) -> tuple[Surface, Pose]:
    """Its model, stretched as the camera stretches it, and the pose of that."""
    model = model_of(fixture.shape)
    told = fixture.placed @ model.entity_from_model
    pose, seen_m = (
        errors.seen_pose(told),
        errors.seen_from_level(told.apply(model.surface.vertices_m)),
    )
    return Surface(pose.inverse().apply(seen_m), model.surface.faces), pose
