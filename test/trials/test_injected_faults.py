# ruff: noqa: F821
"""Each fault really happens in the plant, and the skill notices it from its sensors."""

import numpy as np
import pytest

from twinloop_runtime.table import FAULTS
from twinloop_types.errors import InputError
from twinloop_types.faults import FaultCode

from support import Rig


def threading(profile, fault):
    rig = Rig(profile, 1001, fault=InjectedFault(fault))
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
    rig.run_until(lambda: run.progress.attempt == 2, 13)
    assert run.progress.recovering_from.code in codes
    truth = rig.plant.truth()
    assert np.linalg.norm(truth.rope_points_m[0] - start_m[0]) > 0.015
    beyond = (truth.rope_points_m - truth.eyelet_center_m) @ truth.eyelet_axis > 0
    from_centre_m = np.linalg.norm(truth.rope_points_m[beyond] - truth.eyelet_center_m, axis=1)
    assert (from_centre_m > truth.eyelet_radius_m).all()
    assert truth.peak_tension_n < profile.cell.rope.max_tension_n


def test_a_hidden_tip_is_inserted_as_the_twin_predicts_it(profile):
    rig, run = threading(profile, "hidden_tip")
    rig.run_until(lambda: run.progress.step == "insert", 12)
    rope, truth = rig.executor.context.latest_rope, rig.plant.truth()
    assert not rope.visible[
        np.linalg.norm(rope.points_m - truth.rope_points_m[0], axis=1) < 0.015
    ].any()
    from_centre_m = truth.rope_points_m[0] - truth.eyelet_center_m
    assert np.linalg.norm(np.cross(from_centre_m, truth.eyelet_axis)) < 0.008
    assert run.progress.attempt == 1


def test_a_dropout_is_waited_out_at_rest(profile):
    rig, run = threading(profile, "sensor_dropout")
    rig.run_until(lambda: run.progress.step == "wait_for_sensors", 13)
    assert run.progress.recovering_from.code is FaultCode.SENSOR_STALE
    waiting_rad = rig.arm_rad
    rig.run_until(lambda: run.progress.step != "wait_for_sensors", 4)
    assert (run.progress.step, run.result) == ("release", None)
    assert rig.arm_rad == pytest.approx(waiting_rad, abs=1e-3)


def test_the_command_offers_every_fault_and_a_task_only_its_own():
    assert list(FAULTS) == list(InjectedFault)
    with pytest.raises(InputError, match="No fault 'snag' in place_object"):
        injected_fault("snag", "place_object")
