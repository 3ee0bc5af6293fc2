"""Scores attempts as the protocol said beforehand, and reaches the verdict."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from qualification.campaigns.record import Attempt, Frozen
from qualification.statistics.bounds import Estimate, lower_bound, upper_bound
from twinloop_types.seeds import seeds_from

Score = Literal["success", "failure", "excluded", "refused"]
Verdict = Literal["qualified", "not_qualified", "inconclusive"]


class Scoring:
    """A running tally, so that a look after each trial costs the same however many there are."""

    def __init__(self, frozen: Frozen, attempts: Iterable[Attempt] = ()) -> None:
        self._frozen, self._protocol = frozen, frozen.protocol
        self._limits, self._rule = frozen.protocol.thresholds, frozen.protocol.rule
        self._seeds = seeds_from(frozen.protocol.seeds) if frozen.protocol.seeds else None
        self.scores: list[Score] = []
        self.starts_used = self.false_successes = 0
        self.judged = 0
        """Those that count, and were not aborted."""
        self._counts = Counter[Score]()
        self._by_slice = Counter[tuple[str, str, Score]]()
        self._overloads = self._unmeasured = self._unjudged = 0
        for attempt in attempts:
            self.add(attempt)

    def add(self, attempt: Attempt) -> None:
        score = self._score(attempt)
        self.scores.append(score)
        self._counts[score] += 1
        self.starts_used += not attempt.asked_again
        self.judged += attempt.outcome not in ("refused", "aborted")
        self.false_successes += attempt.false_success
        self._unjudged += (attempt.outcome, attempt.claimed) == ("aborted", "succeeded")
        for factor, label in attempt.slices.items():
            self._by_slice[factor, label, score] += 1
        if limit_n := self._limits.peak_force_n:
            self._overloads += (attempt.peak_force_n or 0.0) > limit_n
            self._unmeasured += score == "success" and attempt.peak_force_n is None

    @property
    def successes(self) -> int:
        return self._counts["success"]

    @property
    def counted(self) -> int:
        return self._counts["success"] + self._counts["failure"]

    @property
    def bounds(self) -> tuple[float, float]:
        """Each one-sided."""
        counts, confidence = (self.successes, self.counted), self._protocol.confidence
        if self._rule:
            return self._rule.lower_bound(*counts), self._rule.upper_bound(*counts)
        return lower_bound(*counts, confidence), upper_bound(*counts, confidence)

    @property
    def next_seed(self) -> int | None:
        """None once the campaign is over."""
        if self._complete or not self._seeds or self.starts_used >= len(self._seeds):
            return None
        return self._seeds[self.starts_used]

    @property
    def coming_seeds(self) -> range:
        """Those that will be run, if no start is refused and no rule stops it early."""
        if self.next_seed is None or not self._seeds:
            return range(0)
        return self._seeds[self.starts_used :][: self._protocol.trials - self.counted]

    def slices(self) -> dict[str, dict[str, Estimate]]:
        def estimate(factor: str, label: str) -> Estimate:
            won, lost = (self._by_slice[factor, label, each] for each in ("success", "failure"))
            return Estimate.of(won, won + lost, self._protocol.confidence)

        return {
            factor: {label: estimate(factor, label) for label in labels}
            for factor, labels in self._frozen.slices.items()
        }

    def verdict(self) -> tuple[Verdict, list[str]]:
        """With the reasons, unless it qualifies."""
        against, doubts = self._breaches(), []
        if not self._complete:
            cause = "so far" if self.next_seed is not None else "and its seeds have run out"
            doubts.append(f"{self.counted} of {self._protocol.trials} trials count {cause}")
        else:
            for what, (lower, upper), threshold in self._claims():
                most, least = math.ceil(upper * 1e4) / 1e4, math.floor(lower * 1e4) / 1e4
                if upper < threshold:
                    against.append(f"{what} is at most {most:.4f}, below {threshold:g}")
                elif lower < threshold:
                    doubts.append(
                        f"{what} is shown only to be at least {least:.4f}, not {threshold:g}"
                    )
        if self._unjudged and self._too_many_false(self.counted, self._unjudged):
            doubts.append(f"{self._unjudged} of the skill's claims of success were never judged")
        if self._unmeasured:
            doubts.append(f"the force was not measured in {self._unmeasured} of the trials")
        verdict: Verdict = "not_qualified" if against else "inconclusive" if doubts else "qualified"
        return verdict, against + doubts

    @property
    def _complete(self) -> bool:
        if self.counted >= self._protocol.trials:
            return True
        rule = self._rule
        return bool(rule and (rule.decided(self.successes, self.counted) or self._beyond_repair))

    @property
    def _beyond_repair(self) -> bool:
        return bool(self._overloads) or self._too_many_false(self._protocol.trials)

    def _too_many_false(self, trials: int, more: int = 0) -> bool:
        return self.false_successes + more > self._limits.false_success * trials + 1e-9

    def _breaches(self) -> list[str]:
        limits, breaches = self._limits, []
        if self._frozen.bridge and (failures := self._counts["failure"]):
            breaches.append(f"a bridge allows no failure, and it has {failures}")
        if self._overloads:
            breaches.append(
                f"the force was over {limits.peak_force_n:g} N in {self._overloads} of the trials"
            )
        if self._too_many_false(self.counted if self._complete else self._protocol.trials):
            breaches.append(
                f"the skill claimed a success that the judge denied in {self.false_successes} of "
                f"the trials, and the protocol allows {limits.false_success:.1%}"
            )
        return breaches

    def _claims(self) -> list[tuple[str, tuple[float, float], float]]:
        if self._frozen.bridge:
            return []
        claims = [("the success rate", self.bounds, self._limits.success)]
        if threshold := self._limits.slice_success:
            claims += [
                (f"the rate where {factor} is {label}", (each.lower, each.upper), threshold)
                for factor, labels in self.slices().items()
                for label, each in labels.items()
            ]
        return claims

    def _score(self, attempt: Attempt) -> Score:
        if attempt.outcome == "refused":
            return "refused"
        if attempt.outcome == "aborted":
            spare = self._counts["excluded"] < self._protocol.max_excluded
            knowable = attempt.claimed or attempt.ran_ahead  # How it was going to end.
            return "excluded" if spare and not knowable else "failure"
        limit_s, took_s = self._limits.completion_s, attempt.completion_s
        in_time = limit_s is None or (took_s is not None and took_s <= limit_s)
        passed = attempt.outcome == "succeeded" and attempt.judged_success and in_time
        return "success" if passed else "failure"
