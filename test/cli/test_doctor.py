"""`doctor`'s comparison, on snapshots: a healthy cell, and then one mistake at a time."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hardware_profiles.loading import load_profile
from hardware_profiles.schema.values import Placement, Qos
from sim_bridge.twin.driver_settings import Settings
from twinloop_runtime.doctor import snapshot as heard
from twinloop_runtime.doctor.examine import examine
from twinloop_runtime.doctor.links import links
from twinloop_runtime.doctor.report import report
from twinloop_runtime.doctor.snapshot import Endpoint, Message, Snapshot
from twinloop_runtime.ros.listener import own_ends
from twinloop_types.signals import JointSample

from support import write_profile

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


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    """A site that has named its taxels, and measured its camera."""
    camera = "{calibration: {fx_px: 615.1}, optical_pose: {position_m: [1.28, 0.2401, 0.8]}}"
    own = f"touch: {{revisions: {{hardware: uSkin}}}}\ncamera: {camera}"
    return load_profile(write_profile(tmp_path_factory.mktemp("site"), own))


@pytest.fixture
def cell(profile):
    camera, snapshot = profile.camera, Snapshot(ended_s=START_S + 2, ours=own_ends(profile))
    for link in links(profile, "/").values():
        ends = snapshot.publishers if link.role == "listen" else snapshot.subscribers
        durability = "transient_local" if link.topic == RUNNING else "volatile"
        ends[link.topic] = [Endpoint("driver", link.type, "reliable", durability)]
        snapshot.importable_actions.add(link.type)
    scaled = {"joints": profile.arm.names, "speed_scaling_interface_name": "speed_scaling/factor"}
    snapshot.settings = {
        "arm": Settings(scaled),
        "gripper": Settings({"max_effort_interface": ""}, (GENTLE_ROBOTIQ,)),
    }
    snapshot.messages = {
        JOINTS: joints(profile.arm.names) + joints([profile.gripper.joint], rate_hz=50),
        SCALING: stream(100.0, 100),
        RUNNING: [Message(True, START_S)],
        COLOR: stream(heard.ImageFormat("rgb8", 640, 480), 15, camera.frame),
        DEPTH: stream(heard.ImageFormat("16UC1", 640, 480), 15, camera.frame),
        INFO: stream(replace(camera.intrinsics, distortion=(0.0,) * 5), 15, camera.frame),
        WRENCH: stream(heard.Force(finite=True), 500, profile.wrist.frame),
        TAXELS: stream(heard.TaxelGrid(7, 4, 168), 100, profile.touch.frame),
    }
    snapshot.depth_mm = table_depth_mm(camera)
    # UR's own kinematics at 0.1 rad on every joint, from its Denavit-Hartenberg twists.
    links_rad = [(0.1, twist) for twist in np.pi / 2 * np.array([1, 0, 0, 1, -1, 0])]
    snapshot.base_from_tcp = np.linalg.multi_dot(Rotation.from_euler("ZX", links_rad).as_matrix())
    return snapshot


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


def test_a_healthy_cell_has_no_problem(profile, cell):
    assert problems(profile, cell) == []


def test_an_empty_graph_lacks_every_topic(profile):
    empty = Snapshot(importable_actions={link.type for link in links(profile, "/").values()})
    assert [check.key for check in problems(profile, empty)] == list(profile.topics())


def test_parts_that_are_not_declared_are_not_sought(profile, cell):
    absent = {f"maybe_{part}": None for part in ("gripper", "camera", "wrist", "touch")}
    checks = examine(profile.model_copy(update=absent), cell)
    found = {(check.key.split(".")[0], check.status) for check in checks}
    assert found == {("arm", "ok"), ("control", "ok")}


def test_an_absent_topic_is_given_candidates(profile, cell):
    cell.publishers["/left/joint_states"] = cell.publishers.pop(JOINTS)
    cell.publishers["/q"] = cell.publishers["/left/joint_states"]
    text = only(profile, cell, "arm.state_topic")
    assert "--namespace /left." in text
    assert "JointState: /left/joint_states, /q." in text


def test_a_recorder_is_not_a_controller(profile, cell):
    cell.subscribers[COMMANDS] = [replace(cell.subscribers[COMMANDS][0], node="rosbag2_recorder")]
    assert "Nothing takes commands" in only(profile, cell, "arm.command_topic")


def test_a_command_topic_of_another_type_names_the_driver_that_fits(profile, cell):
    cell.subscribers[COMMANDS] = [Endpoint("driver", "std_msgs/msg/Float64MultiArray")]
    assert "arm.driver to forward_position" in only(profile, cell, "arm.command_topic")
    assert problems(changed(profile, "arm", driver="vendor_plug_in"), cell) == []


def test_an_action_is_found_by_name_and_needs_its_package(profile, cell):
    kind = "control_msgs/action/FollowJointTrajectory"
    cell.publishers["/arm/follow/_action/feedback"] = [Endpoint("arm", f"{kind}_FeedbackMessage")]
    profile = changed(profile, "arm", driver="trajectory_action", command_topic="arm/follow")
    assert "has control_msgs" in only(profile, cell, "arm.driver")
    cell.importable_actions.add(kind)
    assert problems(profile, cell) == []
    misnamed = changed(profile, "arm", command_topic="elsewhere")
    assert "/arm/follow." in only(misnamed, cell, "arm.command_topic")


@pytest.mark.parametrize(
    ("side", "topic", "policy", "value"),
    [
        ("publishers", COLOR, "reliability", "best_effort"),
        ("publishers", RUNNING, "durability", "volatile"),
        ("subscribers", COMMANDS, "durability", "transient_local"),
    ],
)
def test_a_qos_clash_names_an_override_that_ends_it(profile, cell, side, topic, policy, value):
    ends = getattr(cell, side)
    ends[topic] = [replace(ends[topic][0], **{policy: value})]
    assert f"qos: {{{topic}: {{{policy}: {value}}}}}" in only(profile, cell, "qos")
    overrides = {topic[1:]: Qos(**{policy: value})}
    assert problems(profile.model_copy(update={"qos": overrides}), cell) == []


def test_a_best_effort_sensor_needs_no_override(profile, cell):
    cell.publishers[WRENCH] = [replace(cell.publishers[WRENCH][0], reliability="best_effort")]
    assert problems(profile, cell) == []


@pytest.mark.parametrize(
    ("kept", "key", "words"),
    [
        (slice(0), "wrist.topic", "no message arrived"),
        (slice(1), "wrist.rate_hz", "Only one"),
        (slice(None, None, 4), "wrist.rate_hz", "125.0 Hz"),
        (slice(400), "wrist.rate_hz", "silent for 1.20 s"),
    ],
)
def test_a_thin_stream(profile, cell, kept, key, words):
    cell.messages[WRENCH] = cell.messages[WRENCH][kept]
    first = problems(profile, cell)[0]
    assert (first.key, first.status) == (key, "error")
    assert words in first.message


@pytest.mark.parametrize("declared_hz", [10, 20])
def test_a_rate_that_is_a_little_off_is_a_warning(profile, cell, declared_hz):
    found = problems(changed(profile, "camera", rate_hz=declared_hz), cell)
    assert {(check.key, check.status) for check in found} == {("camera.rate_hz", "warning")}


def test_a_prefix_on_the_joints_is_shown(profile, cell):
    cell.messages[JOINTS][:1000] = joints([f"ur_{name}" for name in profile.arm.names])
    assert "elbow_joint may be ur_elbow_joint" in only(profile, cell, "arm.joints")


def test_split_joints_are_merged_and_the_slowest_sets_the_rate(profile, cell):
    names = profile.arm.names
    cell.messages[JOINTS][:1000] = joints(names[:3]) + joints(names[3:], rate_hz=30)
    assert "30.0 Hz" in only(profile, cell, "arm.state_rate_hz")
    assert any("split over" in check.message for check in examine(profile, cell))


@pytest.mark.parametrize(
    ("position", "words"), [(45.0, "degrees"), (1.5, "gripper.opening"), (np.nan, "no finite")]
)
def test_an_impossible_position(profile, cell, position, words):
    cell.messages[JOINTS][1000:] = joints([profile.gripper.joint], position, rate_hz=50)
    assert words in only(profile, cell, "gripper.joint")


def test_a_gripper_is_sought_on_its_own_topic(profile, cell):
    cell.publishers["/hand"] = cell.publishers[JOINTS]
    cell.messages["/hand"] = cell.messages[JOINTS][1000:]
    del cell.messages[JOINTS][1000:]
    assert "gripper.state_topic" in only(profile, cell, "gripper.joint")
    assert problems(changed(profile, "gripper", state_topic="hand"), cell) == []


@pytest.mark.parametrize("marks", [{"sender": ["a", "b"]}, {"sequence": [9000, 1]}])
def test_two_publishers_of_a_joint_differ_from_a_restart(profile, cell, marks):
    ((field, values),) = marks.items()
    arm = cell.messages[JOINTS][:1000]

    def mark(sender_of):
        cell.messages[JOINTS][:1000] = [
            replace(message, **{field: values[sender_of(n)] + (n if field == "sequence" else "")})
            for n, message in enumerate(arm)
        ]

    mark(lambda n: n % 2)
    assert "More than one publisher" in only(profile, cell, "arm.joints")
    mark(lambda n: n // 500)
    assert problems(profile, cell) == []


@pytest.mark.parametrize(
    ("topic", "fields", "key", "words"),
    [
        (SCALING, {"content": 0.0}, "arm.speed_scaling_topic", "stopped"),
        (SCALING, {"content": 1.0}, "arm.speed_scaling_topic", "fraction"),
        (SCALING, {"content": float("nan")}, "arm.speed_scaling_topic", "outside"),
        (RUNNING, {"content": False}, "arm.program_running_topic", "not running"),
        (COLOR, {"content": heard.ImageFormat("yuyv", 640, 480)}, "camera.color_topic", "rgb8"),
        (DEPTH, {"content": heard.ImageFormat("16UC1", 848, 480)}, "camera.calibration", "aligned"),
        (DEPTH, {"frame": "camera_depth_optical_frame"}, "camera.frame", "aligned"),
        (WRENCH, {"frame": "base"}, "wrist.frame", "'base'"),
        (WRENCH, {"content": heard.Force(finite=False)}, "wrist.topic", "not finite"),
        (TAXELS, {"content": heard.TaxelGrid(7, 4, 168, False)}, "touch.topic", "not finite"),
        (TAXELS, {"content": heard.TaxelGrid(4, 7, 168)}, "touch.rows", "4 rows"),
        (TAXELS, {"content": heard.TaxelGrid(7, 4, 84)}, "touch.rows", "send 168"),
    ],
)
def test_wrong_content(profile, cell, topic, fields, key, words):
    rewrite(cell, topic, **fields)
    assert words in only(profile, cell, key)


def test_frozen_stamps(profile, cell):
    rewrite(cell, JOINTS, stamp_s=START_S)
    found = problems(profile, cell)
    assert [check.key for check in found] == ["arm.state_rate_hz", "gripper.state_rate_hz"]
    assert "same stamp" in found[0].message


def test_camera_info_gives_the_values_to_copy(profile, cell):
    lens = replace(profile.camera.intrinsics, fx_px=608.25, distortion=(0.1, -0.02))
    rewrite(cell, INFO, content=lens)
    assert "fx_px: 608.25, distortion: [0.1, -0.02]." in only(profile, cell, "camera.calibration")


@pytest.mark.parametrize(
    ("delay_s", "machine_ahead_s", "stamps_ahead_s", "status", "words"),
    [
        (0.2, 0, 0, "error", "at least 201 ms"),
        (0.2, 30, 0, "error", "at least 201 ms"),
        (0.0, 30, 0, "warning", "29.999 s ahead"),
        (0.0, -30, 0, "warning", "30.001 s behind, or the network"),
        (0.0, 0, 100 - START_S, "warning", "from another one"),
    ],
)
def test_latency_is_told_from_a_clock_offset(
    profile, cell, delay_s, machine_ahead_s, stamps_ahead_s, status, words
):
    cell.messages[COLOR] = [
        replace(
            message,
            sent_s=message.sent_s + machine_ahead_s,
            stamp_s=message.stamp_s + machine_ahead_s + stamps_ahead_s - delay_s,
        )
        for message in cell.messages[COLOR]
    ]
    assert words in only(profile, cell, "camera.max_latency_s", status)


def test_a_body_frame_is_found_by_name(profile, cell):
    for topic in (COLOR, DEPTH, INFO):
        rewrite(cell, topic, frame="camera_link")
    profile = changed(profile, "camera", frame="camera_link")
    assert "body frame" in only(profile, cell, "camera.frame", "warning")


@pytest.mark.parametrize(
    ("optical_from_given", "words"),
    [([[0, -1, 0], [0, 0, -1], [1, 0, 0]], "body frame"), (np.diag([1, -1, -1]), "MuJoCo")],
)
def test_a_body_frame_is_found_by_geometry_and_corrected(profile, cell, optical_from_given, words):
    true = profile.camera.optical_pose
    rpy_rad = Rotation.from_matrix(true.pose.rotation @ optical_from_given).as_euler("xyz")
    given = Placement(position_m=true.position_m, rpy_rad=rpy_rad.tolist())
    text = only(changed(profile, "camera", optical_pose=given), cell, "camera.optical_pose")
    assert words in text
    offered_rad = json.loads(re.search(r"rpy_rad: (\[.*?\])", text)[1])
    assert offered_rad == pytest.approx(true.rpy_rad, abs=1e-3)


def test_depth_must_put_the_table_at_its_height(profile, cell):
    cell.depth_mm[200:280] -= 300  # An arm in the way is no fault.
    assert problems(profile, cell) == []
    lower = changed(profile, "cell", table_height_m=-0.03)
    assert re.search(r"height of -?0\.000 m", only(lower, cell, "camera.optical_pose"))
    cell.depth_mm[:] = 0
    assert "no depth" in only(profile, cell, "camera.optical_pose")


@pytest.mark.parametrize("scale", [4, 0.1])
def test_depth_in_another_unit_is_named_as_that(profile, cell, scale):
    cell.depth_mm = np.rint(cell.depth_mm * scale).astype(np.uint16)
    assert f"divided by {scale}. Check its scale" in only(profile, cell, "camera.optical_pose")


def test_a_fault_that_is_not_in_the_last_message_is_found(profile, cell):
    cell.messages[WRENCH][5] = replace(cell.messages[WRENCH][5], content=heard.Force(finite=False))
    assert "1 of 1000" in only(profile, cell, "wrist.topic")


def test_latency_is_a_bound_and_not_a_median(profile, cell):
    cell.messages[DEPTH][::3] = [
        replace(message, stamp_s=message.stamp_s - 0.3) for message in cell.messages[DEPTH][::3]
    ]
    assert "at least 301 ms" in only(profile, cell, "camera.max_latency_s")


def test_two_cameras_under_one_name(profile, cell):
    cell.messages[DEPTH][::2] = [replace(each, sender="b") for each in cell.messages[DEPTH][::2]]
    assert "More than one publisher" in only(profile, cell, "camera.depth_topic")


def test_colour_may_be_faster_than_depth(profile, cell):
    cell.messages[COLOR] = stream(heard.ImageFormat("bgra8", 640, 480), 30, profile.camera.frame)
    assert problems(profile, cell) == []


@pytest.mark.parametrize(("good", "status"), [(0, "error"), (9, "warning")])
def test_frames_that_perception_would_skip(profile, cell, good, status):
    cell.frame_problems, cell.good_frames = ["depth: it is damaged; send it again"], good
    assert "(depth: it is damaged). Send it again." in only(profile, cell, "camera", status)


@pytest.mark.parametrize(
    ("kind", "words"),
    [("CompressedImage", "depth_transport to compressedDepth"), ("PointCloud2", "cloud_topic")],
)
def test_depth_in_another_form_names_the_key(profile, cell, kind, words):
    cell.publishers[DEPTH] = [Endpoint("driver", f"sensor_msgs/msg/{kind}")]
    assert words in only(profile, cell, "camera.depth_topic")


def test_a_mask_may_be_slow_but_not_later_than_declared(profile, cell):
    profile = changed(profile, "camera", mask_topic="mask")
    assert "Start your segmentation" in only(profile, cell, "camera.mask_topic")
    cell.publishers["/mask"] = cell.publishers[COLOR]
    masks = stream(heard.ImageFormat("mono8", 640, 480), 2)
    cell.messages["/mask"] = [replace(each, stamp_s=each.stamp_s - 0.4) for each in masks]
    assert problems(profile, cell) == []
    only(changed(profile, "camera", mask_latency_s=0.1), cell, "camera.mask_latency_s")


def test_the_report_leads_with_the_worst_and_counts_the_rest(profile, cell):
    rewrite(cell, DEPTH, frame="")
    rewrite(cell, TAXELS, frame="palm")
    checks = examine(profile, cell)
    lines = report(checks).splitlines()
    assert [line.split()[0] for line in lines[:-1]] == ["error", "Fix:", "warning", "Fix:"]
    assert lines[-1].startswith(f"errors: 1, warnings: 1, ok: {len(checks) - 2} ")


def test_a_wrist_that_is_loaded_or_blank(profile, cell):
    rewrite(cell, WRENCH, content=heard.Force(True, (0.0, 36.0, 48.0)))
    assert "reads 60.0 N" in only(profile, cell, "wrist.max_offset_n")
    rewrite(cell, WRENCH, content=heard.Force(True, blank=True))
    assert "exactly 0" in only(profile, cell, "wrist.topic")


def test_a_tools_weight_that_is_removed_twice_or_not_at_all(profile, cell):
    twice = changed(profile, "wrist", tool_mass_kg=0.931)
    assert "tool_mass_kg to 0." in only(twice, cell, "wrist.tool_mass_kg")
    weight_n = cell.base_from_tcp.T @ [0, 0, -9.81 * 0.931]
    rewrite(cell, WRENCH, content=heard.Force(True, tuple(weight_n)))
    assert "tool_mass_kg to 0.931" in only(profile, cell, "wrist.tool_mass_kg")
    assert problems(twice, cell) == []


def test_a_urs_wrench_turns_with_its_pendants_tcp(profile, cell):
    cell.base_from_tcp = cell.base_from_tcp @ Rotation.from_euler("x", 0.5).as_matrix()
    assert "[0.5, 0.0, 0.0]" in only(profile, cell, "wrist.rpy_rad")
    assert problems(changed(profile, "wrist", rpy_rad=(0.5, 0, 0)), cell) == []
    cell.base_from_tcp = None
    assert "not verified" in only(profile, cell, "wrist.rpy_rad", "warning")


def test_a_frankas_wrench_has_the_other_sign(profile, cell):
    topic = "franka_robot_state_broadcaster/external_wrench_in_stiffness_frame"
    for found in (cell.publishers, cell.messages):
        found[f"/{topic}"] = found.pop(WRENCH)
    assert "-1" in only(changed(profile, "wrist", topic=topic), cell, "wrist.sign")
    assert problems(changed(profile, "wrist", topic=topic, sign=-1), cell) == []
