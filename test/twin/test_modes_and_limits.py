import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardware_profiles.schema.cell import Tool
from hardware_profiles.schema.control import Workspace
from hardware_profiles.schema.entities import Obstacle
from hardware_profiles.schema.values import Placement
from sim_bridge.planning.kinematics import Kinematics
from skill_executor.runs import Run
from twinloop_types.estimates import ContactEstimate, Purchase
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import MoveJoints, MoveTool, TwinMode
from twinloop_types.outcomes import Outcome
from twinloop_types.signals import Trajectory, TrajectoryPoint

from support import Rig, Roped, changed, write_job

PAN, ROLL = np.eye(6)[[0, 5]]
ARM_ONLY = {
    "maybe_gripper": None,
    "maybe_camera": None,
    "maybe_wrist": None,
    "maybe_touch": None,
    "cell": {"eyelet": None},
}


def ready(profile, task=None, **changes):
    rig = Rig(changed(profile, **changes), task=task)
    rig.run_for(0.1)
    return rig


def jog(rig, goal_rad, duration_s):
    """As the teach pendant would, past the twin."""
    point = TrajectoryPoint(duration_s, goal_rad, np.zeros(6), np.empty(0))
    rig.plant.command_arm(Trajectory(rig.plant._names, (point,)), rig.now_s)


def move(rig, goal_rad, timeout_s=10):
    run = rig.executor.move(goal_rad, rig.now_s)
    took_s = rig.run_until(lambda: run.result, timeout_s)
    return run.result, took_s


def test_in_step_mode_the_twin_arrives_first_and_perception_looks_last(profile):
    rig = ready(profile, control={"mode": "step"})
    goal_rad = rig.home_rad + 0.5 * PAN
    rig.ask(MoveJoints(goal_rad))
    rig.run_until(lambda: abs(rig.state.twin_rad[0] - 0.5) < 1e-3, 2)
    assert not rig.sent
    rig.run_until(lambda: abs(rig.arm_rad[0] - 0.5) < 8e-4, 2)
    arrived_s = rig.now_s
    rig.until_mode(TwinMode.READY, 1)
    assert rig.executor.context.latest_rope.stamp_s >= arrived_s


def test_a_shadow_follows_the_arm_and_the_rope_and_sends_nothing(profile):
    rig = ready(profile, Roped(), control={"mode": "shadow"})
    jog(rig, rig.home_rad - 0.8 * PAN, 1.0)
    assert move(rig, rig.home_rad)[0].fault.code is FaultCode.SHADOW_MODE
    rig.ask(MoveJoints(rig.home_rad))
    rig.twin.stop(Fault(FaultCode.STOPPED, "test"))
    rig.run_for(1.5)
    assert (rig.state.mode, rig.sent) == (TwinMode.SHADOWING, [])
    assert rig.state.twin_rad == pytest.approx(rig.home_rad - 0.8 * PAN, abs=1e-3)
    assert rig.state.rope_error_m < 0.003


def test_move_needs_only_an_arm_and_is_slowed(profile, tmp_path):
    rig = ready(profile, **ARM_ONLY)
    assert move(rig, rig.home_rad + 0.5 * PAN)[0].outcome is Outcome.SUCCEEDED
    assert np.diff(rig.path_rad, axis=0).max() / 0.02 == pytest.approx(0.25, abs=0.01)
    gripping = write_job(tmp_path, "[{step: release}]")
    assert "no `gripper`" in rig.executor.start(gripping, {}, rig.now_s).fault.message


def test_a_stalled_arm_fails_a_move_within_five_seconds(profile):
    rig = ready(profile, **ARM_ONLY)
    rig.commands_arrive = False
    result, took_s = move(rig, rig.home_rad + 2 * PAN)
    assert (result.outcome, result.fault.code) == (Outcome.FAILED, FaultCode.ARM_STALLED)
    assert took_s < 2


