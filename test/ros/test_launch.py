"""Upstream's tools. They are not on PyPI, so these tests need a sourced ROS workspace."""

import importlib.util
import re
import shutil
import signal

import pytest
from twinloop.msg import TwinState

from browser import browser_page
from campaigns import brief_pack
from ros_support import twinloop

pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("launch_ros") and shutil.which("ros2")),
    reason="launch_ros and ros2cli are not installed; they come with ROS 2, not from PyPI",
)
LAUNCH = ("ros2", "launch", "twinloop", "cell.launch.py")


@pytest.mark.task("thread_rope")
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


def test_the_launch_file_serves_the_console(probe, background):
    cell = background(*LAUNCH, "clock:=lockstep", "console:=true")
    probe.until(lambda: "Console: http" in cell.output, "the console's link")
    with browser_page() as page:
        page.goto(re.search(r"http://\S+", cell.output)[0])
        page.wait_for_selector("#mode.ready")
    cell.ctrl_c()
    assert (cell.wait(30), cell.family()) == (0, {})


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_launch(probe, background, number):
    cell = background(*LAUNCH, "clock:=lockstep", "console:=true")
    probe.twin()
    cell.send_signal(number)
    probe.until(lambda: not cell.family(), "every process to end", 30)


def test_a_mistyped_robot_lists_the_choices(background):
    cell = background(*LAUNCH, "robot:=smi")
    assert cell.wait(60) != 0
    assert "external" in cell.output + cell.log


def test_the_qualify_launch_file_runs_a_campaign_and_ends(background, tmp_path):
    chosen = (f"skill:={brief_pack(tmp_path / 'brief')}", "seeds:=1000:1001", "name:=launched")
    cell = background(*LAUNCH[:-1], "qualify.launch.py", "clock:=lockstep", *chosen)
    cell.wait(300)
    assert not cell.family()
    found = twinloop("qualify", "status", "launched")[1]
    assert (found["host"], found["trials"][0]["fault"]) == ("cell", "timed_out")
