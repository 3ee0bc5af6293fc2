"""The rope observer in a cell: registration, the arm, the twin and time."""

from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.entities import cell_entities
from perception_bridge.arm import ArmShape
from perception_bridge.streams.clock import CameraClock
from perception_bridge.vision import Vision
from sim_bridge.world.raycast import RayCaster
from twinloop_tasks.common.equipment import EYELET
from twinloop_types import polyline
from twinloop_types.entities import Told

from support import Rig


class Filmed(Rig):
    @property
    def frame(self):
        return self.frames["main"]


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize("seed", range(1000, 1008))
def test_the_plants_rope_is_found_despite_the_cameras_error(profile, seed):
    rig = Rig(profile, seed, "thread_rope")
    rig.run_for(0.4)
    context, truth = rig.executor.context, rig.plant.truth()
    seen = context.latest_rope
    # Near the eyelet, the rope is reported in the frame of its declared place.
    told_m = context.cell_from_eyelet.position_m
    apart_m = np.linalg.norm(seen.points_m - told_m, axis=1)
    off_m = (rig.scene.pose(EYELET).position_m - told_m) * [1, 1, 0]
    points_m = seen.points_m + np.outer(np.interp(apart_m, [0.1, 0.22], [1, 0]), off_m)
    assert seen.registered
    assert polyline.project(truth.rope_points_m, points_m)[1].mean() < 0.0006
    assert np.linalg.norm(points_m[[0, -1]] - truth.rope_points_m[0], axis=1).min() < 0.006
    assert seen.size.diameter_m == pytest.approx(rig.plant._scene.rope.diameter_m, abs=7e-4)


@pytest.fixture(scope="module")
def filmed(profile):
    rig = Filmed(profile, task="thread_rope")
    rig.run_for(0.2)
    return rig


@pytest.mark.task("thread_rope")
def test_a_fixture_that_is_not_where_declared_is_not_registered(profile, filmed):
    observer = Vision(profile)
    told = Told(cell_entities(profile.cell))
    told.tell({EYELET: filmed.scene.told_pose(EYELET).shifted(np.array([0.06, 0, 0]))})
    observer.rearrange(told, 0)
    observer.twin.add(filmed.state, 1.0)
    seen = observer.observe(filmed.frame, 1.0)
    assert seen.found
    assert not seen.registered


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize("scale", [4, 0.25])
def test_depth_at_another_scale_is_refused_by_name(profile, filmed, scale):
    scaled = replace(filmed.frame, depth_mm=(scale * filmed.frame.depth_mm).astype(np.uint16))
    with pytest.raises(
        ValueError, match=rf"at {scale:.1f}\d times .* scale|at 0.25 times .* scale"
    ):
        Vision(profile).observe(scaled, 1.0)


@pytest.mark.task("thread_rope")
def test_the_arms_own_surface_is_masked_and_the_rope_is_not(profile, filmed):
    world, pose = filmed.plant.world, profile.camera.optical_pose.pose
    _, depth_m = RayCaster(world.model, world.data, pose, profile.camera.intrinsics).render()
    rows, columns = np.nonzero(np.isfinite(depth_m[::6, ::6]))
    optical_m = (
        profile.camera.intrinsics.rays(6 * columns, 6 * rows)
        * depth_m[::6, ::6][rows, columns, None]
    )
    cell_m, arm = pose.apply(optical_m), ArmShape(profile)
    arm.place(filmed.state.measured_rad, filmed.state.gap_m, pose.inverse())
    raised = cell_m[:, 2] > 0.08
    assert raised.sum() > 50
    assert arm.contains(optical_m[raised]).all()
    assert not arm.contains(pose.inverse().apply(world.rope.points_m())).any()


@pytest.mark.task("thread_rope")
def test_the_twin_tells_where_a_hidden_carried_end_is(profile):
    from benchmarks.films import film
    from benchmarks.rope_tracking import measure

    recording = film(profile, 1000, moves=2)
    told, alone = (measure(profile, recording, 0.0, predicted=each) for each in (True, False))
    assert not any(told["lost"] + told["swaps"])
    assert np.mean(told["hidden"]) > 0.4
    assert np.mean(told["error_m"]) < min(0.004, 0.7 * np.mean(alone["error_m"]))


@pytest.mark.parametrize("camera_ahead_s", [0.0, 1e6, -50.0])
def test_a_frame_is_never_dated_later_than_it_was_taken(camera_ahead_s):
    clock, random = CameraClock(0.12), np.random.default_rng(0)
    for index in range(300):
        taken_s = 100 + index / 15
        delay_s = 2.0 if index == 299 else random.uniform(0.03, 0.08)
        exposure = clock.exposure(taken_s + camera_ahead_s, taken_s + delay_s)
        assert taken_s - 0.12 < exposure.earliest_s <= taken_s
    assert exposure.likely_s == pytest.approx(taken_s, abs=0.005)


def test_a_camera_that_restarts_is_dated_afresh():
    clock = CameraClock(0.12)
    clock.exposure(500.0, 100.0)
    assert clock.exposure(0.1, 101.0).earliest_s == pytest.approx(101.0 - 0.12)


def test_a_delay_that_lasts_keeps_the_frames_old():
    clock = CameraClock(0.12)
    clock.exposure(1.0, 1.05)
    for taken_s in np.arange(1.1, 60, 0.1):
        assert clock.exposure(taken_s, taken_s + 12).earliest_s <= taken_s