@pytest.mark.parametrize("driver", ["trajectory_topic", "forward_position"])
def test_an_endless_joint_crosses_pi_the_short_way(profile, driver):
    joints = (
        *profile.arm.joints[:5],
        changed(profile.arm.joints[5], continuous=True, home_rad=3.0),
    )
    rig = ready(profile, **ARM_ONLY, arm={"joints": joints, "driver": driver})
    for goal_rad, unwrapped_rad in ((3.142069, 3.142069), (-3.0, 2 * np.pi - 3), (3.0, 3.0)):
        assert move(rig, np.append(rig.home_rad[:5], goal_rad))[0].outcome is Outcome.SUCCEEDED
        assert rig.arm_rad[5] == pytest.approx(unwrapped_rad, abs=1e-3)
    assert np.ptp(np.array(rig.path_rad)[:, 5]) < 0.3
    assert min(point.positions_rad[5] for sent in rig.sent for point in sent.points) < -3


def test_streamed_setpoints_trip_no_reflex_but_a_jump_does(profile):
    quirks = {"reflex_step_rad": 5.0 * 0.002**2 * 1.5}
    rig = ready(profile, **ARM_ONLY, arm={"driver": "forward_position", "quirks": quirks})
    rig.do(MoveJoints(rig.home_rad + PAN))
    rig.run_for(0.5)
    assert rig.state.fault is None
    rig.plant.command_positions(rig.arm_rad + 0.001)
    rig.until_mode(TwinMode.HELD, 0.5)
    assert rig.state.fault.code is FaultCode.ROBOT_STOPPED


def test_an_arm_that_is_not_yet_listening_stalls_and_moves_after_resume(profile):
    rig = ready(profile, **ARM_ONLY, arm={"quirks": {"deaf_for_s": 1.0}})
    assert move(rig, rig.home_rad + 0.2 * PAN)[0].fault.code is FaultCode.ARM_STALLED
    assert rig.twin.resume(rig.now_s) is None
    rig.tick()
    assert move(rig, rig.home_rad + 0.2 * PAN)[0].outcome is Outcome.SUCCEEDED


def test_a_silent_speed_scaling_is_a_stop(profile):
    rig = ready(profile, **ARM_ONLY)
    rig.muted = {"speed_scaling_percent"}
    rig.until_mode(TwinMode.HELD, 1.5)
    assert "silent" in rig.state.fault.message


def test_the_tool_may_not_leave_the_workspace_but_may_return_to_it(profile):
    box = Workspace(x_m=(0.2, 0.6), y_m=(-0.2, 0.1), z_m=(0, 0.5))  # Home is at y = 0.133.
    rig = ready(profile, **ARM_ONLY, control={"workspace": box})
    rig.do(MoveJoints(rig.home_rad - 0.3 * PAN))
    rig.ask(MoveJoints(rig.home_rad))
    rig.tick()
    assert "outside control.workspace" in rig.state.refusal.message


def test_a_tool_pushed_out_of_the_workspace_in_mid_motion_latches(profile):
    box = Workspace(x_m=(0.2, 0.6), y_m=(-0.2, 0.2), z_m=(0.218, 0.5))  # Home is at z = 0.2197.
    rig = ready(profile, **ARM_ONLY, control={"workspace": box, "max_stray_rad": 0.2})
    rig.ask(MoveJoints(rig.home_rad - 0.5 * PAN, speed=0.25))
    rig.run_for(0.2)
    rig.plant.world.data.qfrc_applied[rig.plant.world.robot.dofs[1]] = 153
    rig.run_until(lambda: rig.state.fault, 1.0)
    assert rig.state.fault.code is FaultCode.OUTSIDE_WORKSPACE


