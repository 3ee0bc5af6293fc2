"""From rough guesses to fitted poses, each with what the image has against it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from perception_bridge.objects.poses import PoseEstimate, apart, moved
from perception_bridge.parts.alignment import STANDING_M, refine, relocate
from perception_bridge.parts.evidence import Evidence, weigh
from perception_bridge.parts.fitting import ON_A_PLANE, Matches, covariance_at
from perception_bridge.parts.holders import walls
from perception_bridge.parts.model import Model, Rest
from perception_bridge.parts.search import Guess
from perception_bridge.parts.view import View
from twinloop_types.geometry import IDENTITY, Array, Pose, turn_rad

NEAR_M = 0.008
"""How far off a guess, a hint or a told pose may be, and still lead to the thing."""
_MOST_FITS, _MOST_FITS_A_CLUSTER = 16, 8
_RIVAL_SCORE = 0.08
_SAME_GUESS_M, _SAME_GUESS = 0.003, 0.2
_LEVEL_M = 0.0005
"""A tilt that moves a surface by less than this is no reason to think that it is not lying flat."""
_UNMODELLED_PX = 0.1
"""What averaging over pixels does not remove."""
_AS_GOOD = 0.02
_UPRIGHT = 0.9
_RIVAL_CHI2, _RIVAL_SHARE = 12.0, 0.004
SAME_TURN_RAD = 0.3
_ROLLS_DEG = range(40, 360, 40), (-20, -10, 10, 20)


@dataclass(frozen=True, eq=False)
class Candidate:
    estimate: PoseEstimate
    evidence: Evidence
    objection: str
    """Why it cannot be the entity; empty if it can."""

    @property
    def pose(self) -> Pose:
        return self.estimate.pose


def candidates(
    view: View, model: Model, guesses: list[list[Guess]], fixed: bool, every: bool = False
) -> list[Candidate]:
    """From each cluster's ranked guesses, until the rest can be no rivals of what is found.

    With `every`, things that look less like it are tried too, since there may be several.
    """
    fits: list[Candidate] = []
    tries, enough = 0, -np.inf
    same_m = _SAME_GUESS_M + _SAME_GUESS * model.radius_m
    for ranked in sorted(filter(None, guesses), key=lambda each: -each[0].score):
        if ranked[0].score < enough - (3 if every else 1) * _RIVAL_SCORE:
            break
        tried: list[Pose] = []
        for guess in ranked:
            spent = tries == _MOST_FITS or len(tried) == _MOST_FITS_A_CLUSTER
            if spent or guess.score < ranked[0].score - _RIVAL_SCORE:
                break
            if any(model.apart_m(guess.pose, pose) < same_m for pose in tried):
                continue
            tries, fit = tries + 1, candidate(view, model, guess, fixed)
            tried.append(guess.pose)
            fits += [fit] if fit else []
            if fit and not fit.objection:
                enough = max(enough, ranked[0].score)
            elif len(tried) > 1 and (not fit or fit.evidence.wrong > (1 if fixed else 1 / 3)):
                break
    return fits


def candidate(view: View, model: Model, guess: Guess, fixed: bool) -> Candidate | None:
    surface, rest, level = model.surface, guess.rest, fixed
    limits = partial(walls, model, view.holders)
    if fixed and rest:
        found = relocate(view, surface, guess.pose, NEAR_M)
        fit = found[0] if found else None
    else:
        fit = refine(view, surface, guess.pose, rest.feet_m if rest else None, limits=limits)
        if fit and rest and (start := _levelled(view, model, fit.pose, rest)):
            fit, level = refine(view, surface, start, None, ON_A_PLANE, limits), True
    return vetted(view, model, fit, fixed, level, guess.aloft)


def vetted(
    view: View, model: Model, fit: PoseEstimate | None, fixed: bool, level: bool, aloft: bool
) -> Candidate | None:
    """`level` says that its tilt was not free, and `aloft` that it need not reach the table."""
    surface, limits = model.surface, partial(walls, model, view.holders)
    if fit is None or (rendering := view.render(surface, fit.pose)) is None:
        return None
    evidence = weigh(view, rendering)
    low_m = view.heights_m(fit.pose.apply(surface.vertices_m)).min()
    objection = evidence.objection(fixed)
    if not objection and low_m < -STANDING_M:
        objection = "is lower"
    if not objection and low_m > STANDING_M and not (aloft or _is_borne(limits(fit.pose))):
        objection = "is taller, or stands on something unknown"
    pixel_m = float(rendering.depth_m.min()) / view.intrinsics.fx_px
    return Candidate(floored(model, fit, pixel_m, level), evidence, objection)


def floored(model: Model, fit: PoseEstimate, pixel_m: float, level: bool = False) -> PoseEstimate:
    """With the error that no number of pixels removes."""
    turns = np.linalg.inv(fit.pose.rotation @ model.inertia_m2 @ fit.pose.rotation.T)
    floor = np.eye(6)
    floor[3:, 3:] = np.eye(3) * turns[2, 2] if level else turns / 4
    return PoseEstimate(fit.pose, fit.covariance + floor * (_UNMODELLED_PX * pixel_m) ** 2)


def with_doubt(
    model: Model, rivals: Sequence[PoseEstimate], near: Pose | None
) -> tuple[Pose, Array, Array]:
    """The entity's frame, with a covariance for its shift and one for its turn.

    Each covers all of these poses, between which the image cannot choose.
    """
    inverse = model.entity_from_model.inverse()
    alike = [model.exact.nearest(each.pose, near or IDENTITY) for each in rivals]
    # Take the one that is most as expected: else with its z up.
    tilts = [
        turn_rad(each.rotation, near.rotation)
        if near
        else np.arccos(each.rotation[2, 2].clip(-1, 1))
        for each in (model.symmetry.nearest(pose, near or IDENTITY) for pose in alike)
    ]
    chosen = next(at for at, tilt_rad in enumerate(tilts) if tilt_rad < min(tilts) + SAME_TURN_RAD)
    pose, covariance = alike[chosen], rivals[chosen].covariance
    origin, doubts = pose @ inverse, []
    # A rough symmetry forgives a turn, but not where that takes the origin.
    for at, symmetry in enumerate((model.exact, model.symmetry)):
        keep = np.eye(6)
        if symmetry.axis:  # A turn about it is no error.
            along = (pose @ symmetry.axis).rotation[:, 2]
            keep[3:, 3:] -= np.outer(along, along)
        own = covariance_at(PoseEstimate(pose, keep @ covariance @ keep.T), origin.position_m)
        gap = max(apart(symmetry.nearest(each, pose) @ inverse, origin)[at] for each in alike)
        doubts.append(own + np.eye(6) * (gap / 2) ** 2)
    return origin, doubts[0], doubts[1]


def with_look_alikes(
    view: View, model: Model, fits: list[Candidate], fixed: bool
) -> list[Candidate]:
    """And the turns of the first that look nearly the same, in case the search has missed one."""
    best, apart_m = fits[0].pose, model.radius_m / 2
    aloft = bool(view.heights_m(best.apply(model.surface.vertices_m)).min() > STANDING_M)

    def with_more(poses: Iterable[Pose]) -> list[Candidate]:
        upright = (each for each in poses if not fixed or each.rotation[2, 2] >= _UPRIGHT)
        more = (candidate(view, model, Guess(pose, 1.0, aloft=aloft), fixed) for pose in upright)
        good = [*fits, *(each for each in more if each and not each.objection)]
        return sorted(good, key=lambda each: -each.evidence.gain)

    turned = (best @ turn for turn in model.look_alikes)
    fits = with_more(e for e in turned if all(model.apart_m(e, f.pose) >= apart_m for f in fits))
    if (axis := model.symmetry.axis) and not model.exact.axis:
        # A fit hardly rolls what is nearly round, and would seem sure of whatever roll it had.
        for rolls_deg in _ROLLS_DEG:
            rolls = (Pose.from_rpy((0, 0, 0), (0, 0, math.radians(each))) for each in rolls_deg)
            fits = with_more([fits[0].pose @ axis @ roll @ axis.inverse() for roll in rolls])
    return fits


def of_one_thing(model: Model, fits: list[Candidate], near: Pose | None) -> list[Candidate]:
    """Those on the thing that is most like it, the best first. `near` decides between equals."""
    things: list[list[Candidate]] = []
    for fit in sorted(fits, key=lambda each: -each.evidence.gain):
        same = (each for each in things if _gap_m(each[0].pose, fit.pose) < model.radius_m / 2)
        if thing := next(same, None):
            thing.append(fit)
        else:
            things.append([fit])
    best = min(things, key=lambda each: each[0].evidence.wrong)
    if near is None:
        return best
    alike = [each for each in things if each[0].evidence.wrong < best[0].evidence.wrong + _AS_GOOD]
    return min(alike, key=lambda each: _gap_m(each[0].pose, near))


def rival_margin(view: View, gain: float) -> float:
    """By how much a pose's gain may fall short of this, and the image still not rule it out."""
    return _RIVAL_CHI2 * view.correlation + _RIVAL_SHARE * gain


