"""Perception on plants that differ from their profile, against the plant's truth."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.seeing import OVER_M, Studio
from hardware_profiles.primitives import box
from hardware_profiles.schema.cell import Decor
from qualification.host import LocalCell
from qualification.tasks.loading import task_named
from sim_bridge.plant.errors import WORKSHOP
from skill_executor.steps.part_checks import At
from skill_executor.steps.tool_sight import see_tool
from twinloop_tasks.common.equipment import EYELET, ITEM
from twinloop_tasks.common.items.item import CUBES, ITEMS
from twinloop_tasks.common.layout import cell_from_eyelet, see_eyelet
from twinloop_types import polyline
from twinloop_types.entities import TOOL, Entity
from twinloop_types.estimates import Look
from twinloop_types.geometry import Pose
from twinloop_types.motion import Grip

from support import SEED, Furnished, Rig, awaited

NOISY = WORKSHOP.with_error("depth_noise", 3.0)


@pytest.mark.task("place_object")
@pytest.mark.parametrize("seed", range(SEED, SEED + 4))
def test_the_tool_goes_where_an_item_truly_stands(profile, seed):
    studio = Studio(profile, task_named("place_object").stage(profile, seed, {}, NOISY))
    (first,), true = studio.see(Look(ITEMS)).seen, studio.scene.entities[ITEM]
    studio.send(first.pose.position_m + OVER_M)
    studio.register()
    studio.send(None)
    (seen,) = studio.see(Look(ITEMS)).seen
    assert studio.missed_by_m(seen.pose.position_m, ITEM) < min(0.0012, 3 * seen.sigma_m)
    assert seen.size_m[2] == pytest.approx(true.size_m[2], abs=0.002)

    errors, found = studio.scene.errors, studio.registration.errors.findings()
    for name, kind, within in (
        ("depth_scale", "depth_scale", 0.005),
        ("focal_scale", "focal_length", 0.005),
        ("table_height_m", "table_height", 0.0015),
        ("tool_length_m", "tool_length", 0.001),
    ):
        assert abs(found[name][0] - errors[kind]) < min(within, 4 * found[name][1])
    assert studio.registration.noise_at_1m_m == pytest.approx(0.003, rel=0.1)


def test_a_warped_table_comes_out_flat_and_as_declared_with_a_block_left_on_it(profile):
    block = Entity(name="block", shape=box(np.array([0.2, 0.2, 0.005])), fixed=True)
    scene = Furnished().stage(profile, SEED, {}, WORKSHOP.times(3).with_error("depth_noise", 1))
    block = block.at(scene.table_moved.shifted(np.array([0.55, -0.2, 0.0025])))
    studio = Studio(profile, replace(scene, entities={"block": block}))
    frame = studio.registration.optics.corrected(studio.film())
    optical_m = (frame.intrinsics.every_ray * frame.depth_mm[..., None] / 1e3).reshape(-1, 3)
    points_m = studio.registration.camera.pose.apply(optical_m)
    for x_m, y_m, z_m in ((0.55, -0.2, 0.005), (0.25, -0.45, 0), (0.75, 0.3, 0), (0.5, 0, 0)):
        around = np.abs(points_m - [x_m, y_m, z_m]).max(axis=1) < 0.03
        assert points_m[around, 2].mean() == pytest.approx(z_m, abs=0.0003)


@pytest.mark.task("push_object")
def test_a_bar_is_not_taken_for_two_cubes(profile):
    scene = Furnished().stage(profile, SEED, {}, NOISY)
    bar = Entity(name="bar", shape=box(np.array([0.1, 0.044, 0.045])), fixed=True)
    bar = bar.at(scene.table_moved @ Pose.from_rpy((0.4, -0.25, 0.0225), (0, 0, 0.8)))
    assert Studio(profile, replace(scene, entities={"bar": bar})).see(Look(CUBES)).seen == ()


@pytest.mark.parametrize(("higher_m", "longer_m"), [(0.006, 0.004), (-0.006, -0.004)])
def test_the_tool_s_height_over_the_table_is_seen(profile, higher_m, longer_m):
    plant = NOISY.with_error("table_height", higher_m).with_error("tool_length", longer_m)
    studio = Studio(profile, Furnished().stage(profile, SEED, {}, plant))
    true = studio.scene.table_moved.inverse() @ studio.send(np.array([0.5, -0.1, 0.075]))
    studio.register()
    (seen,) = studio.see(Look(TOOL), 5).seen
    assert abs(seen.pose.position_m[2] - true.position_m[2]) < min(0.001, 3 * seen.sigma_m)
    assert seen.sigma_m < 0.001
    studio.gap_m = 0.01
    assert TOOL in studio.see(Look(TOOL), 5).lost


def test_a_step_can_ask_for_the_tool(profile):
    cell = LocalCell(profile, SEED, task=Furnished(), plant=NOISY)
    seen = awaited(cell, see_tool(cell.executor.context))
    true = cell.scene.table_moved.inverse() @ cell.plant.truth().cell_from_tool
    assert abs(seen.pose.position_m[2] - true.position_m[2]) < 3 * seen.sigma_m < 0.005


@pytest.mark.task("thread_rope")
def test_the_eyelet_s_height_is_seen_though_it_is_told_wrongly(profile):
    cell = LocalCell(profile, SEED, task=Furnished(), plant=NOISY)
    true = cell.scene.table_moved.inverse() @ cell.scene.pose(EYELET)
    cell.tell({EYELET: true.shifted(np.array([0, 0, 0.002]))})
    awaited(cell, see_eyelet(cell.executor.context))
    seen = cell_from_eyelet(cell.executor.context)
    assert seen.position_m == pytest.approx(true.position_m, abs=0.001)


def test_a_place_in_the_cell_is_checked_in_the_robot_s_frame(profile):
    """The table is 6 mm higher than declared, so a brick on it is not where it would have been."""
    brick = Entity(name="brick", shape=box(np.array([0.05, 0.04, 0.03])), told_within=None)

    class Laid(Furnished):
        def stage(self, *arguments):
            scene = super().stage(*arguments)
            pose = scene.table_moved @ Pose.from_rpy((0.5, -0.1, 0.015), (0, 0, 0.4))
            return scene.with_entity(replace(brick, fixed=True).at(pose))

    cell = LocalCell(profile, SEED, task=Laid(), plant=WORKSHOP.with_error("table_height", 0.006))
    (context := cell.executor.context).told.load([brick])
    cell.tell({})
    true_m = cell.scene.pose("brick").position_m.tolist()
    for place_m, holds in (([0.5, -0.1, 0.015], False), (true_m, True)):
        check = At(entity="brick", position_m=place_m, within_m=0.005)
        assert (awaited(cell, check.objection(context)) is None) == holds


def with_color(profile, color):
    rope = profile.cell.rope.model_copy(update={"color": color})
    return profile.model_copy(update={"cell": profile.cell.model_copy(update={"rope": rope})})


def rope_seen(declared, built):
    cell = LocalCell(declared, SEED, task="thread_rope", plant=replace(NOISY, profile=built))
    context = cell.executor.context
    context.expect_rope(cell.scene.pose(EYELET).position_m)
    return cell, awaited(cell, context.see_rope())


@pytest.mark.task("thread_rope")
def test_a_rope_of_the_table_s_colour_is_found_by_its_height(profile):
    pale = with_color(profile, "#CCCCC4")
    cell, seen = rope_seen(pale, pale)
    true_m = cell.scene.table_moved.inverse().apply(cell.plant.truth().rope_points_m)
    assert polyline.project(true_m, seen.points_m)[1].mean() < 0.003
    assert seen.size.length_m == pytest.approx(polyline.length_m(true_m), abs=0.015)


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize(("color", "hint"), [("#161618", None), ("#808082", "#E8581C")])
def test_a_rope_s_look_is_learnt_on_a_cluttered_table_whatever_the_hint(profile, color, hint):
    decorated = profile.cell.model_copy(update={"decor": Decor(rope_colors=(color,))})
    cell, seen = rope_seen(
        with_color(profile, hint), profile.model_copy(update={"cell": decorated})
    )
    true_m = cell.scene.table_moved.inverse().apply(cell.plant.truth().rope_points_m)
    assert polyline.project(true_m, seen.points_m)[1].mean() < 0.003
    assert seen.size.length_m == pytest.approx(polyline.length_m(true_m), abs=0.02)


def test_a_hidden_datum_leaves_the_camera_registered_but_not_the_rope(profile):
    class Screened(Furnished):
        def stage(self, *arguments):
            scene = super().stage(*arguments)
            screen = Entity(name="screen", shape=box(np.array([0.01, 0.1, 0.2])), fixed=True)
            pose = Pose(scene.pose(EYELET).position_m * [1, 1, 0] + [0.08, 0, 0.1], np.eye(3))
            return replace(scene, entities={**scene.entities, "screen": screen.at(pose)})

    cell = LocalCell(profile, SEED, task=Screened())
    while cell.now_s < 0.8:
        cell.tick()
    assert cell.vision.camera.registered
    assert not cell.executor.context.latest_rope.registered


def test_fingers_that_move_are_not_taken_for_an_arm_at_rest(profile):
    rig = Rig(profile)
    rig.run_for(0.42)
    rig.ask(Grip(0.035))
    for _ in range(50):
        rig.tick()
        seen_m, true_m = rig.vision.camera.cell_from_camera, rig.scene.cell_from_camera
        assert np.linalg.norm(seen_m.position_m - true_m.position_m) < 0.003
