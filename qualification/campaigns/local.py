"""A campaign in the one-process host, and the exact replay of one of its trials."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hardware_profiles.schema import Profile
from qualification.batch import LocalTrial
from qualification.campaigns.attestation import IN_PROCESS
from qualification.campaigns.campaign import (
    Campaign,
    OpenTrial,
    frozen_bundle,
    frozen_profile,
    intact_recording,
)
from qualification.campaigns.record import Attempt, Record
from qualification.campaigns.slices import slices_of
from qualification.judge import MET_AT_START
from qualification.ledger.chain import Ledger
from qualification.ledger.files import (
    PACK_FILE,
    campaign_folder,
)
from qualification.portable import PortableProfile
from qualification.recording import Recorder, first_difference
from qualification.trial import TrialSpec
from sim_bridge.plant.scene import NoRoomError
from twinloop_types.errors import InputError


def run_locally(
    campaign: Campaign, stopping: Callable[[], bool] = lambda: False
) -> Iterator[Attempt]:
    """Each attempt, once it is on disk. `stopping` aborts the one under way."""
    if campaign.scoring.next_seed is None:
        return
    with PortableProfile.of(frozen_profile(campaign.ledger, campaign.record)).opened() as profile:
        campaign.start_or_resume(IN_PROCESS, profile)
        yield from _attempts(campaign, profile, stopping)


def _attempts(
    campaign: Campaign, profile: Profile, stopping: Callable[[], bool]
) -> Iterator[Attempt]:
    while draw := campaign.next_draw():
        try:
            staged = LocalTrial(profile, draw.spec)
        except NoRoomError as error:
            campaign.refuse(draw, str(error))
        else:
            if stopping():
                raise KeyboardInterrupt
            if staged.trial.met_at_start:
                campaign.refuse(draw, MET_AT_START)
            else:
                slices = slices_of(campaign.protocol, staged.trial.task, profile, staged.cell.scene)
                with campaign.attempt(draw, slices, profile) as trial:
                    play(staged, trial, stopping)
        yield campaign.record.attempts[-1]


def replay(ledger: Ledger, record: Record, number: int) -> dict[str, Any]:
    """Runs an attempt's seed again, and compares the two recordings. The ledger is only read."""
    frozen, protocol = record.frozen, record.frozen.protocol
    attempt = record.attempt(number)
    if frozen.host == "imported" or protocol.judge != "plant" or attempt.seed is None:
        raise InputError(f"The plant did not stage {frozen.name}, so it cannot be replayed.")
    if attempt.outcome == "aborted":
        raise InputError(f"Attempt {number} was not recorded to its end. Give one that was.")
    recorded = intact_recording(ledger, record, attempt)
    frozen_bundle(ledger, record)
    profile, pack = (
        frozen_profile(ledger, record),
        campaign_folder(ledger, frozen.name) / PACK_FILE,
    )
    staged = LocalTrial(profile, TrialSpec(str(pack), attempt.seed, protocol.fault, protocol.given))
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
        **again.ending,
    }


def play(staged: LocalTrial, trial: OpenTrial, stopping: Callable[[], bool]) -> None:
    started_s = time.perf_counter()
    for _ in staged.ticks(trial.recorder):
        if stopping():
            raise KeyboardInterrupt
    trial.conclude_judged(staged.trial, time.perf_counter() - started_s)
