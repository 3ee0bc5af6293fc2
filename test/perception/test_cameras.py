"""Whole cells with several cameras, against the plant's truth."""

import json
import math

import numpy as np
import pytest

from benchmarks.side_camera import SIDE_CAMERA
from hardware_profiles.loading import load_profile
from perception_bridge.objects.poses import apart
from qualification.tasks.loading import task_of
from skill_executor.parts.beliefs import beliefs
from twinloop_types import polyline
from twinloop_types.estimates import PARTS, POSITION_95_SIGMAS, SURROUNDINGS, Look
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.motion import MoveJoints, MoveTool

from support import Rig, Roped

PACK = """
format: 3
name: probe
goal: A test.
scene:
  brick:
    box_m: [0.05, 0.03, 0.02]
    mass_kg: 0.05
    start: {x_m: [0.45, 0.55], y_m: [-0.3, -0.2], yaw_rad: [-0.5, 0.5]}
success: [{check: still, with: {entity: brick}}]
procedure: [%s, {step: wait, with: {for_s: 5}}]
verifier: {check: upright, with: {entity: brick}}
timeout_s: 60
"""
CLOSELY = "{step: look_closely, with: {entity: brick%s}}"
LENS = {"width_px": 320, "height_px": 240, "fx_px": 215, "fy_px": 215}
COARSE = {"calibration": LENS | {"cx_px": 159.5, "cy_px": 119.5}}
"""For the wrist, since rendering is most of the cost."""


def cell_with(folder, extends="ur5e_2f85_wrist", **sections):
    (path := folder / "site.yaml").write_text(
        json.dumps({"format": 1, "extends": extends} | sections)
    )
    return load_profile(path)


def with_brick(profile, folder, procedure=CLOSELY % ""):
    (pack := folder / "probe").mkdir()
    (pack / "pack.yaml").write_text(PACK % procedure)
    rig = Rig(profile, task=task_of(str(pack)))
    rig.run_for(0.3)
    return rig, rig.executor.start(str(pack), {}, rig.now_s)


def looked(rig, run):
    """How far off the brick is believed to be when the look has ended, and its sigma."""
    rig.run_until(lambda: run.result or run.progress.step == "wait", 30)
    assert run.result is None, run.result
    seen, brick = beliefs(rig.executor.context).fresh["brick"], rig.scene.entities["brick"]
    return apart(brick.shape.exact.nearest(seen.pose, brick.placed), brick.placed)[0], seen.sigma_m


def test_a_wrist_camera_alone_finds_a_part_though_its_mount_is_off(tmp_path):
    wrist = load_profile("ur5e_2f85_wrist").cameras["wrist"].model_dump(exclude_none=True)
    profile = cell_with(tmp_path, "ur5e_2f85", camera=wrist | COARSE)
    rig, run = with_brick(profile, tmp_path)
    assert apart(rig.scene.cameras["main"], profile.camera.optical_pose.pose)[0] > 0.002
    off_m, sigma_m = looked(rig, run)
    assert off_m < min(0.0005, POSITION_95_SIGMAS * sigma_m)
    assert sigma_m < 0.0005


@pytest.mark.parametrize("demand", [", views: 1", ", within_m: 0.001"])
def test_without_the_wrist_camera_a_close_look_falls_back_unless_it_must_be_sure(tmp_path, demand):
    rig, run = with_brick(load_profile("ur5e_2f85_wrist"), tmp_path, CLOSELY % demand)
    rig.plant.filming = {"main"}
    if "within" in demand:
        rig.run_until(lambda: run.result, 20)
        assert run.result.fault.code is FaultCode.SENSOR_STALE
        assert "wrist/camera/aligned_depth" in run.result.fault.message
    else:
        off_m, sigma_m = looked(rig, run)
        assert off_m < POSITION_95_SIGMAS * sigma_m
        assert sigma_m > 0.0004


def test_two_fixed_cameras_are_surer_than_one_and_either_will_do(tmp_path):
    profile = cell_with(tmp_path, "ur5e_2f85", cameras={"side": SIDE_CAMERA})
    rig, _ = with_brick(profile, tmp_path, "{step: wait, with: {for_s: 30}}")
    rig.run_for(0.6)
    context, true_m, sigmas_m = rig.executor.context, rig.scene.pose("brick").position_m, []
    for filming in (["main", "side"], ["main"], ["side"]):
        rig.plant.filming = set(filming)
        rig.run_for(0.5)
        answer = rig.drive(context.see(Look(PARTS, ("brick",))))
        (seen,) = answer.seen
        assert [*answer.cameras] == filming
        assert math.dist(seen.pose.position_m, true_m) < POSITION_95_SIGMAS * seen.sigma_m
        sigmas_m.append(seen.sigma_m)
    assert sigmas_m[0] < min(sigmas_m[1:])
    assert rig.drive(context.see(Look(SURROUNDINGS))).cameras == ("side",)


