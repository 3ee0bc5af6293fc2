"""`doctor` on the camera."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hardware_profiles.loading import load_profile
from hardware_profiles.schema.values import Placement
from twinloop_runtime.doctor import snapshot as heard
from twinloop_runtime.doctor.examine import examine
from twinloop_runtime.doctor.snapshot import Endpoint, Frames, Message
from twinloop_runtime.ros.listener import own_ends
from twinloop_types.signals import JointSample

from doctor.snapshots import (
    COLOR,
    DEPTH,
    INFO,
    JOINTS,
    START_S,
    WRENCH,
    changed,
    only,
    problems,
    rewrite,
    stream,
)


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
    cell.frames["main"].depth_mm[200:280] -= 300  # An arm in the way is no fault.
    assert problems(profile, cell) == []
    lower = changed(profile, "cell", table_height_m=-0.03)
    assert re.search(r"height of -?0\.000 m", only(lower, cell, "camera.optical_pose"))
    cell.frames["main"].depth_mm[:] = 0
    assert "no depth" in only(profile, cell, "camera.optical_pose")


@pytest.mark.parametrize("scale", [4, 0.1])
def test_depth_in_another_unit_is_named_as_that(profile, cell, scale):
    cell.frames["main"].depth_mm = np.rint(cell.frames["main"].depth_mm * scale).astype(np.uint16)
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
    frames = cell.frames["main"]
    frames.problems, frames.good = ["depth: it is damaged; send it again"], good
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


def test_a_wrist_camera_is_checked_from_where_the_joints_put_it(cell, tmp_path):
    def on_wrist(rpy_rad, joints_rad):
        pose = f"{{position_m: [0, 0.07, 0.07], rpy_rad: {rpy_rad}}}"
        (path := tmp_path / "site.yaml").write_text(
            f"format: 1\nextends: ur5e_2f85_wrist\ncameras: {{wrist: {{optical_pose: {pose}}}}}"
        )
        site = load_profile(path)
        samples = [JointSample(site.arm.names, each, np.empty(0)) for each in joints_rad]
        cell.messages[JOINTS] = [Message(each, START_S) for each in samples]
        cell.ours = own_ends(site)
        return [e for e in examine(site, cell) if e.key == "cameras.wrist.optical_pose"]

    # At home the flange points down from 0.391 m, so a camera along it sees a level table.
    home_rad = load_profile("ur5e_2f85").arm.per_joint("home_rad")
    cell.frames["wrist"] = Frames(np.full((480, 640), 391 - 70, np.uint16))
    assert [each.status for each in on_wrist([0, 0, 0], [home_rad])] == ["ok"]
    (tilted,) = on_wrist([0.3, 0, 0], [home_rad])
    assert tilted.status == "error"
    (moving,) = on_wrist([0, 0, 0], [home_rad, home_rad + 0.1])
    assert (moving.status, "not at rest" in moving.message) == ("warning", True)
