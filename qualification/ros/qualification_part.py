"""Qualification in a node, serving the RunTrial and Qualify actions, one goal at a time."""

from typing import Self

from twinloop import msg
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
from twinloop_io.ros import names, qos
from twinloop_io.ros.actions import Goal, serve
from twinloop_io.ros.entities import MAX_POSES, poses_to_msg
from twinloop_io.ros.node import CellNode
from twinloop_io.ros.part import Health, Part
from twinloop_types.entities import Poses, Told
from twinloop_types.geometry import Pose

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
        self._poses, self._heard = PoseInbox(node, profile), dict[str, Pose | None]()
        self._declared = node.create_publisher(msg.Poses, names.DECLARED, qos.LATCHED)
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
            self._hear(poses)
        if self._conducting and next(self._conducting, StopIteration):
            self._conducting = None

    def _hear(self, poses: Poses) -> None:
        """All are repeated, for a console or a recorder that comes after their senders left."""
        self._told.tell(poses)
        if not self.busy:  # Then a person has declared them.
            self._told_by_trials.difference_update(poses)
        self._heard = dict([*{**self._heard, **poses}.items()][-MAX_POSES:])
        self._declared.publish(poses_to_msg(self._heard, self._profile.frame, self._node.now_s))
