"""`twinloop up`, seen from outside by an ordinary node and by the other commands."""

import json
import os
import signal

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import WrenchStamped
from rclpy.action import ActionClient
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool, Float64
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from twinloop.action import ExecuteSkill, RunTrial
from twinloop.msg import ContactEstimate, MotionRequest, TwinState

from twinloop_types.ros import qos
from twinloop_types.ros.basic import to_seconds

from support import COMMAND, twinloop

ARM_COMMANDS = "/scaled_joint_trajectory_controller/joint_trajectory"
NODE = [*COMMAND[:3], "twinloop_cli.ros.node_main"]


@pytest.fixture
def cell(probe, background):
    """In lockstep, so that no test depends on how busy the machine is."""
    cell = background(*COMMAND, "up", "--robot", "sim", "--clock", "lockstep", "--seed", 1001)
    cell.states = probe.collect(TwinState, "/twinloop/twin_state", 1)
    probe.until(lambda: cell.states and cell.states[-1].mode == "ready", "the twin")
    return cell


def pid_of(cell, role):
    return next(pid for pid, words in cell.family().items() if role in words)


def test_run_threads_the_rope_and_only_the_judge_reads_the_truth(probe, cell):
    status, result, progress = twinloop("run", "thread_rope", "--param", "pull_m=0.13")
    assert (status, result["outcome"], result["fault"]) == (0, "succeeded", None)
    assert result["recoveries"] == []
    assert "pull_through" in progress
    readers = probe.get_subscriptions_info_by_topic("/twinloop/plant/truth")
    assert [reader.node_name for reader in readers] == ["twinloop_qualification"]
    cell.ctrl_c()
    assert cell.wait(30) == 0
    assert not cell.family()


def test_the_action_gives_feedback_reasons_and_cancel(probe, cell):
    client, steps = ActionClient(probe, ExecuteSkill, "/twinloop/execute_skill"), []
    probe.until(client.server_is_ready, "the executor")

    def send(skill):
        sent = client.send_goal_async(
            ExecuteSkill.Goal(skill=skill), lambda news: steps.append(news.feedback.progress.step)
        )
        return probe.result(sent, "an answer to the goal")

    def ending(goal):
        end = probe.result(goal.get_result_async(), "the result")
        return end.status, end.result.outcome, end.result.fault.code

    assert ending(send("knot")) == (GoalStatus.STATUS_ABORTED, "rejected", "bad_goal")
    goal = send("thread_rope")
    probe.until(lambda: "grasp" in steps and cell.states[-1].lag_rad > 0.005, "the arm to move")
    assert ending(send("thread_rope")) == (GoalStatus.STATUS_ABORTED, "rejected", "busy")
    goal.cancel_goal_async()
    assert ending(goal) == (GoalStatus.STATUS_CANCELED, "cancelled", "")
    assert twinloop("status")[1]["mode"] == "ready"


def test_stop_latches_until_resume_and_ctrl_c_cancels_a_run(probe, cell, background):
    run = background(*COMMAND, "run", "thread_rope", "--json")
    probe.until(lambda: "grasp" in run.log, "the first grasp")
    assert twinloop("stop")[1]["mode"] == "held"
    assert (run.wait(30), json.loads(run.output)["fault"]) == (1, "stopped")
    assert twinloop("run", "thread_rope")[1]["outcome"] == "rejected"
    assert twinloop("resume")[:2] == (0, {"resumed": True, "message": None})
    run = background(*COMMAND, "run", "thread_rope", "--json")
    probe.until(lambda: "look" in run.log, "the second run")
    run.ctrl_c()
    assert (run.wait(30), json.loads(run.output)["outcome"]) == (1, "cancelled")


def test_lockstep_waits_for_every_node_and_a_dead_one_ends_the_cell(probe, cell):
    clock = probe.collect(Clock, "/clock", 1)
    os.kill(pid_of(cell, "perception"), signal.SIGSTOP)
    probe.until(lambda: len(clock) > 10, "the clock to be repeated")
    assert len({to_seconds(message.clock) for message in clock[3:]}) == 1
    os.kill(pid_of(cell, "perception"), signal.SIGKILL)
    assert cell.wait(30) == 1
    assert "The perception ended" in cell.log
    assert not cell.family()


