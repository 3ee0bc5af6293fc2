"""Registers a camera on whatever has a known place: the table, the arm and the told fixtures.

Each gives a clue to the errors of the camera and of the table, and all are solved together. A
fixture that disagrees with all the rest is left out, and named.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hardware_profiles.schema import Profile
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.arm import Links
from perception_bridge.cell_errors import DEPTH_SCALE, TABLE_HEIGHT, CellErrors, Clue
from perception_bridge.datum import Datum, by_datum, is_hidden
from perception_bridge.landmarks import Landmark, by_fixture, by_table, is_missing
from perception_bridge.objects.poses import PoseEstimate
from perception_bridge.optics import Optics, Warp, warp_of
from perception_bridge.parts.fitting import worst_sigma
from perception_bridge.parts.view import MAX_ERROR_M, View, averaged, noise_of, view_of
from perception_bridge.postures import Posture, by_arm, spread_out
from twinloop_types.entities import Entity
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.images import MAIN_CAMERA, RgbdFrame

_MOST_SIGMA_M = 0.003
"""At its best landmark, for a camera to count as registered."""
_MOST_SCALE_ERROR = 0.05
_DISAGREES_CHI2, _KNOCKED_CHI2 = 16.0, 45.0
"""For a fixture's three numbers, and a posture's fifteen."""


@dataclass(frozen=True, eq=False)
class Registration:
    camera: PoseEstimate
    """Over a table that is as declared, for frames that `optics` has corrected."""
    problem: str = "no frame yet"
    """Why the camera is not registered; empty if it is."""
    optics: Optics = field(default_factory=Optics)
    errors: CellErrors | None = None
    """All that has been learned, with its covariance."""
    noise_at_1m_m: float = 0.0
    """Of one pixel's depth in one frame, as measured on the table."""
    misplaced: Mapping[str, str] = field(default_factory=dict)
    """The fixtures that are not where they were told to be, each with what is seen."""
    postures: tuple[Posture, ...] = ()
    fixtures: Mapping[str, Landmark] = field(default_factory=dict)
    """The latest sights, which stand in for landmarks that are hidden or moving."""
    without_fixtures: tuple[Pose, Optics] | None = None
    """The camera by the arm or the datum, for placing a fixture that may have moved."""
    datum_off_m: Array | None = None
    """From where the datum is told to be to where it is seen. None until it has been seen."""
    levelling: Pose = IDENTITY
    """`cell_from_robot`, for a camera that is placed by its mount and has no `errors`."""

    @property
    def cell_from_robot(self) -> Pose:
        """Takes the arm, as its joints place it, to where it is over the table."""
        return self.errors.robot_from_level.inverse() if self.errors else self.levelling

    def apart_m(self, other: "Registration") -> float:
        """How differently the two place what is seen in the middle of the work area."""
        if not (self.errors and other.errors):
            return np.inf
        middle_m = self.errors.cell.middle_m
        elsewhere_m = other.errors.level_m(self.errors.seen_from_level(middle_m))
        return float(np.linalg.norm(elsewhere_m - middle_m))


