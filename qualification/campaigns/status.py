"""All that is known of a campaign, as one JSON document. Every report is made from it."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from qualification.campaigns import bridging, setbacks
from qualification.campaigns.comparing import arms_of, comparison_status, is_over
from qualification.campaigns.locks import is_running
from qualification.campaigns.record import Attempt, Frozen, Record, named, records
from qualification.campaigns.scoring import Score, Scoring
from qualification.campaigns.sheet import as_recorded, stated_outcomes
from qualification.ledger.chain import Ledger
from qualification.margins.stored import margins_for
from qualification.statistics.bounds import Estimate
from skill_executor.packs.library import open_bundle
from skill_executor.software.stamp import Installed
from twinloop_types.errors import InputError

FORMAT = 1
_SHOWN = [each.name for each in fields(Attempt) if each.name not in ("files", "ran_ahead")]
_SHOWN.append("recording_complete")


def status(ledger: Ledger, name: str) -> dict[str, Any]:
    known = records(ledger.read())
    if arms := arms_of(known, name):
        return comparison_status(arms)
    record = named(known, name, ledger)
    if (comparison := record.frozen.comparison) and not is_over(arms_of(known, comparison)):
        raise InputError(
            f"{name} is part of {comparison}, whose results are hidden until it is over. Finish "
            f"that with `qualify resume {comparison}`."
        )
    frozen, (attempts, scoring, running) = record.frozen, _scored(ledger, record)
    ran = [each for each in attempts if each.outcome != "refused"]
    won = [each for each, score in zip(attempts, scoring.scores, strict=True) if score == "success"]
    confidence = frozen.protocol.confidence
    alike = [other for other in known if _same_subject(known[other].frozen, frozen)]
    aborted = [each for each in ran if each.outcome == "aborted"]
    unjudged = sum(each.claimed == "succeeded" for each in aborted)
    if imported := frozen.host == "imported":
        outcomes = stated_outcomes(ledger, record)
        unjudged = sum(
            not (said or each.judged_success) and each.outcome == "failed"
            for said, each in zip(outcomes, attempts, strict=True)
        )

    def rate(count: int, of: Sequence[Attempt], unknown: int = 0) -> dict[str, Any]:
        """The upper bound takes the worst of each attempt whose record does not say."""
        estimate = asdict(Estimate.of(count, len(of), confidence))
        estimate["upper"] = Estimate.of(count + unknown, len(of), confidence).upper
        counts = {"count": estimate.pop("successes"), "of": estimate.pop("trials")}
        return {**counts, "unknown": unknown, **estimate}

    document = {
        "format": FORMAT,
        **_headline(record, scoring, running),
        "evidence_reason": _evidence_reason(record),
        "lapsed": _lapses(frozen),
        **frozen.model_dump(mode="json", exclude={"files"}),
        "protocol_hash": record.protocol_hash,
        "ledger_hash": record.last_hash,
        "aborted": len(aborted),
        "excluded": scoring.scores.count("excluded"),
        "rates": {
            "false_success": rate(scoring.false_successes, ran, unjudged),
            "refused_start": rate(len(attempts) - len(ran), attempts),
            "recovery": rate(sum(bool(each.recoveries) for each in ran), ran, len(aborted)),
        },
        "peak_force_n": _spread([each.peak_force_n for each in ran]),
        "completion_s": _spread([each.completion_s for each in won]),
        "shield": _shielding(ran),
        "slices": {
            factor: {label: asdict(estimate) for label, estimate in labels.items()}
            for factor, labels in scoring.slices().items()
        },
        "failures": dict(
            Counter(
                cause_of(each)
                for each, score in zip(attempts, scoring.scores, strict=True)
                if score == "failure"
            ).most_common()
        ),
        "software": frozen.software.brief() if frozen.software else None,
        "bridge": frozen.bridge
        and {**frozen.bridge.model_dump(), "statement": bridging.statement(frozen, scoring)},
        "margins": _margins(frozen),
        "suspended": setbacks.suspended(ledger, record),
        "sittings": record.sittings,
        "certificates": record.certificates,
        "earlier_campaigns": [summary(ledger, known[n]) for n in alike[: alike.index(name)]],
        "later_campaigns": [summary(ledger, known[n]) for n in alike[alike.index(name) + 1 :]],
        "trials": [
            trial_json(ledger, each, score)
            for each, score in zip(attempts, scoring.scores, strict=True)
        ],
    }
    return as_recorded(document, outcomes) if imported else document


def summary(ledger: Ledger, record: Record) -> dict[str, Any]:
    _, scoring, running = _scored(ledger, record)
    return _headline(record, scoring, running)


def trial_json(ledger: Ledger, attempt: Attempt, score: Score) -> dict[str, Any]:
    shown = {name: getattr(attempt, name) for name in _SHOWN}
    file = next(iter(attempt.files), None)
    recording = file and os.path.join(ledger.folder, os.path.dirname(file))
    cause = cause_of(attempt) if score == "failure" else None
    return shown | {
        "judged": was_judged(shown),
        "score": score,
        "cause": cause,
        "recording": recording,
    }


def was_judged(ending: Mapping[str, Any]) -> bool:
    """An operator is not asked about a goal that was rejected, and a plain run has no judge."""
    passed, outcome = ending.get("judged_success"), ending["outcome"]
    if passed is None or outcome in ("aborted", "refused"):
        return False
    return outcome != "rejected" or bool(passed or ending.get("judge_objection"))


def cause_of(failure: Attempt) -> str:
    if failure.outcome != "succeeded":
        return failure.fault or failure.outcome
    return "too_slow" if failure.judged_success else "false_success"


def _scored(ledger: Ledger, record: Record) -> tuple[list[Attempt], Scoring, bool]:
    """A trial that is under way is not yet aborted."""
    running, attempts = is_running(ledger, record.frozen.name), record.attempts
    if running and attempts and not attempts[-1].ended:
        attempts = attempts[:-1]
    return attempts, Scoring(record.frozen, attempts), running


def _headline(record: Record, scoring: Scoring, running: bool) -> dict[str, Any]:
    frozen, (verdict, reasons), (lower, upper) = record.frozen, scoring.verdict(), scoring.bounds
    unfinished = "running" if running else "paused"
    over = scoring.next_seed is None
    return {
        "name": frozen.name,
        "comparison": frozen.comparison,
        "verdict": verdict,
        "evidence": record.evidence,
        "imported": frozen.host == "imported",
        "injected_fault": frozen.protocol.fault,
        "reasons": reasons,
        "state": "compared" if frozen.comparison else "finished" if over else unfinished,
        "skill": frozen.skill,
        "profile": frozen.profile,
        "plant": frozen.plant,
        "frozen_at": record.frozen_at,
        "successes": scoring.successes,
        "counted": scoring.counted,
        "lower_bound": lower,
        "upper_bound": upper,
    }


def _evidence_reason(record: Record) -> str:
    if record.frozen.host == "imported":
        return "its trials were imported, so their source is unknown"
    reasons = [each["reason"] for each in record.sittings if each["evidence"] == record.evidence]
    if reasons:
        return str(reasons[0])
    ran = [each for each in record.attempts if each.outcome != "refused"]
    if doubted := sum(each.evidence == record.evidence for each in ran):
        return f"the cell was no longer as attested after {doubted} of its trials"
    return "no trial is on record"


def _shielding(ran: Sequence[Attempt]) -> dict[str, float] | None:
    if not (runs := [run for each in ran for run in each.policy_runs]):
        return None
    totals = {key: round(sum(run[key] for run in runs), 3) for key in runs[0] if key != "policy"}
    stepped_in = (
        any(run["cut_chunks"] or run["slowed_s"] or run["held_s"] for run in each.policy_runs)
        for each in ran
    )
    return {
        "trials": sum(bool(each.policy_runs) for each in ran),
        "stepped_in": sum(stepped_in),
        **totals,
    }


def _margins(frozen: Frozen) -> dict[str, Any] | None:
    subject = frozen.pack_hash, frozen.profile_fingerprint
    found = frozen.software and margins_for(*subject, frozen.software, frozen.parameters)
    return found.shown() if found else None


def _same_subject(a: Frozen, b: Frozen) -> bool:
    return (a.pack_hash, a.profile_fingerprint) == (b.pack_hash, b.profile_fingerprint)


def _lapses(frozen: Frozen) -> list[str]:
    """How the software, and the pack and profile that the protocol names, have changed since."""
    skill, profile, lapses = frozen.protocol.skill, frozen.protocol.profile, []
    try:
        bundle = open_bundle(skill or frozen.skill)
        if frozen.host != "imported" and (lapse := Installed(bundle).lapse(frozen.software)):
            lapses.append(lapse)
        if bundle.pack_hash != frozen.pack_hash:
            lapses.append(f"the pack {skill} or its steps have changed")
    except InputError:
        lapses.append(f"the pack {skill} no longer loads")
    try:
        if profile and fingerprint(load_profile(profile)) != frozen.profile_fingerprint:
            lapses.append(f"the profile {profile} has changed")
    except InputError:
        lapses.append(f"the profile {profile} no longer loads")
    return lapses


def _spread(values: Sequence[float | None]) -> dict[str, float] | None:
    if not (measured := [value for value in values if value is not None]):
        return None
    quantiles = np.quantile(measured, (0.5, 0.95, 1.0)).round(3).tolist()
    return {**dict(zip(("median", "p95", "max"), quantiles, strict=True)), "of": len(measured)}
