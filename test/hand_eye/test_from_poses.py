"""Calibration from two streams of poses, and from easy_handeye2's results."""

import os
import subprocess

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hardware_profiles.loading import load_profile
from perception_bridge.objects.poses import apart
from twinloop_io.pose_streams import read_pose_stream
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose

from support import COMMAND, SEED

CAMERA = Pose.from_rpy((0.03, -0.06, 0.1), (0.3, -0.2, 1.5))
TARGET = Pose.from_rpy((0.5, 0.1, -0.3), (0.1, 0.0, 0.7))
EPOCH_S = 1.7e9
WRIST = ["--profile", "ur5e_2f85_wrist", "--camera", "wrist"]


def hand_at(time_s, turns=(0.4, 0.4, 0.6)):
    waves = np.sin(time_s * np.array([0.9, 1.3, 1.7, 1.1, 1.9, 0.7]) + np.arange(6))
    turn = Rotation.from_rotvec(waves[3:] * turns).as_matrix()
    return Pose([0.5, 0, 0.4] + 0.15 * waves[:3], turn @ np.diag([1.0, -1, -1]))


def streams(folder, delay_s=0.043, on_link=True, hand=hand_at, taken_s=None, spoil=lambda t, p: p):
    """With rounded stamps for the hand, and for the camera noise, a gap and wrong poses."""
    random = np.random.default_rng(SEED)
    taken_s = np.r_[1:6:0.1, 8:15:0.1] if taken_s is None else taken_s
    hands = [[round(t, 2), *hand(t).position_m, *hand(t).quat_xyzw] for t in np.r_[0:16:0.021]]
    cameras = []
    for index, time_s in enumerate(taken_s):
        link = hand(time_s) if on_link else hand(time_s).inverse()
        noise = random.normal(size=(2, 3)) * [[0.0005], [0.001]] * (200 if index % 17 == 5 else 1)
        pose = spoil(time_s, TARGET.inverse() @ link @ CAMERA @ Pose.from_rpy(*noise))
        cameras.append([time_s + delay_s, *pose.position_m, *pose.quat_xyzw])
    for name, rows in (("hand", hands), ("camera", cameras)):
        np.savetxt(folder / f"{name}.csv", rows + EPOCH_S * np.eye(8)[0], "%.6f", ", ")
    return "calibrate", "hand-eye", folder / "hand.csv", folder / "camera.csv"


@pytest.mark.parametrize(("delay_s", "on_link"), [(0.043, True), (-125.3, True), (0.31, False)])
def test_the_pose_and_the_delay_are_found(command, tmp_path, delay_s, on_link):
    status, found = command(*streams(tmp_path, delay_s, on_link), *["--fixed"] * (not on_link))
    gaps = apart(Pose.from_quat(found["position_m"], found["quat_xyzw"]), CAMERA)
    assert (status, found["file"]) == (0, None)
    assert np.less(gaps, (0.002, 0.002)).all()
    assert np.less(gaps, (3 * found["sigma_m"], 3 * found["sigma_rad"])).all()
    assert found["delay_s"] == pytest.approx(delay_s, abs=0.001)
    assert found["poses_dropped"] >= 7


def test_a_profile_gets_the_pose_in_its_own_links_frame(command, tmp_path):
    words = *streams(tmp_path), *WRIST, "--out", tmp_path / "new.yaml"
    assert "--robot-frame" in command(*words)[1]["error"]
    assert command(*words, "--robot-frame", "tcp")[0] == 0
    camera = load_profile(tmp_path / "new.yaml").cameras["wrist"]
    expected = CAMERA.shifted(np.array([0, 0, 0.011 + 0.16284]))  # From tool0, by the model.
    assert max(apart(camera.optical_pose.pose, expected)) < 0.002
    assert camera.delay_s == pytest.approx(0.043, abs=0.001)
    assert 0 < camera.pose_sigma_m < 0.002


def stop_and_go(time_s):
    """At rest for the first 0.6 of each second."""
    return hand_at(time_s // 1 + max(time_s % 1 - 0.6, 0) / 0.4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hand": lambda t: hand_at(t, (0, 0, 1))}, "one axis only"),
        ({"taken_s": np.r_[1:7]}, "too few samples"),
        ({"hand": stop_and_go, "taken_s": np.r_[0.3:15]}, "too little motion for the delay"),
        ({"on_link": False}, "they fit a camera that is fixed"),
        ({"spoil": lambda _, p: Pose(p.position_m * 1e3, p.rotation)}, "wrong scale"),
        ({"spoil": lambda _, p: Pose.from_quat(p.position_m, p.quat_wxyz)}, "poor fit"),
    ],
)
def test_streams_that_cannot_give_it_are_refused(command, tmp_path, options, cause):
    status, refusal = command(*streams(tmp_path, **options))
    assert (status, cause in refusal["error"]) == (2, True), refusal


def test_a_camera_that_slipped_halfway_writes_nothing(command, tmp_path):
    slip = Pose.from_rpy((0, 0, 0), (0, 0, 0.04))
    words = streams(tmp_path, spoil=lambda time_s, pose: pose @ slip if time_s > 9 else pose)
    status, found = command(*words, *WRIST, "--robot-frame=tool0", "--out", tmp_path / "new.yaml")
    assert (status, found["fault"], (tmp_path / "new.yaml").exists()) == (1, "not_verified", False)
    assert found["halves_apart_rad"] == pytest.approx(0.04, abs=0.005)


