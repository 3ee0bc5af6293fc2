"""Qualification in a node, serving the RunTrial and Qualify actions, one goal at a time."""

from typing import Self

from twinloop.action import Qualify, RunTrial

from hardware_profiles.entities import cell_entities
from hardware_profiles.ros.told import PoseInbox
from hardware_profiles.schema import Profile
from qualification.ros.campaign_goal import CampaignGoal
from qualification.ros.cell_campaign import CellAccess
from qualification.ros.cell_link import CellLink
from qualification.ros.operator_desk import OperatorDesk
from qualification.ros.trial_goal import conduct_trial
from qualification.ros.waiting import Wait, Waiter
from twinloop_io.ros import names
from twinloop_io.ros.actions import Goal, serve
from twinloop_io.ros.node import CellNode
from twinloop_io.ros.part import Health, Part
from twinloop_types.entities import Told

_POLL_S = 0.05
_BUSY = "The cell is busy."


class QualificationPart(Part):
    def __init__(self, node: CellNode, profile: Profile, fingerprint: str) -> None:
        self._node, self._profile, self._fingerprint = node, profile, fingerprint
        self._conducting: Wait[None] | None = None
        self._waiter = Waiter()
        self._retiring = False
        self._told = Told(cell_entities(profile.cell))
        self._told_by_trials: set[str] = set()

    def connect(self) -> None:
        node, profile, waiter, self._retiring = self._node, self._profile, self._waiter, False
        self._poses = PoseInbox(node, profile)
        link = CellLink(node, profile, waiter, self._told_by_trials)
        desk = OperatorDesk(node, profile.frame, waiter)
        self._access = CellAccess(node, profile, link, desk, self._told)
        serve(node, RunTrial, names.RUN_TRIAL, self._begin_trial)
        serve(node, Qualify, names.QUALIFY, self._begin_campaign)
        node.every(_POLL_S, self._poll)

    def tick(self, now_s: float) -> None:
        """Trials run on the wall clock, so that they can time out when the plant's time stops."""

    @property
    def busy(self) -> bool:
        return self._conducting is not None

    def wind_down(self) -> bool:
        self._retiring, self._waiter.interruption = True, "The cell was shut down in mid-trial."
        return not self.busy

    def take_over(self, previous: Self) -> None:
        self._told_by_trials = previous._told_by_trials

    def health(self) -> Health:
        return Health("OK", "in a trial" if self.busy else "idle")

    @property
    def _free(self) -> bool:
        return not (self.busy or self._node.paused or self._retiring)

    def _begin_trial(self, goal: Goal) -> None:
        if not self._node.simulated:
            goal.end(RunTrial.Result(error="Trials need robot:=sim."), succeeded=False)
        elif not self._free:
            goal.end(RunTrial.Result(error=_BUSY), succeeded=False)
        else:
            self._conduct(conduct_trial(self._node, self._access.link, self._profile, goal))

    def _begin_campaign(self, goal: Goal) -> None:
        if self._free:
            self._conduct(CampaignGoal(self._access, goal, self._fingerprint).conduct())
        else:
            goal.end(Qualify.Result(error=_BUSY), succeeded=False)

    def _conduct(self, work: Wait[None]) -> None:
        self._conducting, self._waiter.interruption = work, ""

    def _poll(self) -> None:
        if poses := self._poses.take():  # What is left unread is dropped when its sender goes.
            self._told.tell(poses)
            if not self.busy:  # Then a person has declared them.
                self._told_by_trials.difference_update(poses)
        if self._conducting and next(self._conducting, StopIteration):
            self._conducting = None
