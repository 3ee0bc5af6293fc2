"""Skills as goals: feedback, reasons, cancel and stop, on one cell with every sensor."""

import json

import pytest
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from twinloop.action import ExecuteSkill

from ros_support import panned, twinloop
from support import COMMAND

SHARED_PROFILE = "control: {commissioning_speed: 1}"


@pytest.fixture
def cell(shared_cell, probe):
    """At home, where the camera sees the whole rope."""
    shared_cell.states = probe.twin()
    assert twinloop("move", panned(0))[0] == 0
    return shared_cell


def test_the_action_gives_feedback_reasons_and_cancel(probe, cell):
    client, steps = ActionClient(probe, ExecuteSkill, "/twinloop/execute_skill"), []
    probe.until(client.server_is_ready, "the executor")

    def send(skill):
        sent = client.send_goal_async(
            ExecuteSkill.Goal(skill=skill), lambda news: steps.append(news.feedback.progress.step)
        )
        return probe.result(sent, "an answer to the goal")

    def ending(goal):
        end = probe.result(goal.get_result_async(), "the result")
        return end.status, end.result.outcome, end.result.fault.code

    assert ending(send("knot")) == (GoalStatus.STATUS_ABORTED, "rejected", "bad_goal")
    goal = send("thread_rope")
    probe.until(lambda: "grasp" in steps and cell.states[-1].lag_rad > 0.005, "the arm to move")
    assert ending(send("thread_rope")) == (GoalStatus.STATUS_ABORTED, "rejected", "busy")
    goal.cancel_goal_async()
    assert ending(goal) == (GoalStatus.STATUS_CANCELED, "cancelled", "")
    assert twinloop("status")[1]["mode"] == "ready"


def test_stop_latches_until_resume_and_ctrl_c_cancels_a_run(probe, cell, background):
    run = background(*COMMAND, "run", "thread_rope", "--json")
    probe.until(lambda: "grasp" in run.log, "the first grasp")
    assert twinloop("stop")[1]["mode"] == "held"
    assert (run.wait(30), json.loads(run.output)["fault"]) == (1, "stopped")
    assert twinloop("run", "thread_rope")[1]["outcome"] == "rejected"
    assert twinloop("resume")[:2] == (0, {"resumed": True, "message": None})
    run = background(*COMMAND, "run", "thread_rope", "--json")
    probe.until(lambda: "look" in run.log, "the second run")
    run.ctrl_c()
    assert (run.wait(30), json.loads(run.output)["outcome"]) == (1, "cancelled")
