"""Surveys of a simulated cell, in a small work area and at speed, and how they stop."""

import pytest

from hardware_profiles.loading import load_profile
from qualification.plants import load_plant
from skill_executor.context import Context
from twinloop_runtime.survey.local import MeasuredCell
from twinloop_runtime.survey.outcome import objections
from twinloop_runtime.survey.report import report_of
from twinloop_runtime.survey.run import SurveyRun
from twinloop_types.faults import Fault, FaultCode

from support import Furnished, write_profile

QUICK = """
touch: null
control: {commissioning_speed: 1, max_touch_n: 16, workspace: {z_m: [-0.004, 1.3]}}
cell: {work_x_m: [0.5, 0.72], work_y_m: [-0.35, -0.05], eyelet: null, table_within_m: %s%s}
"""
BLIND = "camera: null\n"
SLAB = ", obstacles: {slab: {position_m: [0.6, -0.2, 0], size_m: [%s]}}"


def cell_of(folder, rest, differs, within_m=0.001):
    declared = load_profile(write_profile(folder, rest + QUICK % (within_m, "")))
    plant = write_profile(folder, rest + QUICK % (within_m, differs), "plant.yaml")
    return MeasuredCell(declared, 0, Furnished(), load_plant(plant, declared), SurveyRun)


def test_with_no_camera_it_measures_by_touch_and_says_what_it_left_out(tmp_path):
    differs = ", table_height_m: 0.022, tool: {extension_m: 0.002}"
    cell = cell_of(tmp_path, BLIND, differs)
    assert cell.measure().outcome == "succeeded"
    report = report_of(cell.run.findings)
    found = report.profile.cell
    assert (found.table_height_m, found.tool.extension_m) == pytest.approx((0.022, 0.002), abs=1e-3)
    assert abs(found.table_height_m - 0.022) < 2 * report.profile.survey.table_height_sigma_m
    assert "There is no camera" in report.notes[0]
    assert report.profile.survey.camera_sigma_m is None
    assert cell.plant.truth().peak_contact_n < 20


@pytest.mark.parametrize(
    ("rest", "differs", "words"),
    [
        (BLIND, ", table_height_m: -0.05", "the tool felt no table at (0.6"),
        ("", ", table_height_m: 0.045", "mm above the declared table, at (0.610, -0.200)"),
        ("", SLAB % "0.2, 0.1, 0.04", "it sees something undeclared, up to 2"),
    ],
)
def test_what_is_not_as_expected_stops_it_untouched(tmp_path, rest, differs, words):
    cell = cell_of(tmp_path, rest, differs)
    result = cell.measure()
    assert result.outcome == "failed"
    assert words in result.fault.message
    assert cell.plant.truth().peak_contact_n == 0
    assert cell.tick().mode == "ready"


def test_a_block_under_one_touch_is_met_gently_and_left(tmp_path):
    block = "{position_m: [0.55, -0.35, 0], size_m: [0.1, 0.1, 0.09]}"
    cell = cell_of(tmp_path, BLIND, f", table_height_m: 0.025, obstacles: {{a: {block}}}", 0.01)
    result = cell.measure()
    assert result.fault.code == "unexpected_contact"
    assert "mm above the table's plane" in result.fault.message
    truth = cell.plant.truth()
    assert 0 < truth.peak_contact_n < 20
    assert truth.cell_from_tool.position_m[2] > 0.06


def test_a_silent_camera_or_a_stop_ends_it(tmp_path):
    cell = cell_of(tmp_path, "", "")
    result = cell.measure(lambda: setattr(cell.plant, "filming", set()))
    assert result.fault.code == "sensor_stale"
    assert "frames from camera/" in result.fault.message
    cell = cell_of(tmp_path, BLIND, "")
    stop = Fault(FaultCode.STOPPED, "asked")
    result = cell.measure(lambda: cell.twin.stop(stop) if cell.now_s > 1.5 else None)
    assert (result.fault.code, result.elapsed_s < 3) == ("stopped", True)


def test_a_robot_that_is_not_simulated_needs_a_confirmed_cell(profile):
    assert not objections(profile, "sim")
    (only,) = objections(profile, "plant")
    assert "set cell.confirmed" in only.message
    assert any("shipped example" in each.message for each in objections(profile, "external"))


@pytest.mark.parametrize(
    ("name", "words"), [("old.yaml", "it exists"), ("new.txt", "ends in .yaml")]
)
def test_a_bad_file_is_refused_before_any_cell_is_sought(command, tmp_path, name, words):
    (tmp_path / "old.yaml").write_text("mine")
    status, document = command("survey", "--out", tmp_path / name)[:2]
    assert (status, words in document["error"]) == (2, True)
    assert (tmp_path / "old.yaml").read_text() == "mine"


@pytest.mark.parametrize("camera", ["{depth_topic: null}", "{link: tool0}"])
def test_a_camera_that_is_carried_or_has_no_depth_is_not_used(tmp_path, camera):
    profile = load_profile(write_profile(tmp_path, f"camera: {camera}"))
    assert SurveyRun(Context(profile)).senses.camera is None
