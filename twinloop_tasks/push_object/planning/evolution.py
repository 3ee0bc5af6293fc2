"""Plans a push by CMA-ES, on the twin's physics."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from sim_bridge.twin.rehearsal import UPRIGHT
from twinloop_tasks.push_object.planning.problem import (
    GOOD_ENOUGH_M,
    SPREAD,
    Plan,
    Push,
    PushProblem,
)
from twinloop_tasks.push_object.planning.rollout import PushModel
from twinloop_types.geometry import Array

_POPULATION, _GENERATIONS = 6, 5
_ASIDE_M = 0.0025
"""About the camera's error."""
_SPOILED_M = 1.0


def plan(
    problem: PushProblem,
    *,
    within_m: float = GOOD_ENOUGH_M,
    generations: int = _GENERATIONS,
    wary: bool = True,
) -> Generator[None, None, Plan]:
    """The first push that is good enough, or the best of a fixed number.

    If `wary`, a push costs the most that it misses by: as believed, and with the fingers off to
    either side of cubes that grip each other less and whose masses differ.
    """
    light_kg, heavy_kg = problem.masses_kg[0] / 2, problem.masses_kg[1] * 1.5
    doubted = replace(
        problem, masses_kg=(light_kg, heavy_kg), cube_friction=0.7 * problem.cube_friction
    )
    believed, worse = PushModel(problem), PushModel(doubted)
    cases = [(believed, 0.0), *[(worse, _ASIDE_M), (worse, -_ASIDE_M)] * wary]
    guess, rollouts = np.array(problem.first_guess), 0
    stops_m: dict[Push, Array] = {}
    costs_m: dict[Push, float] = {}

    def cost_m(scores: Array) -> Generator[None, None, float]:
        nonlocal rollouts
        push, worst_m = Push(*(guess + SPREAD * scores).tolist()), 0.0
        for model, aside_m in cases:
            poses = yield from model.roll(push._replace(offset_m=push.offset_m + aside_m))
            rollouts += 1
            stop_m = (poses[1] if poses else problem.struck.pose).position_m[:2]
            stops_m.setdefault(push, stop_m)
            sound = poses and all(pose.rotation[2, 2] > UPRIGHT for pose in poses)
            worst_m = max(worst_m, math.dist(stop_m, problem.target_m) + _SPOILED_M * (not sound))
            if worst_m > 2 * min(costs_m.values(), default=math.inf):
                break  # It cannot be the best, and its rank matters little.
        costs_m[push] = worst_m
        return worst_m

    def best(iterations: int) -> Plan:
        push = min(costs_m, key=costs_m.__getitem__)
        miss_m = math.dist(stops_m[push], problem.target_m)
        return Plan(push, stops_m[push], miss_m, iterations, rollouts)

    yield
    if (yield from cost_m(np.zeros(3))) <= within_m:
        return best(0)
    import cma  # Slow to load, and most goals do without.

    random = np.random.default_rng(0)
    options = {
        "popsize": _POPULATION,
        "bounds": [((np.array(each) - guess) / SPREAD).tolist() for each in problem.bounds],
        "seed": np.nan,  # Leaves numpy's global generator alone.
        "randn": lambda *shape: random.standard_normal(shape),
        "verbose": -9,
    }
    strategy = cma.CMAEvolutionStrategy(np.zeros(3), 1.0, options)
    for generation in range(1, generations + 1):
        asked, told_m = strategy.ask(), []
        for scores in asked:
            told_m.append((yield from cost_m(scores)))
            if told_m[-1] <= within_m:
                return best(generation)
        strategy.tell(asked, told_m)
    return best(generations)
