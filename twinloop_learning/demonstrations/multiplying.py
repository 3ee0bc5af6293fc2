"""Tries scripts on seed after seed, until enough have succeeded."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from hardware_profiles.schema import Profile
from qualification.portable import PortableProfile
from twinloop_learning.demonstrations.playing import Episode, Failure, Job, play
from twinloop_learning.demonstrations.script import Script
from twinloop_workers.pool import Pool


@dataclass
class Dataset:
    """The episodes that were kept, and why each other seed failed."""

    first_seed: int
    episodes: list[Episode] = field(default_factory=list)
    failures: dict[int, Failure] = field(default_factory=dict)
    """By seed."""

    @property
    def tried(self) -> range:
        return range(self.first_seed, self.first_seed + len(self.episodes) + len(self.failures))

    def summary(self) -> dict[str, Any]:
        causes = Counter(each.cause.value for each in self.failures.values())
        return {
            "attempts": len(self.tried),
            "kept": len(self.episodes),
            "yield": round(len(self.episodes) / max(len(self.tried), 1), 4),
            "causes": dict(causes.most_common()),
        }

    def by_source(self, names: Sequence[str]) -> list[dict[str, Any]]:
        tried = Counter(source_of(seed, len(names)) for seed in self.tried)
        kept = Counter(source_of(each.seed, len(names)) for each in self.episodes)
        return [
            {"name": name, "attempts": tried[at], "kept": kept[at]} for at, name in enumerate(names)
        ]


def source_of(seed: int, sources: int) -> int:
    """They take turns."""
    return seed % sources


def multiply(
    profile: Profile,
    scripts: Sequence[Script],
    seeds: range,
    count: int,
    pool: Pool,
    show: Callable[[Dataset], None] = lambda _: None,
) -> Dataset:
    """Each round tries as many seeds as episodes are wanting, so none is tried in vain, and what
    is tried does not depend on the pool."""
    dataset, work = Dataset(seeds.start), partial(_play_away, PortableProfile.of(profile))
    while batch := seeds[len(dataset.tried) :][: count - len(dataset.episodes)]:
        jobs = [(scripts[source_of(seed, len(scripts))], seed) for seed in batch]
        for seed, result in zip(batch, pool.map(work, jobs), strict=True):
            if isinstance(result, Episode):
                dataset.episodes.append(result)
            else:
                dataset.failures[seed] = result
            show(dataset)
    return dataset


def _play_away(portable: PortableProfile, job: tuple[Script, int]) -> Episode | Failure:
    with portable.opened() as profile:
        return play(Job(profile, *job))
