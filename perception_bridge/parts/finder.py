"""Finds an entity from its shape: guess, fit, then try to refute."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from hardware_profiles.containers import of_one_shape, over
from hardware_profiles.schema import Cell
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.objects.poses import PoseEstimate
from perception_bridge.parts.alignment import STANDING_M, approach, relocate, spread
from perception_bridge.parts.candidates import (
    NEAR_M,
    candidate,
    candidates,
    of_one_thing,
    rival_margin,
    rivals_of,
    with_doubt,
    with_look_alikes,
)
from perception_bridge.parts.clusters import behind, clusters, pairs
from perception_bridge.parts.clutter import LEAST_SCORE, SURE_SCORE, Clutter, Kind, named
from perception_bridge.parts.evidence import weigh
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.parts.holders import Holder
from perception_bridge.parts.marked import by_markers
from perception_bridge.parts.model import Model, model_of, told_off_m
from perception_bridge.parts.proposers import proposals_of
from perception_bridge.parts.relief import raised, relief_of
from perception_bridge.parts.search import Guess, Search
from perception_bridge.parts.view import View, view_of
from twinloop_types.entities import OBSTACLE, Entity, Poses, Sighting
from twinloop_types.geometry import Array, Mask, Pose
from twinloop_types.images import RgbdFrame

_MOST_SEEDS, _MOST_PIECES = 6, 8
_MOST_YAWS = 1000
"""Over all rests and pieces, which bounds the time spent on a part that is not there."""
_LEAST_ACROSS_PX = 10
_OVERHANG_M = 0.02
_UNRECOGNIZED_M, _MOST_UNRECOGNIZED = 0.003, 2000
"""How far such points are from what is known, and from each other."""
_WHOLE = np.s_[:, :]
_UNFITTED_M = 0.001
_LARGEST_RELOCATED_PX = 60_000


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
        """`known` are the other entities that have poses. `is_arm` takes points in the cell.

        Raises ValueError if the table is not seen.
        """
        self._camera, self._cell, self._frame = camera, cell, frames[-1]
        self._known = [(each, each.pose) for each in known if each.pose]
        standing = [(surface_of(each.shape), pose) for each, pose in self._known]
        view = view_of(frames, camera.pose, cell, standing)
        if view is None:
            raise ValueError("the table is not seen where it should be")
        view = behind(view, is_arm) if is_arm else view
        seen = [_as_seen(view, entity, pose) for entity, pose in self._known]
        self._view = view = view.with_known([each for each in seen if each])
        self._clusters, self._search = clusters(view, cell), Search(view)

    @property
    def known(self) -> list[Entity]:
        return [each for each, _ in self._known]

    def account_for(self, entity: Entity, *, found: bool = True) -> None:
        """One more whose pose is known. Unless it was just `found`, that is fitted to the image."""
        self._known.append((entity, entity.placed))
        model = model_of(entity.shape)
        holder = (
            Holder(model, entity.placed @ model.entity_from_model, 0.0)
            if found
            else _as_seen(self._view, entity, entity.placed)
        )
        if holder:
            self._view = self._view.with_known([holder])
            self._clusters = clusters(self._view, self._cell)

    def find(self, entity: Entity, hint: Pose | None = None) -> Sighting | str:
        """Where it is, or why that cannot be said.

        `hint` is one more place to try. Of several things that are alike, it picks the nearest.
        """
        view, model, fixed = self._view, model_of(entity.shape), entity.fixed
        if marked := by_markers(view.cell_from_camera, self._frame, entity):
            return self._placed(entity.name, marked.pose, marked.covariance, marked.covariance)
        rests = [model.upright] if fixed else model.rests
        near = hint @ model.entity_from_model if hint else None
        seats = [pose @ frame for each, pose in self._known for frame in each.frames.values()]
        seeded = self._seeded(model, [hint, *seats] if hint else seats)
        fits = [fit for guess in seeded if (fit := candidate(view, model, guess, fixed))]
        whole = [self._search.whole(model, rests, each) for each in self._clusters]
        joined = pairs(self._clusters, 2 * model.radius_m)
        guesses = whole + [self._search.whole(model, rests, each) for each in joined]
        fits += candidates(view, model, guesses, fixed, every=hint is not None)
        found = [fit.pose for fit in fits if not fit.objection]
        pieces = self._held(model, found) if found else self._pieces(model, whole, near)
        pieces = pieces[: max(_MOST_YAWS // sum(len(each.rotations) for each in rests), 3)]
        partial = [self._search.partial(model, rests, each, self._is_held(each)) for each in pieces]
        fits += candidates(view, model, partial, fixed)
        if good := [fit for fit in fits if not fit.objection]:
            good = with_look_alikes(view, model, of_one_thing(model, good, near), fixed)
            rivals = [each.estimate for each in rivals_of(view, model, good)]
            return self._placed(entity.name, *with_doubt(model, rivals, near))
        if entity.cluttered and self._clusters:
            # A part that has left its heap is mostly met among things of other shapes.
            least = SURE_SCORE if entity.heap else LEAST_SCORE
            return self._in_clutter([entity], {entity.name: hint}, raised(view), least)[entity.name]
        best = max(fits, key=lambda fit: fit.evidence.gain, default=None)
        if best is None or best.evidence.seen < best.evidence.expected / 4:
            range_m = np.linalg.norm(self._camera.pose.position_m - self._cell.middle_m)
            across_px = 2 * model.radius_m * view.intrinsics.fx_px / range_m
            small = f", and it would be only {across_px:.0f} pixels across"
            return f"nothing in view has its shape{small if across_px < _LEAST_ACROSS_PX else ''}"
        x_m, y_m, _ = best.pose.position_m
        return f"the likeliest thing, at x {x_m:.3f} and y {y_m:.3f} m, {best.objection}"

    def find_heaped(
        self, entities: Sequence[Entity], hints: Poses, container: Entity
    ) -> dict[str, Sighting | str]:
        """All at once, in and over a container. Those of one shape are named by their hints."""
        return self._in_clutter(entities, hints, self._raised_over(container), LEAST_SCORE)

    def unrecognized_m(self, container: Entity) -> Array:
        """Points on whatever else is seen there, without the slivers along known things' edges."""
        view, rest = self._view, self._raised_over(container).view(np.uint8)
        within = cv2.morphologyEx(rest, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
        points_m = view.points_m(_WHOLE, within, view.depth_m)
        for holder in view.holders:
            local_m = holder.pose.inverse().apply(points_m)
            points_m = points_m[holder.model.tree.query(local_m)[0] > _UNRECOGNIZED_M]
        kept = np.unique(points_m // _UNRECOGNIZED_M, axis=0, return_index=True)[1]
        return spread(points_m[kept], _MOST_UNRECOGNIZED)

    def _raised_over(self, container: Entity) -> Mask:
        view, within = self._view, raised(self._view)
        within[within] = over(container, view.points_m(_WHOLE, within, view.depth_m), _OVERHANG_M)
        return within

    def _in_clutter(
        self, entities: Sequence[Entity], hints: Poses, within: Mask, least_score: float
    ) -> dict[str, Sighting | str]:
        view, kinds = self._view, {}
        for alike in of_one_shape(entities):
            model = model_of(alike[0].shape)
            starts = [hint @ model.entity_from_model for e in alike if (hint := hints.get(e.name))]
            try:
                proposals = proposals_of(alike[0].proposer, self._frame, view, model)
            except ValueError as error:
                return {each.name: str(error) for each in entities}
            kinds[Kind(model, len(alike), starts, proposals)] = [each.name for each in alike]
        found = Clutter(view, relief_of(view, within), least_score).find([*kinds])
        answers: dict[str, Sighting | str] = {
            each.name: "too little that has its shape is in view" for each in entities
        }
        for kind, names in kinds.items():
            own = [each for each in found if each.kind is kind]
            for name, instance in named(own, {name: hints.get(name) for name in names}).items():
                answers[name] = self._placed(name, *instance.with_doubt())
        return answers

    def _seeded(self, model: Model, places: Sequence[Pose]) -> list[Guess]:
        """From the places at which there is anything that is not accounted for."""
        view, guesses = self._view, []
        starts = [place @ model.entity_from_model for place in places]
        for start in [each for each in starts if self._around(model, each)][:_MOST_SEEDS]:
            if pose := approach(view, model.surface, start, NEAR_M):
                low_m = view.heights_m(start.apply(model.surface.vertices_m)).min()
                aloft = low_m > STANDING_M or any(map(self._is_held, self._around(model, pose)))
                guesses.append(Guess(pose, 1.0, aloft=bool(aloft)))
        return guesses

    def _around(self, model: Model, pose: Pose) -> list[Array]:
        return [each for each in self._clusters if _reaches(model, pose, each)]

    def _is_held(self, cluster_m: Array) -> bool:
        """Whether it may stand in or on something known."""
        models = ((model_of(each.shape), pose) for each, pose in self._known)
        return any(
            _reaches(each, pose @ each.entity_from_model, cluster_m) for each, pose in models
        )

    def _held(self, model: Model, found: list[Pose]) -> list[Array]:
        """What it is found on inside a fixture, where other poses may look the same."""
        held = [each for each in self._clusters if any(_reaches(model, at, each) for at in found)]
        return list(filter(self._is_held, held))[:2]

    def _pieces(self, model: Model, whole: list[list[Guess]], near: Pose | None) -> list[Array]:
        """The likeliest clusters to hold it in part, and both ends of any that is too long."""

        def unlikeliness(pair: tuple[Array, list[Guess]]) -> float:
            cluster_m, guesses = pair
            misfit = abs(np.log(np.ptp(cluster_m[:, :2], axis=0).max() / model.radius_m / 2))
            hinted = near is not None and _reaches(model, near, cluster_m)
            score = guesses[0].score if guesses else -misfit
            return -score - 4 * hinted - 2 * self._is_held(cluster_m)

        pieces = []
        for cluster_m, _ in sorted(zip(self._clusters, whole, strict=True), key=unlikeliness):
            along_m = cluster_m[:, :2] @ np.linalg.eigh(np.cov(cluster_m[:, :2].T))[1][:, 1]
            pieces.append(cluster_m)
            if np.ptp(along_m) > 1.6 * model.radius_m:
                ends = (np.abs(along_m - end_m) for end_m in (along_m.min(), along_m.max()))
                pieces += [cluster_m[each_m < 1.2 * model.radius_m] for each_m in ends]
        return [each for each in pieces if len(each) > 10][:_MOST_PIECES]

    def _placed(self, name: str, pose: Pose, for_shift: Array, for_turn: Array) -> Sighting:
        """From a covariance for each, with the camera's error."""
        camera = covariance_at(self._camera, pose.position_m)
        sigma_m = float(worst_sigma((camera + for_shift)[:3, :3]))
        sigma_rad = float(worst_sigma((camera + for_turn)[3:, 3:]))
        return Sighting(name=name, pose=pose, sigma_m=sigma_m, sigma_rad=sigma_rad)


def _reaches(model: Model, pose: Pose, cluster_m: Array) -> bool:
    return bool(np.linalg.norm(cluster_m[::5] - pose.position_m, axis=1).min() < model.radius_m)


def _as_seen(view: View, entity: Entity, pose: Pose) -> Holder | None:
    """A known entity where the image has it. One that has gone is left out."""
    model = model_of(entity.shape)
    pose, off_m = pose @ model.entity_from_model, _UNFITTED_M + told_off_m(entity)
    if (told := view.render(model.surface, pose)) is None:
        return None
    evidence, within_m = weigh(view, told), NEAR_M + told_off_m(entity)
    doubted = evidence.wrong or (entity.fixed and entity.kind != OBSTACLE)
    if doubted and told.depth_m.size < _LARGEST_RELOCATED_PX:
        fit, fitted = relocate(view, model.surface, pose, within_m) or (None, evidence)
        no_worse = fitted.gain > evidence.gain - rival_margin(view, abs(evidence.gain))
        if fit and no_worse and model.apart_m(fit.pose, pose) < 2 * within_m:
            pose, evidence, off_m = fit.pose, fitted, float(worst_sigma(fit.covariance[:3, :3]))
    if evidence.through >= evidence.expected / 4 > 0:
        return None
    only_a_bound = entity.kind == OBSTACLE or not entity.shape.surface
    return Holder(model, pose, np.inf if only_a_bound else off_m)
