"""One job of practice: several policies from one start. It depends on nothing but its values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from hardware_profiles.schema import Profile
from qualification.portable import map_with_profile
from sim_bridge.batch.interface import BufferFullError
from sim_bridge.plant.scene import NoRoomError
from skill_executor.learned.observation import Observation
from twinloop_learning.network import Network
from twinloop_learning.practice.arena import Arena, Snapshot
from twinloop_learning.practice.episode import SUCCESS, moment_of
from twinloop_learning.practice.task import PracticeTask
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_workers.pool import Pool

TEACHER = "teacher"
_STUMBLE_ACTIONS = 3
"""Before a failure's end: late enough to be in trouble, and early enough to get out of it."""


@dataclass(frozen=True)
class Player:
    network: Network | None
    """If there is none, the teacher acts."""
    noise_seed: int
    jitter: float = 0.0
    """Of each action, as a share of the greatest."""


@dataclass(frozen=True)
class Job:
    task: type[PracticeTask]
    start: Snapshot | int
    """A seed stands for its scene's own start."""
    players: tuple[Player, ...]
    teacher: Callable[[Observation], Array] | None = None
    """It sees the truth, and labels every state that is met."""
    audited: bool = False
    backend: str = "native"


@dataclass
class Episode:
    policy: str
    """The version of what acted."""
    ending: str = ""
    reward: float = 0.0
    observations: list[Array] = field(default_factory=list)
    labels: list[Array] = field(default_factory=list)
    visited: list[Snapshot] = field(default_factory=list)

    @property
    def success(self) -> bool:
        return self.ending == SUCCESS


@dataclass(frozen=True)
class Played:
    start: Snapshot | None
    """None if the seed has no start."""
    episodes: list[Episode]
    stumble: Snapshot | None = None
    """From shortly before a failure."""
    audit_agrees: bool | None = None
    refusal: str = ""


def play_on(pool: Pool, profile: Profile, jobs: Iterable[Job]) -> list[Played]:
    return [*map_with_profile(pool, _play_or_stop, profile, zip(jobs))]


def _play_or_stop(profile: Profile, job: Job) -> Played:
    try:
        return play(profile, job)
    except BufferFullError as error:
        raise InputError(f"Practice on {profile.name} stopped: {error}.") from error


def play(profile: Profile, job: Job) -> Played:
    seed = job.start if isinstance(job.start, int) else job.start.seed
    try:
        arena = Arena(profile, job.task, seed, job.backend)
        start = arena.start if isinstance(job.start, int) else job.start
    except NoRoomError as error:
        return Played(None, [], refusal=str(error))
    episodes, agrees = _episodes(arena, start, job), None
    if job.audited:  # The best, since that is what a learner would exploit.
        best = max(range(len(episodes)), key=lambda index: episodes[index].reward)
        physics = profile.physics.model_copy(update={"substeps": 2 * profile.physics.substeps})
        finer = Arena(profile.model_copy(update={"maybe_physics": physics}), job.task, seed)
        (again,) = _episodes(finer, start, replace(job, players=(job.players[best],)))
        agrees = again.success == episodes[best].success
    failed = [each.visited[-_STUMBLE_ACTIONS:][0] for each in episodes if not each.success]
    stumble = next((replace(each, taken=0) for each in failed if each.taken), None)
    return Played(start, [replace(each, visited=[]) for each in episodes], stumble, agrees)


def _episodes(arena: Arena, start: Snapshot, job: Job) -> list[Episode]:
    interface, players = arena.interface, job.players
    most = interface.most_action()
    randoms = [np.random.default_rng(player.noise_seed) for player in players]
    episodes = [Episode(each.network.version if each.network else TEACHER) for each in players]
    going = {index: moment_of(arena, start, random) for index, random in enumerate(randoms)}
    while going:
        actions = []
        for index, moment in going.items():
            player, episode = players[index], episodes[index]
            episode.visited.append(moment.snapshot)
            episode.observations.append(interface.vector(moment.observed))
            if job.teacher:
                episode.labels.append(
                    interface.bounded(job.teacher(arena.true_observation(moment.snapshot)))
                )
            action = player.network.act(moment.observed) if player.network else episode.labels[-1]
            actions.append(action + randoms[index].normal(0, player.jitter * most))
        snapshots = arena.act(
            [moment.snapshot for moment in going.values()],
            [moment.observed for moment in going.values()],
            actions,
            [randoms[index] for index in going],
        )
        for index, snapshot in zip([*going], snapshots, strict=True):
            going[index] = moment = moment_of(arena, snapshot, randoms[index])
            episodes[index].reward += moment.reward
            episodes[index].ending = moment.ending
            if moment.ending:
                del going[index]
    return episodes
