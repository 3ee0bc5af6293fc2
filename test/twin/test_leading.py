"""The twin leading the plant's arm, and holding it on any doubt."""

from collections import deque

import numpy as np
import pytest

from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Pose
from twinloop_types.motion import (
    Grip,
    Halt,
    MotionRequest,
    MoveJoints,
    MoveTool,
    SyncTable,
    TwinMode,
)
from twinloop_types.signals import JointSample, Trajectory, TrajectoryPoint

from support import Rig, changed

PAN = np.eye(6)[0]


@pytest.fixture
def rig(profile):
    rig = Rig(changed(profile, maybe_camera=None))
    rig.until_mode(TwinMode.READY)
    return rig


@pytest.fixture
def moving(rig):
    rig.ask(MoveJoints(rig.home_rad + 1.5 * PAN))
    rig.run_for(0.8)
    return rig


def assert_holds(rig, code, within_s=2.0):
    """It comes to rest with this fault, stays there, and refuses to move."""
    rig.until_mode(TwinMode.HELD, within_s)
    assert rig.state.fault.code is code
    rig.run_for(0.5)
    held_rad = rig.arm_rad
    rig.ask(MoveJoints(rig.home_rad))
    rig.run_for(0.5)
    assert rig.state.refusal.code is code
    assert rig.arm_rad == pytest.approx(held_rad, abs=2e-4)


def test_nothing_is_sent_before_a_state_and_then_from_the_measured_pose(profile):
    rig = Rig(profile)
    rig.muted = {"joints", "frames"}
    away_rad = rig.home_rad + PAN
    away = TrajectoryPoint(1.5, away_rad, np.zeros(6), np.empty(0))
    rig.plant.command_arm(Trajectory(profile.arm.names, (away,)), 0.0)
    rig.run_for(2.0)
    rig.ask(MoveJoints(rig.home_rad))
    rig.tick()
    assert (rig.state.mode, rig.state.refusal.code) == (TwinMode.WAITING, FaultCode.ARM_STATE_LOST)
    assert not rig.sent
    rig.muted = {"frames"}
    rig.until_mode(TwinMode.READY)
    rig.do(MoveJoints(rig.home_rad))
    assert rig.sent[0].points[0].positions_rad == pytest.approx(away_rad, abs=1e-3)


def test_the_twin_leads_and_the_lagging_arm_never_reverses(moving):
    assert moving.state.twin_rad[0] > moving.arm_rad[0] + 0.05
    moving.until_mode(TwinMode.READY)
    assert moving.arm_rad == pytest.approx(moving.home_rad + 1.5 * PAN, abs=1e-3)
    assert np.diff(np.array(moving.path_rad)[:, 0]).min() > -1e-6


def test_the_tool_keeps_to_a_straight_line(rig):
    start = rig.state.cell_from_tool
    travel_m, strays_m = np.array([0.2, -0.25, -0.1]), []
    rig.ask(MoveTool(start.shifted(travel_m)))
    for _ in range(120):
        rig.tick()
        offset_m = rig.plant.world.robot.cell_from_tool.position_m - start.position_m
        strays_m.append(np.linalg.norm(np.cross(offset_m, travel_m)) / np.linalg.norm(travel_m))
    assert offset_m == pytest.approx(travel_m, abs=2e-4)
    assert max(strays_m) < 0.002


def test_the_twin_waits_for_a_very_slow_arm(rig, profile):
    rig.plant._servo_gain = 0.002 / 0.6  # Ten times the worst lag of any scene.
    rig.ask(MoveJoints(rig.home_rad + PAN))
    leads_rad = []
    rig.run_until(
        lambda: leads_rad.append(rig.state.lag_rad) or rig.state.mode is not TwinMode.MOVING, 15
    )
    assert rig.state.fault is None
    assert rig.arm_rad == pytest.approx(rig.home_rad + PAN, abs=1e-3)
    assert profile.control.slow_lag_rad < max(leads_rad) < 0.3  # Not waiting, it would be 0.5.