def test_two_fixed_cameras_answer_for_the_datum_and_the_table(tmp_path):
    profile = cell_with(tmp_path, "ur5e_2f85", cameras={"side": SIDE_CAMERA})
    rig, datum = Rig(profile, task=Roped()), profile.cell.datum
    rig.run_for(0.6)
    seen = rig.drive(rig.executor.context.see(Look(PARTS, (datum, "table")))).seen
    places_m = {each.name: each.pose.position_m for each in seen}
    assert places_m.keys() == {datum, "table"}
    assert math.dist(places_m[datum], rig.scene.pose(datum).position_m) < 0.003


def test_a_moving_cameras_frame_is_placed_by_the_joints_at_its_exposure(tmp_path):
    exact = {"delay_s": 0.025, "pose_sigma_m": 1e-6, "pose_sigma_rad": 1e-6}
    rig = Rig(cell_with(tmp_path, cameras={"wrist": COARSE | exact}))
    rig.plant.filming = {"wrist"}
    rig.run_for(0.2)
    rig.ask(MoveJoints(rig.home_rad + np.array([0.8, 0, 0, 0, 0, 0])))
    true, step, offs_m = {}, rig.plant.step, []

    def noted(now_s):
        readings = step(now_s)
        true[round(now_s * 500) - 1] = rig.plant.cameras["wrist"].pose  # It lags by a step.
        return readings

    rig.plant.step = noted
    rig.run_for(0.3)
    for _ in range(10):
        rig.run_for(0.07)
        placed = rig.vision.viewpoints["wrist"].camera.cell_from_camera
        then = true[round((rig.frames["wrist"].stamp_s - 0.025) * 500)]
        offs_m.append([apart(placed, each)[0] for each in (then, rig.plant.cameras["wrist"].pose)])
    assert np.max(offs_m, axis=0)[0] < 0.001
    assert np.max(offs_m, axis=0)[1] > 0.01


@pytest.mark.task("thread_rope")
def test_the_wrist_keeps_the_rope_when_the_fixed_camera_fails_but_vouches_for_no_more(tmp_path):
    rig = Rig(cell_with(tmp_path, cameras={"wrist": COARSE}), task=Roped())
    rig.plant.filming, context = {"main"}, rig.executor.context
    rig.run_for(0.5)
    tool, true_m = rig.state.cell_from_tool, rig.plant.truth().rope_points_m
    above_m = np.append(true_m[len(true_m) // 2, :2], 0.15)
    rig.do(MoveTool(tool.shifted(above_m - tool.position_m)))
    rig.plant.filming = {"main", "wrist"}
    rig.run_for(0.4)
    before = context.latest_rope
    rig.plant.filming = {"wrist"}
    rig.run_for(1.0)
    after = rig.drive(context.see_rope())
    assert after.stamp_s > before.stamp_s + 0.8
    assert math.dist(after.points_m[0], before.points_m[0]) < 0.03
    offs_m = polyline.project(true_m, after.points_m)[1]
    assert (offs_m < 2.45 * after.sigma_m).all()
    assert 0.003 < np.median(after.sigma_m) < 0.01
    with pytest.raises(FaultError, match=r"from camera/camera/aligned_depth_to_color/image_raw$"):
        rig.drive(context.see(Look(SURROUNDINGS)))


@pytest.mark.task("thread_rope")
def test_a_camera_without_depth_follows_the_rope_and_never_leads(tmp_path):
    colour = {key: value for key, value in SIDE_CAMERA.items() if not key.startswith("depth")}
    colour |= {"pose_sigma_m": 0.0003, "pose_sigma_rad": 0.0003}
    rig = Rig(cell_with(tmp_path, "ur5e_2f85", cameras={"side": colour}), task=Roped())
    rig.run_for(0.8)
    assert not rig.frames["side"].depth_mm.any()
    seen, true_m = rig.vision.viewpoints["side"].seen.rope, rig.plant.truth().rope_points_m
    assert seen.visible.mean() > 0.5
    assert polyline.project(true_m, rig.executor.context.latest_rope.points_m)[1].mean() < 0.002
    rig.plant.filming = {"side"}
    rig.run_for(0.8)
    assert rig.executor.context.latest_rope.lost == "no camera with depth sees it"


def test_a_fixed_camera_that_cannot_register_is_named_and_not_the_part(tmp_path):
    rig, _ = with_brick(cell_with(tmp_path, cameras={"wrist": COARSE}), tmp_path, "{step: go_home}")
    rig.plant.cameras["main"]._caster.move(rig.plant.cameras["main"].pose.shifted([0, 0, 0.1]))
    rig.tell({})
    with pytest.raises(FaultError, match="main: the table is not seen") as raised:
        rig.drive(rig.executor.context.see(Look(PARTS, ("brick",))))
    assert raised.value.fault.code is FaultCode.FIXTURE_NOT_SEEN
