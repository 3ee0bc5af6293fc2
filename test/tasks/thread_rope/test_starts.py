"""The check of an operator's start, on ropes that are placed exactly."""

import re

import numpy as np
import pytest

from qualification.tasks.loading import task_named
from twinloop_tasks.common.equipment import EYELET
from twinloop_types.geometry import Pose, yaw_rotation

from made_up import (
    rope_objection,
    start_of,
)


def test_the_words_lead_to_the_place_beside_the_cells_own_eyelet(profile):
    eyelet = Pose(np.array([0.4, 0.1, 0.03]), yaw_rotation(np.pi / 2))
    task = task_named("thread_rope")
    start = start_of(profile, task, task.stage(profile, 1001, {}), {EYELET: eyelet})
    short_mm, aside_mm, side = re.search(
        r"(\d+) mm short of the eyelet and (\d+) mm to the (\w+)", start.instructions(None)
    ).groups()
    left_m = int(aside_mm) / (1000 if side == "left" else -1000)
    assert start.points_m[0, :2] == pytest.approx(
        [0.4 - left_m, 0.1 - int(short_mm) / 1000], abs=1e-3
    )


def test_a_rope_that_was_left_threaded_is_refused_though_its_end_is_in_place(profile):
    scene = (task := task_named("thread_rope")).stage(profile, 1000, {})
    start = start_of(profile, task, scene, {EYELET: scene.pose(EYELET)})
    tip_m, centre_m = scene.rope_points_m[0], scene.pose(EYELET).position_m
    assert "goal was met" in rope_objection(start, np.linspace(tip_m, 3 * centre_m - 2 * tip_m, 30))
