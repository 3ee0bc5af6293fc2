"""Fits a rope to its tracks, by replaying them open loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from sim_bridge.calibration.fit import Progress
from sim_bridge.calibration.rope.beliefs import DRAWS, SAG, Belief
from sim_bridge.calibration.rope.replay import Replay, arcs_m
from sim_bridge.calibration.rope.tracks import Track
from sim_bridge.calibration.rope.upright import check_all_upright
from sim_bridge.calibration.spread import Unknown
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_workers.pool import Pool

TWIST_SHARE = Unknown("twist_share", 0.15, 10.0, log=True)
"""Of the bending stiffness."""
AIR = Unknown("air_drag_1_m", 0.005, 2.0, log=True)
INTERNAL_FRICTION = Unknown("internal_friction_rad_m", 0.02, 10.0, log=True)
_ALWAYS = (
    SAG,
    Unknown("damping_s", 0.003, 1.0, log=True),
    TWIST_SHARE,
    Unknown("grip_give_m", 0.002, 0.2, log=True),
    Unknown("kink_share", 0.0, 1.0),
)
WINDOW_S, MAX_WINDOWS = 5.0, 12
_SAGS_M = (0.05, 0.09, 0.14, 0.2, 0.3, 0.5)
_ROUNDS, _SETTLED, _WORTH_IT = 8, 0.004, 0.02
_INDEPENDENT, _LEAST_MISS_M = 35, 0.0003
"""How many of a window's misses count as independent, and their least size."""
_LEAST_MOTION, _MOST_MISS = 0.01, 0.15
"""Of the rope's length."""
_SHARED_DOUBT = {SAG.name: 0.03, "damping_s": 0.2, TWIST_SHARE.name: 0.2, AIR.name: 0.2}
"""What the replay's coarse rope misses, in every track alike."""


def _misses_m(job: tuple[Replay, dict[str, float]]) -> Array:
    return job[0].misses_m(job[1])


@dataclass(frozen=True, eq=False)
class _Problem:
    """Each parameter is a standard normal score of its prior."""

    replays: Sequence[Replay]
    priors: Mapping[Unknown, Callable[[Array], Array]]
    pool: Pool
    tick: Callable[[], None]

    def values(self, scores: Array) -> dict[str, float]:
        pairs = zip(self.priors.items(), scores, strict=True)
        return {each.name: float(at(ndtr(score))) for (each, at), score in pairs}

    def misses_m(self, *scores: Array) -> list[list[Array]]:
        jobs = [(replay, self.values(each)) for each in scores for replay in self.replays]
        found, count = list(self.pool.map(_misses_m, jobs)), len(self.replays)
        return [found[first : first + count] for first in range(0, len(found), count)]

    def without(self, unknown: Unknown) -> Self:
        return replace(self, priors={k: at for k, at in self.priors.items() if k != unknown})


def _mean_m(misses_m: Sequence[Array]) -> float:
    return float(np.mean([np.abs(each).mean() for each in misses_m]))


@dataclass(frozen=True, eq=False)
class _Solution:
    problem: _Problem
    scores: Array
    miss_m: float
    curvatures: Array
    slopes: Array
    """These two are of each window's cost."""

    def step(self, caution: float = 0.0, left_out: int | None = None) -> Array:
        kept = np.arange(len(self.slopes)) != left_out
        curvature = self.curvatures[kept].sum(axis=0) + np.eye(len(self.scores))
        curvature += caution * np.diag(np.diag(curvature))
        step = -np.linalg.solve(curvature, self.slopes[kept].sum(axis=0) + self.scores)
        return np.asarray(step / max(np.abs(step).max(), 1))

    @property
    def covariance(self) -> Array:
        """Windows that pull different ways widen it."""
        inverse = np.linalg.inv(self.curvatures.sum(axis=0) + np.eye(len(self.scores)))
        apart = self.slopes - self.slopes.mean(axis=0)
        return np.asarray(inverse + inverse @ apart.T @ apart @ inverse)


def _linearized(problem: _Problem, scores: Array, misses_m: list[Array]) -> _Solution:
    """Large misses count by their size and not its square, since a swing may go either way."""
    nudges = np.diag([0.02 if each == SAG else 0.06 for each in problem.priors])
    nudged, miss_m = problem.misses_m(*(scores + nudges)), _mean_m(misses_m)
    scale_m, curvatures, slopes = max(miss_m, _LEAST_MISS_M) / 2, [], []
    for window, here_m in enumerate(misses_m):
        rates = np.array([each[window] - here_m for each in nudged]) / np.diag(nudges)[:, None]
        weighed = rates * _INDEPENDENT / len(here_m) / (scale_m * np.hypot(here_m, scale_m))
        curvatures.append(weighed @ rates.T)
        slopes.append(weighed @ here_m)
    problem.tick()
    return _Solution(problem, scores, miss_m, np.array(curvatures), np.array(slopes))


