"""Follows every goal and prompt on a cell, by the topics and services that any action has."""

import json
import math
from typing import Any

import numpy as np
from rclpy.node import Node
from twinloop.action import ExecuteSkill, Move, Qualify
from twinloop.msg import OperatorPrompt

from qualification.reports.wording import overview, percent, trial_line
from sim_bridge.world.outlines import listed
from twinloop_console.goals import Followed, foremost
from twinloop_io.ros import messages, names, qos
from twinloop_io.ros.basic import points_from_msg
from twinloop_io.ros.node import Inbox

ACTIONS: dict[str, tuple[Any, str]] = {
    "skill": (ExecuteSkill, names.EXECUTE_SKILL),
    "move": (Move, names.MOVE),
    "campaign": (Qualify, names.QUALIFY),
}
_SERVICES = {
    "send_goal": "SendGoalService",
    "cancel_goal": "CancelGoalService",
    "get_result": "GetResultService",
}
_MOST_GOALS = 256


def action_client(node: Node, kind: str, service: str) -> Any:
    action, name = ACTIONS[kind]
    return node.create_client(getattr(action.Impl, _SERVICES[service]), f"{name}/_action/{service}")


def set_id(message: Any, goal_id: str) -> None:
    message.goal_id.uuid = np.frombuffer(bytes.fromhex(goal_id), np.uint8)


class _Action:
    def __init__(self, node: Node, kind: str) -> None:
        (action, name), self._kind = ACTIONS[kind], kind
        self._statuses = Inbox(
            node, action.Impl.GoalStatusMessage, f"{name}/_action/status", qos.LATCHED
        )
        self._feedback = Inbox(
            node, action.Impl.FeedbackMessage, f"{name}/_action/feedback", qos.reliable(64)
        )
        self._results = action_client(node, kind, "get_result")
        self._asked: dict[str, Any] = {}
        self.goals: dict[str, Followed] = {}

    def poll(self, now_s: float) -> None:
        for message in self._statuses.drain():
            for each in message.status_list:
                goal = self._goal(each.goal_info, now_s)
                goal.ended |= each.status >= each.STATUS_SUCCEEDED
                goal.cancelling = each.status == each.STATUS_CANCELING
        for message in self._feedback.drain():
            (goal := self._goal(message, now_s)).heard_s = now_s
            if self._kind == "campaign":
                goal.news = _campaign_news(message.feedback) or goal.news
            else:
                goal.advance(messages.progress_from_msg(message.feedback.progress))
        for goal in self.goals.values():
            if goal.result is None:
                self._await_result(goal)
        for old in [*self.goals][:-_MOST_GOALS]:
            del self.goals[old]
            if asked := self._asked.pop(old, None):
                self._results.remove_pending_request(asked)

    def _goal(self, message: Any, now_s: float) -> Followed:
        goal_id = bytes(message.goal_id.uuid).hex()
        return self.goals.setdefault(goal_id, Followed(goal_id, self._kind, now_s, now_s))

    def _await_result(self, goal: Followed) -> None:
        """It is asked for from the start, since a server keeps it only for a moment."""
        if goal.id not in self._asked and self._results.service_is_ready():
            set_id(request := self._results.srv_type.Request(), goal.id)
            self._asked[goal.id] = self._results.call_async(request)
        if (asked := self._asked.get(goal.id)) and asked.done():
            reply, goal.ended, goal.result = self._asked.pop(goal.id).result(), True, {}
            if reply.status and self._kind == "campaign":
                goal.result = _campaign_result(reply.result)
            elif reply.status and reply.result.outcome:
                goal.result = messages.result_from_msg(reply.result).to_json()


def _campaign_news(news: Qualify.Feedback) -> dict[str, Any]:
    if not news.planned:
        return {}
    told = ("evidence", "evidence_reason", "planned", "counted", "successes")
    return {name: getattr(news, name) for name in told} | {
        "at_least": percent(news.lower_bound),
        "last_trial": news.last_trial_json and trial_line(json.loads(news.last_trial_json)),
    }


def _campaign_result(result: Qualify.Result) -> dict[str, Any]:
    status = json.loads(result.status_json or "{}")
    told = {key: status.get(key) for key in ("name", "verdict", "state")}
    return told | {"refusal": result.error, "overview": overview(status) if status else ""}


class Goals:
    def __init__(self, node: Node) -> None:
        self._actions = {kind: _Action(node, kind) for kind in ACTIONS}
        self._prompts = Inbox(node, OperatorPrompt, names.OPERATOR_PROMPT, qos.LATCHED)
        self._prompt: dict[str, Any] | None = None
        self._prompted_s = -math.inf
        self.labels: dict[str, str] = {}
        """By goal. An action tells bystanders nothing of what was asked."""

    def poll(self, now_s: float) -> None:
        for action in self._actions.values():
            action.poll(now_s)
        for prompt in self._prompts.drain():
            told = ("id", "campaign", "kind", "text", "seed", "specimen")
            shown = {name: getattr(prompt, name) for name in told}
            shown |= {"answers": [*prompt.answers], "start": listed(points_from_msg(prompt.start))}
            self._prompt, self._prompted_s = shown if prompt.kind else None, now_s

    def to_json(self, now_s: float) -> dict[str, Any]:
        skills, moves, campaigns = ([*each.goals.values()] for each in self._actions.values())
        goal, campaign = foremost(skills + moves, now_s), foremost(campaigns, now_s)
        conducting = bool(campaign and campaign.running(now_s))
        # A cell that was killed never withdrew its question.
        lost_s = [each.heard_s for each in campaigns if not (each.ended or each is campaign)]
        prompt = self._prompt if self._prompted_s > max(lost_s, default=-math.inf) else None
        if campaign and conducting and prompt:
            self.labels[campaign.id] = prompt["campaign"]
        if campaign and conducting and goal and goal.began_s >= campaign.began_s:
            self.labels.setdefault(goal.id, f"a {goal.kind}, during the campaign")
        blind = conducting or (campaign is None and prompt is not None)
        return {
            "goal": goal and goal.to_json(now_s, self.labels.get(goal.id), blind=blind),
            "campaign": campaign and campaign.to_json(now_s, self.labels.get(campaign.id)),
            "prompt": prompt if conducting else None,
        }
