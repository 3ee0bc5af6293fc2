"""Puts the plant in the place of the hardware under a UR's controllers."""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from hardware_profiles.schema import Profile

_COMMANDS, _STATES = "/robot_joint_commands", "/robot_joint_states"
_ALWAYS_1 = ("program_running", "initialized", "speed_scaling_factor")
"""Only joints pass through the topic-based hardware. The robot's other states keep one value."""


def plant_profile(cell_profile: str) -> dict[str, Any]:
    """The cell's, less what the controllers now publish."""
    joints = {"driver": "joint_state", "command_topic": _COMMANDS}
    flags = {"speed_scaling_topic": None, "program_running_topic": None}
    return {
        "format": 1,
        "extends": cell_profile,
        "arm": joints | flags | {"state_topic": _STATES},
        "gripper": joints | {"state_topic": None},
    }


def over_the_plant(description: str, profile: Profile) -> str:
    """The URDF with one piece of hardware, the plant, in place of all that it had."""
    robot = fromstring(description)
    plant = Element("ros2_control", name="plant", type="system")
    hardware = SubElement(plant, "hardware")
    plugin = SubElement(hardware, "plugin")
    plugin.text = "joint_state_topic_hardware_interface/JointStateTopicSystem"
    _parameter(hardware, "joint_commands_topic", _COMMANDS)
    _parameter(hardware, "joint_states_topic", _STATES)
    _parameter(hardware, "trigger_joint_command_threshold", -1)  # A command in every cycle.
    for joint in profile.arm.joints:
        _joint(plant, joint.name, joint.home_rad)
    finger = _joint(plant, profile.gripper.joint, 0.0)
    for name in ("set_gripper_max_effort", "set_gripper_max_velocity"):  # As Robotiq's exports.
        SubElement(finger, "command_interface", name=name)
    for system in robot.findall("ros2_control"):
        robot.remove(system)
        plant.extend(system.findall("gpio"))
    for state in plant.findall("gpio/state_interface"):
        del state[:]
        _parameter(state, "initial_value", float(state.get("name") in _ALWAYS_1))
    robot.append(plant)
    return tostring(robot, encoding="unicode")


def _joint(plant: Element, name: str, start_rad: float) -> Element:
    """A controller holds `start_rad` if it starts before the plant's first state has come."""
    joint = SubElement(plant, "joint", name=name)
    SubElement(joint, "command_interface", name="position")
    for state, value in (("position", start_rad), ("velocity", 0.0)):
        _parameter(SubElement(joint, "state_interface", name=state), "initial_value", value)
    return joint


def _parameter(parent: Element, name: str, value: object) -> None:
    SubElement(parent, "param", name=name).text = str(value)
