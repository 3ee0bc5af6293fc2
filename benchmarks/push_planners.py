"""Gradients through a surrogate, against CMA-ES: python -m benchmarks.push_planners SURROGATE

The scenes are push_object's, seen without error. A plan is scored in MuJoCo, with the scene's
hidden masses and friction between the cubes. Each planner runs as its step does. The first guess is
then often good enough, so both also start from a poor one, 5 degrees and 15 mm of stroke out. There
they have the same speed and the same objective, and stop at 1 mm.
"""

import argparse
import json
import math
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hardware_profiles.calibration.kinds import Calibrations
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.tasks.loading import task_named
from sim_bridge.surrogate.files import Surrogate, read_surrogate
from twinloop_io.process import prepare_libraries
from twinloop_tasks.common.equipment import ITEM, STRUCK, ItemKind
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.push_object.planning import evolution
from twinloop_tasks.push_object.planning import gradient as pushing
from twinloop_tasks.push_object.planning.beliefs import Hand, believed_problem
from twinloop_tasks.push_object.planning.problem import (
    GOOD_ENOUGH_M,
    PlanningError,
    Push,
    PushPlanner,
    PushProblem,
)
from twinloop_tasks.push_object.planning.rollout import rollout
from twinloop_types.seeds import seeds_from
from twinloop_types.work import at_once

_SPEED_M_S = 0.03
_POOR = np.array([math.radians(5), 0.0, 0.015])
_CONVERGED_M = 0.001
_FAILED_MM = 1000.0


def taught_by(surrogate: Surrogate) -> Profile:
    calibrations = Calibrations(contact=surrogate.card.calibration)
    return load_profile("ur5e_2f85").model_copy(update={"maybe_calibration": calibrations})


def problems(profile: Profile, seed: int) -> tuple[PushProblem, PushProblem]:
    """As it is believed, and as it is."""
    scene = task_named("push_object").stage(profile, seed, {})
    cubes = [scene.entities[name] for name in (ITEM, STRUCK)]
    first, struck = (Item(ItemKind.BOX, each.placed, each.size_m) for each in cubes)
    target_m, stance = np.array([*map(float, scene.goal.values())]), Hand(profile).stance(first)
    speed = _SPEED_M_S / profile.control.tool_speed_m_s
    believed = believed_problem(profile, first, struck, target_m, stance, speed)
    masses_kg, friction = (cubes[0].mass_kg, cubes[1].mass_kg), cubes[1].friction_with[ITEM]
    return believed, replace(believed, masses_kg=masses_kg, cube_friction=friction)


def poorly_guessed(problem: PushProblem, seed: int) -> PushProblem:
    guess = problem.first_guess + _POOR * np.random.default_rng(seed).choice([-1, 1], 3)

    class Poor(PushProblem):
        @property
        def first_guess(self) -> Push:
            return Push(*guess.tolist())

    return Poor(**vars(problem))


def _tried(planner: PushPlanner, problem: PushProblem, actual: PushProblem) -> list[float]:
    start_s = time.process_time()
    try:
        plan = at_once(planner(problem))
    except PlanningError:
        return [time.process_time() - start_s, 0, 0, _FAILED_MM, _FAILED_MM]
    cpu_s, poses = time.process_time() - start_s, rollout(actual, plan.push)
    miss_m = math.dist(poses[1].position_m[:2], problem.target_m) if poses else _FAILED_MM / 1e3
    return [cpu_s, plan.iterations, plan.rollouts, 1e3 * plan.miss_m, 1e3 * miss_m]


def _summary(rows: list[list[float]]) -> dict[str, object]:
    names = "cpu_s", "iterations", "rollouts", "own_miss_mm", "miss_mm"
    columns = dict(zip(names, np.array(rows).T, strict=True))
    return {
        name: np.quantile(each, [0.5, 0.9, 1]).round(2).tolist() for name, each in columns.items()
    } | {
        "mean_cpu_s": round(columns["cpu_s"].mean(), 2),
        "own_within_1_mm": int((columns["own_miss_mm"] <= 1e3 * _CONVERGED_M).sum()),
        "own_within_5_mm": int((columns["own_miss_mm"] <= 1e3 * GOOD_ENOUGH_M).sum()),
        "within_20_mm": int((columns["miss_mm"] <= 20).sum()),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("surrogate", type=Path)
    parser.add_argument("--seeds", default="632000:632020", type=seeds_from)
    options = parser.parse_args()
    prepare_libraries()
    surrogate = read_surrogate(options.surrogate)
    profile, gradient = taught_by(surrogate), partial(pushing.plan, surrogate)
    planners: dict[tuple[str, str], PushPlanner] = {
        ("skill's", "gradient"): gradient,
        ("skill's", "CMA-ES"): evolution.plan,
        ("poor", "gradient"): partial(gradient, within_m=_CONVERGED_M),
        ("poor", "CMA-ES"): partial(
            evolution.plan, within_m=_CONVERGED_M, generations=30, wary=False
        ),
    }
    rows: dict[tuple[str, str], list[list[float]]] = {key: [] for key in planners}
    for seed in options.seeds:
        believed, actual = problems(profile, seed)
        for key, planner in planners.items():
            problem = (
                poorly_guessed(pushing.hurried(believed), seed) if key[0] == "poor" else believed
            )
            rows[key].append(_tried(planner, problem, actual))
            print(seed, *key, np.round(rows[key][-1], 1), file=sys.stderr, flush=True)
    print("Each list is the median, the 90th percentile and the most.")
    for (guess, name), found in rows.items():
        print(json.dumps({"guess": guess, "planner": name, "scenes": len(found)} | _summary(found)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
