"""A cell in real time, against the plant started as a separate driver."""

import importlib
import json
import os
import signal

import numpy as np
import pytest
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory
from twinloop.msg import MotionRequest, TwinState

from hardware_profiles.loading import load_profile
from twinloop_io.ros import qos
from twinloop_io.ros.actions import serve
from twinloop_io.ros.basic import to_seconds, to_time

from campaigns import brief_pack
from ros_support import (
    ARM_COMMANDS,
    NEEDS_CONTROL_MSGS,
    NO_SENSORS,
    TWIN_STATE,
    install_plug_in,
    node_command,
    panned,
    twinloop,
)
from support import COMMAND, write_profile

# No sensors, so that a busy machine keeps up; and patience, so that a test is not timed.
LIGHT = NO_SENSORS + "control: {state_timeout_s: 2, stall_timeout_s: 3}\ncell: {confirmed: true}\n"
PLUG_IN = """
class Arm(TrajectoryDriver):
    def __init__(self, node, profile):
        self.port = profile.arm.driver_options["port"]
    def trouble(self):
        return f"port {self.port} is closed"
    def send(self, trajectory):
        raise AssertionError
"""


@pytest.fixture
def start(probe, background, tmp_path):
    """`roles` are started alone, and the last is returned. "up" is the whole cell."""

    def start(*roles, overrides=""):
        path = write_profile(tmp_path, LIGHT + overrides)
        robot = "plant" if "plant" in roles else "external"
        for role in roles:
            if role == "up":
                cell = background(*COMMAND, "up", "--robot", robot, "--profile", path)
            elif role == "plant":
                cell = background(*node_command(role, profile=path))
            else:
                cell = background(*node_command(role, profile=path, robot=robot))
        cell.states = probe.twin() if "plant" in roles else probe.collect(TwinState, TWIN_STATE, 1)
        return cell

    return start


def swing(probe, background, cell):
    """Starts a move of 2 rad, and returns its command once the arm is under way."""
    move = background(*COMMAND, "move", panned(2.0), "--json")
    probe.until(lambda: cell.states[-1].measured_rad[0] > 0.1, "the arm to move")
    return move


@pytest.mark.parametrize(
    ("arm", "gripper"),
    [
        ("forward_position", "forward_position"),
        ("joint_state, command_topic: /commands", "joint_state, command_topic: /commands"),
        pytest.param("trajectory_action", "gripper_command", marks=NEEDS_CONTROL_MSGS),
        pytest.param("trajectory_topic", "parallel_gripper_command", marks=NEEDS_CONTROL_MSGS),
    ],
)
def test_each_driver_moves_the_plant(probe, start, arm, gripper):
    drivers = f"arm: {{driver: {arm}}}\ngripper: {{driver: {gripper}}}"
    cell = start("plant", "twin", "executor", overrides=drivers)
    status, result, _ = twinloop("move", panned(0.3))
    assert (status, result["outcome"], result["fault"]) == (0, "succeeded", None)
    requests = probe.create_publisher(MotionRequest, "/twinloop/motion", 1)
    grip = MotionRequest(id=100, kind=MotionRequest.GRIP, gap_m=0.03)
    probe.until(lambda: requests.publish(grip) or cell.states[-1].gap_m < 0.031, "the fingers")
    assert cell.states[-1].measured_rad[0] == pytest.approx(0.3, abs=2e-3)


@NEEDS_CONTROL_MSGS
def test_a_stop_is_a_goal_where_the_fingers_are_and_a_grip_can_be_asked_again(probe, start):
    action = importlib.import_module("control_msgs.action").GripperCommand
    goals = []
    Driver(probe, load_profile("ur5e_2f85"), running=True)
    server = serve(probe, action, "/hand", goals.append)
    cell = start("twin", overrides="gripper: {driver: gripper_command, command_topic: /hand}")
    requests = probe.create_publisher(MotionRequest, "/twinloop/motion", 1)
    stop = probe.create_client(Trigger, "/twinloop/stop")
    probe.until(lambda: cell.states and probe.count_subscribers("/hand/_action/status"), "the twin")
    probe.until(lambda: cell.states[-1].gap_m > 0 and stop.service_is_ready(), "its fingers")
    for count in (1, 2):
        probe.until(lambda: cell.states[-1].mode == "ready", "the last grip to end")
        probe.until(requests.get_subscription_count, "the twin to listen")
        requests.publish(MotionRequest(id=count, kind=MotionRequest.GRIP))
        probe.until(lambda n=count: len(goals) == cell.states[-1].request_id == n, "the goal", 10)
    stop.call_async(Trigger.Request())
    probe.until(lambda: len(goals) > 2, "the goal that stops them", 10)
    positions_rad = [goal.request.command.position for goal in goals[:3]]
    assert positions_rad == pytest.approx([0.7929, 0.7929, 0.0], abs=0.01)
    server.destroy()


@pytest.mark.parametrize("role", ["twin", "executor", "perception", "qualification", "all"])
def test_the_arm_comes_to_rest_when_a_process_is_killed(probe, start, background, role):
    # Without a supervisor, nobody but the surviving node can stop the arm.
    pair = {"twin": ("executor", "twin"), "executor": ("twin", "executor")}
    cell = start("plant", *pair.get(role, ["up"]))
    swing(probe, background, cell)
    for pid, words in cell.family().items():
        if role in words or role == "all":
            os.kill(pid, signal.SIGKILL)
    moved = {"pan_rad": np.inf, "at_s": 0.0, "now_s": 0.0}

    def watch(message):
        if len(message.name) == 6:
            moved["now_s"] = to_seconds(message.header.stamp)
            if abs(message.position[0] - moved["pan_rad"]) > 5e-5:
                moved.update(pan_rad=message.position[0], at_s=moved["now_s"])

    probe.create_subscription(JointState, "/joint_states", watch, qos.sensor(1))
    probe.until(lambda: moved["now_s"] - moved["at_s"] > 1.0, "the arm to rest")
    assert moved["pan_rad"] < 1.5


