"""A cell in service, against the survey in its profile."""

from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.drift import CAMERA, TABLE, TOUCH, WRIST, felt_drift
from hardware_profiles.loading import load_profile
from qualification.host import LocalCell
from qualification.plants import load_plant
from twinloop_runtime.doctor.drift import check_drift
from twinloop_runtime.doctor.snapshot import Frames, Message, Snapshot
from twinloop_types.motion import SyncTable
from twinloop_types.signals import JointSample

from support import Furnished, write_job, write_profile

SURVEYED = """
survey:
  {table_height_sigma_m: 0.0001, table_slope_sigma: 0.0002, touch_sigma_m: 0.0003,
   tool_length_sigma_m: 0.0001, camera_sigma_m: 0.0003, wrist_offset_sigma_n: 1.2}
wrist: {offset_n: [%s, 0, 0]}
cell: {eyelet: null, table_height_m: %s}
camera: {optical_pose: {position_m: [1.28, %s, 0.8]}}
"""


class Exact(Furnished):
    def draw(self, profile, scene, given):
        return replace(scene, cameras={"main": profile.camera.optical_pose.pose})


def running(folder, offset_n=0, table_m=0, camera_y_m=0.24):
    profile = load_profile(write_profile(folder, SURVEYED % (0, 0, 0.24)))
    plant = write_profile(folder, SURVEYED % (offset_n, table_m, camera_y_m), "plant.yaml")
    cell = LocalCell(profile, 0, task=Exact(), plant=load_plant(plant, profile))
    cell.start_skill(str(write_job(folder, "[{step: wait, with: {for_s: 1.5}}]")), {})
    while not (result := cell._run.result):
        cell.tick()
    return profile, cell, result.warnings


def doctors(profile, cell):
    joints = JointSample(profile.arm.names, cell.tick().measured_rad, np.empty(0))
    snapshot = Snapshot(messages={"/joint_states": [Message(joints, 0.0)]})
    snapshot.frames["main"] = Frames(cell.frames["main"].depth_mm)
    return {check.key: check.status for check in check_drift(profile, snapshot)}


def test_a_cell_that_is_as_surveyed_says_nothing(tmp_path):
    profile, cell, warnings = running(tmp_path)
    assert warnings == ()
    assert cell.executor.context.drift == dict.fromkeys([CAMERA, TABLE, WRIST])
    assert doctors(profile, cell) == {"survey": "ok"}


def test_a_skill_and_doctor_warn_of_what_has_moved_and_by_how_much(tmp_path):
    profile, cell, warnings = running(tmp_path, offset_n=8, table_m=0.005, camera_y_m=0.248)
    drift = cell.executor.context.drift
    assert set(warnings) == {drift[CAMERA], drift[TABLE], drift[WRIST]}
    for key, word, amount in ((CAMERA, 6, 8), (TABLE, 4, 5), (WRIST, 3, 8)):
        assert float(drift[key].split()[word]) == pytest.approx(
            amount, abs=2 if key == WRIST else 1
        )
        assert drift[key].endswith("run `twinloop survey` again")
    assert doctors(profile, cell) == {CAMERA: "warning", TABLE: "warning"}


def test_a_felt_table_is_held_against_the_stated_uncertainty(profile, tmp_path):
    surveyed, cell, _ = running(tmp_path)
    assert felt_drift(surveyed, 0.0008) is None
    assert felt_drift(profile, 0.005) is None
    cell.start_skill(str(tmp_path), {})
    for tick in range(200):
        if tick == 20:
            cell.twin.model.sync_table(SyncTable(-0.002, 0.0004))
        cell.tick()
    assert cell._run.result.warnings == (cell.executor.context.drift[TOUCH],)
    assert "felt 2.0 mm lower than surveyed" in cell._run.result.warnings[0]
