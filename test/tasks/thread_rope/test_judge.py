from dataclasses import replace

import numpy as np
import pytest

from qualification.judge import Judge
from skill_executor.steps.rope_checks import find_passage
from twinloop_tasks.thread_rope.task import Threaded
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Pose

from made_up import (
    CELL,
    met,
    straight,
    truth,
)


def verdict(states, start=None):
    start = start or truth(straight(-0.1))
    judge = Judge(start, Threaded(start, CELL, {}))
    for index, state in enumerate(states):
        judge.watch(replace(state, scene_s=5 + 0.02 * index))
    return judge


FOLDED = [[-0.2, 0.005, 0], [0.1, 0.005, 0], [0.1, -0.005, 0], [-0.2, -0.005, 0]]
THROUGH_AND_BACK_OUTSIDE = [[-0.1, 0.05, 0], [0.1, 0.05, 0], [0.1, 0, 0], [-0.2, 0, 0]]


@pytest.mark.parametrize(
    ("points_m", "threaded"),
    [
        (straight(0.081), True),
        (straight(0.081)[::-1], True),
        (straight(0.079), False),
        (straight(0.421), False),
        (straight(0.2, aside_m=0.013), True),
        (straight(0.2, aside_m=0.015), False),
        (straight(-0.01), False),
        (FOLDED, False),
        (THROUGH_AND_BACK_OUTSIDE, True),
        (straight(np.nan), False),
    ],
)
def test_the_judge_and_the_skills_own_geometry(points_m, threaded):
    assert met(Threaded, truth(points_m)) == threaded
    seen = np.ones(len(points_m), bool)
    rope = RopeEstimate(
        stamp_s=0, points_m=np.array(points_m, float), visible=seen, sigma_m=0 * seen
    )
    passage = find_passage(rope, Pose(np.zeros(3), np.eye(3)), 0.014)
    assert bool(passage and min(passage.through_m, passage.behind_m) >= 0.08) == threaded


def test_success_takes_250_ms():
    good = truth(straight(0.1))
    assert not verdict([good] * 13).success
    assert verdict([good] * 14).success


@pytest.mark.parametrize(
    "lapse",
    [
        {"rope_points_m": straight(0.07)},
        {"robot_touches_rope": True},
        {"peak_tension_n": 2.1},
        {"physics_healthy": False},
    ],
)
def test_one_lapse_in_that_time_is_a_failure(lapse):
    good = truth(straight(0.1))
    judge = verdict([good] * 5 + [replace(good, **lapse)] + [good] * 10)
    assert judge.decided
    assert not judge.success


def test_a_rope_threaded_from_the_start_does_not_count():
    good = truth(straight(0.1))
    assert not verdict([good] * 20, start=good).success
