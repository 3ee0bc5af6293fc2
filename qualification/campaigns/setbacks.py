"""What a campaign's failures say against the certificates of earlier ones."""

from qualification.campaigns.record import Record
from qualification.campaigns.scoring import Scoring
from qualification.ledger.chain import Ledger
from qualification.statistics.bounds import upper_bound
from sim_bridge.plant.faults import NO_FAULT
from skill_executor.packs import suspensions
from skill_executor.packs.suspensions import Setback

_CONFIDENCE = 0.95


def setback_of(record: Record, scoring: Scoring) -> Setback | None:
    """Finished or not, so that abandoning a campaign hides nothing."""
    frozen, successes = record.frozen, scoring.successes
    refuted, judged = scoring.verdict()[0] == "not_qualified", scoring.judged
    if frozen.protocol.fault != NO_FAULT or not (refuted or successes < judged):
        return None
    what = "is not_qualified" if refuted else f"succeeded in only {successes} of {judged} trials"
    where = f" on the plant {frozen.plant}" if frozen.plant else ""
    return Setback(
        cause=f"the later campaign {frozen.name} {what}{where}",
        time=record.attempts[-1].started,
        pack_hash=frozen.pack_hash,
        profile_fingerprint=frozen.profile_fingerprint,
        parameters=frozen.parameters,
        # Failures that a person saw need no attestation to be believed.
        level="hardware" if frozen.protocol.judge == "operator" else record.evidence,
        serial=record.serial,
        software=frozen.software,
        upper_bound=None if refuted else upper_bound(successes, judged, _CONFIDENCE),
    )


def post(ledger: Ledger, record: Record, scoring: Scoring) -> None:
    """Where the executor looks, which does not read the ledger itself."""
    if setback := setback_of(record, scoring):
        suspensions.record(f"campaign-{record.frozen.name}", setback, ledger.folder)


def suspended(ledger: Ledger, record: Record) -> list[str]:
    """Why the campaign's certificate, if it has one, no longer admits."""
    if not (claim := record.certificate) or claim.verdict != "qualified":
        return []
    return [
        each.explained(claim)
        for each in suspensions.setbacks(claim.pack_hash, ledger.folder)
        if each.suspends(claim, claim.level, claim.parameters)
    ]
