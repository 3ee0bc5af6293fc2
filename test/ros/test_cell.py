"""`twinloop up`, seen from outside by an ordinary node and by the other commands."""

import itertools
import os
import signal

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import WrenchStamped
from rclpy.action import ActionClient
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool, Float64
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from twinloop.action import ExecuteSkill, RunTrial

from sim_bridge.calibration.rope.trial_log import read_trial_log
from twinloop_io.ros import qos
from twinloop_io.ros.basic import to_seconds
from twinloop_learning.demonstrations.reading import read_demonstration

from ros_support import ARM_COMMANDS, NO_SENSORS, node_command, panned, twinloop
from support import COMMAND, write_profile


@pytest.fixture
def start(probe, background, tmp_path):
    """In lockstep, so that no test depends on how busy the machine is."""

    count = itertools.count()

    def start(overrides=NO_SENSORS, *options):
        path = write_profile(tmp_path, overrides, f"site{next(count)}.yaml")
        return background(*COMMAND, "up", "--profile", path, "--clock", "lockstep", *options)

    return start


def pid_of(cell, role):
    return next(pid for pid, words in cell.family().items() if role in words)


@pytest.mark.task("thread_rope", "route_rope")
def test_run_threads_the_rope_and_a_trial_then_resets_the_cell(probe, start, tmp_path):
    cell, states = start("", "--seed", 1001), probe.twin()
    status, result, progress = twinloop(
        "run", "thread_rope", "--param", "pull_m=0.13", "--record", tmp_path / "bag"
    )
    assert (status, result["outcome"], result["fault"]) == (0, "succeeded", None)
    assert result["recoveries"] == []
    assert "pull_through" in progress
    log = read_trial_log(tmp_path / "bag")
    assert {"grasp", "insert", "pull_through"} <= set(log.steps)
    assert len(log.sightings) > 10 * np.ptp(log.times_s) > 100
    assert np.nanmax(log.normals_n) > 15
    assert read_demonstration(tmp_path / "bag").goal["pull_m"] == 0.13
    readers = probe.get_subscriptions_info_by_topic("/twinloop/plant/truth")
    assert [reader.node_name for reader in readers] == ["twinloop_qualification"]

    client, steps = ActionClient(probe, RunTrial, "/twinloop/run_trial"), []
    probe.until(client.server_is_ready, "the qualification node")
    sent = client.send_goal_async(
        RunTrial.Goal(skill="route_rope", seed=1002),
        lambda news: steps.append(news.feedback.progress.step),
    )
    probe.until(lambda: "lay_in_clip" in steps, "the skill to hear of the clips and grasp")
    sent.result().cancel_goal_async()
    result = probe.result(sent.result().get_result_async(), "the trial to end").result
    assert (result.outcome, result.judged_success) == ("cancelled", False)
    assert np.diff([to_seconds(state.header.stamp) for state in states]).min() > 0
    cell.ctrl_c()
    assert cell.wait(30) == 0
    assert not cell.family()


def test_lockstep_waits_for_every_node_and_a_dead_one_ends_the_cell(probe, start):
    cell, _ = start(), probe.twin()
    clock = probe.collect(Clock, "/clock", 1)
    os.kill(pid_of(cell, "perception"), signal.SIGSTOP)
    probe.until(lambda: len(clock) > 10, "the clock to be repeated")
    assert len({to_seconds(message.clock) for message in clock[3:]}) == 1
    os.kill(pid_of(cell, "perception"), signal.SIGKILL)
    assert cell.wait(30) == 1
    assert "The perception ended" in cell.log
    assert not cell.family()


def test_the_plant_speaks_the_drivers_topics_in_real_time(probe, background, profile):
    plant = background(*node_command("plant"))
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


def test_sim_refuses_to_start_beside_a_driver(probe, start):
    commands = probe.collect(JointTrajectory, ARM_COMMANDS)
    cell = start()
    probe.until(lambda: cell.poll() is not None, "the refusal")
    assert cell.returncode == 2
    assert "cannot run beside another driver" in cell.log
    assert (commands, cell.family()) == ([], {})


