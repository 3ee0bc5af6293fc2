"""A short campaign that carries a full one's rate over a change of software, or an alarm."""

from collections.abc import Mapping
from typing import Any

from hardware_profiles.fingerprint import differences, fingerprint
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.campaigns.protocol import Protocol, least_bridge_trials
from qualification.campaigns.record import Frozen, Record, frozen_plant_reference, named, record_of
from qualification.campaigns.scoring import Scoring
from qualification.campaigns.setbacks import setback_of
from qualification.ledger.chain import Ledger
from qualification.ledger.files import PACK_FILE, PROFILE_FILE, campaign_folder
from qualification.reports.wording import percent
from sim_bridge.plant.faults import NO_FAULT
from skill_executor.packs.certificate import Bridge, Certificate
from skill_executor.packs.library import open_bundle
from twinloop_types.errors import InputError
from twinloop_types.text import listed


def completed(ledger: Ledger, given: Mapping[str, Any]) -> dict[str, Any]:
    """A bridge's protocol, with whatever it does not give taken from the full campaign's."""
    frozen = record_of(ledger, str(given["bridges"])).frozen
    full = frozen.protocol
    taken = full.model_dump(mode="json", exclude={"trials", "seeds", "sequential"})
    if full.judge == "plant":
        taken["plant"] = frozen_plant_reference(ledger, frozen)
    taken["thresholds"]["slice_success"] = None
    taken["max_excluded"] = min(full.max_excluded, 1)
    values = taken | dict(given)
    for key in ("thresholds", "parameters"):
        if isinstance(given.get(key), dict):
            values[key] = taken[key] | given[key]
    rate = values["thresholds"].get("success") if isinstance(values["thresholds"], dict) else None
    rate = rate if isinstance(rate, float) and 0 < rate < 1 else full.thresholds.success
    return {"trials": max(least_bridge_trials(rate, full.confidence), len(full.specimens))} | values


def bridge_for(ledger: Ledger, plan: Frozen, profile: Profile, known: dict[str, Record]) -> Bridge:
    """Raises unless only the software has changed, and nothing since speaks against the rate."""
    full = named(known, str(plan.protocol.bridges), ledger)
    scoring, before = Scoring(full.frozen, full.attempts), full.frozen.software
    if causes := _unfit(full, scoring, plan.protocol) or _departures(ledger, full, plan, profile):
        raise _refusal(plan, causes)
    changes = "unknown, as it did not record its code"
    if before and plan.software:
        changes = listed(before.changes_in(plan.software)) or "none"
    bridge = Bridge(
        campaign=full.frozen.name,
        ledger_hash=full.last_hash,
        level=full.evidence,
        serial=full.serial,
        trials=scoring.counted,
        successes=scoring.successes,
        lower_bound=scoring.bounds[0],
        ended=full.attempts[-1].ended or full.attempts[-1].started,
        changes=changes,
    )
    if causes := _objections(bridge, plan, known):
        raise _refusal(plan, causes)
    return bridge


def statement(frozen: Frozen, scoring: Scoring) -> str:
    """What a bridge shows, and what it does not."""
    assert frozen.bridge
    full, rate = frozen.bridge, frozen.protocol.thresholds.success
    lower, carried = scoring.bounds[0], f"{rate * 100:g}%"
    if scoring.verdict()[0] != "qualified":
        upshot = f"It carries over {carried} only if all {frozen.protocol.trials} succeed."
    elif lower >= rate:
        upshot = f"That reaches the {carried} that it set out to carry over."
    else:
        upshot = (
            f"The {carried} that it carries over is not shown again: a fall to "
            f"{percent(lower)} could have passed unnoticed."
        )
    return (
        f"This is a bridge from {full.campaign}, which showed at least "
        f"{percent(full.lower_bound)} in {full.trials} trials. Changes in the software since: "
        f"{full.changes}. Its own {scoring.counted} trials, on fresh seeds, show at least "
        f"{percent(lower)}, with {frozen.protocol.confidence * 100:g}% confidence. {upshot}"
    )


def _kept(protocol: Protocol) -> dict[str, object]:
    """What a bridge takes from the full campaign, and may not change."""
    limits = protocol.thresholds.model_dump(exclude={"success", "slice_success"})
    how = protocol.model_dump(include={"confidence", "judge", "start_tolerance", "fault"})
    return {"parameters": protocol.given, **how, **limits}


def _unfit(full: Record, scoring: Scoring, protocol: Protocol) -> list[str]:
    frozen, lower = full.frozen, scoring.bounds[0]
    before, now = _kept(frozen.protocol), _kept(protocol)
    changed = [key for key in before if before[key] != now[key]]
    root = frozen.bridge.campaign if frozen.bridge else ""
    causes = {
        f"it is itself a bridge; bridge {root} instead": frozen.bridge,
        "it was part of a comparison": frozen.comparison,
        "it was imported": frozen.host == "imported",
        "it is not qualified": scoring.verdict()[0] != "qualified",
        "its trials had a fault injected": frozen.protocol.fault != NO_FAULT,
        f"it showed only {percent(lower)}; lower the threshold": (
            lower < protocol.thresholds.success and scoring.verdict()[0] == "qualified"
        ),
        f"it had other {' and '.join(changed)}; leave those out": changed,
    }
    return [cause for cause, present in causes.items() if present]


def _departures(ledger: Ledger, full: Record, plan: Frozen, profile: Profile) -> list[str]:
    """Its copies are read by this software, so that an upgrade alone makes no difference."""
    folder, causes = campaign_folder(ledger, full.frozen.name), []
    pack = open_bundle(str(folder / PACK_FILE))
    intact = pack.manifest.hash_with(full.frozen.steps) == full.frozen.pack_hash
    if not intact or pack.pack_hash != plan.pack_hash:
        causes.append("the pack's files have changed")
    plants = [each.plant_fingerprint or each.plant for each in (full.frozen, plan)]
    if full.frozen.plant and plants[0] != plants[1]:
        causes.append(f"it ran on another plant, {full.frozen.plant}")
    then = load_profile(str(folder / PROFILE_FILE))
    if fingerprint(then) != plan.profile_fingerprint:
        keys = [each["key"] for each in differences(then, profile) if each["key"] != "name"]
        causes.append(f"the profile has changed, in {listed(keys)}")
    elif fingerprint(then) != full.frozen.profile_fingerprint:
        causes.append("the robot's model has changed")
    return causes


def _objections(bridge: Bridge, plan: Frozen, known: dict[str, Record]) -> list[str]:
    """Later failures, on the old software or on this; and so no second try at a bridge."""
    full, causes = known[bridge.campaign].frozen, []
    claims = [
        Certificate.model_construct(
            profile_fingerprint=each.profile_fingerprint,
            software=each.software,
            serial=bridge.serial,
            lower_bound=0.0,
            threshold=plan.protocol.thresholds.success,
            bridge=bridge,
        )
        for each in (full, plan)
    ]
    for name, record in known.items():
        if name == full.name or record.frozen.pack_hash not in (full.pack_hash, plan.pack_hash):
            continue
        setback = setback_of(record, Scoring(record.frozen, record.attempts))
        if setback and any(setback.suspends(c, bridge.level, plan.parameters) for c in claims):
            causes.append(setback.cause)
    return causes


def _refusal(plan: Frozen, causes: list[str]) -> InputError:
    return InputError(
        f"{plan.protocol.bridges} cannot be bridged: {'. And '.join(causes)}. "
        "Otherwise run a full campaign."
    )
