"""The vendors' grippers over real rclpy."""

import importlib.util

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory
from twinloop.msg import MotionRequest

from hardware_profiles.loading import load_profile
from sim_bridge.ros.settings_reader import SettingsReader
from twinloop_io.ros import qos

from ros_support import ABSENT, NEEDS_CONTROL_MSGS, NO_SENSORS, node_command

NEEDS_FRANKA_MSGS = pytest.mark.skipif(
    not importlib.util.find_spec("franka_msgs"), reason=f"no franka_msgs; {ABSENT}"
)
STOCK_KORTEX = """<robot><ros2_control><hardware>
<plugin>kortex_driver/KortexMultiInterfaceHardware</plugin>
<param name="gripper_max_force">100.0</param>
</hardware><joint name="robotiq_85_left_knuckle_joint"/></ros2_control></robot>"""


def site(folder, robot, gripper):
    patience = "control: {state_timeout_s: 2, stall_timeout_s: 3}"
    text = f"extends: {robot}\n{NO_SENSORS}{patience}\ngripper: {{{gripper}}}\n"
    (path := folder / "site.yaml").write_text(text)
    return str(path)


def grip(probe, states, number, gap_m):
    requests = probe.create_publisher(MotionRequest, "/twinloop/motion", 1)
    request = MotionRequest(id=number, kind=MotionRequest.GRIP, gap_m=gap_m)
    probe.until(lambda: requests.publish(request) or states[-1].request_id == number, "the twin")


@pytest.mark.parametrize(
    "robot",
    [
        pytest.param("ur5e_2f85", marks=NEEDS_CONTROL_MSGS),
        pytest.param("gen3_2f85", marks=NEEDS_CONTROL_MSGS),
        pytest.param("fr3_hand", marks=NEEDS_FRANKA_MSGS),
    ],
)
def test_fingers_go_to_a_gap_and_a_stop_stops_them(probe, background, tmp_path, robot):
    path = site(tmp_path, robot, "speed_m_s: 0.03")
    for role in ("plant", "twin"):
        background(*node_command(role, profile=path))
    states, stop = probe.twin(), probe.create_client(Trigger, "/twinloop/stop")
    probe.until(lambda: states[-1].gap_m > 0.07 and stop.service_is_ready(), "the fingers")
    grip(probe, states, 1, 0.07)
    probe.until(lambda: states[-1].mode == "ready", "the gap")
    assert (states[-1].refusal.code, states[-1].gap_m) == ("", pytest.approx(0.07, abs=0.001))
    grip(probe, states, 2, 0.0)
    probe.until(lambda: states[-1].gap_m < 0.06, "the fingers to close")
    probe.result(stop.call_async(Trigger.Request()), "the stop")
    count = len(states)
    probe.until(lambda: len(states) > count + 100, "two seconds")
    assert states[-1].gap_m > 0.04


def test_a_twin_does_not_close_fingers_whose_driver_grips_harder(probe, background, tmp_path):
    path = site(tmp_path, "gen3_2f85", "driver: forward_position, command_topic: /hand/commands")
    profile = load_profile(path)
    probe.create_publisher(String, "/robot_description", qos.LATCHED).publish(
        String(data=STOCK_KORTEX)
    )
    commands = probe.collect(Float64MultiArray, "/hand/commands")
    reports = probe.collect(DiagnosticArray, "/diagnostics")
    probe.collect(JointTrajectory, profile.arm.command_topic)
    joints = probe.create_publisher(JointState, "/joint_states", 1)
    pose = JointState(
        name=[*profile.arm.names, profile.gripper.joint],
        position=[*profile.arm.per_joint("home_rad"), 0.81 * 0.9435],
    )
    probe.create_timer(0.02, lambda: joints.publish(pose))
    background(*node_command("twin", profile=path, robot="external"))
    states = probe.twin()
    probe.until(lambda: reports and "235 N" in reports[-1].status[0].message, "the twin's warning")
    grip(probe, states, 1, 0.0)
    assert "gripper_max_force:=0.0" in states[-1].refusal.message
    assert (commands, states[-1].gap_m) == ([], pytest.approx(0.006, abs=1e-4))


def test_a_controllers_parameters_are_read(probe):
    controller = Node("hand", namespace="/left", context=probe.context)
    given = {"max_effort_interface": "", "gains.a.p": 50.0, "joints": ["a"]}
    controller.declare_parameters("", [*given.items(), ("stall_timeout", 1.0)])
    probe._spinner.add_node(controller)
    reader = SettingsReader(probe, "/left/hand/gripper_cmd")
    probe.until(reader.poll, "the parameters")
    controller.destroy_node()
    assert reader.settings.parameters == given
