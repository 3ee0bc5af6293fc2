"""Makes and spoils the snapshots that `doctor` examines."""

from dataclasses import replace

import numpy as np

from twinloop_runtime.doctor.examine import examine
from twinloop_runtime.doctor.snapshot import Message
from twinloop_runtime.ros.listener import own_ends
from twinloop_types.signals import JointSample

START_S = 1.7e9
JOINTS = "/joint_states"
SCALING = "/speed_scaling_state_broadcaster/speed_scaling"
RUNNING = "/io_and_status_controller/robot_program_running"
COMMANDS = "/scaled_joint_trajectory_controller/joint_trajectory"
COLOR = "/camera/camera/color/image_raw"
DEPTH = "/camera/camera/aligned_depth_to_color/image_raw"
INFO = "/camera/camera/color/camera_info"
WRENCH = "/force_torque_sensor_broadcaster/wrench"
TAXELS = "/fingertip_touch/taxels"
GENTLE_ROBOTIQ = """<robot><ros2_control><joint name="robotiq_85_left_knuckle_joint"/><hardware>
<plugin>robotiq_driver/RobotiqGripperHardwareInterface</plugin>
<param name="gripper_closed_position">0.7929</param><param name="gripper_force_multiplier">0</param>
</hardware></ros2_control></robot>"""


def stream(content, rate_hz, frame="", **fields):
    times_s = (START_S + np.arange(2 * rate_hz) / rate_hz).tolist()
    return [Message(content, t + 0.002, t + 0.001, t, frame, **fields) for t in times_s]


def joints(names, position=0.1, rate_hz=500, **fields):
    sample = JointSample(tuple(names), np.full(len(names), position), np.empty(0))
    return stream(sample, rate_hz, **fields)


def changed(profile, part, **values):
    field = part if part in type(profile).model_fields else f"maybe_{part}"
    return profile.model_copy(update={field: getattr(profile, field).model_copy(update=values)})


def rewrite(cell, topic, **fields):
    cell.messages[topic] = [replace(message, **fields) for message in cell.messages[topic]]


def table_depth_mm(camera):
    rows, columns = np.indices((480, 640))
    pose = camera.optical_pose.pose
    falls = camera.intrinsics.rays(columns, rows) @ pose.rotation[2]
    return np.rint(-1e3 * pose.position_m[2] / falls).astype(np.uint16)


def problems(profile, cell):
    cell.ours = own_ends(profile)
    found = [check for check in examine(profile, cell) if check.status != "ok"]
    assert all(check.remedy for check in found)
    return found


def only(profile, cell, key, status="error"):
    """The text of the one problem that there must be."""
    (check,) = problems(profile, cell)
    assert (check.key, check.status) == (key, status)
    return f"{check.message} {check.remedy}"
