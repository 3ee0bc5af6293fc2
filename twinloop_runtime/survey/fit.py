"""Fits the table, the arm and the camera to all touches and sights at once, as they come."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hardware_profiles.schema import Profile
from perception_bridge.arm import ArmShape
from perception_bridge.objects.poses import motion_between, moved
from perception_bridge.parts.alignment import approach
from perception_bridge.parts.view import view_of
from twinloop_runtime.survey.arm import ArmModel, Posture
from twinloop_runtime.survey.estimate import Estimate
from twinloop_runtime.survey.sights import Match, Sight, by_arm, by_table, sight_of
from twinloop_runtime.survey.unknowns import CAMERA, DEPTH_SCALE, TOOL_LENGTH, WARP, Information
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Surface

MOST_OFF_M = 0.06
"""A camera that sees the table or the arm further than this from its place finds neither."""
TOUCH_SIGMA_M = 0.00004
_UNEVEN_M, _UNEVEN_OVER_M = 0.00005, 0.15
_LEAST_ARM_PIXELS = 500
_FIRST_ROUNDS, _ROUNDS, _LAST_ROUNDS = [True] * 5 + [False] * 4, [False] * 3, 2
"""In those that are true, the robot is taken to be as declared."""


@dataclass(frozen=True, eq=False)
class Touch:
    posture: Posture
    clear_m: float
    """How far the hand had backed off from where it met the table."""


class Fit:
    def __init__(self, profile: Profile) -> None:
        arm = ArmModel(profile)
        covariance = arm.prior_covariance()
        self.declared = self.estimate = Estimate(
            profile, arm, np.zeros(len(covariance)), covariance
        )
        self.touches: list[Touch] = []
        self.sights: list[Sight] = []
        self.arm_sights = 0
        """Those that show the arm. Only they tell the camera's errors from the table's."""
        self._seen: list[Information] = []
        sigmas = np.sqrt(np.diag(covariance))
        sizes, ways = np.linalg.eigh(covariance / np.outer(*[np.maximum(sigmas, 1e-9)] * 2))
        self._root = sigmas[:, None] * ways * np.sqrt(np.maximum(sizes, 0))

    def see(self, frame: RgbdFrame, posture: Posture) -> None:
        """Raises FaultError if the table is not in sight."""
        earlier, tries = self._seen, []
        for start in (
            [self.estimate] if self.arm_sights else [*_starts(self.estimate, frame, posture)]
        ):
            self.estimate, sight = (
                start,
                sight_of(frame, posture, start, 0.0 if self.arm_sights else MOST_OFF_M / 3),
            )
            # From afar, the links would each settle on whatever is nearest.
            for rigid in _ROUNDS if self.arm_sights else _FIRST_ROUNDS:
                told, match = self._told_by(sight)
                self._seen = [*earlier, told]
                self._solve(rigid=rigid)
            tries.append((match, sight, self._seen, self.estimate))
        match, sight, self._seen, self.estimate = max(tries, key=lambda each: each[0].exact)
        self.sights.append(sight)
        self.arm_sights += match.near >= _LEAST_ARM_PIXELS

    def feel(self, touch: Touch) -> None:
        self.touches.append(touch)
        self._solve()

    def finish(self) -> Estimate:
        """If the touches fit worse than they should, every uncertainty is raised to match."""
        for _ in range(_LAST_ROUNDS):
            self._seen = [self._told_by(sight)[0] for sight in self.sights]
            self._solve()
        worse = max(float(np.mean(self._touch_equations()[1] ** 2)), 1.0)
        return replace(self.estimate, covariance=worse * self.estimate.covariance)

    def misfits(self) -> tuple[Array, Array, Array]:
        """For each touch: how much higher than fitted the table was, its rows, and its place."""
        each = [self.estimate.clearance(touch.posture) for touch in self.touches]
        clears_m, rows, places_m = map(np.array, zip(*each, strict=True))
        return clears_m - [touch.clear_m for touch in self.touches], rows, places_m

    def _touch_equations(self) -> tuple[Array, Array]:
        """Touches that are near each other share the table's unevenness."""
        higher_m, rows, places_m = self.misfits()
        apart = np.linalg.norm(places_m[:, None] - places_m, axis=2) / _UNEVEN_OVER_M
        spread_m2 = TOUCH_SIGMA_M**2 * np.eye(len(apart)) + _UNEVEN_M**2 * np.exp(-(apart**2) / 2)
        whiten = np.linalg.inv(np.linalg.cholesky(spread_m2))
        return whiten @ rows, -whiten @ higher_m

    def _told_by(self, sight: Sight) -> tuple[Information, Match]:
        if not (table := by_table(sight, self.estimate)):
            raise _no_table()
        arm, match = by_arm(sight, self.estimate)
        return table + arm if arm and match.near >= _LEAST_ARM_PIXELS else table, match

    def _solve(self, *, rigid: bool = False) -> None:
        told, root = [*self._seen], self._root.copy()
        if rigid and not self.touches:
            root[TOOL_LENGTH : WARP.start] = root[WARP.stop :] = 0
        if self.touches:
            alone = np.empty((len(self.touches), 0))
            told.append(Information.of(*self._touch_equations(), self.estimate.values, alone))
        whole = sum(told[1:], told[0])
        covariance = root @ np.linalg.solve(
            root.T @ whole.matrix @ root + np.eye(len(root)), root.T
        )
        self.estimate = replace(
            self.estimate, values=covariance @ whole.vector, covariance=covariance
        )


def _starts(guess: Estimate, frame: RgbdFrame, posture: Posture) -> Iterator[Estimate]:
    """The table may seem too far because depth reads long, or because the camera stands high."""
    cell, camera, frame = guess.profile.cell, guess.camera, guess.optics.corrected(frame)
    if not (view := view_of([frame], camera, cell, within_m=2 * MOST_OFF_M)):
        raise _no_table()
    up, middle_m = guess.table.rotation[:, 2], guess.table.position_m

    def with_camera(fix: Pose, longer: float = 1.0) -> Estimate:
        values = guess.values.copy()
        values[CAMERA] = motion_between(guess.profile.camera.optical_pose.pose, fix @ camera)
        values[DEPTH_SCALE] = (1 + values[DEPTH_SCALE]) * longer - 1
        return replace(guess, values=values)

    longer = float(view.heights_m(camera.position_m) / guess.heights_m(camera.position_m))
    yield with_camera(IDENTITY, longer)
    seen = IDENTITY.shifted(middle_m - view.heights_m(middle_m) * view.up)
    fix = moved(seen, np.r_[middle_m - seen.position_m, np.cross(view.up, up)]) @ seen.inverse()
    yield with_camera(fix)
    shape = ArmShape(guess.profile)
    shape.place(posture.joints_rad, posture.gap_m)
    surface, view = shape.links().surface, replace(view, cell_from_camera=fix @ camera)
    pivot = IDENTITY.shifted(surface.vertices_m.mean(axis=0))
    centred = Surface(surface.vertices_m - pivot.position_m, surface.faces)
    if near := approach(view, centred, pivot, MOST_OFF_M):
        yield with_camera(pivot @ near.inverse() @ fix)


def _no_table() -> FaultError:
    return FaultError(
        FaultCode.FIXTURE_NOT_SEEN,
        "the camera does not see the table where the work area is declared; clear it, and check "
        "cell.table_height_m and camera.optical_pose",
    )
