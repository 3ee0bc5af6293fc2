# ruff: noqa: F821
"""The check of an operator's start, on ropes and objects that are placed exactly."""

import re
from dataclasses import replace

import numpy as np
import pytest

from qualification.tasks.loading import task_named
from qualification.tasks.starts import Start, Tolerance
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.common.items.item import ItemsEstimate
from twinloop_tasks.common.layout import Layout
from twinloop_types.errors import InputError
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Pose, yaw_rotation


def objection(start, points_m, visible=True):
    flags = np.full(len(points_m), visible)
    seen = RopeEstimate(stamp_s=0, points_m=points_m, visible=flags, registered=True)
    return start.objection(seen, Tolerance())


@pytest.mark.parametrize("task", ["thread_rope", "route_rope", "pull_rope"])
def test_only_the_start_that_was_asked_for_passes(profile, task):
    scene = stage(profile, 1000, task, {"mode": "distance"})
    assert set(scene.goal) == DRAWN_PARAMETERS[task]
    start = Start(scene, task, scene.told_pose(EYELET), scene.told_layout)
    rope_m = scene.rope_points_m
    assert objection(start, rope_m) is objection(start, rope_m[::-1]) is None
    back_m = -0.05 * scene.pose(EYELET).rotation[:, 0]
    assert "mm from its place" in objection(start, rope_m + back_m)
    assert "heading" in objection(start, rope_m[0] + (rope_m - rope_m[0]) @ yaw_rotation(0.45))
    assert "hidden" in objection(start, rope_m, visible=False)
    assert "not seen" in objection(start, np.empty((0, 3)))


def test_the_words_lead_to_the_place_beside_the_cells_own_eyelet(profile):
    eyelet = Pose(np.array([0.4, 0.1, 0.03]), yaw_rotation(np.pi / 2))
    start = Start(
        task_named("thread_rope").stage(profile, 1001, {}), "thread_rope", eyelet, Layout()
    )
    short_mm, aside_mm, side = re.search(
        r"(\d+) mm short of the eyelet and (\d+) mm to the (\w+)", start.instructions(None)
    ).groups()
    left_m = int(aside_mm) / (1000 if side == "left" else -1000)
    assert start.points_m[0, :2] == pytest.approx(
        [0.4 - left_m, 0.1 - int(short_mm) / 1000], abs=1e-3
    )


def test_a_rope_that_was_left_threaded_is_refused_though_its_end_is_in_place(profile):
    scene = task_named("thread_rope").stage(profile, 1000, {})
    start = Start(scene, "thread_rope", scene.pose(EYELET), Layout())
    tip_m, centre_m = scene.rope_points_m[0], scene.pose(EYELET).position_m
    assert "goal was met" in objection(start, np.linspace(tip_m, 3 * centre_m - 2 * tip_m, 30))


def test_a_tied_rope_of_another_length_passes_and_a_missing_fixture_is_named(profile):
    scene = task_named("pull_rope").stage(profile, 1000, {"mode": "tension"})
    anchor_m = scene.layout.anchor_m + np.array([0.1, 0, 0])
    start = Start(scene, "pull_rope", scene.pose(EYELET), Layout(anchor_m=anchor_m))
    assert objection(start, anchor_m + 1.2 * (scene.rope_points_m - scene.layout.anchor_m)) is None
    with pytest.raises(InputError, match=r"cell\.anchor"):
        replace(start, layout=Layout())


def test_an_object_must_stand_at_its_start_and_none_at_the_target(profile):
    scene = task_named("place_object").stage(profile, 1000, {})
    assert set(scene.goal) == DRAWN_PARAMETERS["place_object"]
    start, item = Start(scene, "place_object", scene.pose(EYELET), Layout()), scene.item

    def objection_to(*places_m):
        items = tuple(replace(item, pose=Pose(np.array(each), np.eye(3))) for each in places_m)
        return start.objection(ItemsEstimate(0.0, items, True), Tolerance())

    assert objection_to(item.pose.position_m) is None
    assert "40 mm from" in objection_to(item.pose.position_m + np.array([0.04, 0, 0]))
    assert "goal was met" in objection_to(
        item.pose.position_m, [*map(float, scene.goal.values()), 0]
    )
    assert "no object" in objection_to()


def test_targets_fill_the_ranges_that_a_certificate_states(profile):
    goals = [task_named("place_object").stage(profile, seed, {}).goal for seed in range(1000, 1300)]
    for name, (low_m, high_m) in drawn_ranges(profile.cell, "place_object").items():
        drawn_m = [float(goal[name]) for goal in goals]
        assert low_m <= min(drawn_m) < low_m + 0.02
        assert high_m - 0.02 < max(drawn_m) <= high_m


def test_both_cubes_of_a_push_are_asked_for_and_checked(profile):
    scene = task_named("push_object").stage(profile, 1000, {})
    start = Start(scene, "push_object", scene.pose(EYELET), Layout())
    for cube in scene.item, scene.struck:
        assert f"x = {cube.pose.position_m[0] * 1e3:.0f} mm" in start.instructions(None)

    def objection_to(*items):
        return start.objection(ItemsEstimate(0.0, items, True), Tolerance())

    astray = replace(scene.struck, pose=Pose(np.array([2.0, 0, 0]), np.eye(3)))
    assert objection_to(scene.struck, scene.item) is None
    assert "only one cube" in objection_to(scene.item)
    assert "the struck cube is" in objection_to(scene.item, astray)
