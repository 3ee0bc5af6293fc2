"""A survey's fit and profile, from touches and frames of a plant that is posed by hand."""

import copy
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from scipy.optimize import brentq

from benchmarks.survey import errors_of
from hardware_profiles.entities import cell_entities
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from perception_bridge.optics import Optics
from perception_bridge.parts.view import averaged
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.plant.building import build_world, per_joint
from sim_bridge.plant.camera import PlantCamera
from sim_bridge.plant.errors import IDEAL, WORKSHOP
from sim_bridge.twin.clearances import Clearances
from twinloop_runtime.doctor.surveyed import last_survey
from twinloop_runtime.ros import client, surveying
from twinloop_runtime.survey import places, unknowns
from twinloop_runtime.survey.arm import Posture
from twinloop_runtime.survey.fit import Fit, Touch
from twinloop_runtime.survey.outcome import keep
from twinloop_runtime.survey.readings import Reading
from twinloop_runtime.survey.report import report_of
from twinloop_runtime.survey.run import Findings
from twinloop_runtime.survey.wrist import fit_wrist
from twinloop_types.entities import Told
from twinloop_types.errors import InputError
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Pose
from twinloop_types.outcomes import Outcome, SkillResult

from support import Furnished, changed, write_profile

FIXTURES = """
cell:
  clips: {places: [{position_m: [0.4, -0.2, 0]}]}
  anchor: {position_m: [0.6, -0.45, 0.003]}
  entities:
    block:
      box_m: [0.1, 0.06, 0.04]
      fixed: true
      start: {x_m: %s, y_m: -0.1, yaw_rad: %s}
      told_within: {position_m: 0.002, angle_rad: 0.02}
"""
GAP_M = 0.02
PLACES_M = np.array([(0.4, -0.42), (0.7, -0.38), (0.7, 0.38), (0.38, 0.4)])


def frame_of(profile, scene, world, count=3):
    camera = PlantCamera(profile.camera, scene, world)
    for _ in range(count):
        camera.expose(0.0)
    return averaged([*iter(lambda: camera.deliver(9.0), None)])


def touching_rad(profile, world, kinematics, place_m, rotation):
    """By the plant's own geometry."""

    def at(height_m):
        tool = Pose(np.append(place_m, height_m), rotation)
        return kinematics.inverse(tool, profile.arm.per_joint("home_rad"))

    gaps = Clearances(world, mujoco.MjData(world.model))
    return at(brentq(lambda height_m: gaps.over_table_m(at(height_m)), -0.02, 0.04, xtol=1e-5))


@pytest.fixture(scope="module")
def surveyed(profile):
    plant = WORKSHOP.times(3).with_error("backlash", 0).with_error("finger_gap", -0.002)
    scene = Furnished().stage(profile, 2, {}, plant)
    world, kinematics = build_world(profile, scene), Kinematics(profile)
    findings = Findings(Fit(profile), fixtures=Told(cell_entities(profile.cell)).fixtures)
    home_rad, fit = profile.arm.per_joint("home_rad"), findings.fit

    def look(joints_rad):
        world.robot.place(joints_rad, profile.gripper.position(GAP_M))
        posture = Posture(joints_rad, GAP_M, np.zeros(6))
        findings.readings.append(Reading(posture, frame_of(profile, scene, world), np.zeros(3)))
        fit.see(findings.readings[-1].frame, posture)
        return posture

    look(home_rad)
    for number, place_m in enumerate(PLACES_M):
        for rotations in places.rotations(profile, kinematics.forward(home_rad), number, place_m):
            posture = look(touching_rad(profile, world, kinematics, place_m, rotations[0]))
            fit.feel(Touch(posture, 0.0))
    look(home_rad)
    return scene, world, findings, report_of(findings)


def test_it_finds_the_table_the_tool_the_camera_the_gap_and_the_fixture(profile, surveyed):
    scene, world, _, report = surveyed
    errors = errors_of(profile, report.profile, scene, world.model)
    unsurveyed = changed(profile, survey=report.profile.survey)
    before = errors_of(profile, unsurveyed, scene, world.model)
    for name, most_mm in {"table": 0.3, "tool": 0.3, "meet": 0.3, "gap": 0.3, "camera": 1}.items():
        assert errors[f"{name}_mm"] < most_mm < before[f"{name}_mm"], name
        assert errors[f"{name}_z"] < 3, name
    assert errors["fixture_mm"] < 1.2


def test_a_plant_built_from_the_written_profile_looks_like_the_cell(profile, surveyed, tmp_path):
    scene, world, _, report = surveyed
    keep(report, profile, out := tmp_path / "surveyed.yaml", force=False)
    written = load_profile(out)
    assert fingerprint(written) == fingerprint(report.profile)
    assert last_survey(written).errors["table_height"][0] == 0
    with pytest.raises(InputError, match="it exists"):
        keep(report, profile, out, force=False)
    model = Furnished().stage(written, 2, {}, IDEAL)
    model = replace(model, cameras={"main": written.camera.optical_pose.pose})
    real, built = (
        frame_of(profile, scene, world),
        frame_of(written, model, build_world(written, model)),
    )
    apart_mm = (real.depth_mm - built.depth_mm)[160:460, 20:620].reshape(15, 20, 30, 20)
    assert np.quantile(np.abs(np.median(apart_mm, axis=(1, 3))), 0.9) < 1
    flat = Optics.declared(written.camera).corrected(built)
    assert np.median(np.abs(flat.depth_mm - built.depth_mm)) > 20


