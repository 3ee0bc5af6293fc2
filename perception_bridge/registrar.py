"""Registers a camera on whatever has a known place: the table, the arm and the told fixtures.

Each gives a correction of the calibrated pose, and they are weighed by their covariances. A fixture
that disagrees with all the rest is left out, and named.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hardware_profiles.schema import Profile
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.landmarks import Correction, by_arm, by_fixture, by_table, is_missing
from perception_bridge.objects.poses import PoseEstimate
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.parts.view import MAX_ERROR_M, view_of
from twinloop_types.entities import Entity
from twinloop_types.geometry import IDENTITY, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Surface

CALIBRATED_SIGMAS = np.repeat([0.005, np.radians(0.5)], 3)
"""Of the profile's camera.optical_pose, on each axis."""
_MOST_SIGMA_M = 0.003
"""At its best landmark, for a camera to count as registered."""
_DISAGREES_CHI2 = 16.0
_POSTURES = 4
_SAME_POSTURE_M = 0.03


@dataclass(frozen=True, eq=False)
class Registration:
    camera: PoseEstimate
    problem: str = "no frame yet"
    """Why the camera is not registered; empty if it is."""
    misplaced: Mapping[str, str] = field(default_factory=dict)
    """The fixtures that are not where they were told to be, each with what is seen."""
    postures: tuple[Correction, ...] = ()
    fixtures: Mapping[str, Correction] = field(default_factory=dict)
    """The latest corrections, which stand in for landmarks that are hidden or moving."""
    without_fixtures: Pose | None = None
    """The camera's pose by the arm or the datum, for placing a fixture that may have moved."""


class Registrar:
    def __init__(self, profile: Profile) -> None:
        self._cell = cell = profile.cell
        self._calibrated = pose = profile.camera.optical_pose.pose
        self._middle_m = cell.middle_m
        self._prior = Correction(pose.position_m, np.zeros(6), np.diag(CALIBRATED_SIGMAS**2))
        self.unregistered = Registration(PoseEstimate(pose, self._prior.covariance))

    def updated(
        self,
        before: Registration,
        frame: RgbdFrame,
        fixtures: Sequence[Entity],
        arm: Surface | None,
    ) -> Registration:
        """`fixtures` have their told poses. Give the arm only if it stood still for this frame."""
        standing = [(surface_of(each.shape), each.placed) for each in fixtures if each.shape.solids]
        view = view_of([frame], self._calibrated, self._cell, standing)
        if view is None:
            problem = f"the table is not seen within {MAX_ERROR_M * 1e3:g} mm of its height"
            return replace(self.unregistered, problem=problem)
        # An obstacle is only a bound, and solids alone only stand in for a thing's true shape.
        fixtures = [e for e in fixtures if e.told_within and (e.shape.surface or e.markers)]
        fresh = [by_table(view, self._middle_m)]
        posture = by_arm(view, arm, self._guess(fresh)) if arm else None
        # What the table or the arm now contradicts was seen before the camera was knocked.
        sure = self._fused([*fresh, *filter(None, [posture])])
        postures = [each for each in before.postures if _chi2(each, sure) < _DISAGREES_CHI2]
        kept = dict(before.fixtures) if len(postures) == len(before.postures) else {}
        if posture:
            others = [each for each in postures if _apart_m(each, posture) > _SAME_POSTURE_M]
            postures = [posture, *others][:_POSTURES]
        # The postures share the model's errors, so together they count as one.
        fresh += [replace(each, covariance=each.covariance * len(postures)) for each in postures]
        guess = self._guess(fresh)
        seen = {each.name: by_fixture(view, frame, each, guess) for each in fixtures}
        latest = {name: now or kept.get(name) for name, now in seen.items()}
        known = {name: each for name, each in latest.items() if each}
        agreed, misplaced = self._agreed(fresh, known)
        fused = self._fused([*fresh, *agreed])
        if problem := self._problem(fused, [*postures, *agreed]):
            return replace(self.unregistered, problem=problem)
        guess = fused.as_pose.inverse()
        for each in fixtures:
            if not seen[each.name] and is_missing(view, each, guess):
                misplaced[each.name] = "the camera sees through the place where it was told to be"
                known.pop(each.name, None)
        pose = fused.as_pose @ self._calibrated
        covariance = covariance_at(
            PoseEstimate(IDENTITY.shifted(fused.pivot_m), fused.covariance), pose.position_m
        )
        on_arm = self._guess(fresh).inverse() @ self._calibrated if postures else None
        camera = PoseEstimate(pose, covariance)
        return Registration(camera, "", misplaced, tuple(postures), known, on_arm)

    def _agreed(
        self, sure: list[Correction], fixtures: Mapping[str, Correction]
    ) -> tuple[list[Correction], dict[str, str]]:
        """Leaves out the fixture that the rest contradict most, until none is contradicted."""
        left, misplaced = dict(fixtures), {}
        while left:
            rest = {
                name: self._fused([*sure, *(each for each in left.values() if each is not own)])
                for name, own in left.items()
            }
            worst = max(left, key=lambda name: _chi2(left[name], rest[name]))
            if _chi2(own := left[worst], rest[worst]) < _DISAGREES_CHI2:
                break
            gap = (own.motion - rest[worst].about(own.pivot_m).motion).reshape(2, 3)
            gap_m, gap_rad = np.linalg.norm(gap, axis=1)
            misplaced[worst] = (
                f"it is seen {gap_m * 1e3:.0f} mm and {np.degrees(gap_rad):.0f} degrees from "
                "where it was told to be"
            )
            del left[worst]
        return list(left.values()), misplaced

    def _problem(self, fused: Correction, landmarks: list[Correction]) -> str:
        if not landmarks:
            return "neither the arm at rest nor a told fixture is seen where it should be"
        if (off_m := np.linalg.norm(fused.motion[:3])) > MAX_ERROR_M:
            return f"the cell is seen {off_m * 1e3:.0f} mm from where camera.optical_pose puts it"
        sigma_m = min(
            worst_sigma(fused.about(each.pivot_m).covariance[:3, :3]) for each in landmarks
        )
        if sigma_m > _MOST_SIGMA_M:
            return (
                f"what is in sight places the camera only to {sigma_m * 1e3:.0f} mm; declare a "
                "fixture with its pose, or give the robot's model its true shapes"
            )
        return ""

    def _fused(self, corrections: Iterable[Correction]) -> Correction:
        information, pull = np.zeros((6, 6)), np.zeros(6)
        for each in (self._prior, *corrections):
            here = each.about(self._middle_m)
            weight = np.linalg.inv(here.covariance)
            information, pull = information + weight, pull + weight @ here.motion
        covariance = np.linalg.inv(information)
        return Correction(self._middle_m, covariance @ pull, covariance)

    def _guess(self, corrections: list[Correction]) -> Pose:
        """From where things are to where the calibrated camera sees them."""
        return self._fused(corrections).as_pose.inverse()


def _chi2(one: Correction, other: Correction) -> float:
    other = other.about(one.pivot_m)
    gap = one.motion - other.motion
    return float(gap @ np.linalg.solve(one.covariance + other.covariance, gap))


def _apart_m(one: Correction, other: Correction) -> float:
    return float(np.linalg.norm(one.pivot_m - other.pivot_m))
