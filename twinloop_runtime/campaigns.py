"""Simulated campaigns, run from this process."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.campaigns import freezing
from qualification.campaigns.campaign import Campaign
from qualification.campaigns.comparing import reopen_all
from qualification.campaigns.local import run_in_turns
from qualification.campaigns.opening import begin
from qualification.campaigns.options import protocol_from, too_few_trials
from qualification.campaigns.pooled import run_on
from qualification.campaigns.protocol import Protocol
from qualification.campaigns.status import status, trial_json
from qualification.ledger.chain import Ledger
from qualification.reports.wording import tally, trial_line
from skill_executor.policies import addresses
from skill_executor.policies.addresses import Servers
from twinloop_runtime.processes import stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import CellError, InputError
from twinloop_types.seeds import checked_seeds, spelled
from twinloop_workers.pool import open_pool

Log = Callable[[str], None]


def run_campaign(
    name: str,
    skill: str | Path | None = None,
    *,
    profile: str | Path | None = None,
    plant: str | Path | None = None,
    trials: int | None = None,
    seeds: range | None = None,
    threshold: float | None = None,
    parameters: Mapping[str, object] | None = None,
    protocol: str | Path | None = None,
    workers: int = 1,
    ray: str | None = None,
    policy_servers: Mapping[str, str] | None = None,
    log: Log = lambda _: None,
) -> dict[str, Any]:
    """Freezes a protocol in the ledger, runs its trials in simulation, and returns the status."""
    # The ledger watches the file, to tell when evidence lapses.
    if isinstance(profile, Profile) or isinstance(plant, Profile):
        raise InputError("A campaign takes a profile's name or its file, and not a loaded one.")
    plan = protocol_from(
        Path(protocol) if protocol else None,
        "run_campaign",
        skill=str(skill) if skill else None,
        profile=str(profile) if profile else None,
        plant=str(plant) if plant else None,
        trials=trials,
        seeds=None if seeds is None else spelled(checked_seeds(seeds)),
        threshold=threshold,
        parameters=parameters,
    )
    if warning := too_few_trials(plan):
        log(warning)
    return run_protocol(name, plan, workers, ray, log, _checked(policy_servers))


def run_protocol(
    name: str,
    plan: Protocol,
    workers: int,
    ray: str | None,
    log: Log,
    servers: Servers,
    rivals: Sequence[str] = (),
) -> dict[str, Any]:
    name, plan = freezing.checked_name(name), freezing.settled(plan, "plant")
    plan = freezing.with_plant(plan) if plan.judge == "plant" else plan
    plan = plan.model_copy(update={"profile": plan.profile or DEFAULT_PROFILE})
    opening = begin(
        Ledger(),
        name,
        plan,
        load_profile(str(plan.profile)),
        "process",
        servers=servers,
        rivals=rivals,
    )
    return _run(opening, workers, ray, log)


def resume_campaign(
    name: str,
    *,
    workers: int = 1,
    ray: str | None = None,
    policy_servers: Mapping[str, str] | None = None,
    log: Log = lambda _: None,
) -> dict[str, Any]:
    """Goes on with a simulated campaign that was interrupted, and returns its status."""
    return _run(reopen_all(Ledger(), name, _checked(policy_servers)), workers, ray, log)


def campaign_status(name: str) -> dict[str, Any]:
    """The verdict so far of any campaign in the ledger, with its bounds and its trials."""
    return status(Ledger(), name)


def _checked(servers: Mapping[str, str] | None) -> Servers:
    return addresses.servers_from(addresses.spelled(servers or {}))


def _run(
    opening: AbstractContextManager[list[Campaign]], workers: int, ray: str | None, log: Log
) -> dict[str, Any]:
    # The pool comes first, so that a cluster which is refused costs no name and no trial.
    with open_pool(workers, ray) as pool, stop_requests() as stop, opening as campaigns:
        campaign, *rivals = campaigns
        name, scoring, protocol = (
            campaign.frozen.comparison or campaign.frozen.name,
            campaign.scoring,
            campaign.protocol,
        )
        where = f"seeds {protocol.seeds} and the plant {campaign.frozen.plant}"
        log(f"{name} is frozen, on {where}, as {campaign.record.protocol_hash}.")
        try:
            for attempt in run_in_turns(campaigns, stop.is_set) if rivals else ():
                log(f"Seed {attempt.seed}: one of them has had its trial.")
            for attempt in () if rivals else run_on(pool, campaign, stop.is_set):
                line = trial_line(trial_json(campaign.ledger, attempt, scoring.scores[-1]))
                counts = (scoring.successes, scoring.counted, protocol.trials, scoring.bounds[0])
                log(f"{line}. {tally(*counts)}")
        except (KeyboardInterrupt, CellError):
            log(f"`twinloop qualify resume {name}` goes on from here.")
            raise
    return campaign_status(name)
