"""A motion starts gently from where the arm is, whatever has happened since the last one."""

import numpy as np
import pytest

from hardware_profiles.schema.entities import Obstacle
from twinloop_types.faults import FaultCode
from twinloop_types.motion import Grip, MoveJoints, MoveTool, TwinMode
from twinloop_types.signals import JointSample, Trajectory, TrajectoryPoint

from support import Rig, changed

PAN, ELBOW = np.eye(6)[[0, 2]]
BARE = {"maybe_camera": None, "maybe_wrist": None, "maybe_touch": None}


def ready(profile, **changes):
    rig = Rig(changed(profile, **BARE, **changes))
    rig.run_for(0.1)
    return rig


def peak_speed_rad_s(rig):
    return np.abs(np.diff(rig.path_rad, axis=0)).max() / 0.02


def test_an_arm_nudged_too_little_for_a_fault_is_not_snapped_back(profile):
    rig = ready(profile)
    nudged_rad = rig.home_rad + 0.025 * ELBOW
    point = TrajectoryPoint(0.2, nudged_rad, np.zeros(6), np.empty(0))
    rig.plant.command_arm(Trajectory(profile.arm.names, (point,)), rig.now_s)
    rig.run_for(0.5)
    rig.do(MoveJoints(rig.home_rad + 0.1 * PAN))
    assert rig.sent[0].points[0].positions_rad == pytest.approx(nudged_rad, abs=1e-3)


def test_an_arm_outside_its_range_comes_back_slowly(profile):
    joints = list(profile.arm.joints)
    joints[0] = changed(joints[0], range_rad=(0.3, 2.0))
    rig = Rig(changed(profile, **BARE))
    rig.twin = type(rig.twin)(changed(profile, **BARE, arm={"joints": tuple(joints)}))
    rig.run_for(1.0)
    rig.ask(MoveTool(rig.state.cell_from_tool.shifted(np.array([0, 0, 0.05]))))
    rig.tick()
    assert "shoulder_pan_joint is outside its range" in rig.state.refusal.message
    rig.do(MoveJoints(rig.home_rad + 0.35 * PAN, speed=0.25))
    assert peak_speed_rad_s(rig) < 0.35


def test_a_twin_pushed_out_of_an_obstacle_does_not_drag_the_arm_with_it(profile):
    """The site has declared a generous box, and the real arm stands partly inside it."""
    box = Obstacle(position_m=(0.39, 0.22, 0.33), size_m=(0.3, 0.2, 0.1))
    cell = profile.cell.model_copy(update={"obstacles": {"box": box}})
    rig = Rig(changed(profile, **BARE))
    rig.twin = type(rig.twin)(changed(profile, **BARE).model_copy(update={"cell": cell}))
    rig.run_for(1.0)
    assert np.abs(rig.state.twin_rad - rig.home_rad).max() > 0.02
    rig.ask(MoveJoints(rig.home_rad - 0.3 * PAN, speed=0.1))
    rig.run_for(1.0)
    assert rig.arm_rad[0] < -0.05
    assert peak_speed_rad_s(rig) < 0.12
    assert np.abs(rig.path_rad - rig.home_rad)[:, 1:].max() < 0.002


def test_time_spent_planning_is_not_a_late_twin(profile):
    rig = ready(profile)
    rig.ask(MoveJoints(rig.home_rad + 0.1 * PAN))
    rig.tick()
    rig._steps_per_tick *= 20
    rig.tick()
    rig._steps_per_tick //= 20
    rig.until_mode(TwinMode.READY, 2)
    assert rig.arm_rad[0] == pytest.approx(0.1, abs=1e-3)


def test_a_grip_that_the_driver_rejects_is_not_taken_for_an_object(profile):
    rig = ready(profile)
    rig.commands_arrive = False
    rig.ask(Grip(0.0))
    rig.tick()
    rig.twin.feedback.gripper_trouble = "it rejected a goal"
    rig.until_mode(TwinMode.READY, 1)
    assert rig.state.refusal.code is FaultCode.GRIPPER_STUCK


def test_fingers_that_never_settle_end_the_grip(profile):
    rig = ready(profile)
    rig.ask(Grip(0.0))
    deliver = rig.deliver

    def hunting(readings):
        deliver(readings)
        position = np.array([0.4 + 0.05 * np.sin(30 * rig.now_s)])
        sample = JointSample((profile.gripper.joint,), position, np.empty(0))
        rig.twin.feedback.observe_joints(sample, rig.now_s)

    rig.deliver = hunting
    rig.until_mode(TwinMode.READY, 6)
    assert rig.state.refusal.code is FaultCode.GRIPPER_STUCK
