"""A plant that differs from its profile, measured from outside."""

import math

import numpy as np
import pytest

from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.plant.errors import ERROR_KINDS, IDEAL, WORKSHOP, PlantSpec
from sim_bridge.plant.plant import Plant
from sim_bridge.world.cell import TIMESTEP_S
from twinloop_types.geometry import turn_rad

from support import SEED, Furnished, Roped, changed


def built(profile, task=None, plant=IDEAL, seed=SEED, **errors):
    for kind, amount in errors.items():
        plant = plant.with_error(kind, amount)
    scene = (task or Furnished()).stage(profile, seed, {}, plant)
    return scene, Plant(profile, scene)


def readings(plant, duration_s):
    return [plant.step((1 + step) * TIMESTEP_S) for step in range(round(duration_s / TIMESTEP_S))]


def first_frame(plant):
    return next(frame for each in readings(plant, 0.3) for frame in each.frames)


@pytest.fixture(scope="module")
def blind(profile):
    return changed(profile, maybe_camera=None)


def test_a_workshop_fills_each_range_and_one_error_leaves_the_others_draws_alone():
    drawn = [WORKSHOP.draw(seed) for seed in range(SEED, SEED + 200)]
    for kind, (_, (low, high), *_) in ERROR_KINDS.items():
        amounts = [each[kind] for each in drawn]
        assert min(amounts) == pytest.approx(low, abs=0.05 * (high - low) + 1e-12)
        assert max(amounts) == pytest.approx(high, abs=0.05 * (high - low) + 1e-12)
    other = WORKSHOP.with_error("table_height", 0.01).draw(SEED)
    assert other.amounts == {**drawn[0].amounts, "table_height": 0.01}


def test_what_stands_on_the_table_goes_with_it_and_the_skill_is_not_told(blind):
    ideal, _ = built(blind, Roped())
    scene, plant = built(blind, Roped(), table_height=0.003, table_tilt=0.005)
    readings(plant, 0.3)
    truth = plant.truth()
    assert truth.heights_m(blind.cell.middle_m) == pytest.approx(-0.003, abs=1e-6)
    assert math.acos(truth.table.rotation[2, 2]) == pytest.approx(0.005, abs=1e-6)
    assert truth.heights_m(truth.rope_points_m) == pytest.approx(
        scene.rope.diameter_m / 2, abs=1e-4
    )
    eyelet_m = truth.entities["eyelet"].pose.position_m
    assert truth.heights_m(eyelet_m) == pytest.approx(ideal.pose("eyelet").position_m[2])
    assert (scene.told["eyelet"].position_m == ideal.told["eyelet"].position_m).all()


def test_the_tool_is_not_where_the_joints_say(blind):
    believed = Kinematics(blind).forward(blind.arm.per_joint("home_rad"))
    longer = built(blind, tool_length=0.002)[1].truth().cell_from_tool
    assert (believed.inverse() @ longer).position_m == pytest.approx([0, 0, 0.002], abs=1e-9)
    scene, plant = built(blind, joint_zeros=0.002)
    zeros_rad = 0.002 * scene.errors.pattern("joint_zeros").uniform(-1, 1, 6)
    (joints, *_) = readings(plant, TIMESTEP_S)[0].joints
    true = Kinematics(blind).forward(joints.positions_rad + zeros_rad)
    assert joints.positions_rad == pytest.approx(blind.arm.per_joint("home_rad"), abs=1e-6)
    assert plant.truth().cell_from_tool.position_m == pytest.approx(true.position_m, abs=1e-6)
    assert turn_rad(true.rotation, believed.rotation) > 0.0001
    stretched = built(blind, link_lengths=0.0003)[1].truth().cell_from_tool
    assert 1e-5 < math.dist(stretched.position_m, believed.position_m) < 5 * 0.0003


def test_backlash_is_hidden_from_the_encoders(blind):
    _, plant = built(blind, backlash=0.002)
    home_rad, hidden_rad = blind.arm.per_joint("home_rad"), []
    for aside_rad in (0.01, -0.01):
        plant.command_positions(home_rad + aside_rad)
        reported_rad = readings(plant, 0.8)[-1].joints[0].positions_rad
        assert reported_rad == pytest.approx(home_rad + aside_rad, abs=2e-5)
        hidden_rad.append(reported_rad - plant.world.robot.positions_rad)
    play_rad = np.subtract(*hidden_rad)
    assert 0 < play_rad.min() < 0.001 < play_rad.max() < 0.002


