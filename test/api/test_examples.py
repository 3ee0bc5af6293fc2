"""Each folder of examples/, as its README runs it."""

import math
import os
import shutil
import subprocess
import sys

import numpy as np

from twinloop_io.packages import ROOT
from twinloop_types.geometry import Pose

from support import edited, twinloop, write_profile

EXAMPLES = ROOT / "examples"
ARM_AND_GRIPPER = "camera: null\ntouch: null\ncell: {eyelet: null}"


def test_the_waypoint_job_needs_no_camera_and_a_version_that_stops_short_is_a_regression(
    command, tmp_path
):
    text = (EXAMPLES / "waypoints/pack.yaml").read_text()
    last = "move_to, with: {position_m: [0.45, 0.15, 0.2"
    (tmp_path / "pack.yaml").write_text(edited(text, last, f"{last}1"))
    words = (
        "--seeds=1000:1001",
        "--max-lost=0",
        "--profile",
        write_profile(tmp_path, ARM_AND_GRIPPER),
    )
    status, found = command("compare", EXAMPLES / "waypoints", tmp_path, *words, "--plant=ideal")
    assert (status, found["lost"], found["new"][0]["fault"]) == (1, [1000], "not_verified")
    (tmp_path / "pack.yaml").write_text(edited(text, "within_m: 0.002", "within_m: 0.02"))
    assert "differ in success" in command("compare", EXAMPLES / "waypoints", tmp_path)[1]["error"]


def test_the_bracket_ends_in_its_nest(command, tmp_path):
    words = "--seeds=1000:1001", "--profile", write_profile(tmp_path, "cell: {eyelet: null}")
    (trial,) = command("trials", EXAMPLES / "load_bracket", *words, "--plant=ideal")[1]["trials"]
    bracket, nest = (trial["truth"]["entities"][name] for name in ("bracket", "nest"))
    seat_m = Pose.from_quat(nest["position_m"], nest["quat_xyzw"]).apply(np.array([0, 0, 0.004]))
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True)
    assert (
        math.dist(bracket["position_m"], seat_m)
        < 0.005
        < math.dist(bracket["start_position_m"], seat_m)
    )


def test_the_python_task_is_installed_apart_and_judges_the_order(command, tmp_path, monkeypatch):
    copy, site = (
        shutil.copytree(EXAMPLES / "inspection_round", tmp_path / "copy"),
        tmp_path / "site",
    )
    assert "install the package" in command("trials", copy / "pack")[1]["error"]
    offline = "--no-deps", "--no-build-isolation", "--no-index", "--quiet"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", site, copy], check=True
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), str(ROOT)]))
    (wrong := tmp_path / "wrong").mkdir()
    text = (copy / "pack/pack.yaml").read_text()
    (wrong / "pack.yaml").write_text(edited(text, "[post_a, post_b,", "[post_b, post_a,"))
    words = "--seeds=1000:1001", "--profile", write_profile(tmp_path, ARM_AND_GRIPPER)
    status, found, _ = twinloop("compare", copy / "pack", wrong, *words, "--plant=ideal")
    assert (status, found["old_successes"], found["new_false_successes"]) == (1, 1, [1000])
