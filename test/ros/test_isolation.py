"""A simulation beside a real robot, a node without its launcher, and a change of clock."""

import os
import subprocess
import sys

import pytest
import rclpy
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from sim_bridge.ros.company import real_drivers, real_robots
from sim_bridge.ros.other_drivers import UNIDENTIFIED
from twinloop_io.ros.node import CellNode

from ros_support import ARM_COMMANDS, NO_SENSORS, node_command
from support import write_profile

LAUNCHER = (sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])")


@pytest.fixture
def process(domain):
    """Makes a node that the graph takes for a process of its own."""
    nodes = []

    def make(name):
        context = rclpy.Context()
        context.init(["--ros-args", "--disable-external-lib-logs"])
        nodes.append(Node(name, context=context))
        return nodes[-1]

    yield make
    for node in nodes:
        node.destroy_node()
        node.context.shutdown()


def test_controllers_over_the_plant_are_told_from_a_real_robots_of_the_same_name(
    probe, process, profile
):
    def controllers():
        node = process("controllers")
        node.create_publisher(JointState, "/joint_states", 1)
        node.create_subscription(JointTrajectory, ARM_COMMANDS, print, 1)
        return node

    def found():
        return real_drivers(probe, profile), real_robots(probe, set())

    controllers().create_publisher(JointState, "/to_hardware", 1)
    probe.until(lambda: found() == ({"controllers"},) * 2, "controllers over no plant", 20)
    process("twinloop_plant").create_subscription(JointState, "/to_hardware", print, 1)
    probe.until(lambda: found() == (set(), set()), "the plant to stand behind them", 20)
    controllers()
    probe.until(lambda: found() == ({"controllers"},) * 2, "a second set", 20)


@pytest.mark.parametrize("topic", ["/joint_states", "/other_cell/franka/joint_states"])
def test_the_plant_refuses_a_real_robot_on_its_own_topic_or_on_another(
    probe, background, tmp_path, topic
):
    probe.create_publisher(JointState, topic, 1)
    plant = background(*node_command("plant", profile=str(write_profile(tmp_path, NO_SENSORS))))
    assert plant.wait(60) == 2
    # On a busy machine, DDS may tell of a publisher before it tells its node's name.
    assert any(f"has one: {name}." in plant.log for name in ("probe", UNIDENTIFIED))


def test_practice_never_commands_a_driver_and_the_twin_ends_with_its_launcher(
    probe, background, tmp_path
):
    commands = probe.collect(JointTrajectory, ARM_COMMANDS)
    path = str(write_profile(tmp_path, NO_SENSORS))
    launcher = background(*LAUNCHER, *node_command("twin", profile=path, robot="plant"))
    states = probe.twin("waiting")
    probe.until(lambda: states[-1].fault.code == "other_driver", "the refusal", 20)
    launcher.kill()
    probe.until(lambda: not launcher.family(), "the twin to end", 20)
    assert not commands


def test_a_node_started_alone_keeps_a_simulation_off_the_network():
    show = "import os, rclpy; rclpy.init = lambda **_: exit(os.environ[{!r}]); "
    show += "from twinloop_runtime.ros import node_main as n; n.PARTS['twin'] = 'os:name'; n.main()"
    reach = "ROS_AUTOMATIC_DISCOVERY_RANGE"
    for robot, expected in (("sim", "LOCALHOST"), ("external", "SUBNET")):
        done = subprocess.run(
            [sys.executable, "-c", show.format(reach), "twin", "-p", f"robot:={robot}"],
            env=os.environ | {reach: "SUBNET"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.stderr.strip() == expected


@pytest.mark.parametrize("began", [False, True])
def test_a_running_node_refuses_another_clock(began):
    words = ["--ros-args", "--disable-external-lib-logs", "-p", f"use_sim_time:={began}".lower()]
    rclpy.init(args=words, signal_handler_options=rclpy.SignalHandlerOptions.NO)
    try:
        node = CellNode("twin", lambda: False)
        [result] = node.set_parameters([Parameter("use_sim_time", value=not began)])
        assert (result.successful, node.get_parameter("use_sim_time").value) == (False, began)
        assert (node.now_s == 0) == began
        node.destroy_node()
    finally:
        rclpy.shutdown()
