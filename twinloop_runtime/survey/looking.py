"""What stands on the table, seen with the survey's own calibration of the camera.

The cell's perception could not do this: it gives up on a cell that is far from its profile.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from perception_bridge.datum import Datum, by_datum
from perception_bridge.landmarks import by_fixture
from perception_bridge.objects.poses import PoseEstimate, moved
from perception_bridge.parts.model import model_of
from perception_bridge.parts.view import View, smoothed, view_of
from perception_bridge.registrar import Registration
from perception_bridge.rope.segmentation import colored_like
from perception_bridge.shots import Shot
from perception_bridge.surroundings.observer import SurroundingsObserver
from skill_executor.context import Context, Wait
from skill_executor.steps.surroundings import undeclared
from twinloop_runtime.survey.estimate import Estimate
from twinloop_types.entities import MOST_UNDECLARED, UNDECLARED, Entity
from twinloop_types.estimates import SURROUNDINGS, Look
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Mask, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import Belief, SyncEntities
from twinloop_types.shapes import Solid

BARE_M = 0.055
"""The radius of the table that a touch needs."""
_AROUND_M = np.reshape(np.meshgrid(*[np.arange(-BARE_M, BARE_M, 0.003)] * 2, [0.0]), (3, -1)).T
_DISC_M = _AROUND_M[np.linalg.norm(_AROUND_M, axis=1) < BARE_M]
_FLAT_M, _MOST_UNSEEN, _MOST_RAISED = 0.001, 0.1, 0.003
_SHEET_PX = 13
_WIDER_M = 0.02
"""Than it is seen, since the twin's arm and table are still those that were declared."""
_FIT_SIGMA_M = 0.0004


def bare_places(frame: RgbdFrame, guess: Estimate) -> Callable[[Array], bool]:
    """Whether the table is seen, and has nothing on it, around a place in x and y."""
    view, level_m = _view(frame, guess), guess.profile.cell.table_height_m
    lifts_m = view.background_m - view.depth_m
    raised = np.abs(smoothed(lifts_m)) > view.tolerance_m(view.background_m) + _FLAT_M
    sheets_m = cv2.blur(np.nan_to_num(lifts_m), (_SHEET_PX, _SHEET_PX))
    noise_m = view.sigma_m(view.background_m) * view.correlation / _SHEET_PX
    raised |= np.abs(sheets_m) > _FLAT_M + 3 * noise_m
    raised |= _on_rope(frame, guess, view)

    def is_bare(place_m: Array) -> bool:
        points_m = guess.robot_from_level.apply(np.append(place_m, level_m) + _DISC_M)
        pixels = np.rint(view.intrinsics.pixels(guess.camera.inverse().apply(points_m))).astype(int)
        if (pixels < 0).any() or (pixels >= raised.shape[::-1]).any():
            return False
        at = pixels[:, 1], pixels[:, 0]
        return bool(
            raised[at].mean() < _MOST_RAISED and np.isnan(lifts_m[at]).mean() < _MOST_UNSEEN
        )

    return is_bare


def look_around(context: Context, frame: RgbdFrame, guess: Estimate) -> Wait[None]:
    """Stands boxes in the twin around all that is undeclared."""
    errors, twin = guess.errors, context.twin
    twin = replace(twin, measured_rad=twin.measured_rad + guess.arm.zero_rows() @ guess.values)
    camera = PoseEstimate(errors.level_from_camera, guess.covariance[:6, :6])
    look = Look(SURROUNDINGS, remembered=undeclared(context))
    registration = Registration(camera, "", errors=errors)
    shot = Shot(look, (guess.optics.corrected(frame),), 0.0, registration, context.entities, twin)
    if not (seen := SurroundingsObserver(context.profile).observe(shot)).registered:
        raise _hidden()
    context.memory[SURROUNDINGS] = seen.seen
    yield from stand_boxes(context)


def stand_boxes(context: Context, wider_m: float = _WIDER_M) -> Wait[None]:
    names = map(UNDECLARED.format, range(1, MOST_UNDECLARED + 1))
    beliefs = {name: Belief(name, None) for name in names}
    for box in undeclared(context):
        half_m = np.minimum(box.size_m / 2 + wider_m, 0.5)
        beliefs[box.name] = Belief(box.name, box.pose, Solid(kind="box", size_m=half_m))
    yield from context.do(SyncEntities(tuple(beliefs.values())))


def fixtures_seen(
    fixtures: list[Entity], frame: RgbdFrame, guess: Estimate
) -> Iterator[tuple[str, Pose, float]]:
    """Each one that is found, with its pose over a table that is as declared, and its sigma."""
    view, errors = _view(frame, guess), guess.errors
    for each in fixtures:
        if each.name == guess.profile.cell.datum and not each.markers:
            rope = _on_rope(frame, guess, view).astype(np.uint8)
            usable = cv2.resize(cv2.dilate(rope, np.ones((3, 3))), frame.depth_mm.shape[::-1]) == 0
            if found := by_datum(view, 1, Datum(each, usable, True), errors, None):
                yield (
                    each.name,
                    replace(each.placed, position_m=errors.level_m(found.seen.position_m)),
                    _FIT_SIGMA_M,
                )
        elif (each.shape.surface or each.markers) and (
            found := by_fixture(view, guess.optics.corrected(frame), each, errors)
        ):
            seen = guess.robot_from_level.inverse() @ found.seen
            pose = seen @ model_of(each.shape).entity_from_model.inverse()
            turn_rad = (pose @ each.placed.inverse()).rpy_rad[2]
            shift_m = (pose.position_m - each.placed.position_m) * [1, 1, 0]
            yield each.name, moved(each.placed, np.r_[shift_m, 0, 0, turn_rad]), _FIT_SIGMA_M


def _view(frame: RgbdFrame, guess: Estimate) -> View:
    cell = guess.profile.cell.model_copy(update={"table_height_m": guess.table.position_m[2]})
    if not (view := view_of([guess.optics.corrected(frame)], guess.camera, cell)):
        raise _hidden()
    return view


def _on_rope(frame: RgbdFrame, guess: Estimate, view: View) -> Mask:
    """None of it, on a table that has the rope's colour."""
    mask = colored_like(frame, guess.profile.cell.rope)
    on = cv2.resize(mask, view.depth_m.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
    return on & (on.mean() < _MOST_UNSEEN)


def _hidden() -> FaultError:
    return FaultError(
        FaultCode.FIXTURE_NOT_SEEN, "the camera has lost sight of the table; clear it"
    )
