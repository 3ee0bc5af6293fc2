"""The plant as ros2_control's hardware."""

import json
import os
from pathlib import Path

import pytest
from ament_index_python.packages import get_packages_with_prefixes
from sensor_msgs.msg import JointState

from twinloop_io.ros import qos
from twinloop_runtime.hil import plant_profile

from ros_support import ARM_COMMANDS, NO_SENSORS, node_command, twinloop
from support import write_profile

ROOT = Path(__file__).parents[2]
UPSTREAM = {
    *("ros2launch", "robot_state_publisher", "controller_manager", "joint_state_broadcaster"),
    *("ur_robot_driver", "ur_controllers", "ur_description", "robotiq_description"),
    *("parallel_gripper_controller", "joint_state_topic_hardware_interface"),
}
INSTALLED = set(get_packages_with_prefixes()) if os.environ.get("AMENT_PREFIX_PATH") else set()


def test_every_state_has_every_joint_and_follows_the_commands(probe, background, profile, tmp_path):
    (path := tmp_path / "plant.yaml").write_text(json.dumps(plant_profile("ur5e_2f85")))
    background(*node_command("plant", profile=str(path)))
    names = [*profile.arm.names, profile.gripper.joint]
    wanted_rad = [joint.home_rad + 0.02 for joint in profile.arm.joints] + [0.3]
    command = JointState(name=names, position=wanted_rad)
    commands = probe.create_publisher(JointState, "/robot_joint_commands", 1)
    states = probe.collect(JointState, "/robot_joint_states", qos.sensor(100))

    def arrived():
        commands.publish(command)
        return states and list(states[-1].position) == pytest.approx(wanted_rad, abs=5e-3)

    probe.until(arrived, "one state with all seven joints at their commands")
    shapes = {(tuple(state.name), len(state.position), len(state.velocity)) for state in states}
    assert shapes == {(tuple(names), 7, 7)}


@pytest.mark.skipif(not UPSTREAM <= INSTALLED, reason="ros2_control comes with ROS 2, not PyPI")
def test_a_move_goes_through_urs_own_controllers(probe, background, tmp_path):
    rig = background("ros2", "launch", ROOT / "launch" / "hil.launch.py", "use_sim_time:=true")
    probe.until(lambda: rig.output.count("Configured and activated") == 5, "the controllers", 120)
    cell = {"profile": str(write_profile(tmp_path, NO_SENSORS)), "robot": "plant"}
    for role in ("twin", "executor"):
        background(*node_command(role, **cell, use_sim_time=True))
    probe.twin()
    status, result, _ = twinloop("move", "--gap=0.04", "--by=0.2,0,0,0,0,0")
    assert (status, result["outcome"]) == (0, "succeeded")
    states = probe.collect(JointState, "/robot_joint_states", qos.sensor(1))
    probe.until(lambda: states, "the plant's own state")
    assert states[-1].position[0] == pytest.approx(0.2, abs=2e-3)
    assert states[-1].position[-1] == pytest.approx(0.447, abs=0.01)  # 40 mm, by Robotiq's linkage.
    takers = probe.get_subscriptions_info_by_topic(ARM_COMMANDS)
    assert [end.node_name for end in takers] == ["scaled_joint_trajectory_controller"]
    rig.ctrl_c()
    assert rig.wait(30) == 0
    assert not rig.family()