def test_speed_scaling_slows_the_twin_with_the_arm(rig):
    rig.ask(MoveJoints(rig.home_rad + 0.5 * PAN))
    full_s = rig.until_mode(TwinMode.READY)
    rig.plant.speed_scaling = 0.25
    rig.ask(MoveJoints(rig.home_rad))
    assert 3 < rig.until_mode(TwinMode.READY) / full_s < 4.2


def test_an_arm_that_ignores_commands_ends_the_motion(rig):
    rig.commands_arrive = False
    rig.ask(MoveJoints(rig.home_rad + PAN))
    assert_holds(rig, FaultCode.ARM_STALLED)
    assert rig.sent[-1].points[-1].positions_rad == pytest.approx(rig.home_rad, abs=1e-4)


def test_a_joint_that_goes_elsewhere_is_a_divergence(moving):
    moving.plant.world.data.qfrc_applied[moving.plant.world.robot.dofs[5]] = 35
    moving.run_until(lambda: moving.state.fault, 1.0)
    moving.plant.world.data.qfrc_applied[:] = 0
    assert "wrist_3_joint" in moving.state.fault.message
    assert_holds(moving, FaultCode.DIVERGED)


def test_an_idle_arm_that_is_moved_back_along_its_last_path_is_a_divergence(rig, profile):
    rig.do(MoveJoints(rig.home_rad + 0.2 * PAN))
    back = TrajectoryPoint(0.5, rig.home_rad, np.zeros(6), np.empty(0))
    rig.plant.command_arm(Trajectory(profile.arm.names, (back,)), rig.now_s)
    assert_holds(rig, FaultCode.DIVERGED, within_s=3)


def test_a_stopped_arm_does_not_lunge_when_released_and_needs_resume(moving):
    moving.plant.speed_scaling = 0.0
    moving.run_for(3.0)
    stopped_rad = moving.arm_rad
    assert moving.twin.resume(moving.now_s).code is FaultCode.ROBOT_STOPPED
    moving.plant.speed_scaling = 1.0
    assert_holds(moving, FaultCode.ROBOT_STOPPED)
    assert moving.arm_rad == pytest.approx(stopped_rad, abs=1e-3)
    assert moving.twin.resume(moving.now_s) is None
    moving.do(MoveJoints(moving.home_rad))
    assert moving.arm_rad == pytest.approx(moving.home_rad, abs=1e-3)


def test_lost_joint_states_end_in_a_stop_with_no_return_to_the_old_pose(moving):
    moving.muted.add("joints")
    assert_holds(moving, FaultCode.ARM_STATE_LOST)
    assert np.diff(np.array(moving.path_rad)[:, 0]).min() > -1e-5
    assert moving.arm_rad[0] < 1.2


def test_an_unstable_twin_sends_no_wild_pose_and_can_be_resumed(moving):
    moving.twin.model.world.data.qvel[:] = np.nan
    assert_holds(moving, FaultCode.TWIN_UNSTABLE)
    sent_rad = np.array([p.positions_rad for message in moving.sent for p in message.points])
    assert np.abs(sent_rad - moving.home_rad)[:, 1:].max() < 1e-3
    assert moving.twin.resume(moving.now_s) is None
    moving.do(MoveJoints(moving.home_rad))


def test_a_push_on_the_tool_is_an_overload_even_without_touch(moving):
    moving.muted.add("touch")
    moving.plant.world.data.body("gripper").xfrc_applied[2] = 60
    assert_holds(moving, FaultCode.OVERLOAD)


def test_a_motion_into_the_table_or_through_the_eyelet_is_refused(rig):
    tool, eyelet = rig.state.cell_from_tool, rig.executor.context.cell_from_eyelet
    before, beyond = (Pose(eyelet.apply(np.array([x, 0, 0])), tool.rotation) for x in (-0.12, 0.12))
    rig.do(Grip(0.0))
    rig.do(MoveTool(before))
    rig.sent.clear()
    for goal, obstacle in ((before.shifted(np.array([0, 0, -0.1])), "table"), (beyond, "eyelet")):
        rig.ask(MoveTool(goal))
        rig.run_for(0.1)
        assert rig.state.refusal.code is FaultCode.WOULD_COLLIDE
        assert obstacle in rig.state.refusal.message
    assert not rig.sent