def test_a_driver_that_appears_in_mid_motion_gets_no_command(probe, start, background):
    cell = start()
    background(*COMMAND, "move", panned(-3))
    states = probe.twin("moving")
    probe.until(lambda: states[-1].lag_rad > 0.005, "the arm to move")
    commands = probe.collect(JointTrajectory, ARM_COMMANDS)
    probe.until(lambda: cell.poll() is not None, "the cell to end")
    assert cell.returncode == 2
    assert len(commands) <= 1  # One may have been on its way as the driver was discovered.


@pytest.mark.task("thread_rope")
def test_an_external_cell_waits_for_its_robot_and_refuses_an_unconfirmed_skill(probe, background):
    commands = probe.collect(JointTrajectory, ARM_COMMANDS)
    background(*COMMAND, "up", "--robot", "external")
    status, result, _ = twinloop("run", "thread_rope")
    assert (status, result["outcome"], result["fault"]) == (1, "rejected", "cell_unconfirmed")
    unconfirmed = ["cell_unconfirmed"] * 4
    assert [each["fault"] for each in result["reasons"]] == [*unconfirmed, "evidence_missing"]
    examples = [each["message"].partition(" is a shipped")[0] for each in result["reasons"][1:4]]
    assert examples == ["touch", "camera.calibration", "camera.optical_pose"]
    slowly = twinloop("run", "Thread rope", "--commission")[1]
    assert [each["fault"] for each in slowly["reasons"]] == unconfirmed
    client = ActionClient(probe, ExecuteSkill, "/twinloop/execute_skill")
    probe.until(client.server_is_ready, "the executor")
    for purpose, complaint in (("campaign", "no campaign has"), ("fun", "one of: service,")):
        sent = client.send_goal_async(ExecuteSkill.Goal(skill="thread_rope", purpose=purpose))
        ended = probe.result(probe.result(sent, "an answer").get_result_async(), "the result")
        assert complaint in ended.result.reasons[-1].message
    state = twinloop("status")[1]
    assert (state["mode"], state["fault"]) == ("waiting", "arm_state_lost")
    probe.until(lambda: probe.count_publishers(ARM_COMMANDS), "the twin's publisher")
    assert not commands


@pytest.mark.task("thread_rope")
def test_two_cells_share_a_network_and_a_shadow_has_no_way_to_command(probe, start, tmp_path):
    start(NO_SENSORS, "--namespace", "left")
    start("", "--namespace", "right", "--mode", "shadow")
    probe.twin("ready", "/left")
    probe.twin("shadowing", "/right")
    assert twinloop("move", panned(0.2), "--namespace", "left")[0] == 0
    assert twinloop("move", panned(0.2), "--namespace", "right")[1]["fault"] == "shadow_mode"
    record = "demos", "record", "--out", tmp_path / "bag", "--for", 0.4, "--namespace"
    assert "not shadowing" in twinloop(*record, "left")[1]["error"]
    status, recorded, _ = twinloop(*record, "right", "--profile", tmp_path / "site1.yaml")
    assert (status, recorded["missing"]) == (0, [])
    demo = read_demonstration(tmp_path / "bag")
    assert (demo.failure, demo.holding.any()) == (None, False)
    tips_m = demo.fixture("eyelet").inverse().apply(demo.glimpses[-1].points_m[[0, -1]])
    assert -0.18 < tips_m[:, 0].max() < -0.03
    pans_rad = [
        twinloop("status", "--namespace", ns)[1]["joints_rad"][0] for ns in ("left", "right")
    ]
    assert pans_rad == pytest.approx([0.2, 0], abs=1e-3)
    assert [probe.count_publishers(f"/{ns}{ARM_COMMANDS}") for ns in ("left", "right")] == [1, 0]