def test_the_wrist_reads_the_weight_that_nobody_declared(blind):
    def force_n(**errors):
        wrenches = [each.wrench for each in readings(built(blind, **errors)[1], 0.6)[100:]]
        return np.mean([each.force_n for each in wrenches if each], axis=0)

    hand_n, ideal_n = 9.81 * 0.9308, force_n()
    assert force_n(payload=0.15) - ideal_n == pytest.approx([0, 0, 0.15 * hand_n], abs=0.02)
    assert 0.2 < np.linalg.norm(force_n(wrench=2.0) - ideal_n) <= 2.0


def test_the_pads_are_further_apart_than_reported(blind):
    def gap_m(**errors):
        world = built(blind, **errors)[1].world
        return math.dist(*world.data.geom_xpos[world.robot.pads])

    assert gap_m(finger_gap=0.001) - gap_m() == pytest.approx(0.001, abs=1e-6)


def test_the_camera_errs_and_reports_the_lens_that_was_declared(profile):
    ideal = first_frame(built(profile)[1])

    def ratios(**errors):
        frame = first_frame(built(profile, **errors)[1])
        assert frame.intrinsics == profile.camera.intrinsics
        seen = (frame.depth_mm > 0) & (ideal.depth_mm > 0)
        return frame.depth_mm[seen] / ideal.depth_mm[seen], ideal.depth_mm[seen] / 1e3

    assert ratios(depth_scale=0.01)[0].mean() == pytest.approx(1.01, abs=1e-4)
    ratio, depth_m = ratios(depth_noise=3.0)  # The same draws, so twice the noise is added.
    assert np.std((ratio - 1) / depth_m) == pytest.approx(0.002, rel=0.1)
    ratio, depth_m = ratios(depth_warp=0.002)
    assert 0.001 < np.quantile(np.abs(ratio - 1) / depth_m, 0.99) < 0.003
    assert np.abs(ratios(focal_length=0.01)[0] - 1).mean() > 0.001


def test_a_rope_with_a_set_is_finer_starts_at_rest_and_takes_its_curve_when_unloaded(blind):
    scene, plant = built(blind, Roped(), rope_curve=2.0, rope_twist=0.0, table_friction=0.3)
    readings(plant, 0.5)
    rope, model = plant.world.rope, plant.world.model
    assert len(rope.points_m()) == 33
    assert np.abs(rope.points_m() - scene.rope_points_m).max() < 0.003
    model.opt.gravity, model.geom("table").pos[2] = 0, -1
    model.dof_damping[-3 * 31 :] *= 15  # Or it would swing about that for long.
    readings(plant, 4.0)
    chord_m = math.dist(*rope.points_m()[[0, -1]])
    assert chord_m == pytest.approx(math.sin(scene.rope.length_m), abs=0.002)


def test_undeclared_objects_leave_the_rope_room_and_nobody_is_told_of_them(profile):
    plant = IDEAL.with_error("objects", 4)
    scenes = [Roped().stage(profile, seed, {}, plant) for seed in (SEED, SEED + 1)]
    strays = [(s, e) for s in scenes for e in s.entities.values() if e.name not in s.told]
    assert len(strays) >= 4
    for scene, stray in strays:
        apart_m = np.linalg.norm((scene.rope_points_m - stray.placed.position_m)[:, :2], axis=1)
        assert apart_m.min() > 0.1


def test_a_plant_from_another_profile_is_built_from_it_and_gives_nothing_away(blind):
    eyelet = {"position_m": (0.505, 0.2, 0.043)}
    other = changed(blind, cell={"table_height_m": 0.003, "eyelet": eyelet})
    ideal, _ = built(blind)
    scene, plant = built(blind, plant=PlantSpec("other", profile=other))
    truth = plant.truth()
    assert (truth.plant, truth.table.position_m[2]) == ("other", 0.003)
    moved_m = truth.entities["eyelet"].pose.position_m - ideal.pose("eyelet").position_m
    assert moved_m == pytest.approx([0.005, 0, 0.003])
    assert scene.told["eyelet"].position_m == pytest.approx(ideal.told["eyelet"].position_m)