def test_a_contact_in_the_twin_latches_and_the_arm_can_then_leave_it(rig, monkeypatch):
    tool = rig.state.cell_from_tool
    rig.do(SyncTable(0.0, 0.001))
    rig.do(MoveTool(tool.shifted(np.array([0, 0, -0.228]))))  # Open fingers are 13.5 mm shorter.
    rig.ask(Grip(0.0))
    rig.tick()
    assert rig.state.refusal.code is FaultCode.WOULD_COLLIDE
    monkeypatch.setattr(rig.twin.planner, "rehearse_grip", lambda _: None)
    rig.ask(Grip(0.0))
    assert_holds(rig, FaultCode.TWIN_COLLISION)
    assert rig.twin.resume(rig.now_s) is None
    rig.do(MoveTool(tool))


def peak_acceleration_rad_s2(rig):
    return np.abs(np.diff(rig.path_rad, 2, axis=0)).max() / 0.02**2


@pytest.mark.parametrize("gap_s", [0.04, 0.3, 0.8])
def test_the_arm_does_not_lunge_after_a_gap_in_its_commands(moving, gap_s):
    moving.commands_arrive = False
    moving.run_for(gap_s)
    moving.commands_arrive = True
    moving.run_for(3.0)
    assert peak_acceleration_rad_s2(moving) < 5.01
    assert moving.state.mode is (TwinMode.READY if gap_s < 0.06 else TwinMode.HELD)


def test_an_arm_with_a_long_dead_time_is_paused_for_but_arrives(rig, monkeypatch):
    step, delayed = rig.plant._controller.advance, deque([rig.home_rad] * 110)
    monkeypatch.setattr(
        rig.plant._controller, "advance", lambda s: delayed.append(step(s)) or delayed.popleft()
    )
    rig.do(MoveJoints(rig.home_rad + PAN))
    assert rig.arm_rad == pytest.approx(rig.home_rad + PAN, abs=1e-3)
    assert np.diff(np.array(rig.path_rad)[:, 0]).min() > -1e-3


def test_a_second_publisher_of_joint_states_is_never_followed(moving, profile):
    for _ in range(100):
        zeros = JointSample(profile.arm.names, np.zeros(6), np.empty(0))
        moving.twin.feedback.observe_joints(zeros, moving.now_s)
        moving.tick()
    assert moving.state.fault.code is FaultCode.ARM_STATE_LOST
    assert moving.twin.resume(moving.now_s).code is FaultCode.ARM_STATE_LOST
    assert moving.arm_rad[1:] == pytest.approx(moving.home_rad[1:], abs=1e-3)


@pytest.mark.parametrize(
    ("stamp_s", "code"), [(5.0, FaultCode.ARM_STATE_LOST), (0.0, FaultCode.ARM_STALLED)]
)
def test_frozen_joint_states_never_snap_the_arm_back(moving, profile, stamp_s, code):
    frozen = JointSample(profile.arm.names, moving.arm_rad, np.empty(0), stamp_s)
    moving.muted.add("joints")
    for _ in range(200):
        moving.twin.feedback.observe_joints(frozen, moving.now_s)
        moving.tick()
    assert moving.state.fault.code in (code, FaultCode.DIVERGED)
    assert np.diff(np.array(moving.path_rad)[:, 0]).min() / 0.02 > -0.2


def test_a_stopped_arm_that_missed_the_first_hold_gets_another(moving):
    moving.commands_arrive, moving.plant.speed_scaling = False, 0.0
    moving.run_for(1.0)
    moving.commands_arrive = True
    moving.run_for(0.3)
    stopped_rad, moving.plant.speed_scaling = moving.arm_rad, 1.0
    moving.run_for(1.0)
    assert moving.arm_rad == pytest.approx(stopped_rad, abs=1e-3)