def test_an_obstacle_blocks_a_path(profile):
    post = Obstacle(position_m=(0.39, -0.05, 0.15), size_m=(0.05, 0.05, 0.3))
    cell = profile.cell.model_copy(update={"obstacles": {"post": post}})
    rig = Rig(profile.model_copy(update={"cell": cell}))
    rig.tick()
    rig.ask(MoveTool(rig.state.cell_from_tool.shifted(np.array([0, -0.4, 0]))))
    rig.tick()
    assert rig.state.refusal.code is FaultCode.WOULD_COLLIDE
    assert "obstacle post" in rig.state.refusal.message


def test_base_pose_tool_frame_and_payload_reach_the_model(profile):
    base = Placement(position_m=(0.1, 0.2, 0.3), rpy_rad=(0, 0, np.pi / 2))
    tool = Tool(position_m=(0, 0, 0.05), payload_kg=2.0)
    mounted = changed(profile, cell={"frame": "cell", "base_pose": base, "tool": tool})
    home_rad = profile.arm.per_joint("home_rad")
    x, y, z = Kinematics(profile).forward(home_rad).position_m
    moved_m = Kinematics(mounted).forward(home_rad).position_m
    assert moved_m == pytest.approx([0.1 - y, 0.2 + x, 0.3 + z - 0.05], abs=1e-5)
    rig = Rig(mounted)
    rig.run_for(0.1)
    assert rig.plant.world.data.sensor("wrist_force").data[2] == pytest.approx(
        -2.931 * 9.81, rel=0.01
    )


class Setpoints(Rig):
    """Keeps what the controller commands on every cycle, which is what the limits apply to."""

    def __init__(self, profile):
        super().__init__(profile)
        self.setpoints_rad = []

    def deliver(self, readings):
        self.setpoints_rad.append(self.plant._controller.setpoint_rad)
        super().deliver(readings)


EVENTS = ("goal", "goal", "cancel", "stop", "resume", "resume", "blind", "overload", "unstable")


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.sampled_from(EVENTS), st.floats(0.02, 0.7)), min_size=5, max_size=9),
    st.sampled_from(["lead", "step"]),
    st.sampled_from(["trajectory_topic", "forward_position"]),
)
def test_no_sequence_of_goals_cancels_and_faults_commands_past_a_limit(
    profile, events, mode, driver
):
    control = {"mode": mode, "commissioning_speed": 1.0, "joint_speed_rad_s": 3.0}
    rig = Setpoints(changed(profile, **ARM_ONLY, control=control, arm={"driver": driver}))
    rig.tick()
    random, run = np.random.default_rng(len(events)), None
    for event, pause_s in [("goal", 0.4), *events]:
        rig.muted = {"joints"} if event == "blind" else set()
        if event == "goal":
            goal_rad = rig.home_rad + random.uniform(-1, 1) * PAN + random.uniform(-9, 9) * ROLL / 4
            started = rig.executor.move(goal_rad, rig.now_s)
            run = started if isinstance(started, Run) else run
        elif event == "cancel" and run:
            run.cancel()
        elif event == "stop":
            rig.twin.stop(Fault(FaultCode.STOPPED, "test"))
        elif event == "resume":
            rig.twin.resume(rig.now_s)
        elif event == "overload":
            rig.twin.wrist.observe(ContactEstimate(0.0, Purchase.NONE, 0, 0, 100.0), rig.now_s)
        elif event == "unstable":
            rig.twin.model.world.data.qvel[:] = np.nan
        rig.run_for(pause_s)

    arm = profile.arm
    low_rad, high_rad = arm.per_joint("range_rad").T
    assert ((low_rad <= rig.setpoints_rad) & (rig.setpoints_rad <= high_rad)).all()
    limits = ("max_velocity_rad_s", "max_acceleration_rad_s2", "max_jerk_rad_s3")
    for order, limit in enumerate(limits, start=1):
        rates = np.abs(np.diff(rig.setpoints_rad[::10], order, axis=0)) / 0.02**order
        assert (rates <= 1.02 * arm.per_joint(limit)).all(), limit
