"""Each fault really happens in the plant, and the skill notices it from its sensors."""

import numpy as np
import pytest

from qualification.tasks.loading import task_named
from twinloop_runtime.table import FAULTS
from twinloop_tasks.common.equipment import EYELET
from twinloop_types.faults import FaultCode

from support import Rig


def threading(profile, fault):
    rig = Rig(profile, 1001, "thread_rope", fault=fault)
    return rig, rig.executor.start("thread_rope", {}, rig.now_s)


@pytest.mark.parametrize(
    ("fault", "codes"),
    [
        ("moved_object", {"object_moved"}),
        ("missed_grasp", {"grasp_missed"}),
        ("snag", {"snagged"}),
        ("missed_bore", {"bore_missed", "snagged"}),
    ],
)
def test_it_begins_the_right_recovery_before_the_rope_is_through(profile, fault, codes):
    rig, run = threading(profile, fault)
    start_m = rig.plant.truth().rope_points_m
    rig.run_until(lambda: run.progress.attempt == 2, 22)
    assert run.progress.recovering_from.code in codes
    truth = rig.plant.truth()
    assert np.linalg.norm(truth.rope_points_m[0] - start_m[0]) > 0.015
    eyelet = truth.entities[EYELET]
    local_m = eyelet.pose.inverse().apply(truth.rope_points_m)
    assert (np.linalg.norm(local_m[local_m[:, 0] > 0], axis=1) > eyelet.size_m[1] / 2).all()
    assert truth.peak_tension_n < profile.cell.rope.max_tension_n


def test_a_hidden_tip_is_inserted_as_the_twin_predicts_it(profile):
    rig, run = threading(profile, "hidden_tip")
    rig.run_until(lambda: run.progress.step == "insert", 20)
    rope, truth = rig.executor.context.latest_rope, rig.plant.truth()
    assert not rope.visible[
        np.linalg.norm(rope.points_m - truth.rope_points_m[0], axis=1) < 0.015
    ].any()
    tip_m = truth.entities[EYELET].pose.inverse().apply(truth.rope_points_m[0])
    assert np.linalg.norm(tip_m[1:]) < 0.008
    assert run.progress.attempt == 1


def test_a_dropout_is_waited_out_at_rest(profile):
    rig, run = threading(profile, "sensor_dropout")
    rig.run_until(lambda: run.progress.step == "wait_for_sensors", 20)
    assert run.progress.recovering_from.code is FaultCode.SENSOR_STALE
    waiting_rad = rig.arm_rad
    rig.run_until(lambda: run.progress.step != "wait_for_sensors", 4)
    assert (run.progress.step, run.result) == ("release", None)
    assert rig.arm_rad == pytest.approx(waiting_rad, abs=1e-3)


def test_the_command_offers_every_fault():
    assert sorted(FAULTS) == sorted(task_named("thread_rope").faults())
