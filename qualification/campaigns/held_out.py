"""Keeps seeds and specimens that were used in training or calibration out of campaigns."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence

from qualification.campaigns.record import Frozen, Record, records
from qualification.ledger.chain import Entry, Ledger
from skill_executor.packs.schema import Pack
from skill_executor.packs.tuning import TunedOn
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_SEED, seeds_from, shared, spelled

_LEAST_DRAWN = 10**6
_DRAWS = 100

Uses = Sequence[tuple[str, TunedOn]]
"""What was used, each with a phrase that says for what."""


def reserve(ledger: Ledger, used: TunedOn, purpose: str) -> Entry:
    return ledger.append("", [("used", {"purpose": purpose, **used.model_dump(mode="json")})])[0]


def uses(pack: Pack, entries: Iterable[Entry]) -> Uses:
    found = [(f"tuning {pack.name} (its tuned_on)", pack.tuned_on)]
    for entry in entries:
        if entry.kind == "used":
            body = json.loads(entry.body)
            found.append((f"{body.pop('purpose')} (ledger row {entry.seq})", TunedOn(**body)))
    return found


def already_run(plan: Frozen, entries: Iterable[Entry]) -> Uses:
    """The plant repeats itself, so the same seeds would only show what is known."""

    def setting(each: Frozen) -> tuple[object, ...]:
        how: tuple[object, ...] = (
            each.protocol.judge,
            each.protocol.fault,
            each.parameters,
            each.host,
        )
        how += ({name: known for name, known in each.policies.items() if known.metadata_sha256},)
        return each.pack_hash, each.profile_fingerprint, each.plant_fingerprint or each.plant, *how

    found = []
    for name, record in records(entries).items() if plan.protocol.judge == "plant" else ():
        seeds = [each.seed for each in record.attempts if each.seed is not None]
        seeds += record.handed_out
        if seeds and setting(record.frozen) == setting(plan):
            run = spelled(range(min(seeds), max(seeds) + 1))
            found.append((f"the campaign {name}, which they would repeat", TunedOn(seeds=(run,))))
    return found


def staged(campaigns: Mapping[str, Record]) -> Iterator[tuple[str, int, int]]:
    """The campaign, seed and number of each attempt that the plant would repeat."""
    for name, record in campaigns.items():
        for attempt in record.attempts if record.frozen.protocol.judge == "plant" else ():
            if attempt.seed is not None:
                yield name, attempt.seed, attempt.number


def spent_seeds(seeds: range, used: Uses) -> str | None:
    for purpose, each in used:
        for spent in map(seeds_from, each.seeds):
            if both := shared(seeds, spent):
                return f"seeds {spelled(both)} were used for {purpose}"
    return None


def spent_specimen(name: str, used: Uses) -> str | None:
    for purpose, each in used:
        if _plain(name) in map(_plain, each.specimens):
            return f"the specimen {name} was used for {purpose}"
    return None


def fresh_seeds(count: int, used: Uses) -> range:
    for _ in range(_DRAWS):
        first = _LEAST_DRAWN + secrets.randbelow(MAX_SEED - _LEAST_DRAWN - count)
        if not spent_seeds(seeds := range(first, first + count), used):
            return seeds
    raise InputError("Nearly every seed has been used in training. Give unused ones as `seeds`.")


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
