"""Samples and ranks antipodal grasps on a shape, for one direction of approach."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from skill_executor.grasping.clearance import Surroundings, hand_is_clear
from skill_executor.grasping.hand import Hand
from skill_executor.grasping.pads import PROUD_M, Pads, touch_pads
from skill_executor.grasping.part import PartModel
from twinloop_types.geometry import GRAVITY_M_S2, Array, Mask, Pose, units

_BATCHES, _MOST_BATCHES, _SEEDS, _ENOUGH = 12, 30, 24, 40
_PLAYS_M = (0.02, 0.008)
"""Between the open fingers and the part, on both sides together: what is wanted, and the least."""
_THINNEST_M = 0.002
_LEAST_BITE_M, _FULL_BITE_M = 0.0015, 0.012
"""How far the fingertips reach past the nearest point of contact."""
_OVER_TABLE_M = (0.001, 0.004)
_SAFETY = 1.5
"""On the weight, for accelerations and for what is not known."""


class Flaw(StrEnum):
    """In the order in which they are tested."""

    WIDE = "it is too wide for the fingers"
    THIN = "it is too thin for the fingers to feel"
    LOW = "it is too low for the fingertips to reach its sides"
    SLOPING = "its sides slope too much for the pads' friction"
    CROWDED = "the open fingers or the palm would meet it, the table or something near"
    HEAVY = "it would slip or twist out of the pads under its own weight"


@dataclass(frozen=True, eq=False)
class Candidate:
    part_from_tool: Pose
    width_m: float
    opening_m: float
    """The gap with which to come down around it."""
    cost: float
    drift_m: float = 0.0
    """How far the part may shift or turn in the fingers, once the grasp has been tried."""


class GraspSearch:
    """`approach` and `surroundings` are in the part's frame. The first floor bears the part."""

    def __init__(
        self, hand: Hand, part: PartModel, approach: Array, surroundings: Surroundings
    ) -> None:
        self._hand, self._part, self._approach, self._around = hand, part, approach, surroundings
        self._found: list[Candidate] = []
        self._flaws: Counter[Flaw] = Counter()
        self._aims, self._promise = np.empty((0, 7)), np.empty(0)
        """Each try: the first pad's normal and tip, and how far off the second pad starts."""

    def batches(self) -> Iterator[None]:
        """Yields after each few hundredths of a second of work. Another call searches further."""
        part, random = self._part, np.random.default_rng(len(self._aims))
        sideways = np.abs(part.normals @ self._approach) < np.sin(np.arctan(part.friction))
        off_m = np.linalg.norm(np.cross(part.points_m - part.centre_m, self._approach), axis=1)
        chances = (sideways + 1e-6) / (off_m + 0.02)
        chances /= chances.sum()
        for batch in range(_MOST_BATCHES):
            hopeless = not (self._found or self._flaws[Flaw.CROWDED])
            if batch >= _BATCHES and (hopeless or len(self._found) >= _ENOUGH):
                return
            if batch in (1, 4):
                self._try(self._central(random))
            elif batch % 2:
                self._try(self._varied(random))
            else:
                self._try(self._seeded(random.choice(len(chances), _SEEDS, p=chances)))
            yield

    @property
    def ranked(self) -> list[Candidate]:
        return sorted(self._found, key=lambda each: each.cost)

    @property
    def flaw(self) -> Flaw:
        """Unless most were too wide, the last test that a fair share of the tries came to."""
        if self._flaws[Flaw.WIDE] > 0.7 * self._flaws.total():
            return Flaw.WIDE
        return [each for each in Flaw if self._flaws[each] >= self._flaws.total() / 12][-1]

    def _try(self, aims: Array) -> None:
        hand, part, approach = self._hand, self._part, self._approach
        across, tips_m, reach_m = aims[:, :3], aims[:, 3:6].copy(), aims[:, 6]
        along = np.cross(approach, across)
        frames = np.stack([across, along, np.broadcast_to(approach, along.shape)], axis=2)
        for floor in self._around.floors:
            up, tall_m = floor[:3], np.ptp(part.points_m @ floor[:3])
            spare_m = tips_m @ up + floor[3] - np.clip(0.15 * tall_m, *_OVER_TABLE_M)
            spare_m -= np.abs(up @ frames)[:, :2] @ [hand.max_gap_m / 2, hand.pad_width_m / 2]
            tips_m += np.outer(np.minimum(spare_m, 0) / max(-up @ approach, 0.1), approach)
        aims = np.column_stack([across, tips_m, reach_m])
        pads = touch_pads(hand, part, frames, tips_m, reach_m)
        tips_m = tips_m + frames[:, :, 0] * pads.middle_m[:, None]
        strain = self._strain(frames, tips_m, pads)
        alive = np.ones(len(frames), bool)

        def require(passes: Mask, flaw: Flaw) -> None:
            self._flaws[flaw] += int((alive & ~passes).sum())
            alive[~passes] = False

        require(pads.faced & (pads.width_m + _PLAYS_M[-1] <= hand.max_gap_m), Flaw.WIDE)
        require(pads.width_m > hand.least_gap_m + _THINNEST_M, Flaw.THIN)
        require(pads.bite_m >= _LEAST_BITE_M, Flaw.LOW)
        require(pads.slope < part.friction, Flaw.SLOPING)
        tools_m = tips_m - np.einsum("nij,nj->ni", frames, hand.tip_m(pads.width_m))
        openings_m = np.zeros(len(frames))
        for play_m in _PLAYS_M:
            left = alive & (openings_m == 0)
            widths_m = pads.width_m[left]
            gaps_m = np.minimum(widths_m + play_m, hand.max_gap_m)
            clear = hand_is_clear(
                hand, frames[left], tools_m[left], widths_m, gaps_m, self._around, part.points_m
            )
            openings_m[left] = gaps_m * clear
        require(openings_m > 0, Flaw.CROWDED)
        require(strain < 1, Flaw.HEAVY)
        lever_m = np.linalg.norm(np.cross(tips_m - part.centre_m, self._approach), axis=1)
        costs = (
            2 * strain
            + lever_m / 0.025
            + 2 * pads.slope / part.friction
            + 0.004 / (pads.spread_m + 0.002)
            + 1.5 * np.maximum(1 - pads.bite_m / _FULL_BITE_M, 0)
            + 1.5 * (1 - np.maximum(openings_m - pads.width_m, 0) / _PLAYS_M[0])
        )
        self._found += [
            Candidate(Pose(tools_m[i], frames[i]), pads.width_m[i], openings_m[i], costs[i])
            for i in np.flatnonzero(alive)
        ]
        self._aims = np.concatenate([self._aims, aims])
        self._promise = np.append(self._promise, costs + 10 * ~pads.faced + 0.5 * ~alive)

    def _seeded(self, seeds: np.ndarray) -> Array:
        """One pad lies on each seed: at it or level with the centre of mass, deep or shallow.

        The other goes to the far side of the whole part, or of the wall that the seed is on.
        """
        hand, part, approach = self._hand, self._part, self._approach
        seeds_m, normals = part.points_m[seeds], part.normals[seeds]
        across = units(normals - np.outer(normals @ approach, approach))
        along = np.cross(approach, across)
        level_m = seeds_m + along * np.vecdot(part.centre_m - seeds_m, along)[:, None]
        walls_m = part.thickness_m(seeds_m, across) + 0.006
        aims = np.concatenate(
            [
                np.column_stack([across, place_m + approach * depth_m, reach_m])
                for place_m in (seeds_m, level_m)
                for depth_m in (0.004, 0.7 * hand.pad_length_m)
                for reach_m in (np.full(len(seeds), hand.max_gap_m), walls_m)
            ]
        )
        return aims[(aims[:, 6] == hand.max_gap_m) | (aims[:, 6] < 0.6 * hand.max_gap_m)]

    def _central(self, random: np.random.Generator) -> Array:
        """At any heading, near the centre of mass. A waist has no face that points the way."""
        hand, approach, count = self._hand, self._approach, 8 * _SEEDS
        ways = random.normal(size=(count, 3))
        across = units(ways - np.outer(ways @ approach, approach))
        asides_m, depths_m = random.uniform([-0.02, 0], [0.02, 0.015], (count, 2)).T
        out_m = hand.max_gap_m / 2 - PROUD_M
        tips_m = self._part.centre_m + out_m * across + np.outer(depths_m, approach)
        tips_m += asides_m[:, None] * np.cross(approach, across)
        return np.column_stack([across, tips_m, np.full(count, out_m + hand.max_gap_m / 2)])

    def _varied(self, random: np.random.Generator) -> Array:
        """Near the most promising tries so far, whether or not those passed."""
        order = np.argsort(self._promise)
        cells = np.rint(self._aims[order, 3:6] / 0.012)
        best = order[np.sort(np.unique(cells, axis=0, return_index=True)[1])[:10]]
        aims = self._aims[best].repeat(12, axis=0)
        along = np.cross(self._approach, aims[:, :3])
        turns, asides_m, depths_m = (
            random.normal(0, [0.08, 0.004, 0.004], (len(aims), 3))
            * random.choice([1, 2], (len(aims), 1))
        ).T
        aims[:, :3] = units(aims[:, :3] + turns[:, None] * along)
        aims[:, 3:6] += asides_m[:, None] * along + np.outer(depths_m, self._approach)
        return aims

    def _strain(self, frames: Array, tips_m: Array, pads: Pads) -> Array:
        """The share of the pads' friction that the weight takes, as a force and as a moment."""
        part, down = self._part, -self._around.floors[0][:3]
        held_m = tips_m + np.einsum("nij,nj->ni", frames[:, :, 1:], pads.centre_m)
        moment_m = np.abs(np.einsum("ni,nij->nj", np.cross(part.centre_m - held_m, down), frames))
        grip_n, spread_m = 2 * self._hand.force_n, pads.spread_m + 0.001
        twist = moment_m[:, 0] / spread_m
        rock = moment_m[:, 1:].max(axis=1) / (pads.width_m / 2 + spread_m / part.friction)
        load_n = _SAFETY * GRAVITY_M_S2 * part.mass_kg * np.hypot(1 + rock, twist)
        return load_n / (grip_n * part.friction)


def distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Without those that are nearly the same as an earlier one."""
    kept: list[Candidate] = []
    places = np.empty((0, 6))
    for each in candidates:
        place = np.append(each.part_from_tool.position_m, each.part_from_tool.rotation[:, 0])
        near = np.linalg.norm(places[:, :3] - place[:3], axis=1) < 0.004
        if not (near & (np.abs(places[:, 3:] @ place[3:]) > 0.98)).any():
            kept.append(each)
            places = np.vstack([places, place])
    return kept
