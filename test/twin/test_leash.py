"""A move is kept short where the twin cannot foresee what it would meet."""

import numpy as np
import pytest

from sim_bridge.twin.twin import Twin
from twinloop_types.faults import FaultCode
from twinloop_types.outcomes import Outcome

from support import Rig, changed

PAN, LIFT, ELBOW, ROLL = np.eye(6)[[0, 1, 2, 5]]


def external(profile, **cell):
    profile = changed(profile, maybe_camera=None, maybe_touch=None, cell=cell)
    rig = Rig(profile)
    rig.twin = Twin(profile, external=True)
    rig.run_for(0.1)
    return rig


def move(rig, positions_rad, gap_m=None):
    run = rig.executor.move(np.array(positions_rad), rig.now_s, gap_m)
    rig.run_until(lambda: run.result, 10)
    return run.result


@pytest.mark.parametrize(
    ("by_rad", "cause"),
    [(0.3 * ROLL, "wrist_3_joint by 0.30 rad"), (0.2 * (PAN - LIFT - ELBOW), "take the tool")],
)
def test_an_unconfirmed_cell_takes_only_short_moves(profile, by_rad, cause):
    rig = external(profile)
    result = move(rig, rig.home_rad + by_rad)
    assert (result.outcome, result.fault.code) == (Outcome.REJECTED, FaultCode.CELL_UNCONFIRMED)
    assert cause in result.fault.message
    assert not rig.sent
    assert move(rig, rig.home_rad + by_rad / 4).outcome is Outcome.SUCCEEDED


def test_a_confirmed_cell_takes_longer_ones(profile):
    rig = external(profile, confirmed=True)
    assert move(rig, rig.home_rad + 0.3 * ROLL).outcome is Outcome.SUCCEEDED


def test_a_move_may_be_of_the_fingers_alone_and_then_needs_no_wrist(profile):
    rig = external(profile)
    rig.muted = {"wrench"}
    rig.run_for(0.6)
    assert move(rig, [], 0.05).outcome is Outcome.SUCCEEDED
    assert rig.state.gap_m == pytest.approx(0.05, abs=0.002)
    assert not rig.sent


def test_a_move_ends_when_a_rope_in_the_fingers_resists(profile):
    rig = external(profile, confirmed=True)
    assert move(rig, [], 0.006).outcome is Outcome.SUCCEEDED
    run = rig.executor.move(rig.home_rad - PAN, rig.now_s)
    rig.run_for(0.4)
    rig.plant.world.data.body("gripper").xfrc_applied[1] = 3
    assert rig.run_until(lambda: run.result, 2) < 0.6
    assert run.result.fault.code is FaultCode.SNAGGED
