"""Finds where a cost is least by CMA-ES, and draws the plausible points around there."""

from collections.abc import Callable
from dataclasses import dataclass

import cma
import numpy as np

from sim_bridge.calibration.contact.posterior import Prior
from sim_bridge.calibration.spread import kept_rows
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

Cost = Callable[[Array], Array]
"""Minus the log density of each row of scores."""

_POPULATION = 16
_SCAN = np.linspace(-2.1, 2.1, _POPULATION - 1)
_SCANNED = (0, -1)
"""Friction and the resting height, which the rest cannot be judged without."""
_SCANNED_SPREAD = 0.2
_FAILED = 1e9
_REDRAWN = 0.25
_REMEMBERED_STEPS = 8
_WIDENING = 1.25
"""Short walks from the optimum spread too little: unwidened, 90% ranges hold 83% of the time."""


@dataclass(frozen=True)
class Effort:
    """In evaluations and not in seconds, so that every machine gives the same answer."""

    generations: int
    walkers: int
    steps: int

    @property
    def to_optimize(self) -> int:
        return (self.generations + len(_SCANNED)) * _POPULATION

    @property
    def evaluations(self) -> int:
        return self.to_optimize + self.walkers * self.steps


def optimize(
    cost: Cost, prior: Prior, effort: Effort, random: np.random.Generator
) -> tuple[Array, Array]:
    """The best points seen, one for each walker, and their costs."""
    start, spread = prior.centre.copy(), 0.7 * prior.spread
    for axis in _SCANNED:
        line = np.tile(start, (_POPULATION, 1))
        line[1:, axis] = _SCAN
        if best := np.argmin(cost(line)):
            start, spread[axis] = line[best], _SCANNED_SPREAD
        spread[axis] = min(spread[axis], _SCANNED_SPREAD)
    options = {
        "popsize": _POPULATION,
        "CMA_stds": spread,
        "seed": np.nan,  # Leaves numpy's global generator alone.
        "randn": lambda *shape: random.standard_normal(shape),
        "verbose": -9,
    }
    strategy = cma.CMAEvolutionStrategy(start, 1.0, options)
    points, costs = [], []
    for _ in range(effort.generations):
        asked = strategy.ask()
        points.append(np.array(asked))
        costs.append(cost(points[-1]))
        strategy.tell(asked, np.minimum(costs[-1], _FAILED).tolist())
    seen, paid = np.concatenate(points), np.concatenate(costs)
    order = np.argsort(paid, kind="stable")[: np.isfinite(paid).sum()]
    if not len(order):
        raise InputError(
            "Every simulation of these tosses diverged. Check their first rows, and the box."
        )
    order = np.resize(order, effort.walkers)
    return seen[order], paid[order]


def sample(
    cost: Cost, points: Array, costs: Array, steps: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """The centre of the plausible points, and draws of them, by Metropolis walkers.

    The optimum itself is no answer: with few tosses it is a lucky bounce.
    """
    (count, size), rows = points.shape, np.arange(len(points))
    trail, trail_costs = [points], [costs]
    for step in range(steps):
        # One score drawn afresh: this is what spreads the walkers where the tosses say nothing.
        axes = (rows + step) % size if step < size else random.integers(size, size=count)
        redrawn = points.copy()
        redrawn[rows, axes] = random.standard_normal(count)
        redrawn_odds = (redrawn**2 - points**2).sum(axis=1) / 2
        drifted, drifted_odds = _drift(points, np.concatenate(trail[-_REMEMBERED_STEPS:]), random)
        redraw = np.less(random.random(count), 1 if step < size else _REDRAWN)
        proposed = np.where(redraw[:, None], redrawn, drifted)
        proposed_costs = cost(proposed)
        odds = costs - proposed_costs + np.where(redraw, redrawn_odds, drifted_odds)
        taken = odds > -random.exponential(size=count)
        points = np.where(taken[:, None], proposed, points)
        costs = np.where(taken, proposed_costs, costs)
        trail.append(points)
        trail_costs.append(costs)
    kept = slice(steps // 2 + 1, None)
    draws, draw_costs = np.concatenate(trail[kept]), np.concatenate(trail_costs[kept])
    centre = draws.mean(axis=0)
    if cost(centre[None])[0] > draw_costs.max():  # It fell between two clusters, or diverged.
        centre = draws[np.argmin((((draws - centre) / _spread(draws)) ** 2).sum(axis=1))]
    widening = np.clip(1 / _spread(draws), 1.0, _WIDENING)  # Never beyond the prior's spread.
    draws = random.permutation(draws)
    widened, stored = centre + widening * (draws - centre), np.array(kept_rows(len(draws)))
    failing = stored[~np.isfinite(cost(widened[stored]))]  # A plant may have to play these.
    widened[failing] = draws[failing]
    return centre, widened


def _drift(points: Array, recent: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Crank-Nicolson steps about a Gaussian a little wider than the walkers, and their log odds."""
    mean = recent.mean(axis=0)
    root = np.linalg.cholesky(np.cov(recent.T) + 0.2 * np.diag(_spread(recent) ** 2))
    now = np.linalg.solve(root, (points - mean).T).T
    lengths = random.uniform(0.3, 1.0, (len(points), 1))
    then = np.sqrt(1 - lengths**2) * now + lengths * random.standard_normal(now.shape)
    return mean + then @ root.T, (then**2 - now**2).sum(axis=1) / 2


def _spread(points: Array) -> Array:
    return points.std(axis=0) + 1e-4
