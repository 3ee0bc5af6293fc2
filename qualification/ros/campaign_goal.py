"""One goal of the Qualify action: freezes or reopens a campaign, runs it, and reports."""

import json
import time
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from twinloop.action import Qualify

from hardware_profiles.documents import read_document
from hardware_profiles.examples import examples
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from qualification.campaigns import freezing
from qualification.campaigns.attestation import check_robot, checked_attestation
from qualification.campaigns.campaign import Campaign
from qualification.campaigns.comparing import next_of, reopen_all
from qualification.campaigns.opening import begin
from qualification.campaigns.protocol import Protocol
from qualification.campaigns.status import status, trial_json
from qualification.ledger.chain import Ledger
from qualification.ros.cell_campaign import CellAccess, CellCampaign, standing_of
from qualification.ros.senses import Senses
from qualification.ros.waiting import Wait
from skill_executor.packs.keys import trusted_keys
from skill_executor.policies.addresses import servers_from
from twinloop_io.ros import messages
from twinloop_io.ros.actions import Goal
from twinloop_types.errors import CellError, InputError

_FEEDBACK_PERIOD_S = 0.5


class CampaignGoal:
    def __init__(self, access: CellAccess, goal: Goal, own_fingerprint: str) -> None:
        self._access, self._goal, self._fingerprint = access, goal, own_fingerprint
        self._ledger, self._name = Ledger(), goal.request.name
        self._campaign: Campaign | None = None
        self._on_cell: CellCampaign | None = None
        self._reported_s, self._servers = 0.0, servers_from(access.node.policy_servers)

    def conduct(self) -> Wait[None]:
        result, goal = Qualify.Result(), self._goal
        try:
            for _ in self._run():
                if goal.cancel_requested:
                    self._access.link.waiter.interruption = "The campaign was interrupted."
                if time.monotonic() - self._reported_s > _FEEDBACK_PERIOD_S:
                    self._report()
                yield
        except (InputError, CellError) as error:
            result.error, result.input_refused = str(error), isinstance(error, InputError)
        if self._campaign:
            with suppress(InputError):
                result.status_json = json.dumps(status(self._ledger, self._name))
        goal.end(result, succeeded=not result.error, cancelled=goal.cancel_requested)

    def _run(self) -> Wait[None]:
        access, text = self._access, self._goal.request.attestation_json
        attestation = checked_attestation(text, self._name, self._fingerprint, trusted_keys())
        check_robot(attestation, access.node.serial)
        self._check_cell()
        with ExitStack() as stack:
            senses = stack.enter_context(Senses(access.node, access.profile))
            if protocol := self._protocol():  # The cell comes first, so a refusal costs no name.
                standing = yield from standing_of(access, senses, protocol.judge, attestation)
                campaigns = stack.enter_context((yield from self._beginning(protocol)))
            else:
                campaigns = stack.enter_context(reopen_all(self._ledger, self._name, self._servers))
                if campaigns[0].frozen.host != "cell":
                    raise InputError(f"{self._name} did not begin on a cell. Leave out --cell.")
                if not next_of(campaigns):
                    self._campaign = campaigns[0]
                    return
                judge = campaigns[0].protocol.judge
                standing = yield from standing_of(access, senses, judge, attestation)
            on_cell = {
                e: CellCampaign(access, senses, e, standing, self._report) for e in campaigns
            }
            self._campaign, self._on_cell = campaigns[0], on_cell[campaigns[0]]
            try:
                self._report()
                while (campaign := next_of(campaigns)) and (draw := campaign.next_draw()):
                    on_cell[campaign].goal = self._on_cell.goal
                    yield from on_cell[campaign].attempt(draw)
                    self._report()
            except BaseException:
                access.link.abandon(hold=True)
                raise
            access.link.open_trial(None)

    def _beginning(self, protocol: Protocol) -> Wait[AbstractContextManager[list[Campaign]]]:
        """A protocol that names no plant takes the one that the cell was asked for, if any."""
        access, link = self._access, self._access.link
        if protocol.judge == "plant":
            protocol = freezing.with_plant(protocol, (yield from link.plant_asked_for()))
        return begin(
            self._ledger,
            self._name,
            protocol,
            access.profile,
            "cell",
            external=not access.node.simulated,
            running_plant=(yield from link.running_plant()),
            servers=self._servers,
            rivals=self._goal.request.rivals,
        )

    def _check_cell(self) -> None:
        """What would have the executor reject the first trial, and so cost the campaign one."""
        profile = self._access.profile
        if not (self._access.node.simulated or profile.cell.confirmed):
            raise InputError(
                "Check the profile's cell section against the real cell, then set cell.confirmed "
                "to true. That changes the fingerprint, so it must come before a campaign."
            )
        for key, remedy in () if self._access.node.on_plant else examples(profile).items():
            raise InputError(f"{key} is a shipped example; {remedy}.")
        if profile.control.mode == "shadow":
            raise InputError("The cell is in shadow mode, and cannot move. Use lead or step.")

    def _protocol(self) -> Protocol | None:
        """None for a campaign that is resumed."""
        if not (text := self._goal.request.protocol):
            return None
        protocol = read_document(Path("protocol"), Protocol, text.encode())
        if protocol.profile and fingerprint(load_profile(protocol.profile)) != self._fingerprint:
            raise InputError(
                f"The cell does not run the profile {protocol.profile}. Swap it in with "
                "`profile use`, or name no profile to take the cell's."
            )
        return freezing.settled(protocol, "plant" if self._access.node.simulated else "operator")

    def _report(self) -> None:
        self._reported_s, feedback = time.monotonic(), Qualify.Feedback()
        if (campaign := self._campaign) and self._on_cell:
            scoring, standing = campaign.scoring, self._on_cell.standing
            feedback.evidence, feedback.evidence_reason = standing.evidence, standing.reason
            feedback.planned, feedback.counted = campaign.protocol.trials, scoring.counted
            if campaign.frozen.comparison:  # Anything more could tell whose turn it is.
                feedback.counted = 0
                self._goal.report(feedback)
                return
            feedback.successes, feedback.lower_bound = scoring.successes, scoring.bounds[0]
            if scores := scoring.scores:
                last = campaign.record.attempts[len(scores) - 1]
                feedback.last_trial_json = json.dumps(trial_json(self._ledger, last, scores[-1]))
        if (call := self._access.link.call) and call.progress:
            feedback.progress = messages.progress_to_msg(call.progress)
        self._goal.report(feedback)