@pytest.mark.parametrize(
    "text",
    [
        "1.5, 0.25, 0, 0, 0, 0, 0.6, 0.8\n2, 0, 0, 0, 0, 0, 0, 1",
        "\ufeffMonday;;\r\n2;0;0;0;0;0;0;1;\r\n\r\n1,5;0,25;0;0;0;0;0,6;0,8\r\n",
        "# timestamp tx ty tz qx qy qz qw\n1.5 0.25 0 0 0 0 0.6 0.8\n2 0 0 0 0 0 0 1\n",
        "t [s],q_w,q_x,q_y,q_z,x [m],y [m],z [m]\n1.5,0.8,0,0,0.6,0.25,0,0\n2,1,0,0,0,0,0,0\n",
    ],
)
def test_a_stream_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "s.csv").write_text(text)
    rows = read_pose_stream(tmp_path / "s.csv").tolist()
    assert rows == [[1.5, 0.25, 0, 0, 0, 0, 0.6, 0.8], [2, 0, 0, 0, 0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no row of 8 numbers"),
        ("1,0,0,0,0,0,0,1\n2,0,0,0,0,0", "s.csv:2: it has 6 values"),
        ("1,0,0,0,0,0,0,1\n2,0,0,0,0,0,0,2", "s.csv:2: the quaternion"),
        ("1,0,0,0,0,0,0,1\n2,0,x,0,0,0,0,1", "s.csv:2: y is 'x'"),
        ("1e18,0,0,0,0,0,0,1\n1.00000001e18,0,0,0,0,0,0,1", "in seconds"),
        ("t,x [mm],y,z,qx,qy,qz,qw\n1,0,0,0,0,0,0,1", "s.csv:1: these headings"),
    ],
)
def test_a_bad_stream_is_refused_with_its_place(tmp_path, text, cause):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_pose_stream(tmp_path / "s.csv")


CALIB = """parameters:
  name: ours
  calibration_type: eye_in_hand
  robot_base_frame: /base_link
  robot_effector_frame: tool0
  tracking_base_frame: wrist_color_optical_frame
  tracking_marker_frame: marker
  freehand_robot_movement: true
transform:
  translation: {x: 0.01, y: 0.07, z: 0.05}
  rotation: {x: 0.0, y: 0.0, z: 1.0, w: 0.0}
"""
FIXED = {"eye_in_hand": "eye_on_base", "wrist_color": "camera_color"}


def imported(command, folder, edits, *words, site=""):
    text = CALIB
    for old, new in edits.items():
        text = text.replace(old, new)
    (folder / "ours.calib").write_text(text)
    (folder / "site.yaml").write_text(f"format: 1\nextends: ur5e_2f85_wrist\n{site}")
    files = folder / "ours.calib", "--profile", folder / "site.yaml", "--out", folder / "new.yaml"
    return command("calibrate", "hand-eye", *files, *words)


@pytest.mark.parametrize(
    ("edits", "words", "site", "position_m"),
    [
        ({}, ["wrist"], "", [0.01, 0.07, 0.05]),
        ({}, ["wrist"], "cell: {tool: {extension_m: 0.002}}", [0.01, 0.07, 0.048]),
        ({"tool0": "flange"}, ["wrist", "--robot-frame=gripper"], "", [0.01, 0.07, 0.061]),
        (
            {"color_optical_frame": "link"},
            ["wrist", "--optical-pose=0,.015,0,0,0,0,1"],
            "",
            [0.01, 0.055, 0.05],
        ),
        (
            FIXED,
            ["main"],
            "cell: {frame: a, base_pose: {position_m: [1, 0, 0]}}",
            [1.01, 0.07, 0.05],
        ),
        (FIXED | {"/base_link": "base"}, ["main"], "", [-0.01, -0.07, 0.05]),
    ],
)
def test_easy_handeyes_frames_are_converted(command, tmp_path, edits, words, site, position_m):
    assert imported(command, tmp_path, edits, "--camera", *words, site=site)[0] == 0
    camera = load_profile(tmp_path / "new.yaml").cameras[words[0]]
    assert camera.optical_pose.position_m == pytest.approx(position_m, abs=1e-6)
    assert camera.optical_pose.pose.rotation[0, 0] == pytest.approx(np.sign(-position_m[1]))


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"color_optical_frame": "link"}, "tf2_echo wrist_link wrist_color_optical_frame"),
        ({"tool0": "ee_link"}, "ours.calib:5: robot_effector_frame is 'ee_link'"),
        ({"tool0": "forearm"}, "rigid with the camera's link"),
        (FIXED, "is carried by tool0"),
        ({"z: 1.0": "z: 2.0"}, "unit length"),
        ({"y: 0.07": "y: 70"}, "Give metres"),
        ({"transform:": "other:"}, "transform is missing"),
    ],
)
def test_what_would_be_a_guess_is_refused(command, tmp_path, edits, cause):
    status, refusal = imported(command, tmp_path, edits, "--camera", "wrist")
    assert (status, cause in refusal["error"]) == (2, True), refusal
    assert not (tmp_path / "new.yaml").exists()


def test_an_ascii_terminal_gets_the_answer_too(tmp_path):
    (tmp_path / "ours.calib").write_text(CALIB)
    words = ["ours.calib", *WRIST, "--out=new.yaml"]
    said = subprocess.check_output(
        [*COMMAND, "calibrate", "hand-eye", *words],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert said.endswith(b"Wrote new.yaml.\n")
