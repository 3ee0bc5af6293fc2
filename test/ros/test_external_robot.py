"""A cell in real time, against the plant started as a separate driver."""

import importlib.util
import json
import os
import signal

import numpy as np
import pytest
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64
from trajectory_msgs.msg import JointTrajectory
from twinloop.msg import MotionRequest, TwinState

from twinloop_types.ros import qos
from twinloop_types.ros.basic import to_seconds, to_time

from support import COMMAND, twinloop, write_profile

ARM_COMMANDS = "/scaled_joint_trajectory_controller/joint_trajectory"
# No sensors, so that a busy machine keeps up; and patience, so that a test is not timed.
LIGHT = (
    "camera: null\nwrist: null\ntouch: null\ncontrol: {state_timeout_s: 2, stall_timeout_s: 3}\n"
)
NEEDS_CONTROL_MSGS = pytest.mark.skipif(
    not importlib.util.find_spec("control_msgs"),
    reason="control_msgs is not installed; it comes with ROS 2, not from PyPI",
)


def joints_flag(profile, pan_rad):
    return "--joints=" + ",".join(
        map(str, profile.arm.per_joint("home_rad") + np.eye(6)[0] * pan_rad)
    )


@pytest.fixture
def start(probe, background, tmp_path):
    def start(overrides="", plant=True):
        path = write_profile(tmp_path, LIGHT + overrides)
        if plant:
            background(*COMMAND, "plant", "--profile", path)
        cell = background(*COMMAND, "up", "--robot", "external", "--profile", path)
        cell.states = probe.collect(TwinState, "/twinloop/twin_state", 1)
        probe.until(
            lambda: (cell.states and cell.states[-1].mode == "ready") or not plant, "the twin"
        )
        return cell

    return start


@pytest.mark.parametrize(
    ("arm", "gripper"),
    [
        ("forward_position", "forward_position"),
        ("joint_state, command_topic: /commands", "joint_state, command_topic: /commands"),
        pytest.param("trajectory_action", "gripper_command", marks=NEEDS_CONTROL_MSGS),
        pytest.param("trajectory_topic", "parallel_gripper_command", marks=NEEDS_CONTROL_MSGS),
    ],
)
def test_each_driver_moves_the_plant(probe, start, profile, arm, gripper):
    cell = start(f"arm: {{driver: {arm}}}\ngripper: {{driver: {gripper}}}")
    status, result, _ = twinloop("move", joints_flag(profile, 0.3))
    assert (status, result["outcome"], result["fault"]) == (0, "succeeded", None)
    requests = probe.create_publisher(MotionRequest, "/twinloop/motion", 1)
    grip = MotionRequest(id=100, kind=MotionRequest.GRIP, gap_m=0.03)
    probe.until(lambda: requests.publish(grip) or cell.states[-1].gap_m < 0.031, "the fingers")
    assert cell.states[-1].measured_rad[0] == pytest.approx(0.3, abs=2e-3)


@pytest.mark.parametrize("role", ["twin", "executor", "perception", "qualification", "all"])
def test_the_arm_comes_to_rest_when_a_process_is_killed(probe, start, background, profile, role):
    cell = start()
    background(*COMMAND, "move", joints_flag(profile, 2.0))
    probe.until(lambda: cell.states[-1].measured_rad[0] > 0.1, "the arm to move")
    # With the supervisor frozen, nobody but the surviving nodes can stop the arm.
    cell.send_signal(signal.SIGSTOP if role in ("twin", "executor") else 0)
    for pid, words in cell.family().items():
        if role in words or role == "all":
            os.kill(pid, signal.SIGKILL)
    joints = probe.collect(JointState, "/joint_states", qos.sensor(1))

    def at_rest():
        pans = [(to_seconds(m.header.stamp), m.position[0]) for m in joints if len(m.name) == 6]
        recent = [pan for stamp_s, pan in pans if stamp_s > pans[-1][0] - 1.0]
        return len(recent) < len(pans) and np.ptp(recent) < 1e-4

    probe.until(at_rest, "the arm to rest")
    cell.send_signal(signal.SIGCONT)
    assert next(m for m in reversed(joints) if len(m.name) == 6).position[0] < 1.5


@pytest.mark.parametrize("probe", ["twinloop_client"], indirect=True)
def test_sigterm_in_mid_motion_sends_a_hold_and_cancels_the_goal(probe, start, background, profile):
    cell = start()
    commands = probe.collect(JointTrajectory, ARM_COMMANDS, 100)
    move = background(*COMMAND, "move", joints_flag(profile, 2.0), "--json")
    probe.until(lambda: cell.states[-1].measured_rad[0] > 0.1, "the arm to move")
    cell.terminate()
    probe.until(lambda: cell.poll() is not None and move.poll() is not None, "both to exit")
    assert (cell.returncode, json.loads(move.output)["outcome"]) == (0, "cancelled")
    probe.until(lambda: len(commands[-1].points) == 1, "the hold", 5)
    assert not cell.family()


