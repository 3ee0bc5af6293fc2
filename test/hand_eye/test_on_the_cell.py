"""Calibrations of a simulated cell, with a short tour at speed, and how they stop."""

import copy
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.hand_eye import errors_of, new_cell
from hardware_profiles.board import DICTIONARY, Board, PlacedBoard
from hardware_profiles.camera_pose import with_changes
from hardware_profiles.loading import load_profile
from sim_bridge.plant.errors import IDEAL, WORKSHOP, PlantSpec
from twinloop_runtime.hand_eye import clearance, poses, run
from twinloop_runtime.hand_eye.clearance import Clearance
from twinloop_runtime.hand_eye.printing import board_page
from twinloop_runtime.survey.outcome import objections
from twinloop_types.faults import FaultError
from twinloop_types.geometry import IDENTITY
from twinloop_types.markers import dictionary

from support import write_profile

QUICK = "touch: null\nwrist: null\ncontrol: {commissioning_speed: 1}\ncell: {eyelet: null}\n"
CARRIED = """camera:
  link: tool0
  optical_pose: {position_m: [0, 0.07, 0.075], rpy_rad: [-0.35, 0, 3.14]}
  depth_topic: null
"""


@pytest.fixture(scope="module")
def toured(tmp_path_factory):
    """A colour camera on the wrist."""
    path = write_profile(tmp_path_factory.mktemp("toured"), QUICK + CARRIED)
    cell = new_cell(load_profile(path), "main", 3, WORKSHOP)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "FITTED", 9)
        patch.setattr(run, "CHECKED", 3)
        patch.setattr(poses, "CHECKED", 3)
        patch.setattr(poses, "_ENOUGH", 24)
        assert cell.measure().outcome == "succeeded"
    return cell, path


def test_it_finds_a_wrist_camera_and_ends_where_it_began(toured, tmp_path):
    (cell, path), out = toured, tmp_path / "new.yaml"
    found, declared = cell.run.findings.calibration(), cell.run.findings.profile
    out.write_bytes(with_changes(path, out, found.changes(declared, "main")))
    errors = errors_of(cell, load_profile(out), "main")
    assert (found.doubt, found.depth_scale) == ("", None)
    assert np.less(
        [errors[key] for key in ("pose_mm", "pose_deg", "delay_ms")], [0.5, 0.1, 0.5]
    ).all()
    assert errors["focal_scale_percent"] < 0.1
    assert cell.tick().measured_rad == pytest.approx(declared.arm.per_joint("home_rad"), abs=1e-3)
    assert cell.plant.truth().peak_contact_n == 0
    assert not cell.run.findings.calibration(keep_arm=True).link_poses


def altered(toured, alter):
    findings = copy.copy(toured[0].run.findings)
    findings.views = [each for view in findings.views if (each := alter(view))]
    return findings


@pytest.mark.parametrize(
    ("by_px", "by_s", "words"), [(3, 0, "something has slipped"), (0, 0.03, "differs by 30 ms")]
)
def test_views_that_it_did_not_fit_can_fail_it(toured, by_px, by_s, words):
    def shifted(view):
        seen = view.sighting
        seen = replace(seen, pixels=seen.pixels + by_px, stamp_s=seen.stamp_s + by_s)
        return replace(view, sighting=seen) if view.checks else view

    found = altered(toured, shifted).calibration()
    assert words in found.doubt
    assert (found.pose.position_m == toured[0].run.findings.calibration().pose.position_m).all()


def test_with_no_frame_in_motion_the_delay_is_refused(toured):
    with pytest.raises(FaultError, match="too few moves to fit"):
        altered(toured, lambda view: view.posture and view).calibration()


def test_a_board_that_is_not_on_the_tool_stops_it_before_any_wide_move(tmp_path):
    cell = new_cell(load_profile(write_profile(tmp_path, QUICK)), "main", 0, IDEAL)
    camera, first, joints_rad = cell.plant.cameras["main"], [], []
    deliver = camera.deliver

    def frozen(now_s):
        if frame := deliver(now_s):
            first.append(frame)
            return replace(frame, rgb=first[0].rgb)
        return None

    camera.deliver = frozen
    result = cell.measure(lambda: joints_rad.append(cell.plant.world.robot.positions_rad))
    assert (result.fault.code, len(cell.run.findings.views)) == ("not_verified", 9)
    assert 0.1 < np.ptp(joints_rad, axis=0).max() < 0.5