def _solved(problem: _Problem, scores: Array, rounds: int = _ROUNDS) -> _Solution:
    """By Levenberg and Marquardt, with a long step tried too, as reweighting takes short ones."""
    found = _linearized(problem, scores, *problem.misses_m(scores))
    weight = 2 * _INDEPENDENT * len(problem.replays)

    def cost(scores: Array, miss_m: float) -> float:
        return float(np.log(max(miss_m, _LEAST_MISS_M)) + scores @ scores / (2 * weight))

    for _ in range(rounds):
        steps = 2 * found.step(), found.step(), found.step(0.3), found.step(3.0)
        tried = [found.scores + step for step in steps]
        scores, misses_m = min(
            zip(tried, problem.misses_m(*tried), strict=True),
            key=lambda each: cost(each[0], _mean_m(each[1])),
        )
        gain = cost(found.scores, found.miss_m) - cost(scores, _mean_m(misses_m))
        if gain > 0:
            found = _linearized(problem, scores, misses_m)
        if gain < _SETTLED:
            break
    return found


@dataclass(frozen=True, eq=False)
class TrackFit:
    beliefs: list[Belief]
    left_out: list[tuple[Replay, dict[str, float]]]
    """Each window, with what was fitted without it. Empty if there is only one."""
    warnings: list[str]


def fit_tracks(
    tracks: Sequence[Track],
    measured: Mapping[str, Belief],
    *,
    pool: Pool,
    progress: Progress,
) -> TrackFit:
    """What other tests have `measured` is the prior."""
    windows = [window for track in tracks for window in track.windows(WINDOW_S)]
    moving = [each for each in windows if _moves(each)]
    if not moving:
        raise InputError(
            f"{tracks[0].name}: too little motion: no free marker is seen to move by "
            f"{_LEAST_MOTION:.0%} of the rope's length. Record it while it is swung."
        )
    chosen = np.unique(np.linspace(0, len(moving) - 1, MAX_WINDOWS).round().astype(int))
    replays, rounds = [Replay(moving[each]) for each in chosen], iter(range(1, 99))
    length_m = _length_m(moving)
    unknowns = [*_ALWAYS, Unknown("marked_length_m", 0.96 * length_m, 1.04 * length_m)]
    priors = {
        each: measured[each.name].at if each.name in measured else each.at for each in unknowns
    }
    problem = _Problem(replays, priors, pool, lambda: progress(1 - 0.85 ** next(rounds)))
    starts = np.zeros((len(_SAGS_M), len(unknowns)))
    starts[:, 0] = ndtri(SAG.share(np.array(_SAGS_M)))
    start = starts[np.argmin([*map(_mean_m, problem.misses_m(*starts))])]
    guesses = [*map(problem.values, starts)]
    check_all_upright(replays[:4], guesses, guesses, 0.45)
    found = _solved(problem, start)
    # A mere guess that beats a fit is strong evidence.
    check_all_upright(replays, [found.problem.values(found.scores)], guesses, 0.8)
    found = _cheapest(found)
    if found.miss_m > _MOST_MISS * length_m:
        raise InputError(
            f"{tracks[0].name}: no rope explains these tracks; the best misses by "
            f"{found.miss_m:.2g} m. Check --held, that t is in seconds, and that it hangs free."
        )
    left_out = [
        (replay, found.problem.values(found.scores + found.step(left_out=index) - found.step()))
        for index, replay in enumerate(replays if len(replays) > 1 else ())
    ]
    skipped = f"{len(chosen)} of the tracks' {len(windows)} pieces of {WINDOW_S:g} s were fitted"
    return TrackFit(_beliefs(found), left_out, [skipped] * (len(chosen) < len(windows)))


def _moves(window: Track) -> bool:
    spans_m = np.fmax.reduce(window.free_m) - np.fmin.reduce(window.free_m)
    return bool((spans_m > _LEAST_MOTION * arcs_m(window.points_m[0])[-1]).any())


def _length_m(windows: Sequence[Track]) -> float:
    rows_m = [row for each in windows for row in each.points_m[:: len(each.times_s) // 10 + 1]]
    return float(np.median([arcs_m(row)[-1] for row in rows_m if np.isfinite(row).all()]))


def _cheapest(found: _Solution) -> _Solution:
    """Each of these three would slow the twin, so it is kept only if it helps."""
    for unknown in (INTERNAL_FRICTION, AIR):
        more = replace(found.problem, priors={**found.problem.priors, unknown: unknown.at})
        other = _solved(more, np.append(found.scores, -0.3), _ROUNDS // 2)
        found = other if other.miss_m < (1 - _WORTH_IT) * found.miss_m else found
    for unknown in (each for each in (AIR, TWIST_SHARE) if each in found.problem.priors):
        fewer = found.problem.without(unknown)
        scores = np.delete(found.scores, [*found.problem.priors].index(unknown))
        (misses_m,) = fewer.misses_m(scores)
        if _mean_m(misses_m) < (1 + _WORTH_IT / 2) * found.miss_m:
            found = _linearized(fewer, scores, misses_m)
    return found


def _beliefs(found: _Solution) -> list[Belief]:
    random, best = np.random.default_rng(0), found.problem.values(found.scores)
    shares = ndtr(random.multivariate_normal(found.scores, found.covariance, DRAWS).T)
    return [
        Belief(
            each,
            best[each.name],
            at(share) * np.exp(random.normal(0, _SHARED_DOUBT.get(each.name, 0), DRAWS)),
        )
        for (each, at), share in zip(found.problem.priors.items(), shares, strict=True)
    ]
