"""Tries scripts on seed after seed, until enough have succeeded."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from hardware_profiles.schema import Profile
from qualification.portable import map_with_profile
from twinloop_learning.demonstrations.demonstration import Demonstration, Track
from twinloop_learning.demonstrations.phases import Boundary
from twinloop_types.geometry import Array, Mask, Pose
from twinloop_workers.pool import Pool

TICK_S = 0.02
ROPE_EVERY = 5
"""The rope is kept at every fifth tick."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Episode:
    """A warped demonstration that succeeded, as it truly went."""

    seed: int
    track: Track
    holding: Mask
    ropes_m: Array
    cell_from_fixture: Pose
    told_cell_from_fixture: Pose
    cell_from_camera: Pose


@dataclass(frozen=True)
class Failure:
    cause: str
    detail: str


Play = Callable[[Profile, Any, int], Episode | Failure]


@dataclass(frozen=True, kw_only=True)
class Multiplier:
    """What one task makes of its demonstrations."""

    fixture: str
    """The entity that the motions are about. Its poses are stored with each episode."""
    phases_in: Callable[[Demonstration, Profile, range], list[Boundary]]
    """Its own, in the rows of one hold. It is shown other tasks' recordings too."""
    script: Callable[[Demonstration, Profile], Any]
    """What it keeps of one. Raises InputError if that does not show the task."""
    play: Play
    """A script, on the scene of a seed."""
    picture: Callable[[Sequence[Demonstration], Sequence[Episode], str], bytes]
    """In the format of a file's suffix."""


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
        causes = Counter(each.cause for each in self.failures.values())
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
    play: Play,
    scripts: Sequence[Any],
    seeds: range,
    count: int,
    pool: Pool,
    show: Callable[[Dataset], None] = lambda _: None,
) -> Dataset:
    """Each round tries as many seeds as episodes are wanting, so none is tried in vain, and what
    is tried does not depend on the pool."""
    dataset = Dataset(seeds.start)
    while batch := seeds[len(dataset.tried) :][: count - len(dataset.episodes)]:
        jobs = [(scripts[source_of(seed, len(scripts))], seed) for seed in batch]
        for seed, result in zip(batch, map_with_profile(pool, play, profile, jobs), strict=True):
            if isinstance(result, Episode):
                dataset.episodes.append(result)
            else:
                dataset.failures[seed] = result
            show(dataset)
    return dataset