def test_a_motion_halts_when_its_lease_runs_out(rig):
    rig.twin.request(MotionRequest(1, MoveJoints(rig.home_rad + 1.5 * PAN), 0.5), rig.now_s)
    rig.until_mode(TwinMode.READY, 1.5)
    assert rig.state.refusal.code is FaultCode.INTERRUPTED
    assert rig.arm_rad[0] < 0.5


def test_a_twin_that_missed_its_ticks_does_not_carry_on(moving):
    moving._steps_per_tick *= 30
    moving.tick()
    moving._steps_per_tick //= 30
    assert_holds(moving, FaultCode.TWIN_LATE)
    assert moving.arm_rad[0] < 0.9


def test_a_stop_stops_closing_fingers(rig):
    rig.ask(Grip(0.0))
    rig.run_for(0.2)
    rig.twin.stop(Fault(FaultCode.STOPPED, "test"))
    assert_holds(rig, FaultCode.STOPPED)
    assert rig.state.gap_m > 0.06


def test_two_percent_speed_is_no_stall(rig):
    rig.plant.speed_scaling = 0.02
    rig.ask(MoveJoints(rig.home_rad + 0.3 * PAN))
    rig.run_for(8.0)
    assert rig.state.mode is TwinMode.MOVING
    assert rig.arm_rad[0] > 1e-3


def test_a_stop_latches_and_a_halt_does_not(moving):
    moving.ask(Halt())
    moving.until_mode(TwinMode.READY, 1.0)
    assert 0.5 < moving.arm_rad[0] < 0.9
    moving.ask(MoveJoints(moving.home_rad))
    moving.run_for(0.4)
    moving.twin.stop(Fault(FaultCode.STOPPED, "test"))
    assert_holds(moving, FaultCode.STOPPED)
    assert peak_acceleration_rad_s2(moving) < 5.01


def test_braking_is_commanded_on_the_tick_after_a_stop(moving):
    moving.twin.stop(Fault(FaultCode.STOPPED, "test"))
    moving.tick()
    assert moving.sent[-2].points[1].accelerations_rad_s2[0] > -0.1
    assert moving.sent[-1].points[1].accelerations_rad_s2[0] < -2


def test_another_driver_gets_no_command(moving):
    moving.twin.feedback.other_driver = "controller_manager"
    moving.sent.clear()
    assert_holds(moving, FaultCode.OTHER_DRIVER)
    assert not moving.sent


def test_shuffled_unknown_and_unreadable_joints_have_no_effect(rig, profile):
    names = ("caster", *reversed(profile.arm.names))
    positions_rad = np.array([7, np.nan, *rig.home_rad[-2::-1]])
    rig.twin.feedback.observe_joints(JointSample(names, positions_rad, np.empty(0)), rig.now_s)
    rig.twin.feedback.observe_joints(JointSample(names, np.ones(2), np.empty(0)), rig.now_s)
    assert rig.twin.feedback.positions_rad == pytest.approx(rig.home_rad, abs=1e-5)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (MoveTool(Pose.from_rpy((2, 0, 0.2), (np.pi, 0, 0))), FaultCode.UNREACHABLE),
        (MoveTool(Pose(np.full(3, np.nan), np.eye(3))), FaultCode.BAD_GOAL),
        (MoveJoints(np.full(6, 4.0)), FaultCode.UNREACHABLE),
        (MoveJoints(np.full(6, np.nan)), FaultCode.UNREACHABLE),
        (MoveJoints(np.zeros(5)), FaultCode.BAD_GOAL),
        (MoveJoints(np.zeros(6), speed=2.0), FaultCode.BAD_GOAL),
        (Grip(0.2), FaultCode.BAD_GOAL),
    ],
)
def test_a_bad_request_is_refused_before_anything_moves(rig, command, code):
    rig.ask(command)
    rig.run_for(0.1)
    assert (rig.state.mode, rig.state.refusal.code) == (TwinMode.READY, code)
    assert not rig.sent