def test_the_command_writes_the_profile_and_lists_its_changes(
    surveyed, command, monkeypatch, tmp_path
):
    ended = SkillResult(Outcome.SUCCEEDED, None, (), 140.0)
    monkeypatch.setattr(client, "connect", lambda _: nullcontext())
    monkeypatch.setattr(
        surveying, "measure", lambda *_: (ended, SimpleNamespace(findings=surveyed[2]))
    )
    status, document = command(
        "survey", "--profile", "ur5e_2f85", "--out", out := tmp_path / "a.yaml"
    )
    table = next(each for each in document["changes"] if each["key"] == "cell.table_height_m")
    assert (status, table["before"], table["after"]) == (
        0,
        0,
        load_profile(out).cell.table_height_m,
    )
    assert table["after"] == pytest.approx(
        surveyed[0].errors["table_height"], abs=3 * table["sigma"]
    )


def test_a_fixture_is_placed_and_what_is_not_seen_goes_with_the_table(surveyed, tmp_path):
    scene, _, findings, report = surveyed
    declared = load_profile(write_profile(tmp_path, FIXTURES % (0.6, 0.2)))
    true = load_profile(write_profile(tmp_path, FIXTURES % (0.606, 0.26), "plant.yaml"))
    block = next(each for each in cell_entities(true.cell) if each.name == "block")
    scene = scene.with_entity(block.at(scene.table_moved @ block.placed))
    world = build_world(declared, scene)
    last = replace(findings.readings[-1], frame=frame_of(declared, scene, world, 8))
    fixtures = Told(cell_entities(declared.cell)).fixtures
    again = report_of(
        replace(findings, readings=[*findings.readings, last], fixtures=fixtures), declared
    )
    cell, higher_m = again.profile.cell, report.profile.cell.table_height_m
    start, turned_rad = (
        cell.entities["block"].start,
        per_joint(declared, scene.errors, "joint_zeros")[0],
    )
    assert (start.x_m[0], start.y_m[0]) == pytest.approx(
        (0.606, -0.1 - 0.606 * turned_rad), abs=1e-3
    )
    assert start.yaw_rad[0] == pytest.approx(0.26, abs=0.02)
    assert cell.clips.places[0].position_m == pytest.approx((0.4, -0.2, higher_m), abs=1e-5)
    assert cell.anchor.position_m[2] == pytest.approx(0.003 + higher_m, abs=1e-5)
    assert any("could not place the clip 1" in each for each in again.notes)


def test_a_touch_off_the_plane_of_the_others_writes_no_profile(surveyed):
    fit = copy.copy(surveyed[2].fit)
    fit.touches = [replace(fit.touches[0], clear_m=-0.004), *fit.touches[1:]]
    with pytest.raises(
        FaultError, match=r"the touch at \(0\.\d+, -0\.4\d+\) m is .* off the plane"
    ):
        report_of(replace(surveyed[2], fit=fit))


@pytest.mark.parametrize("name", ["ur5e_2f85", "fr3_hand"])
def test_the_rows_of_a_touch_are_its_derivatives(name):
    profile, random = load_profile(name), np.random.default_rng(0)
    estimate, home_rad = Fit(profile).estimate, profile.arm.per_joint("home_rad")
    posture = Posture(
        home_rad + random.normal(0, 0.2, len(home_rad)),
        GAP_M,
        random.choice([-1, 1], len(home_rad)),
    )
    clear_m, rows, _ = estimate.clearance(posture)
    steps = 1e-6 * np.eye(len(rows))
    nudged_m = [replace(estimate, values=each).clearance(posture)[0] for each in steps]
    assert np.subtract(nudged_m, clear_m) / 1e-6 == pytest.approx(rows, abs=1e-3)
    assert abs(rows[unknowns.TOOL_LENGTH]) > 0.5


@pytest.mark.parametrize(("heavier_kg", "corrected_kg"), [(0.8, 0.8), (0.1, 0), (-0.8, 0)])
def test_the_wrist_is_weighed_and_only_a_sure_payload_is_kept(profile, heavier_kg, corrected_kg):
    random = np.random.default_rng(0)
    leans_rad = random.uniform(-0.7, 0.7, (14, 3)) + np.array([np.pi, 0, 0])
    rotations = np.array([Pose.from_rpy((0, 0, 0), each).rotation for each in leans_rad])
    forces_n = np.array(
        [np.array([1, -2, 3]) + each.T @ [0, 0, -9.81 * heavier_kg] for each in rotations]
    )
    fit = fit_wrist(profile, rotations, forces_n + random.normal(0, 0.1, (14, 3)))
    assert (fit.heavier_kg, fit.corrected_kg) == pytest.approx((heavier_kg, corrected_kg), abs=0.02)
    assert fit.offset_n == pytest.approx([1, -2, 3 + 9.81 * (heavier_kg - corrected_kg)], abs=0.2)
