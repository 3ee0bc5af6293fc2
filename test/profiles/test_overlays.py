"""The overlays must give the shipped profiles' controllers, and the rig no real hardware."""

from pathlib import Path
from xml.etree import ElementTree

import yaml

from hardware_profiles.loading import load_profile
from twinloop_runtime.hil import over_the_plant, plant_profile

OVERLAYS = Path(__file__).parents[2] / "overlays"
DESCRIPTION = """<robot name="ur"><link name="base_link"/>
<ros2_control name="ur" type="system">
  <hardware><plugin>real/Arm</plugin><param name="robot_ip">real</param></hardware>
  <joint name="elbow_joint"><command_interface name="velocity"/></joint>
  <gpio name="gpio"><state_interface name="program_running"/><state_interface name="mode"/></gpio>
</ros2_control>
<ros2_control name="hand" type="system"><hardware><plugin>real/Hand</plugin></hardware>
</ros2_control></robot>"""


def controller(file, topic):
    """The parameters of the controller that owns a topic."""
    return yaml.safe_load((OVERLAYS / file).read_text())[topic.split("/")[0]]["ros__parameters"]


def test_the_overlays_name_the_profiles_controllers_and_joints(profile):
    fr3 = load_profile("fr3_hand").arm
    arm = controller("fr3_arm.yaml", fr3.command_topic)
    assert arm["joints"] == list(arm["gains"]) == list(fr3.names)
    gripper = controller("robotiq_2f85.yaml", profile.gripper.command_topic)
    assert gripper["joint"] == profile.gripper.joint


def test_the_rig_keeps_no_real_hardware_and_meets_the_plant(profile, tmp_path):
    text = over_the_plant(DESCRIPTION, profile)
    [system] = ElementTree.fromstring(text).findall("ros2_control")
    assert "real" not in text
    exported = {
        f"{joint.get('name')}/{each.get('name')}"
        for joint in system.findall("joint")
        for each in joint.findall("command_interface")
    }
    gripper = controller("robotiq_2f85.yaml", profile.gripper.command_topic)
    assert exported == {
        *(f"{name}/position" for name in (*profile.arm.names, profile.gripper.joint)),
        *(gripper[f"max_{kind}_interface"] for kind in ("effort", "velocity")),
    }
    assert [float(each.text) for each in system.findall("gpio/state_interface/param")] == [1, 0]
    (path := tmp_path / "plant.yaml").write_text(yaml.safe_dump(plant_profile("ur5e_2f85")))
    plant = load_profile(path)
    topics = {each.get("name"): each.text for each in system.findall("hardware/param")}
    assert f"/{plant.arm.state_topic}" == topics["joint_states_topic"]
    for part in (plant.arm, plant.gripper):
        assert f"/{part.command_topic}" == topics["joint_commands_topic"]
