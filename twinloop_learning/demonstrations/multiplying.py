"""Tries scripts on seed after seed, until enough have succeeded."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from hardware_profiles.schema import Profile
from qualification.portable import PortableProfile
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


class Multiplier(ABC):
    """What one task makes of its demonstrations. A script is whatever it keeps of one."""

    FIXTURE: ClassVar[str]
    """The entity that the motions are about. Its poses are stored with each episode."""

    @abstractmethod
    def phases_in(self, demo: Demonstration, profile: Profile, hold: range) -> list[Boundary]:
        """Its own, while the rope is held. It is shown other tasks' recordings too."""

    @abstractmethod
    def script(self, demo: Demonstration, profile: Profile) -> Any:
        """Raises InputError if it does not show the task."""

    @abstractmethod
    def play(self, profile: Profile, script: Any, seed: int) -> Episode | Failure: ...

    @abstractmethod
    def picture(
        self, sources: Sequence[Demonstration], episodes: Sequence[Episode], suffix: str
    ) -> bytes: ...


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
        causes = Counter(str(each.cause) for each in self.failures.values())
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
    multiplier: Multiplier,
    scripts: Sequence[Any],
    seeds: range,
    count: int,
    pool: Pool,
    show: Callable[[Dataset], None] = lambda _: None,
) -> Dataset:
    """Each round tries as many seeds as episodes are wanting, so none is tried in vain, and what
    is tried does not depend on the pool."""
    dataset, work = (
        Dataset(seeds.start),
        partial(_play_away, multiplier, PortableProfile.of(profile)),
    )
    while batch := seeds[len(dataset.tried) :][: count - len(dataset.episodes)]:
        jobs = [(scripts[source_of(seed, len(scripts))], seed) for seed in batch]
        for seed, result in zip(batch, pool.map(work, jobs), strict=True):
            if isinstance(result, Episode):
                dataset.episodes.append(result)
            else:
                dataset.failures[seed] = result
            show(dataset)
    return dataset


def _play_away(
    multiplier: Multiplier, portable: PortableProfile, job: tuple[Any, int]
) -> Episode | Failure:
    with portable.opened() as profile:
        return multiplier.play(profile, *job)