def test_the_plant_speaks_the_drivers_topics_in_real_time(probe, background, profile):
    plant = background(*NODE, "plant", "--ros-args", "--disable-external-lib-logs")
    streams = [
        probe.collect(Bool, "/io_and_status_controller/robot_program_running", qos.LATCHED),
        probe.collect(Float64, "/speed_scaling_state_broadcaster/speed_scaling", 1),
        probe.collect(Image, "/camera/camera/color/image_raw", 1),
        probe.collect(Image, "/camera/camera/aligned_depth_to_color/image_raw", 1),
        probe.collect(CameraInfo, "/camera/camera/color/camera_info", 1),
        probe.collect(WrenchStamped, "/force_torque_sensor_broadcaster/wrench", 1),
    ]
    joints = probe.collect(JointState, "/joint_states", 1)
    commands = probe.create_publisher(JointTrajectory, ARM_COMMANDS, 1)
    probe.until(lambda: all(streams) and commands.get_subscription_count(), "every stream")
    running, scaling, color, depth, info, _ = (stream[-1] for stream in streams)
    assert (running.data, scaling.data) == (True, 100.0)
    assert (color.encoding, depth.encoding, info.width, info.height) == ("rgb8", "16UC1", 640, 480)

    goal_rad = profile.arm.per_joint("home_rad") + 0.1
    point = JointTrajectoryPoint(positions=goal_rad.tolist(), time_from_start=Duration(sec=1))
    message = JointTrajectory(joint_names=profile.arm.names[:5], points=[point])
    probe.until(lambda: commands.publish(message) or "rejected" in plant.log, "a rejection")
    commands.publish(JointTrajectory(joint_names=profile.arm.names, points=[point]))
    probe.until(
        lambda: len(joints[-1].name) == 6 and np.allclose(joints[-1].position, goal_rad, atol=1e-3),
        "the arm to arrive",
    )


@pytest.mark.parametrize("side", ["states", "commands"])
def test_sim_refuses_to_start_beside_a_driver(probe, background, side):
    commands = []
    if side == "states":
        probe.create_publisher(JointState, "/joint_states", 10)
    else:
        commands = probe.collect(JointTrajectory, ARM_COMMANDS)
    cell = background(*COMMAND, "up", "--robot", "sim")
    probe.until(lambda: cell.poll() is not None, "the refusal")
    assert cell.returncode == 2
    assert "cannot run beside another driver" in cell.log
    assert (commands, cell.family()) == ([], {})


def test_a_driver_that_appears_in_mid_motion_gets_no_command(probe, cell, background):
    background(*COMMAND, "run", "thread_rope")
    probe.until(lambda: cell.states[-1].lag_rad > 0.005, "the arm to move")
    commands = probe.collect(JointTrajectory, ARM_COMMANDS)
    probe.until(lambda: cell.poll() is not None, "the cell to end")
    assert cell.returncode == 2
    assert len(commands) <= 1  # One may have been on its way as the driver was discovered.


def test_an_external_cell_waits_for_its_robot_and_refuses_an_unconfirmed_skill(probe, background):
    commands = probe.collect(JointTrajectory, ARM_COMMANDS)
    background(*COMMAND, "up", "--robot", "external")
    status, result, _ = twinloop("run", "thread_rope")
    assert (status, result["outcome"], result["fault"]) == (1, "rejected", "cell_unconfirmed")
    state = twinloop("status")[1]
    assert (state["mode"], state["fault"]) == ("waiting", "arm_state_lost")
    probe.until(lambda: probe.count_publishers(ARM_COMMANDS), "the twin's publisher")
    assert not commands


def test_a_malformed_message_is_skipped(probe, cell):
    for message, topic in (
        (ContactEstimate(), "contact"),
        (MotionRequest(id=9, kind=99), "motion"),
    ):
        publisher = probe.create_publisher(type(message), f"/twinloop/{topic}", 1)
        probe.until(
            lambda p=publisher, m=message, t=topic: p.publish(m) or f"on twinloop/{t}" in cell.log,
            f"a complaint about {topic}",
        )
    assert twinloop("status")[1]["mode"] == "ready"


def test_a_goal_is_not_sent_where_two_cells_would_hear_it(probe, cell):
    probe.create_publisher(TwinState, "/twinloop/twin_state", 1)
    status, document, _ = twinloop("run", "thread_rope")
    assert status == 2
    assert "more than one cell" in document["error"]


def test_a_trial_resets_a_cell_that_has_been_running_and_time_keeps_rising(probe, cell):
    assert twinloop("move", "--joints=0.3,-1.85,2.05,-1.7708,-1.5708,-1.5708")[0] == 0
    client, steps = ActionClient(probe, RunTrial, "/twinloop/run_trial"), []
    probe.until(client.server_is_ready, "the qualification node")
    sent = client.send_goal_async(
        RunTrial.Goal(skill="thread_rope", seed=1002),
        lambda news: steps.append(news.feedback.progress.step),
    )
    probe.until(lambda: "align_tip" in steps, "the skill to grasp the new rope")
    sent.result().cancel_goal_async()
    result = probe.result(sent.result().get_result_async(), "the trial to end").result
    assert (result.outcome, result.judged_success) == ("cancelled", False)
    assert np.diff([to_seconds(state.header.stamp) for state in cell.states]).min() > 0
