"""Controllers that take bare positions: whatever we send is what the arm is told to do."""

import numpy as np
import pytest

from twinloop_types.faults import FaultCode
from twinloop_types.motion import MoveJoints, TwinMode

from support import Rig, changed

PAN = np.eye(6)[0]
STEP_S = 0.002


def cruising(profile, **control):
    """At 1 rad/s. `rig.setpoints_rad` is the pan joint's command on every physics step."""
    bare = {"maybe_camera": None, "maybe_wrist": None, "maybe_touch": None}
    rig = Rig(changed(profile, **bare, arm={"driver": "forward_position"}, control=control))
    rig.setpoints_rad, deliver = [], rig.deliver
    rig.deliver = lambda readings: (
        rig.setpoints_rad.append(rig.plant._controller.setpoint_rad[0]) or deliver(readings)
    )
    rig.run_for(0.1)
    rig.ask(MoveJoints(rig.home_rad + 1.2 * PAN))
    rig.run_for(0.7)
    return rig


def suspend(rig, duration_s):
    """The twin's process does not run, and the robot's does."""
    for _ in range(round(duration_s / STEP_S)):
        rig._steps += 1
        rig.deliver(rig.plant.step(rig.now_s))


def test_a_distant_first_point_cuts_no_sawtooth(profile):
    rig = cruising(profile, first_point_s=0.01)
    assert np.diff(rig.setpoints_rad).min() > -1e-6
    assert np.abs(np.diff(rig.setpoints_rad, 2)).max() / STEP_S**2 < 5.1


@pytest.mark.parametrize("pause_s", [0.03, 0.06, 0.2])
def test_after_a_pause_the_stream_goes_on_from_where_it_stopped(profile, pause_s):
    rig = cruising(profile)
    suspend(rig, pause_s)
    rig.until_mode(TwinMode.READY, 3)
    assert rig.arm_rad[0] == pytest.approx(1.2, abs=1e-3)
    assert np.diff(rig.setpoints_rad).min() > -1e-5
    assert np.diff(rig.setpoints_rad).max() < 0.011


@pytest.mark.parametrize("pause_s", [0.26, 2.0])
def test_after_a_long_pause_the_arm_stays_where_it_stopped(profile, pause_s):
    rig = cruising(profile)
    stopped_rad = rig.setpoints_rad[-1]
    suspend(rig, pause_s)
    rig.until_mode(TwinMode.HELD, 3)
    rig.run_for(0.3)
    assert rig.state.fault.code is FaultCode.TWIN_LATE
    assert max(rig.setpoints_rad) == pytest.approx(stopped_rad, abs=1e-4)


def test_on_a_machine_that_pauses_all_the_time_the_arm_still_gets_there(profile):
    rig = cruising(profile)
    rig.run_until(lambda: suspend(rig, 0.03) or rig.state.mode is not TwinMode.MOVING, 5)
    assert rig.arm_rad[0] == pytest.approx(1.2, abs=1e-3)
    assert np.diff(rig.setpoints_rad).max() < 0.011
