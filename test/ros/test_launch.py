"""Upstream's tools. They are not on PyPI, so these tests need a sourced ROS workspace."""

import importlib.util
import shutil

import pytest
from twinloop.msg import TwinState

pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("launch_ros") and shutil.which("ros2")),
    reason="launch_ros and ros2cli are not installed; they come with ROS 2, not from PyPI",
)
LAUNCH = ("ros2", "launch", "twinloop", "cell.launch.py")


def test_ros2_launch_starts_the_cell_and_ros2_action_threads_the_rope(probe, background):
    cell = background(*LAUNCH, "clock:=lockstep", "seed:=1001", "fault:=slip")
    states = probe.collect(TwinState, "/twinloop/twin_state", 1)
    probe.until(lambda: states and states[-1].mode == "ready", "the twin")
    action = ("/twinloop/execute_skill", "twinloop/action/ExecuteSkill")
    goal = background("ros2", "action", "send_goal", *action, "{skill: thread_rope}")
    assert goal.wait(300) == 0
    assert "grasp_slipped" in goal.output
    assert "SUCCEEDED" in goal.output
    cell.ctrl_c()
    assert cell.wait(30) == 0
    assert cell.output.count("finished cleanly") == 5
    assert not cell.family()


def test_a_mistyped_robot_lists_the_choices(background):
    cell = background(*LAUNCH, "robot:=smi")
    assert cell.wait(60) != 0
    assert "external" in cell.output + cell.log