@pytest.mark.parametrize(
    ("declared", "built", "words"),
    [
        ("", "camera: {optical_pose: {rpy_rad: [0, 0, 0]}}", "sees under 4 of the board's markers"),
        ("cell: {table_height_m: 0.2, eyelet: null}", "", "between the hand and the lowest 0.15 m"),
    ],
)
def test_it_does_not_move_without_the_board_or_without_room(tmp_path, declared, built, words):
    plant = PlantSpec("other", profile=load_profile(write_profile(tmp_path, built, "b.yaml")))
    cell = new_cell(load_profile(write_profile(tmp_path, declared)), "main", 0, plant)
    assert words in cell.measure().fault.message
    assert cell.tick().measured_rad == pytest.approx(
        cell.run.findings.profile.arm.per_joint("home_rad"), abs=1e-3
    )


def test_it_rises_if_the_board_hangs_too_low_and_still_ends_where_it_began(tmp_path, monkeypatch):
    cell = new_cell(load_profile(write_profile(tmp_path, QUICK)), "main", 0, IDEAL)
    context, heights_m = cell.executor.context, []
    home_rad = context.profile.arm.per_joint("home_rad")
    home = context.kinematics.forward(home_rad)
    corners_m = np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]) * [*Board().halves_m, 0]
    lowest_m = (home @ cell.scene.board.pose).apply(corners_m)[:, 2].min()
    monkeypatch.setattr(clearance, "OVER_TABLE_M", lowest_m)

    def tour(start_rad, *_):
        heights_m.append(context.kinematics.forward(start_rad).position_m[2])
        return []

    monkeypatch.setattr(poses, "_ENOUGH", 18)
    monkeypatch.setattr(run, "tour", tour)
    assert cell.measure().outcome == "succeeded"
    assert 0.029 < heights_m[0] - home.position_m[2] < 0.061
    assert cell.tick().measured_rad == pytest.approx(home_rad, abs=1e-3)


def test_a_board_on_the_tool_is_kept_from_the_table_the_arm_and_a_camera(toured):
    context = toured[0].executor.context
    home_rad = context.profile.arm.per_joint("home_rad")
    tool = context.kinematics.forward(home_rad)

    def hindrance(offset_m, **cameras_m):
        board = PlacedBoard(
            Board(), tool.inverse() @ IDENTITY.shifted(tool.position_m + offset_m), True
        )
        return Clearance(context, cameras_m, board).hindrance(home_rad, home_rad)

    assert hindrance([0, 0, -0.03]) == ""
    assert hindrance([0, 0, 0.16 - tool.position_m[2]]).startswith(
        "the calibration board and the low"
    )
    assert re.search("board and the (wrist|forearm)", hindrance([0, 0, 0.27]))
    assert "camera side" in hindrance([0.2, 0, 0], side=tool.position_m + np.array([0.4, 0, 0]))


def test_an_example_pose_does_not_keep_a_real_camera_from_being_calibrated(profile):
    said = str(objections(profile, "external", run.HandEyeRun.MEASURES))
    assert ("optical_pose" in said, "camera.calibration" in said) == (False, True)


def test_the_page_has_the_markers_at_their_true_size(command, tmp_path):
    assert command("calibrate", "hand-eye", "--print-board", tmp_path / "b.pdf")[0] == 0
    assert re.search(rb"MediaBox \[ 0 0 841\.8\d* 595\.2", (tmp_path / "b.pdf").read_bytes())  # A4.
    page = cv2.imdecode(np.frombuffer(board_page(Board(), ".png"), np.uint8), 0)  # At 100 dpi.
    quads, ids, _ = cv2.aruco.ArucoDetector(dictionary(DICTIONARY)).detectMarkers(page)
    corners_mm = np.reshape(quads, (-1, 4, 2))[ids.ravel().argsort()] * 0.254
    assert sorted(ids.ravel()) == [*range(80, 92)]
    assert corners_mm[-1, 2] - corners_mm[0, 0] == pytest.approx([190, 140], abs=0.5)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "needs --camera"),
        (["--camera=side", "--profile=ur5e_2f85"], "no camera 'side'"),
        (["--camera=main", "--fixed"], "--fixed is not for the running cell"),
        (["--camera=main", "--marker-size=40"], "--marker-size"),
    ],
)
def test_bad_options_are_refused_before_any_cell_is_sought(command, tmp_path, words, cause):
    status, refusal = command("calibrate", "hand-eye", "--out", tmp_path / "new.yaml", *words)
    assert (status, cause in refusal["error"]) == (2, True), refusal
