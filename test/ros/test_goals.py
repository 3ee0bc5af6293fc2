"""Skills as goals: feedback, reasons, cancel and stop, on one cell."""

import importlib
import json

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient
from trajectory_msgs.msg import JointTrajectoryPoint
from twinloop.action import ExecuteSkill

from ros_support import HOME_RAD, NEEDS_CONTROL_MSGS, panned, twinloop
from support import COMMAND, write_job

SHARED_PROFILE = "camera: null\ncontrol: {commissioning_speed: 1}"
STEPS = """
  - {step: move_to, with: {position_m: [0.5, -0.2, 0.2], speed: 0.5}}
  - {step: wait, with: {for_s: 3000}}"""


@pytest.fixture
def job(tmp_path):
    return write_job(tmp_path / "job", STEPS, timeout_s=3600)


@pytest.fixture
def cell(shared_cell, probe):
    """At home."""
    shared_cell.states = probe.twin()
    assert twinloop("move", panned(0))[0] == 0
    return shared_cell


def test_the_action_gives_feedback_reasons_and_cancel(probe, cell, job):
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
    goal = send(job)
    probe.until(lambda: "move_to" in steps and cell.states[-1].lag_rad > 0.005, "the arm to move")
    assert ending(send(job)) == (GoalStatus.STATUS_ABORTED, "rejected", "busy")
    goal.cancel_goal_async()
    assert ending(goal) == (GoalStatus.STATUS_CANCELED, "cancelled", "")
    assert twinloop("status")[1]["mode"] == "ready"


def test_stop_latches_until_resume_and_ctrl_c_cancels_a_run(probe, cell, background, job):
    run = background(*COMMAND, "run", job, "--json")
    probe.until(lambda: "move_to" in run.log, "the move")
    assert twinloop("stop")[1]["mode"] == "held"
    assert (run.wait(30), json.loads(run.output)["fault"]) == (1, "stopped")
    assert twinloop("run", job)[1]["outcome"] == "rejected"
    assert twinloop("resume")[:2] == (0, {"resumed": True, "message": None})
    run = background(*COMMAND, "run", job, "--json")
    probe.until(lambda: "move_to" in run.log, "the second run")
    run.ctrl_c()
    assert (run.wait(30), json.loads(run.output)["outcome"]) == (1, "cancelled")


def test_a_survey_waits_its_turn_moves_through_the_twin_and_writes_nothing_if_stopped(
    probe, cell, background, job, tmp_path
):
    out = tmp_path / "surveyed.yaml"
    status, refusal, _ = twinloop("survey", "--profile", "ur5e_2f85", "--out", out)
    assert (status, "does not run ur5e_2f85" in refusal["error"]) == (2, True)
    run = background(*COMMAND, "run", job, "--json")
    probe.until(lambda: "wait\n" in run.log, "the wait")
    assert twinloop("survey", "--out", out)[1]["fault"] == "busy"
    run.ctrl_c()
    run.wait(30)
    survey = background(*COMMAND, "survey", "--out", out, "--json")
    probe.until(lambda: "touch 1" in survey.log and cell.states[-1].lag_rad > 0.005, "the tour")
    assert twinloop("stop")[1]["mode"] == "held"
    assert (survey.wait(30), json.loads(survey.output)["fault"]) == (1, "stopped")
    assert not out.exists()
    assert twinloop("resume")[0] == 0
    assert twinloop("status")[1]["drift"] == []


@NEEDS_CONTROL_MSGS
def test_a_trajectory_from_elsewhere_is_run_or_refused_by_the_twin(probe, cell, profile):
    action = importlib.import_module("control_msgs.action").FollowJointTrajectory
    client = ActionClient(probe, action, "/twinloop/follow_joint_trajectory")
    probe.until(client.server_is_ready, "the executor")

    def follow(names, *points_rad):
        goal = action.Goal()
        goal.trajectory.joint_names = list(names)[::-1]
        goal.trajectory.points = [
            JointTrajectoryPoint(
                positions=each[::-1].tolist(), time_from_start=Duration(sec=time_s)
            )
            for time_s, each in enumerate(points_rad)
        ]
        sent = probe.result(client.send_goal_async(goal), "an answer to the goal")
        return probe.result(sent.get_result_async(), "the result").result

    names, pan, lift = profile.arm.names, *np.eye(6)[:2]
    done = follow(names, HOME_RAD, HOME_RAD + 0.2 * pan, HOME_RAD + 0.2 * pan - 0.1 * lift)
    assert done.error_code == done.SUCCESSFUL
    there_rad = twinloop("status")[1]["joints_rad"]
    assert there_rad == pytest.approx(HOME_RAD + 0.2 * pan - 0.1 * lift, abs=0.002)
    refused = follow(names, np.array(there_rad), HOME_RAD + 0.9 * lift, HOME_RAD)
    assert (refused.error_code, "table" in refused.error_string) == (done.INVALID_GOAL, True)
    assert follow(["a"] * 6, HOME_RAD).error_code == done.INVALID_JOINTS
    assert twinloop("status")[1]["joints_rad"] == pytest.approx(there_rad, abs=0.002)
