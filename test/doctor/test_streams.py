"""`doctor` on joint states, rates and stamps."""

from dataclasses import replace

import numpy as np
import pytest

from twinloop_runtime.doctor import snapshot as heard
from twinloop_runtime.doctor.examine import examine

from doctor.snapshots import (
    COLOR,
    DEPTH,
    JOINTS,
    RUNNING,
    SCALING,
    START_S,
    TAXELS,
    WRENCH,
    changed,
    joints,
    only,
    problems,
    rewrite,
)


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
