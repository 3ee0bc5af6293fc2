"""The search for one end of a margin. It keeps no state but the probes, so it can be resumed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from qualification.margins.stored import Bound, Failure, Probe
from sim_bridge.plant.errors import ERROR_KINDS

_FINEST_SHARE = 1 / 8
"""Of the limit. A failure that is nearer to no error than this is pinned down no more finely."""
_LEAST_SHARE = -0.9
"""Nothing can be lighter or shorter by all of itself."""


def origin(kind: str) -> float:
    """The amount that is no error. For a cap, that is the most that a workshop has."""
    error = ERROR_KINDS[kind]
    return error.none if math.isfinite(error.none) else error.workshop[1]


def limits(kind: str, times: float) -> list[float]:
    """In each direction that the error has, that many times as far as a workshop goes."""
    error, none = ERROR_KINDS[kind], origin(kind)
    low, high = error.workshop
    if not math.isfinite(error.none):
        return [_tidy(low / times)]
    found = [none + times * (end - none) for end in ([low, high] if low < none else [high])]
    return [_tidy(max(each, _LEAST_SHARE) if error.unit == "share" else each) for each in found]


@dataclass(frozen=True)
class Search:
    """It tries the limit first. After a failure it bisects, with the seed that failed.

    Only the amount that it ends on is tried with every seed, so further seeds cost little.
    """

    kind: str
    limit: float
    seeds: Sequence[int]
    """To be tried. Each succeeds on the ideal plant, as do those of the probes that it is given."""
    resolution: float
    """The gap between the bound and the first failure, as a share of that failure's error."""
    max_contact_n: float

    def next_probe(self, probes: Iterable[Probe]) -> tuple[float, int] | None:
        """An amount and a seed; None once the bound is found."""
        bound = self.bound(probes)
        failure, seeds = bound.first_failure, [*self.seeds]
        if not failure and bound.amount != self.limit:
            return self.limit, seeds[0]
        if failure:
            held, failed = self._size(bound.amount), self._size(failure.amount)
            finest = self.resolution * max(failed, _FINEST_SHARE * self._size(self.limit))
            middle = _tidy((bound.amount + failure.amount) / 2)
            middle = float(round(middle)) if ERROR_KINDS[self.kind].unit == "count" else middle
            if failed - held > 1.001 * finest and held < self._size(middle) < failed:
                return middle, failure.seed
            seeds.insert(0, failure.seed)
        if not bound.held_at:
            return None
        return next(((bound.amount, seed) for seed in seeds if seed not in bound.seeds), None)

    def bound(self, probes: Iterable[Probe]) -> Bound:
        """A failure of any seed counts, even of one that an earlier search tried."""
        own = [
            each
            for each in probes
            if each.kind == self.kind and 0 < self._size(each.amount) <= self._size(self.limit)
        ]
        own.sort(key=lambda each: (self._size(each.amount), each.seed))
        faults = ((each, each.fault(self.max_contact_n)) for each in own)
        failures = (Failure(amount=p.amount, seed=p.seed, how=how) for p, how in faults if how)
        if failure := next(failures, None):
            own = [each for each in own if self._size(each.amount) < self._size(failure.amount)]
        amount = own[-1].amount if own else origin(self.kind)
        return Bound(
            amount=amount,
            seeds=tuple([each.seed for each in own if each.amount == amount] or self.seeds),
            first_failure=failure,
            held_at=tuple(dict.fromkeys(each.amount for each in own)),
        )

    def _size(self, amount: float) -> float:
        """Negative in the other direction."""
        none = origin(self.kind)
        return (amount - none) * math.copysign(1, self.limit - none)


def _tidy(amount: float) -> float:
    return float(f"{amount:.6g}")
