"""A comparison: one campaign for each skill, on the same starts, until one is shown to be best.

Which skill goes next is drawn only when it is needed, so nobody can know it beforehand.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from qualification.campaigns.campaign import Campaign
from qualification.campaigns.opening import reopen
from qualification.campaigns.record import Record, records
from qualification.campaigns.scoring import Scoring
from qualification.ledger.chain import Ledger
from qualification.statistics.ranking import Ranking
from skill_executor.policies.addresses import Servers


def arms_of(known: Mapping[str, Record], name: str) -> list[Record]:
    """None unless it is a comparison."""
    return [record for record in known.values() if record.frozen.comparison == name]


@contextmanager
def reopen_all(ledger: Ledger, name: str, servers: Servers) -> Iterator[list[Campaign]]:
    """A comparison's campaigns, or else the one of that name."""
    known = records(ledger.read())
    name = known[name].frozen.comparison or name if name in known else name
    with ExitStack() as stack:
        names = [each.frozen.name for each in arms_of(known, name)] or [name]
        yield [stack.enter_context(reopen(ledger, each, servers)) for each in names]


def next_of(campaigns: Sequence[Campaign]) -> Campaign | None:
    """Whose turn it is. A start that is asked for again is drawn for again."""
    least = min(each.scoring.starts_used for each in campaigns)
    waiting = [each for each in campaigns if each.scoring.starts_used == least]
    if len(campaigns) > 1 and ranking_of([each.record for each in campaigns]).best is not None:
        return None
    return (
        secrets.choice(waiting) if all(e.scoring.next_seed is not None for e in waiting) else None
    )


def ranking_of(arms: Sequence[Record]) -> Ranking:
    """Up to the start that decided it."""
    ranking, results = Ranking(len(arms), arms[0].frozen.protocol.confidence), []
    for record in arms:
        ended = [each for each in record.attempts if each.ended]
        scored = zip(ended, Scoring(record.frozen, ended).scores, strict=True)
        results.append(
            {e.seed: score == "success" for e, score in scored if score in ("success", "failure")}
        )
    for seed in results[0]:
        if ranking.best is None and all(seed in each for each in results):
            ranking.add([each[seed] for each in results])
    return ranking


def is_over(arms: Sequence[Record]) -> bool:
    tallies = [Scoring(e.frozen, [a for a in e.attempts if a.ended]) for e in arms]
    least = min(each.starts_used for each in tallies)
    spent = any(each.next_seed is None for each in tallies if each.starts_used == least)
    return spent or ranking_of(arms).best is not None


def comparison_status(arms: Sequence[Record]) -> dict[str, Any]:
    """Until it is over, nothing that could sway its operator."""
    first, ranking, over = arms[0].frozen, ranking_of(arms), is_over(arms)
    best, names = ranking.best, [each.frozen.name for each in arms]
    rows = [
        {"campaign": name, "skill": arm.frozen.skill, "pack_hash": arm.frozen.pack_hash}
        | {"evidence": arm.evidence, "successes": int(ranking.successes[row]) if over else None}
        for row, (name, arm) in enumerate(zip(names, arms, strict=True))
    ]
    pairs = [
        {"campaign": names[a], "against": names[b], "wins": int(ranking.wins[a, b])}
        | {"losses": int(ranking.wins[b, a]), "p_value": float(ranking.p_values[a, b])}
        for a in range(len(arms) * over)
        for b in range(len(arms))
        if a != b
    ]
    return {
        "name": first.comparison,
        "verdict": "undecided" if best is None else "decided",
        "state": "finished" if over else "unfinished",
        "best": None if best is None else rows[best],
        "starts": ranking.starts,
        "most_starts": first.protocol.trials,
        "confidence": first.protocol.confidence,
        "profile": first.profile,
        "plant": first.plant,
        "compared": rows,
        "pairs": pairs,
    }
