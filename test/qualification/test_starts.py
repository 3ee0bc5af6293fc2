"""The check of an operator's start, on ropes that are placed exactly."""

import numpy as np
import pytest

from qualification.tasks.loading import task_named
from twinloop_tasks.common.equipment import EYELET
from twinloop_types.geometry import yaw_rotation

from made_up import rope_objection, start_of
from support import borrowing


@pytest.mark.parametrize("name", borrowing("thread_rope", "route_rope", "pull_rope"))
def test_only_the_start_that_was_asked_for_passes(profile, name):
    scene = (task := task_named(name)).stage(profile, 1000, {"mode": "distance"})
    assert set(scene.goal) == task.drawn_parameters()
    start = start_of(profile, task, scene)
    rope_m = scene.rope_points_m
    assert rope_objection(start, rope_m) is rope_objection(start, rope_m[::-1]) is None
    back_m = -0.05 * scene.pose(EYELET).rotation[:, 0]
    assert "mm from its place" in rope_objection(start, rope_m + back_m)
    assert "heading" in rope_objection(start, rope_m[0] + (rope_m - rope_m[0]) @ yaw_rotation(0.45))
    assert "hidden" in rope_objection(start, rope_m, visible=False)
    assert "not seen" in rope_objection(start, np.empty((0, 3)))
