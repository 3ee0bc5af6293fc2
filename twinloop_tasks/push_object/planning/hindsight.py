"""What the outcome of a push says about the friction between the cubes.

The table's does not show: slow cubes go the same way on any table, and only the force differs.
"""

import math
from collections.abc import Generator
from dataclasses import replace

from twinloop_tasks.push_object.planning.problem import Push, PushProblem
from twinloop_tasks.push_object.planning.rollout import PushModel
from twinloop_types.geometry import Array

_FRICTIONS = 0.1, 0.2, 0.35, 0.55, 0.9
_TELLING_M = 0.003
"""A smaller gain may be the camera's error, or the model's."""


def cube_friction(problem: PushProblem, push: Push, seen_m: Array) -> Generator[None, None, float]:
    """The believed one, unless another clearly explains better where the struck cube is seen."""

    def miss_m(friction: float) -> Generator[None, None, float]:
        poses = yield from PushModel(replace(problem, cube_friction=friction)).roll(push)
        return math.dist(poses[1].position_m[:2], seen_m[:2]) if poses else math.inf

    best = problem.cube_friction
    least_m = yield from miss_m(best)
    for friction in sorted(_FRICTIONS, key=lambda each: abs(each - problem.cube_friction)):
        if least_m > _TELLING_M and (off_m := (yield from miss_m(friction))) < least_m - _TELLING_M:
            best, least_m = friction, off_m
    return best
