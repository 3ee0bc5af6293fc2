import mujoco
import numpy as np
import pytest

from hardware_profiles.schema.camera import CameraArtefacts
from sim_bridge.gates.grasp import PullTest
from sim_bridge.plant.plant import Plant
from sim_bridge.world.raycast import RayCaster
from twinloop_types.signals import Trajectory, TrajectoryPoint

from support import SEED, Roped, changed


def run(plant, duration_s):
    times_s = plant.truth().scene_s + np.arange(1, round(duration_s / 0.002) + 1) * 0.002
    return [(now_s, plant.step(now_s)) for now_s in times_s]


@pytest.fixture(scope="module")
def scene(profile):
    return Roped().stage(profile, SEED, {})


@pytest.fixture(scope="module")
def two_seconds(profile, scene):
    return run(Plant(profile, scene), 2.0)


@pytest.mark.parametrize("seed", [1000, 1011])
def test_the_arm_trails_a_ramp_by_the_hidden_lag(profile, seed):
    scene = Roped().stage(profile, seed, {})
    plant, home_rad = Plant(profile, scene), profile.arm.per_joint("home_rad")
    end = TrajectoryPoint(2.0, home_rad + np.eye(6)[0], np.empty(0), np.empty(0))
    assert plant.command_arm(Trajectory(profile.arm.names, (end,)), 0.0) is None
    run(plant, 1.0)
    lag_s = 1.0 - plant.world.robot.positions_rad[0] / 0.5
    assert lag_s == pytest.approx(scene.servo_lag_s, abs=0.003)


def test_streams_come_at_the_profiles_rates_and_the_gripper_apart(profile, two_seconds):
    samples = [sample for _, readings in two_seconds for sample in readings.joints]
    assert sum(sample.names == profile.arm.names for sample in samples) == 1000
    assert sum(sample.names == (profile.gripper.joint,) for sample in samples) == 100
    touches = sum(readings.touch is not None for _, readings in two_seconds)
    assert touches == pytest.approx(200 * (1 - profile.touch.dropout_share), abs=5)
    assert {readings.speed_scaling_percent for _, readings in two_seconds} == {None, 100.0}


def test_images_are_late_and_noisy(profile, scene):
    plain = changed(profile, maybe_camera={"artefacts": CameraArtefacts()})
    steps = run(Plant(plain, scene), 2.0)
    frames = [(now_s, frame) for now_s, readings in steps for frame in readings.frames]
    delays_s = [now_s - frame.stamp_s for now_s, frame in frames]
    assert len(frames) in (28, 29)
    assert 0.03 <= min(delays_s) < 0.04 < 0.07 < max(delays_s) <= 0.082
    assert frames[0][1].rgb.shape == (480, 640, 3)
    table = np.s_[:, 350:400, 400:450]
    colors = np.array([frame.rgb for _, frame in frames])[table]
    depths_mm = np.array([frame.depth_mm for _, frame in frames])[table]
    assert colors.std(axis=0).mean() == pytest.approx(4, rel=0.1)
    assert (depths_mm == 0).mean() == pytest.approx(0.01, rel=0.3)
    assert 0.7 < np.ma.masked_equal(depths_mm, 0).std(axis=0).mean() < 1.3


def test_the_wrist_feels_a_load_hung_on_the_tool(profile, scene):
    plant = Plant(profile, scene)
    before_n = np.mean([r.wrench.force_n for _, r in run(plant, 0.5) if r.wrench], axis=0)
    plant.world.data.body("gripper").xfrc_applied[2] = -5
    after_n = np.mean([r.wrench.force_n for _, r in run(plant, 0.5) if r.wrench], axis=0)
    assert after_n - before_n == pytest.approx([0, 0, 5], abs=0.1)  # The tool's z points down.


def test_touch_and_wrist_are_as_late_lossy_noisy_and_drifting_as_declared(profile, scene):
    flaws = {"delay_s": (0.01, 0.03), "dropout_share": 0.2, "drift_n_s": 0.5}
    flawed = changed(profile, maybe_camera=None, maybe_touch=flaws, maybe_wrist=flaws)
    steps = run(Plant(flawed, scene), 2.0)
    for name, sensor in (("wrench", flawed.wrist), ("touch", flawed.touch)):
        heard = [(now_s, each) for now_s, readings in steps if (each := getattr(readings, name))]
        stamps_s = np.array([each.stamp_s for _, each in heard])
        delays_s = np.array([now_s for now_s, _ in heard]) - stamps_s
        assert len(heard) == pytest.approx(0.8 * 2 * sensor.rate_hz, rel=0.1)
        assert (np.diff(stamps_s) > 0).all()
        assert 0.01 <= delays_s.min() < 0.025 < delays_s.max() <= 0.0321
        forces_n = np.array([each.force_n.ravel() for _, each in heard])
        slopes_n_s, offsets_n = np.polyfit(stamps_s, forces_n, 1)
        noise_n = forces_n - np.outer(stamps_s, slopes_n_s) - offsets_n
        assert noise_n.std() == pytest.approx(sensor.noise_n, rel=0.1)
        if name == "wrench":
            assert np.linalg.norm(slopes_n_s) == pytest.approx(0.5, abs=0.06)
        else:
            assert 0.25 < np.abs(slopes_n_s).max() < 0.51


def test_the_ropes_tension_is_known_without_a_wrist_sensor(profile, scene):
    test = PullTest(changed(profile, maybe_wrist=None), scene.rope, 0.8)
    test.pull(1.5)
    assert test.world.rope_tension_n() == pytest.approx(1.5, rel=0.02)


def test_culled_rendering_equals_one_ray_a_pixel(profile, scene):
    world, camera = Plant(profile, scene).world, profile.camera.intrinsics
    pose = scene.cell_from_camera
    rgb, depth_m = RayCaster(world.model, world.data, pose, camera).render()
    rope_pixels = 0
    for row in range(0, 480, 5):
        for column in range(0, 640, 3):
            ray = pose.rotation @ [(column - 319.5) / 615, (row - 239.5) / 615, 1]
            geom = np.zeros(1, np.int32)
            hit = mujoco.mj_ray(world.model, world.data, pose.position_m, ray, None, 1, -1, geom)
            assert abs(hit - depth_m[row, column]) < 1e-5 if hit > 0 else depth_m[row, column] > 99
            if geom[0] >= world.rope.geoms.start:
                rope_pixels += 1
                assert rgb[row, column, 0] > 2 * int(rgb[row, column, 1])
    assert rope_pixels > 20