@pytest.mark.parametrize("probe", ["twinloop_client"], indirect=True)
def test_sigterm_in_mid_motion_sends_a_hold_and_cancels_the_goal(probe, start, background):
    cell = start("plant", "up")
    commands = probe.collect(JointTrajectory, ARM_COMMANDS, 100)
    move = swing(probe, background, cell)
    cell.terminate()
    probe.until(lambda: cell.poll() is not None and move.poll() is not None, "both to exit")
    assert (cell.returncode, json.loads(move.output)["outcome"]) == (0, "cancelled")
    probe.until(lambda: len(commands[-1].points) == 1, "the hold", 5)
    assert not cell.family()


class Driver:
    """A driver whose clock is off, whose joints are shuffled and which ignores commands."""

    def __init__(self, probe, profile, *, running=False):
        if running:
            flag = probe.create_publisher(Bool, profile.arm.program_running_topic, qos.LATCHED)
            flag.publish(Bool(data=True))
        self._finger = JointState(name=[profile.gripper.joint], position=[0.0])
        self.commands = probe.collect(JointTrajectory, ARM_COMMANDS)
        self.names, self.pose_rad = (
            profile.arm.names,
            profile.arm.per_joint("home_rad") + 1.0 * np.eye(6)[0],
        )
        self._joints = probe.create_publisher(JointState, "/joint_states", qos.sensor(3))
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
        self._joints.publish(self._finger)
        self._scaling.publish(Float64(data=100.0))


def test_a_stop_latched_earlier_is_heard_and_ignored_commands_end_the_move(
    probe, start, background, profile
):
    driver = Driver(probe, profile)
    running = probe.create_publisher(Bool, profile.arm.program_running_topic, qos.LATCHED)
    running.publish(Bool(data=False))
    cell = start("twin", "executor")
    probe.until(lambda: cell.states and "is not true" in cell.states[-1].fault.message, "the flag")
    running.publish(Bool(data=True))
    move = background(*COMMAND, "move", panned(0), "--json")
    probe.until(lambda: move.poll() is not None, "the move to end")
    assert (move.returncode, json.loads(move.output)["fault"]) == (1, "arm_stalled")
    assert driver.commands[0].points[0].positions == pytest.approx(driver.pose_rad, abs=1e-3)
    assert all(to_seconds(message.header.stamp) == 0 for message in driver.commands)


def test_a_qos_that_cannot_match_is_named(probe, start, profile):
    probe.create_publisher(Bool, profile.arm.program_running_topic, qos.reliable(1))
    cell = start("twin")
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
    probe.until(lambda: clock.get_subscription_count() == 4, "the nodes")
    early = (Clock(clock=to_time(time_s)) for time_s in np.arange(0, 29, 0.005))
    probe.until(lambda: clock.publish(next(early)) or states, "the twin to tick")
    del states[:-1]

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
    install_plug_in(tmp_path, "acme", PLUG_IN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    Driver(probe, profile)
    cell = start("twin", overrides="arm: {driver: acme, driver_options: {port: 7}}")
    probe.until(lambda: cell.states and cell.states[-1].fault.message == "port 7 is closed", "it")


def test_a_driver_that_cannot_start_ends_the_twin_with_the_reason(start, tmp_path, monkeypatch):
    install_plug_in(tmp_path, "acme", PLUG_IN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    twin = start("twin", overrides="arm: {driver: acme}")
    assert twin.wait(60) == 2
    assert "did not start: KeyError('port')" in twin.log


def test_an_unknown_driver_is_refused_with_the_choices(start):
    cell = start("up", overrides="arm: {driver: trajectory}")
    assert cell.wait(60) == 2
    assert "trajectory_topic, trajectory_action" in cell.log
    assert "Traceback" not in cell.log


def test_the_plant_as_an_external_robot_is_never_hardware(background, tmp_path):
    patient = "control: {state_timeout_s: 2, stall_timeout_s: 3}\ncell: {confirmed: true}"
    site = ("--profile", write_profile(tmp_path, patient), "--use-sim-time")
    background(*COMMAND, "plant", *site)
    background(*COMMAND, "up", "--robot", "external", *site)
    twinloop("pack", "keygen", "--out", tmp_path / "key")
    twinloop("pack", "trust", tmp_path / "key.pub")
    (protocol := tmp_path / "protocol.yaml").write_text("format: 1\njudge: plant")
    code, found, _ = twinloop(
        *("qualify", "start", brief_pack(tmp_path / "brief"), "--protocol", protocol, "--cell"),
        *("--trials=1", "--name=one", "--attest=hardware", "--operator=script", "--serial=0"),
        f"--key={tmp_path}/key",
    )
    assert (code, found.get("evidence")) == (1, "simulation"), found
    assert found["evidence_reason"] == "the plant is on the graph"
    assert found["trials"][0]["outcome"] == "failed"  # So the executor waived the evidence.
