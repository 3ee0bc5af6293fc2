"""`doctor` over real rclpy. Rates and latency follow the machine's load, so none is asserted."""

import json
import time

import pytest
from rclpy.action import ActionServer
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Bool, Float32, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory
from twinloop.action import ExecuteSkill
from typer.testing import CliRunner

from hardware_profiles.loading import load_profile
from sim_bridge.ros.drivers import playable
from twinloop_cli.main import app
from twinloop_io.ros import qos
from twinloop_io.ros.basic import header
from twinloop_runtime.doctor.examine import examine
from twinloop_runtime.ros.listener import listen
from twinloop_types.errors import InputError

from ros_support import node_command
from support import COMMAND

TIMED = ("rate_hz", "max_latency_s", "state_timeout_s")


def test_the_plant_agrees_with_its_profile(background, probe):
    profile = load_profile("ur5e_2f85_wrist")
    background(*node_command("plant", profile=profile.name), "-r", "__ns:=/left")
    probe.until(lambda: probe.count_publishers("/left/joint_states"), "the plant")

    profile = playable(profile)
    snapshot = listen(profile, "/left", listen_s=1, discovery_s=60)

    checks = examine(profile, snapshot)
    assert [c for c in checks if c.status == "error" and not c.key.endswith(TIMED)] == []
    passed = {check.key for check in checks if check.status == "ok"}
    assert passed >= {*profile.topics(), "arm.joints", "gripper.joint", "camera.calibration"}
    assert passed >= {"camera.optical_pose", "cameras.wrist.optical_pose"}
    assert sum(check.message.startswith("Depth puts") for check in checks) == 2
    assert all(message.sent_s for message in snapshot.messages["/left/joint_states"])

    # The same live depth, against a profile that has the table 5 cm too high.
    cell = profile.cell.model_copy(update={"table_height_m": 0.05})
    checks = examine(profile.model_copy(update={"cell": cell}), snapshot)
    assert [c.status for c in checks if c.message.startswith("Depth puts")] == ["error"] * 2


def test_a_wrong_driver_is_told_each_mistake_and_sent_nothing(background, probe, profile):
    arm, camera = profile.arm, profile.camera
    joints = [probe.create_publisher(JointState, arm.state_topic, 10) for _ in range(2)]
    color = probe.create_publisher(Image, camera.color_topic, qos.sensor(1))
    probe.create_publisher(Image, "camera/camera/depth/image_rect_raw", 1)
    probe.create_publisher(Float32, arm.speed_scaling_topic, 1)
    probe.create_publisher(Bool, arm.program_running_topic, qos.LATCHED).publish(Bool(data=False))
    commands = probe.collect(JointTrajectory, arm.command_topic, qos.LATCHED)
    stray = probe.collect(Float64MultiArray, "gripper_controller/commands")
    server = ActionServer(probe, ExecuteSkill, profile.gripper.command_topic, lambda _: None)

    def publish():
        stamped = header(time.time(), "camera_link")
        for publisher in joints:
            publisher.publish(JointState(header=stamped, name=arm.names[:5], position=[90.0] * 5))
        color.publish(Image(header=stamped, encoding="yuv422", width=2, height=1, data=[0, 0]))

    probe.create_timer(0.02, publish)
    command = background(*COMMAND, "doctor", "--json")
    probe.until(lambda: command.poll() is not None, "doctor to end", timeout_s=120)
    server.destroy()

    document = json.loads(command.output)
    assert (command.returncode, document["ok"]) == (1, False)
    errors = [check for check in document["checks"] if check["status"] == "error"]
    for key, words in [
        ("arm.joints", "Not reported: wrist_3_joint"),
        ("arm.joints", "degrees"),
        ("arm.joints", "More than one publisher"),
        ("arm.speed_scaling_topic", "std_msgs/msg/Float32"),
        ("arm.program_running_topic", "not running"),
        ("qos", "joint_trajectory: {durability: transient_local}"),
        ("qos", "color/image_raw: {reliability: best_effort}"),
        ("gripper.command_topic", "is twinloop/action/ExecuteSkill,"),
        ("camera.color_topic", "yuv422"),
        ("camera.depth_topic", "/camera/camera/depth/image_rect_raw"),
        ("camera.frame", "camera_link"),
    ]:
        assert any(c["key"] == key and words in c["message"] + c["remedy"] for c in errors), words
    assert commands == stray == []


@pytest.mark.parametrize(
    "option", ["--listen=nan", "--listen=0", "--listen=inf", "--namespace=1st", "--namespace=a//b"]
)
def test_bad_options_are_refused(option):
    with pytest.raises(InputError, match=option[2:].partition("=")[0]):
        CliRunner().invoke(app, ["doctor", option], catch_exceptions=False)
