"""Finds parts in any pose, where they touch and hide each other: vote, fit, and keep the best.

Parts compete for pixels, and each that is found is background to the search for the rest.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from perception_bridge.objects.poses import PoseEstimate
from perception_bridge.parts.alignment import refine
from perception_bridge.parts.candidates import floored, with_doubt
from perception_bridge.parts.holders import Holder, intrudes, walls
from perception_bridge.parts.model import Model
from perception_bridge.parts.proposers import Proposals
from perception_bridge.parts.relief import Relief, raised
from perception_bridge.parts.sifting import rough_poses
from perception_bridge.parts.support import Support, support_of
from perception_bridge.parts.view import View
from twinloop_types.entities import Poses
from twinloop_types.geometry import Array, Pose

LEAST_SCORE, SURE_SCORE = 0.3, 0.5
_RIVAL_SCORE, _SHARED = 0.03, 0.3
_FITS, _FITS_A_PART, _MOST_FITS = 8, 3, 20
_SUNK_M, _PLACED_M = 0.004, 0.001


@dataclass(frozen=True, eq=False)
class Kind:
    """One shape that is looked for."""

    model: Model
    most: int
    hints: Sequence[Pose] = ()
    """Of the model. One that is borne out well saves a search."""
    proposals: Proposals = field(default_factory=Proposals)


@dataclass(frozen=True, eq=False)
class Instance:
    kind: Kind
    estimate: PoseEstimate
    """Of the model."""
    support: Support
    rivals: tuple[PoseEstimate, ...] = ()
    """Other poses on the same pixels that fit nearly as well."""

    def with_doubt(self) -> tuple[Pose, Array, Array]:
        """The entity's frame, with a covariance for its shift and one for its turn."""
        return with_doubt(self.kind.model, [self.estimate, *self.rivals], self.estimate.pose)

    def overlaps(self, other: "Instance") -> bool:
        ours, theirs = self.support.pixels, other.support.pixels
        return bool(np.isin(ours, theirs).sum() > _SHARED * min(len(ours), len(theirs)))


class Clutter:
    """For one look."""

    def __init__(self, view: View, relief: Relief, least_score: float = LEAST_SCORE) -> None:
        self._view, self._relief, self._least = view, relief, least_score
        self._found: list[Instance] = []
        self.best_refused = 0.0
        """The greatest score that was too low."""

    def find(self, kinds: Sequence[Kind], searches: int = 2) -> list[Instance]:
        """The likeliest first. A later search sees what an earlier one's finds had hidden."""
        self._keep([fit for e in kinds for fit in self._fits(e, e.hints)], SURE_SCORE)
        for search in range(searches):
            fits = [
                fit
                for each in kinds
                if self._missing(each)
                for fit in self._fits(each, self._guesses(each))
            ]
            # A doubtful one waits, since it is judged better once its neighbours are known.
            last = search == searches - 1
            if last or not self._keep(fits, max(SURE_SCORE, self._least)):
                self._keep(fits, self._least)
                break
        return sorted(self._found, key=lambda each: -each.support.score)

    def _missing(self, kind: Kind) -> int:
        return kind.most - sum(each.kind is kind for each in self._found)

    def _guesses(self, kind: Kind) -> list[Pose]:
        masks, poses, left = kind.proposals.masks, kind.proposals.poses, self._relief.unexplained
        rough = partial(rough_poses, self._view, self._relief, kind.model)
        most = min(_FITS + _FITS_A_PART * self._missing(kind), _MOST_FITS)
        guesses = [*kind.hints, *poses, *(rough(left, len(poses), poses) if poses else ())]
        if masks is None:
            return guesses + rough(left, most)
        return guesses + [
            pose for e in masks for pose in rough(left & e, max(most // len(masks), 3))
        ]

    def _fits(self, kind: Kind, poses: Iterable[Pose]) -> list[Instance]:
        view, model, fits = self._view, kind.model, []
        for pose in poses:
            fit = refine(view, model.surface, pose, limits=partial(walls, model, view.holders))
            if fit and self._has_room(model, fit.pose):
                support = support_of(view, self._relief, model, fit.pose)
                fit = floored(model, fit, view.pixel_m(fit.pose.position_m))
                fits += [Instance(kind, fit, support)] if support else []
        return fits

    def _has_room(self, model: Model, pose: Pose) -> bool:
        view = self._view
        if view.table.any() and view.heights_m(pose.apply(model.samples[0][:500])).min() < -_SUNK_M:
            return False
        return not intrudes(model, view.holders, pose)

    def _keep(self, fits: list[Instance], least: float) -> bool:
        """Each that is the best on its pixels. Returns whether there were any."""
        kept: list[Instance] = []
        for fit in sorted(fits, key=lambda each: -each.support.score):
            if not self._missing(fit.kind) or any(map(fit.overlaps, self._found)):
                continue
            if fit.support.score < least:
                self.best_refused = max(self.best_refused, fit.support.score)
                break
            kept.append(self._with_rivals(fit, fits))
            self._found.append(kept[-1])
        if kept:
            known = [Holder(each.kind.model, each.estimate.pose, _PLACED_M) for each in kept]
            self._view = self._view.with_known(known)
            self._relief = replace(
                self._relief, unexplained=self._relief.unexplained & raised(self._view)
            )
        return bool(kept)

    def _with_rivals(self, fit: Instance, fits: list[Instance]) -> Instance:
        """The search may have missed a turn that looks nearly the same, and fits better."""
        turned = self._fits(fit.kind, (fit.estimate.pose @ e for e in fit.kind.model.look_alikes))
        alike = [e for e in (*fits, *turned) if e.kind is fit.kind and e.overlaps(fit)]
        best = max([fit, *alike], key=lambda each: each.support.score)
        least = best.support.score - _RIVAL_SCORE
        rivals = (e.estimate for e in alike if e is not best and e.support.score > least)
        return replace(best, rivals=tuple(rivals))


def named(alike: Sequence[Instance], hints: Poses) -> dict[str, Instance]:
    """Each goes to the name whose hint it is nearest to, or else to one that has no hint."""
    from scipy.optimize import linear_sum_assignment  # It would slow the start of every process.

    def gap_m(hint: Pose | None, found: Instance) -> float:
        model, at_m = found.kind.model, found.estimate.pose.position_m
        return (
            math.dist((hint @ model.entity_from_model).position_m, at_m) if hint else model.radius_m
        )

    names, gaps_m = [*hints], [[gap_m(hint, each) for each in alike] for hint in hints.values()]
    return {names[row]: alike[at] for row, at in zip(*linear_sum_assignment(gaps_m), strict=True)}
