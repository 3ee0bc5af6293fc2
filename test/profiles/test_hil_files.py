"""The ros2_control files must describe the robot and the topics of the ur5e_2f85 profile."""

from pathlib import Path
from xml.etree import ElementTree

import yaml

HIL = Path(__file__).parents[2] / "hil"
URDF = ElementTree.parse(HIL / "ur5e_2f85.urdf").getroot()


def test_the_urdf_has_the_profiles_joints_ranges_and_home(profile):
    controlled = {joint.get("name"): joint for joint in URDF.findall("ros2_control/joint")}
    assert list(controlled) == [*profile.arm.names, profile.gripper.joint]
    assert list(controlled) == [joint.get("name") for joint in URDF.findall("joint")]
    for joint in profile.arm.joints:
        limit = URDF.find(f"joint[@name='{joint.name}']/limit")
        assert (float(limit.get("lower")), float(limit.get("upper"))) == joint.range_rad
        initial = controlled[joint.name].findtext("state_interface[@name='position']/param")
        assert float(initial) == joint.home_rad


def test_the_controllers_give_the_profiles_topics(profile):
    nodes = yaml.safe_load((HIL / "controllers.yaml").read_text())
    manager = nodes["controller_manager"]["ros__parameters"]
    assert manager["update_rate"] == profile.arm.state_rate_hz
    for part, joints, topic, kind in (
        (profile.arm, profile.arm.names, "joint_trajectory", "JointTrajectoryController"),
        (profile.gripper, [profile.gripper.joint], "commands", "ForwardCommandController"),
    ):
        name = part.command_topic.removesuffix(f"/{topic}")
        assert manager[name]["type"].endswith(kind)
        assert nodes[name]["ros__parameters"]["joints"] == list(joints)


def test_the_plant_and_the_hardware_interface_meet():
    plant = yaml.safe_load((HIL / "plant.yaml").read_text())
    topics = {param.get("name"): param.text for param in URDF.findall("*/hardware/param")}
    assert plant["arm"]["state_topic"] == topics["joint_states_topic"]
    assert plant["arm"]["command_topic"] == topics["joint_commands_topic"]
    assert plant["gripper"]["command_topic"] == topics["joint_commands_topic"]
