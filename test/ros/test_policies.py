"""Policies over real rclpy: on a cell, in a comparison, and as an exported node."""

import json
import signal
import sys

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from learned import (
    BLIND,
    GOAL_RAD,
    HOME_RAD,
    reaching_onnx,
    serving,
    towards,
    write_onnx_pack,
    write_policy_pack,
)
from ros_support import node_command, twinloop
from support import COMMAND, write_profile

PATIENT = "control: {state_timeout_s: 2, stall_timeout_s: 3}"
ALONE = """
import runpy, sys
for name in ("mujoco", "mink", "twinloop"):
    sys.modules[name] = None
sys.meta_path[:] = [each for each in sys.meta_path if "editable" not in repr(each).lower()]
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_a_served_policy_sees_the_camera_and_a_comparison_runs_on_the_cell(
    probe, background, tmp_path
):
    seen = "{name: joints, unit: rad}, {name: image, camera: main, size_px: [32, 24]}"
    arguments = "for_s: 1.2, look_around: false"
    pack = write_policy_pack(tmp_path / "served", observation=seen, arguments=arguments)
    lazy = write_onnx_pack(
        tmp_path / "lazy",
        reaching_onnx(HOME_RAD),
        arguments="for_s: 0.1, look_around: false",
        name="lazy",
    )
    with serving(towards()) as server:
        profile = write_profile(tmp_path, "touch: null\ncell: {eyelet: null}")
        background(*COMMAND, "up", "--profile", profile, "--clock=lockstep", server.flag)
        states = probe.twin()
        status, result, _ = twinloop("run", pack)
        assert status == 0, result
        assert result["policy_runs"][0]["chunks"] == pytest.approx(len(server.seen), abs=1)
        assert server.seen[0]["image"].std() > 10
        probe.until(lambda: np.allclose(states[-1].measured_rad, GOAL_RAD, atol=0.01), "the goal")
        _, found, said = twinloop(
            "qualify", "compare", pack, lazy, "--name=both", "--trials=1", "--cell"
        )
    assert [each["successes"] for each in found["compared"]] == [1, 0], found
    assert not {"both.1", "both.2", "success", "failure"} & {*said.replace(":", " ").split()}


def test_an_exported_node_needs_no_simulator_and_moves_only_when_asked(probe, background, tmp_path):
    profile, out = write_profile(tmp_path, f"{BLIND}\n{PATIENT}"), tmp_path / "out"
    pack = write_onnx_pack(tmp_path / "pack", arguments="for_s: 600")
    assert twinloop("policy", "export", pack, "--out", out, "--profile", profile)[0] == 0
    background(*node_command("plant", profile=profile, use_sim_time=True))
    words = "--ros-args", "-p", "robot:=plant", "-p", "use_sim_time:=true"
    node = background(sys.executable, "-I", "-c", ALONE, out / "node.py", *words)
    ends = probe.collect(String, "/twinloop/run_result")

    def joints_rad():
        while len((state := probe.once(JointState, "/joint_states")).name) < 6:
            pass
        return np.array(state.position[:6])

    probe.call(Trigger, "/twinloop/stop")
    assert joints_rad() == pytest.approx(HOME_RAD, abs=1e-3)

    def arrived():
        probe.call(Trigger, "/twinloop/run")  # It is rejected until the plant has been heard.
        return np.allclose(joints_rad(), GOAL_RAD, atol=2e-3)

    probe.until(arrived, "the goal")
    node.send_signal(signal.SIGTERM)
    assert node.wait(30) == 0
    assert "stopped" in node.log
    assert {json.loads(each.data)["outcome"] for each in ends} <= {"rejected", "failed"}