class Registrar:
    def __init__(self, profile: Profile, camera: str = MAIN_CAMERA, most_postures: int = 6) -> None:
        self._cell, self._most_postures = profile.cell, most_postures
        self._prior = prior = CellErrors.prior(profile, camera)
        self.unregistered = Registration(PoseEstimate(prior.calibrated, prior.covariance[:6, :6]))

    def updated(
        self,
        before: Registration,
        frames: Sequence[RgbdFrame],
        fixtures: Sequence[Entity],
        arm: Links | None,
        datum: Datum | None = None,
    ) -> Registration:
        """`fixtures` have their told poses. Give the arm only if it stood still throughout."""
        frame = averaged(frames)
        if (flat := self._flat_view(frame, fixtures)) is None:
            return self._failed(
                f"the table is not seen within {MAX_ERROR_M * 1e3:g} mm of its height"
            )
        view, warp = flat
        rough = self._prior.given([by_table(view, before.errors or self._prior)])
        table = by_table(view, rough)
        on_table = self._prior.given([table])
        postures, knocked = self._postures(before, view, warp, arm, on_table)
        kept = {} if knocked else before.fixtures
        on_arm = on_table.given(each.clue for each in postures)

        # An obstacle is only a bound, and solids alone only stand in for a thing's true shape.
        fixtures = [e for e in fixtures if e.told_within and (e.shape.surface or e.markers)]
        fixtures = [each for each in fixtures if not datum or each.name != datum.entity.name]
        arms_optics, marked = (
            on_arm.optics(warp, frame.intrinsics),
            any(e.markers for e in fixtures),
        )
        corrected = arms_optics.corrected(frame) if marked else None
        seen = {each.name: by_fixture(view, corrected, each, on_arm) for each in fixtures}
        if datum:
            name = datum.entity.name
            seen[name] = by_datum(view, len(frames), datum, on_arm, kept.get(name))
            expected = datum.in_plain_sight or name not in kept
            if not seen[name] and expected and not is_hidden(view, datum, on_arm):
                return self._failed(f"the {name} is not seen where it is declared")
        known = {name: last for name, now in seen.items() if (last := now or kept.get(name))}
        agreed, misplaced = _agreed(on_arm, known)
        clues = [each.clue for each in postures] + [each.clue for each in agreed]
        errors = self._prior.given([by_table(view, self._prior.given([table, *clues])), *clues])
        places_m = [each.tool_m for each in postures] + [each.told.position_m for each in agreed]
        if problem := _problem(errors, places_m):
            return self._failed(problem)
        for each in fixtures:
            if not seen[each.name] and is_missing(view, each, errors):
                misplaced[each.name] = "the camera sees through the place where it was told to be"
                known.pop(each.name, None)

        done = Registration(
            errors.camera(min((each.sigma_m for each in postures), default=0.0)),
            "",
            errors.optics(warp, frame.intrinsics),
            errors,
            noise_of(Optics(warp_at_1m_m=warp.at_1m_m).corrected(frames[-1]), view),
            misplaced,
            tuple(postures),
            known,
            (on_arm.level_from_camera, arms_optics) if postures else None,
        )
        if not datum or name not in known:
            return done
        off_m = errors.level_m(known[name].seen.position_m) - datum.entity.placed.position_m
        return replace(done, without_fixtures=(done.camera.pose, done.optics), datum_off_m=off_m)

    def _failed(self, problem: str) -> Registration:
        return replace(self.unregistered, problem=problem)

    def _flat_view(self, frame: RgbdFrame, fixtures: Sequence[Entity]) -> tuple[View, Warp] | None:
        """In the seen frame."""
        cell, pose = self._cell, self._prior.calibrated
        standing = [(surface_of(each.shape), each.placed) for each in fixtures if each.shape.solids]
        within_m = MAX_ERROR_M + _MOST_SCALE_ERROR * abs(pose.position_m[2] - cell.table_height_m)
        if (raw := view_of([frame], pose, cell, standing, within_m=within_m)) is None:
            return None
        warp = warp_of(raw, cell)
        flat = Optics(warp_at_1m_m=warp.at_1m_m).corrected(frame)
        view = view_of([flat], pose, cell, standing, within_m=within_m)
        return (view, warp) if view else None

    def _postures(
        self, before: Registration, view: View, warp: Warp, arm: Links | None, on_table: CellErrors
    ) -> tuple[list[Posture], bool]:
        """Those that still hold, and whether the camera has been knocked since the others."""

        def solve(clue: Clue) -> CellErrors:
            return on_table.given([clue])

        posture = by_arm(view, warp, arm, on_table, solve) if arm else None
        sure = solve(posture.clue) if posture else on_table
        postures = [each for each in before.postures if sure.chi2(each.clue) < _KNOCKED_CHI2]
        knocked = len(postures) < len(before.postures)
        return spread_out(posture, postures, self._most_postures) if posture else postures, knocked


def _agreed(
    sure: CellErrors, fixtures: Mapping[str, Landmark]
) -> tuple[list[Landmark], dict[str, str]]:
    """Leaves out the fixture that the rest contradict most, until none is contradicted."""
    left, misplaced = dict(fixtures), {}
    while left:
        rest = {
            name: sure.given(each.clue for each in left.values() if each is not own)
            for name, own in left.items()
        }
        worst = max(left, key=lambda name: rest[name].chi2(left[name].clue))
        if rest[worst].chi2(left[worst].clue) < _DISAGREES_CHI2:
            break
        gap_m, gap_rad = np.linalg.norm(left.pop(worst).off(rest[worst]).reshape(2, 3), axis=1)
        misplaced[worst] = (
            f"it is seen {gap_m * 1e3:.0f} mm and {np.degrees(gap_rad):.0f} degrees from "
            "where it was told to be"
        )
    return list(left.values()), misplaced


def _problem(errors: CellErrors, landmarks_m: list[Array]) -> str:
    if not landmarks_m:
        return "neither the arm at rest nor a told fixture is seen where it should be"
    middle_m, values = errors.cell.middle_m, errors.values
    rigid = errors.robot_from_camera @ errors.calibrated.inverse()
    if (off_m := np.linalg.norm(rigid.apply(middle_m) - middle_m)) > MAX_ERROR_M:
        return f"the cell is seen {off_m * 1e3:.0f} mm from where the camera's optical_pose puts it"
    if abs(higher_m := values[TABLE_HEIGHT]) > MAX_ERROR_M:
        way = "higher" if higher_m > 0 else "lower"
        return f"the table is seen {abs(higher_m) * 1e3:.0f} mm {way} than cell.table_height_m"
    if abs(values[DEPTH_SCALE]) > _MOST_SCALE_ERROR:
        return f"depth reads {1 + values[DEPTH_SCALE]:.2f} times too far; calibrate the camera"
    sigma_m = worst_sigma(errors.covariance_at(np.array(landmarks_m))).min()
    if sigma_m > _MOST_SIGMA_M:
        return (
            f"what is in sight places the camera only to {sigma_m * 1e3:.0f} mm; declare a "
            "fixture with its pose, or give the robot's model its true shapes"
        )
    return ""
