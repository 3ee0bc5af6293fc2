"""Finds an entity from its shape: guess, fit, then try to refute."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hardware_profiles.schema import Cell
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.objects.poses import PoseEstimate, motion_between
from perception_bridge.parts.alignment import approach, refine
from perception_bridge.parts.clusters import behind, clusters
from perception_bridge.parts.evidence import Evidence, weigh
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.parts.model import Model, model_of
from perception_bridge.parts.render import Rendering
from perception_bridge.parts.search import Guess, Search
from perception_bridge.parts.view import View, view_of
from twinloop_types.entities import Entity, Sighting
from twinloop_types.geometry import IDENTITY, Array, Mask, Pose
from twinloop_types.images import RgbdFrame

_HINT_M = 0.008
_MOST_FITS, _MOST_FITS_A_CLUSTER, _MOST_PARTIAL = 16, 8, 6
_RIVAL_SCORE = 0.08
_SAME_GUESS_M, _SAME_GUESS = 0.003, 0.2
_SUNK_M = 0.003
_RIVAL_CHI2, _RIVAL_SHARE = 12.0, 0.004
_UNMODELLED_PX = 0.1
_LARGEST_REFITTED_PX = 40_000


@dataclass(frozen=True, eq=False)
class _Fit:
    estimate: PoseEstimate
    evidence: Evidence
    objection: str


class Finder:
    """For one look at a still scene."""

    def __init__(
        self,
        frames: Sequence[RgbdFrame],
        camera: PoseEstimate,
        cell: Cell,
        known: Sequence[Entity] = (),
        is_arm: Callable[[Array], Mask] | None = None,
    ) -> None:
        """`known` are the other entities that have poses. `is_arm` takes points in the cell."""
        self._camera = camera
        self._known = [(each, each.pose) for each in known if each.pose]
        standing = [(surface_of(each.shape), pose) for each, pose in self._known]
        view = view_of(frames, camera.pose, cell, standing)
        if view and is_arm:
            view = behind(view, is_arm)
        if view:
            seen = [_as_seen(view, entity, pose) for entity, pose in self._known]
            view = view.with_background([each for each in seen if each])
            self._clusters, self._search = clusters(view, cell), Search(view)
        self._view = view

    def find(self, entity: Entity, hint: Pose | None = None) -> Sighting | str:
        """Where it is, or why that cannot be said.

        `hint` is one more place to try. Of several things that are alike, it picks the nearest.
        """
        if (view := self._view) is None:
            return "the table is not seen where it should be; check camera.optical_pose"
        model = model_of(entity.shape)
        rests = model.rests[:1] if entity.fixed else model.rests
        near = (hint or IDENTITY) @ model.entity_from_model
        places = [pose @ frame for each, pose in self._known for frame in each.frames.values()]
        seeded = self._seeded(view, model, [*([hint] if hint else []), *places])
        whole = [self._search.whole(model, rests, each) for each in self._clusters]
        fits = [fit for guess in seeded if (fit := _fit(view, model, guess, entity.fixed))]
        fits += _tried(view, model, whole, entity.fixed, every=hint is not None)
        good = [fit.estimate.pose for fit in fits if not fit.objection]
        if not good or seeded:
            partial = [
                self._search.partial(model, rests, each, self._is_held(each))
                for each in self._likeliest(model, whole, good, hint and near)
            ]
            fits += _tried(view, model, partial, entity.fixed, every=False)
        good_fits = [fit for fit in fits if not fit.objection]
        if not good_fits:
            best = max(fits, key=lambda fit: fit.evidence.gain, default=None)
            if best is None or best.evidence.seen < best.evidence.expected / 4:
                return "nothing in view has its shape"
            x_m, y_m, _ = best.estimate.pose.position_m
            return f"the likeliest thing, at x {x_m:.3f} and y {y_m:.3f} m, {best.objection}"
        return self._sighting(entity.name, model, _chosen(model, good_fits, hint and near), near)

    def _seeded(self, view: View, model: Model, places: Sequence[Pose]) -> list[Guess]:
        """From the places at which there is anything unaccounted for."""
        poses = []
        for place in places:
            start = place @ model.entity_from_model
            if any(_gap_m(each, start) < model.radius_m for each in self._clusters):
                poses.append(approach(view, model.surface, start, _HINT_M))
        return [Guess(pose, 1.0) for pose in poses[:_MOST_PARTIAL] if pose]

    def _is_held(self, cluster_m: Array) -> bool:
        return any(
            _gap_m(cluster_m, pose @ model.entity_from_model) < model.radius_m
            for model, pose in ((model_of(each.shape), pose) for each, pose in self._known)
        )

    def _likeliest(
        self, model: Model, whole: list[list[Guess]], found: list[Pose], near: Pose | None
    ) -> list[Array]:
        """The clusters that are worth a wider search. Where it is found, that is for its rivals."""
        if found:
            return [
                each
                for each, guesses in zip(self._clusters, whole, strict=True)
                if any(_gap_m(each, pose) < model.radius_m for pose in found) and self._is_held(each)
            ][:2]

        def unlikeliness(at: int) -> float:
            cluster_m = self._clusters[at]
            if self._is_held(cluster_m) or (near and _gap_m(cluster_m, near) < model.radius_m):
                return -2.0
            across_m = np.ptp(cluster_m[:, :2], axis=0).max()
            return -whole[at][0].score if whole[at] else abs(np.log(across_m / model.radius_m / 2))

        order = sorted(range(len(self._clusters)), key=unlikeliness)
        return [self._clusters[at] for at in order[:_MOST_PARTIAL]]

    def _sighting(self, name: str, model: Model, fits: list[_Fit], near: Pose) -> Sighting:
        """The first of `fits`, with a doubt that covers any other that is nearly as good."""
        best, inverse = fits[0], model.entity_from_model.inverse()
        pose = model.symmetry.nearest(best.estimate.pose, near)
        pixel_m = math.dist(pose.position_m, self._camera.pose.position_m) / self._view.intrinsics.fx_px
        floor = np.repeat([1, 1 / model.radius_m], 3) * _UNMODELLED_PX * pixel_m
        covariance = best.estimate.covariance + np.diag(floor**2)
        if axis := model.symmetry.axis:  # A turn about it is no error.
            along, keep = (pose @ axis).rotation[:, 2], np.eye(6)
            keep[3:, 3:] -= np.outer(along, along)
            covariance = keep @ covariance @ keep.T
        origin_m = (pose @ inverse).position_m
        covariance = covariance_at(PoseEstimate(pose, covariance), origin_m)
        covariance += covariance_at(self._camera, origin_m)
        sigmas = np.array([worst_sigma(covariance[:3, :3]), worst_sigma(covariance[3:, 3:])])
        margin = _RIVAL_CHI2 * self._view.correlation + _RIVAL_SHARE * best.evidence.gain
        doubts = [np.zeros(2)]
        for rival in fits[1:]:
            if (behind_by := best.evidence.gain - rival.evidence.gain) < margin:
                alike = model.symmetry.nearest(rival.estimate.pose, pose)
                gaps = np.linalg.norm(motion_between(pose @ inverse, alike @ inverse).reshape(2, 3), axis=1)
                doubts.append(gaps * np.sqrt((1 - behind_by / margin) / 2))
        sigma_m, sigma_rad = np.hypot(sigmas, np.max(doubts, axis=0)).tolist()
        return Sighting(name=name, pose=pose @ inverse, sigma_m=sigma_m, sigma_rad=sigma_rad)


def _gap_m(cluster_m: Array, pose: Pose) -> float:
    return float(np.linalg.norm(cluster_m[::5] - pose.position_m, axis=1).min())


def _as_seen(view: View, entity: Entity, pose: Pose) -> Rendering | None:
    """A known entity where the image has it. A loose one that has gone is left out."""
    model = model_of(entity.shape)
    pose = pose @ model.entity_from_model
    told = view.render(model.surface, pose)
    if told is None or told.depth_m.size > _LARGEST_REFITTED_PX:
        return told
    evidence = weigh(view, told)
    if not evidence.through and not entity.fixed:
        return told
    start = pose if evidence.through < 0.02 * evidence.expected else approach(view, model.surface, pose, _HINT_M)
    fit = start and refine(view, model.surface, start)
    if fit and (fitted := view.render(model.surface, fit.pose)):
        if (better := weigh(view, fitted)).gain > evidence.gain and not better.objection(fixed=True):
            return fitted
    return told if evidence.through < evidence.expected / 4 else None


def _tried(
    view: View, model: Model, guesses: list[list[Guess]], fixed: bool, every: bool
) -> list[_Fit]:
    """The best guesses on each cluster, until the rest can be no rivals of what has been found."""
    fits: list[_Fit] = []
    tries, enough = 0, -np.inf
    for ranked in sorted(filter(None, guesses), key=lambda each: -each[0].score):
        if ranked[0].score < enough - (4 if every else 1) * _RIVAL_SCORE:
            break
        tried: list[Pose] = []
        same_m = _SAME_GUESS_M + _SAME_GUESS * model.radius_m
        for guess in ranked:
            if tries == _MOST_FITS or len(tried) == _MOST_FITS_A_CLUSTER or guess.score < ranked[0].score - _RIVAL_SCORE:
                break
            if any(model.apart_m(guess.pose, pose) < same_m for pose in tried):
                continue
            tries, fit = tries + 1, _fit(view, model, guess, fixed)
            tried.append(guess.pose)
            fits += [fit] if fit else []
            if fit and not fit.objection:
                enough = max(enough, ranked[0].score)
            elif not fit or fit.evidence.through + fit.evidence.overrun > fit.evidence.seen / 3:
                break
    return fits


def _fit(view: View, model: Model, guess: Guess, fixed: bool) -> _Fit | None:
    estimate = refine(view, model.surface, guess.pose, guess.rest and guess.rest.feet_m)
    if estimate is None or (rendering := view.render(model.surface, estimate.pose)) is None:
        return None
    evidence = weigh(view, rendering)
    sunk = view.heights_m(estimate.pose.apply(model.surface.vertices_m)).min() < -_SUNK_M
    return _Fit(estimate, evidence, evidence.objection(fixed) or "is too low" * bool(sunk))


def _chosen(model: Model, fits: list[_Fit], near: Pose | None) -> list[_Fit]:
    """The fits to one thing, the best first."""
    things: list[list[_Fit]] = []
    for fit in sorted(fits, key=lambda each: -each.evidence.gain):
        at_m = fit.estimate.pose.position_m
        same = (each for each in things if math.dist(each[0].estimate.pose.position_m, at_m) < model.radius_m / 2)
        if thing := next(same, None):
            thing.append(fit)
        else:
            things.append([fit])
    if near:
        return min(things, key=lambda each: math.dist(each[0].estimate.pose.position_m, near.position_m))
    return min(things, key=lambda each: (each[0].evidence.through + each[0].evidence.overrun) / each[0].evidence.seen)