def rivals_of(view: View, model: Model, fits: list[Candidate]) -> list[Candidate]:
    """Of fits on one thing, the best first: those that the image cannot choose between."""

    def is_turn_of(one: Candidate, other: Candidate) -> bool:
        turned = model.symmetry.nearest(one.pose, other.pose).rotation
        return (
            turn_rad(turned, other.pose.rotation)
            < SAME_TURN_RAD
            < turn_rad(one.pose.rotation, other.pose.rotation)
        )

    gain = fits[0].evidence.gain
    fits = [each for each in fits if each.evidence.gain > gain - 3 * rival_margin(view, gain)]
    # A part starts with its z up, so it takes far more to believe that it has been turned over.
    ups = {each: model.exact.nearest(each.pose, IDENTITY).rotation[2, 2] for each in fits}
    fits = [e for e in fits if not any(ups[o] > ups[e] + 0.6 and is_turn_of(e, o) for o in fits)]
    least = fits[0].evidence.gain - rival_margin(view, gain)
    return [each for each in fits if each.evidence.gain > least]


def _is_borne(contacts: Matches) -> bool:
    return bool(((contacts.normals[:, 2] > 0.5) & (contacts.errors_m > -STANDING_M)).any())


def _gap_m(pose: Pose, other: Pose) -> float:
    return math.dist(pose.position_m, other.position_m)


def _levelled(view: View, model: Model, pose: Pose, rest: Rest) -> Pose | None:
    """Flat on the table, if it has a plane face there and is as good as flat already."""
    up = pose.rotation @ rest.rotations[0][2]
    turn = Rotation.align_vectors(view.up, up)[0].as_rotvec()
    own, lift_m = turn @ pose.rotation, view.heights_m(pose.position_m) - rest.middle_m
    if not rest.flat or max(np.sqrt(own @ model.inertia_m2 @ own), abs(lift_m)) > _LEVEL_M:
        return None
    return moved(pose, np.r_[-lift_m * view.up, turn])
