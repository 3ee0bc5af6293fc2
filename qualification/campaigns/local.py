"""A campaign in the one-process host, and the exact replay of one of its trials."""

import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from hardware_profiles.schema import Profile
from qualification.batch import LocalTrial
from qualification.campaigns.attestation import IN_PROCESS
from qualification.campaigns.campaign import Campaign, Draw, OpenTrial
from qualification.campaigns.comparing import next_of
from qualification.campaigns.copies import (
    frozen_bundle,
    frozen_profile,
    frozen_spec,
    intact_recording,
)
from qualification.campaigns.record import Attempt, Record
from qualification.campaigns.slices import slices_of
from qualification.judge import MET_AT_START
from qualification.ledger.chain import Ledger
from qualification.portable import PortablePlant, PortableProfile
from qualification.recording import Recorder, first_difference
from sim_bridge.plant.errors import PlantSpec
from sim_bridge.plant.scene import NoRoomError
from skill_executor.policies.addresses import Servers
from twinloop_types.errors import InputError


def run_locally(
    campaign: Campaign, stopping: Callable[[], bool] = lambda: False
) -> Generator[Attempt, None, None]:
    """Each attempt, once it is on disk. `stopping` aborts the one under way."""
    if campaign.scoring.next_seed is None:
        return
    with (
        PortableProfile.of(frozen_profile(campaign.ledger, campaign.record)).opened() as profile,
        PortablePlant.of(campaign.spec.plant).opened() as plant,
    ):
        campaign.start_or_resume(IN_PROCESS, profile)
        while draw := campaign.next_draw():
            _attempt(campaign, profile, plant, draw, stopping)
            yield campaign.record.attempts[-1]


def run_in_turns(campaigns: Sequence[Campaign], stopping: Callable[[], bool]) -> Iterator[Attempt]:
    """A comparison's."""
    with ExitStack() as stack:
        runs = {
            each: stack.enter_context(closing(run_locally(each, stopping))) for each in campaigns
        }
        while campaign := next_of(campaigns):
            yield next(runs[campaign])


def _attempt(
    campaign: Campaign, profile: Profile, plant: PlantSpec, draw: Draw, stopping: Callable[[], bool]
) -> None:
    try:
        staged = LocalTrial(profile, draw.spec, plant=plant)
    except NoRoomError as error:
        return campaign.refuse(draw, str(error))
    if stopping():
        raise KeyboardInterrupt
    if staged.trial.judge.met_at_start:
        return campaign.refuse(draw, MET_AT_START)
    slices = slices_of(campaign.protocol, staged.trial.skill.task, profile, staged.cell.scene)
    with campaign.attempt(draw, slices, profile) as trial:
        play(staged, trial, stopping)


def replay(
    ledger: Ledger, record: Record, number: int, servers: Servers | None = None
) -> dict[str, Any]:
    """Runs an attempt's seed again, and compares the two recordings. The ledger is only read."""
    frozen, protocol = record.frozen, record.frozen.protocol
    attempt = record.attempt(number)
    if frozen.host == "imported" or protocol.judge != "plant" or attempt.seed is None:
        raise InputError(f"The plant did not stage {frozen.name}, so it cannot be replayed.")
    if attempt.outcome == "aborted":
        raise InputError(f"Attempt {number} was not recorded to its end. Give one that was.")
    recorded = intact_recording(ledger, record, attempt)
    profile = frozen_profile(ledger, record)
    frozen_bundle(ledger, record).policies.loaded(servers or {}, profile, {})
    staged = LocalTrial(
        profile, replace(frozen_spec(ledger, record, attempt.seed), servers=servers or {})
    )
    with tempfile.TemporaryDirectory() as scratch:
        again = OpenTrial(folder := Path(scratch, "again"), Recorder(folder, profile))
        play(staged, again, lambda: False)
        again.recorder.close()
        difference = first_difference(recorded, folder)
    return {
        "number": number,
        "seed": attempt.seed,
        "identical": difference is None,
        "first_difference": difference,
        "same_outcome": (again.ending["outcome"], again.ending["judged_success"])
        == (attempt.outcome, attempt.judged_success),
        "host": frozen.host,
        "plant": frozen.plant,
        **again.ending,
    }


def play(staged: LocalTrial, trial: OpenTrial, stopping: Callable[[], bool]) -> None:
    for _ in staged.ticks(trial.recorder):
        if stopping():
            raise KeyboardInterrupt
    trial.conclude_judged(staged.trial, staged.wall_s)