class Driver:
    """A driver whose clock is off, whose joints are shuffled and which ignores commands."""

    def __init__(self, probe, profile):
        self.commands = probe.collect(JointTrajectory, ARM_COMMANDS)
        self.names, self.pose_rad = (
            profile.arm.names,
            profile.arm.per_joint("home_rad") + 1.0 * np.eye(6)[0],
        )
        self._joints = probe.create_publisher(JointState, "/joint_states", qos.sensor(1))
        self._scaling = probe.create_publisher(
            Float64, profile.arm.speed_scaling_topic, qos.sensor(1)
        )
        self._count = 0
        probe.create_timer(0.01, self._publish)

    def _publish(self):
        self._count += 1
        for half in ([5, 1, 3], [2, 0, 4]):
            message = JointState(
                name=["caster", *(self.names[index] for index in half)],
                position=[9.0, *self.pose_rad[half]],
                velocity=[np.nan] * 4,
            )
            message.header.stamp = to_time(86_400 + 0.01 * self._count)
            self._joints.publish(message)
        self._scaling.publish(Float64(data=100.0))


def test_a_stop_latched_earlier_is_heard_and_ignored_commands_end_the_move(
    probe, start, background, profile
):
    driver = Driver(probe, profile)
    running = probe.create_publisher(Bool, profile.arm.program_running_topic, qos.LATCHED)
    running.publish(Bool(data=False))
    cell = start(plant=False)
    probe.until(lambda: cell.states and "is not true" in cell.states[-1].fault.message, "the flag")
    running.publish(Bool(data=True))
    move = background(*COMMAND, "move", joints_flag(profile, 0.0), "--json")
    probe.until(lambda: move.poll() is not None, "the move to end")
    assert (move.returncode, json.loads(move.output)["fault"]) == (1, "arm_stalled")
    assert driver.commands[0].points[0].positions == pytest.approx(driver.pose_rad, abs=1e-3)
    assert all(to_seconds(message.header.stamp) == 0 for message in driver.commands)


def test_a_qos_that_cannot_match_is_named(probe, start, profile):
    probe.create_publisher(Bool, profile.arm.program_running_topic, qos.reliable(1))
    cell = start(plant=False)
    probe.until(lambda: "QoS mismatch with probe" in cell.log, "the complaint")
    assert "transient local" in cell.log.lower()


def test_the_period_holds_with_a_clock_and_joint_states_at_1_khz_and_through_a_reset(
    probe, background, tmp_path, profile
):
    path = write_profile(tmp_path, LIGHT)
    background(*COMMAND, "up", "--robot", "external", "--profile", path, "--use-sim-time")
    states = probe.collect(TwinState, "/twinloop/twin_state", 1000)
    clock = probe.create_publisher(Clock, "/clock", 1)
    joints = probe.create_publisher(JointState, "/joint_states", 100)
    probe.until(lambda: states and clock.get_subscription_count() == 4, "the nodes")

    def send(time_s, position_rad):
        clock.publish(Clock(clock=to_time(time_s)))
        joints.publish(JointState(name=profile.arm.names, position=[position_rad] * 6))

    def until_ticked(time_s):
        probe.until(lambda: to_seconds(states[-1].header.stamp) > time_s - 0.0176, "a tick", 10)

    for millisecond in range(1001):
        send(30 + millisecond / 1e3, millisecond / 1e4)
        if millisecond % 20 == 0:  # Simulated time waits for the twin, so nothing here is timed.
            until_ticked(30 + millisecond / 1e3)
    assert states[-1].measured_rad[0] > 0.09
    again_s = iter(np.arange(0, 100, 0.001))
    probe.until(lambda: send(next(again_s), 0.1) or len(states) > 70, "ticks after the reset")
    periods_s = np.diff([to_seconds(state.header.stamp) for state in states[2:]])
    assert periods_s.min() > 0.017
    assert np.median(periods_s[:45]) < 0.0201


def test_a_plug_in_driver_is_found_by_its_entry_point(probe, start, profile, tmp_path, monkeypatch):
    (tmp_path / "acme_arm.py").write_text(
        "from trajectory_msgs.msg import JointTrajectory\n"
        "from sim_bridge.ros.driver_api import TrajectoryDriver\n"
        "class Acme(TrajectoryDriver):\n"
        "    def __init__(self, node, profile):\n"
        "        self.port = profile.arm.driver_options['port']\n"
        "    def trouble(self):\n"
        "        return f'port {self.port} is closed'\n"
        "    def send(self, trajectory):\n"
        "        raise AssertionError\n"
    )
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[twinloop.arm_drivers]\nacme = acme_arm:Acme\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    Driver(probe, profile)
    cell = start("arm: {driver: acme, driver_options: {port: 7}}", plant=False)
    probe.until(lambda: cell.states and cell.states[-1].fault.message == "port 7 is closed", "it")


def test_an_unknown_driver_is_refused_with_the_choices(tmp_path):
    path = write_profile(tmp_path, "arm: {driver: trajectory}")
    status, _, log = twinloop("up", "--robot", "external", "--profile", path)
    assert status == 2
    assert "trajectory_topic, trajectory_action" in log
