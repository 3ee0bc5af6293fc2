"""The topics and actions that twinloop uses with a profile, and the type of each."""

from dataclasses import dataclass
from typing import Literal

from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import IMAGE, camera_key

JOINT_STATE = "sensor_msgs/msg/JointState"
WRENCH = "geometry_msgs/msg/WrenchStamped"
TAXELS = "twinloop/msg/Taxels"
FLOAT = "std_msgs/msg/Float64"
FLAG = "std_msgs/msg/Bool"

_EITHER_PART = {"forward_position": "std_msgs/msg/Float64MultiArray", "joint_state": JOINT_STATE}
DRIVER_TYPES = {
    "arm": {
        "trajectory_topic": "trajectory_msgs/msg/JointTrajectory",
        "trajectory_action": "control_msgs/action/FollowJointTrajectory",
        **_EITHER_PART,
    },
    "gripper": {
        "gripper_command": "control_msgs/action/GripperCommand",
        "parallel_gripper_command": "control_msgs/action/ParallelGripperCommand",
        "franka_hand": "franka_msgs/action/Grasp",
        **_EITHER_PART,
    },
}
_HEARD_TYPES = {
    "arm.state_topic": JOINT_STATE,
    "arm.speed_scaling_topic": FLOAT,
    "arm.program_running_topic": FLAG,
    "gripper.state_topic": JOINT_STATE,
    "wrist.topic": WRENCH,
    "touch.topic": TAXELS,
    "gel.left_topic": IMAGE,
    "gel.right_topic": IMAGE,
}


@dataclass(frozen=True)
class Link:
    key: str
    name: str
    """As the profile has it: relative to the namespace."""
    topic: str
    role: Literal["listen", "command", "action", "plug_in"]
    type: str
    """Empty for a plug-in."""
    camera: str = ""
    """Its name, if this is a camera's."""

    @property
    def part(self) -> str:
        return self.key.rpartition(".")[0]

    @property
    def stream(self) -> str:
        """Within its part, such as `depth`."""
        return self.key.rpartition(".")[2].removesuffix("_topic")


def links(profile: Profile, namespace: str) -> dict[str, Link]:
    """By the profile's key."""
    return {key: _link(profile, namespace, key, name) for key, name in profile.topics().items()}


def _link(profile: Profile, namespace: str, key: str, name: str) -> Link:
    role: Literal["listen", "command", "action", "plug_in"]
    part, _, field = key.rpartition(".")
    if camera := next((each for each in profile.cameras if camera_key(each) == part), ""):
        role, kind = "listen", profile.cameras[camera].message_types[field.removesuffix("_topic")]
    elif key in _HEARD_TYPES:
        role, kind = "listen", _HEARD_TYPES[key]
    else:
        kind = DRIVER_TYPES[part].get(getattr(profile, part).driver, "")
        role = "action" if "/action/" in kind else "command" if kind else "plug_in"
    return Link(key, name, f"{namespace.rstrip('/')}/{name}", role, kind, camera)
