from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from qualification.judge import Judge
from sim_bridge.plant.truth import Truth
from twinloop_tasks.common.ropes.geometry import find_passage
from twinloop_tasks.pull_rope.task import Drawn, Tensioned
from twinloop_tasks.route_rope.task import Routed
from twinloop_tasks.thread_rope.task import Threaded
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Pose

CELL = load_profile("ur5e_2f85").cell


def straight(through_m, aside_m=0.0):
    return np.linspace([through_m, aside_m, 0], [through_m - 0.5, aside_m, 0], 26)


def truth(points_m, **changes):
    base = Truth(
        seed=0,
        scene_s=0.0,
        rope_points_m=np.array(points_m, float),
        eyelet_center_m=np.zeros(3),
        eyelet_axis=np.array([1.0, 0, 0]),
        eyelet_radius_m=0.014,
        robot_touches_rope=False,
        peak_tension_n=0.1,
        physics_healthy=True,
        qpos=np.empty(0),
    )
    return replace(base, **changes)


def met(criterion, end, start=None, **goal):
    return criterion(start or end, CELL, goal).objection(end, end) is None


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


CLIPS = tuple(Pose.from_rpy((0.1 * n, 0, 0), (0, 0, yaw)) for n, yaw in enumerate((0.5, -0.7, 0)))


def through(*places_m, tip_m=0.25):
    """A rope that passes each (x, y, z) along x."""
    stretches = [[np.add(place, (side, 0, 0)) for side in (-0.01, 0.01)] for place in places_m]
    return [(-0.1, 0, 0.003), *np.concatenate(stretches), (tip_m, 0, 0.003)]


FIRST, SECOND, THIRD = ((x, 0.001, 0.003) for x in (0.0, 0.1, 0.2))


@pytest.mark.parametrize(
    ("points_m", "routed"),
    [
        (through(FIRST, SECOND, THIRD), True),
        (through(FIRST, SECOND, THIRD)[::-1], True),
        (through(FIRST, (0.1, 0.015, 0.003), THIRD), False),
        (through(FIRST, (0.1, 0.0, 0.023), THIRD), False),
        (through(FIRST, SECOND, THIRD, tip_m=0.215), False),
        (
            through(
                SECOND, (0.1, 0.1, 0), (-0.1, 0.1, 0), FIRST, (0, -0.1, 0), (0.15, -0.1, 0), THIRD
            ),
            False,
        ),
    ],
    ids=["in_turn", "from_either_end", "beside", "on_top", "tip_too_short", "out_of_turn"],
)
def test_routing(points_m, routed):
    # Each starts aside, so that the way to the first clip that it takes passes through no other.
    points_m = [(x, y + 0.05 * (x < -0.05), z) for x, y, z in points_m]
    assert met(Routed, truth(points_m, clips=CLIPS)) == routed
    assert not met(Routed, truth(points_m, clips=CLIPS, robot_touches_rope=True))


@pytest.mark.parametrize(
    ("wanted_n", "pull_n", "good"),
    [(1, 1.19, True), (1, 0.79, False), (4, 3.61, True), (4, 4.41, False), (2, np.nan, False)],
)
def test_tension(wanted_n, pull_n, good):
    assert met(Tensioned, truth(straight(0), anchor_pull_n=pull_n), tension_n=wanted_n) == good


@pytest.mark.parametrize(
    ("end_m", "good"),
    [(straight(0.209), True), (straight(0.189), False), (straight(0.2, aside_m=0.011), False)],
)
def test_a_free_pull_is_judged_at_the_end_that_leads(end_m, good):
    for order in (1, -1):
        start, end = truth(straight(0)[::order]), truth(end_m[::order])
        assert met(Drawn, end, start, distance_m=0.2, heading_rad=0) == good
