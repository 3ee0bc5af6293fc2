from dataclasses import replace

import numpy as np
import pytest

from twinloop_types import polyline
from twinloop_types.motion import SyncRope

from support import Rig

pytestmark = pytest.mark.task("thread_rope")


def twin_error_m(rig):
    return polyline.project(rig.plant.truth().rope_points_m, rig.state.rope_points_m)[1].mean()


@pytest.fixture
def synced(profile):
    rig = Rig(profile, 1018, "thread_rope")  # Soft and tightly curved: far from the class's middle.
    rig.run_for(0.5)
    assert len(rig.state.rope_points_m) == 0
    rig.do(SyncRope())
    return rig


def test_the_twin_takes_the_ropes_place_and_length_from_the_camera(synced):
    synced.muted = {"frames"}
    synced.run_for(1.0)
    assert twin_error_m(synced) < 0.003
    true_m = polyline.length_m(synced.plant.truth().rope_points_m)
    assert polyline.length_m(synced.state.rope_points_m) == pytest.approx(true_m, abs=0.005)


@pytest.mark.parametrize("camera_works", [True, False])
def test_only_perception_makes_the_twin_follow_a_moved_rope(synced, camera_works):
    rope = synced.plant.world.rope
    rope.lay(rope.points_m() + np.array([0.02, -0.02, 0]))
    synced.muted = set() if camera_works else {"frames"}
    synced.run_for(1.5)
    assert twin_error_m(synced) < 0.003 if camera_works else twin_error_m(synced) > 0.01


def test_the_divergence_of_the_rope_is_reported(synced):
    seen = synced.executor.context.latest_rope
    shifted = replace(seen, points_m=seen.points_m + np.array([0.03, 0, 0]))
    assert synced.twin.model.correct_rope(shifted) == pytest.approx(0.03, abs=0.002)
