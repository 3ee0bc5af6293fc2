"""Rounds of practice, each of which ends in a checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_learning.demonstrations.cloning import Samples
from twinloop_learning.network import Network
from twinloop_learning.practice.play import Job, Played, play_on
from twinloop_learning.practice.scheduler import Lesson, Scheduler
from twinloop_learning.recipes import Recipe
from twinloop_learning.training.cloning import cloned, untrained
from twinloop_learning.training.learners import CrossEntropySearch, Imitation, Learner, Memory
from twinloop_types.geometry import Array
from twinloop_workers.pool import Pool


@dataclass(frozen=True)
class Round:
    record: dict[str, Any]
    tensors: dict[str, Array]
    """Every candidate's weights, and what each policy saw and was taught, by its version."""


def initial_learner(
    recipe: Recipe, seed: int, earlier: Network | None, samples: Sequence[Samples]
) -> Learner:
    network = earlier or untrained(recipe.policy, recipe.hidden, np.random.default_rng(seed))
    memory: Memory = {}
    if samples:
        observations = np.vstack([each.observations for each in samples])
        actions = np.vstack([each.actions for each in samples])
        network = cloned(network, observations, actions, seed, tuning=bool(earlier))
        memory = {"observations": observations, "actions": actions}
    if recipe.teacher:
        return Imitation(network, memory, tuning=bool(earlier))
    if not (earlier or samples):  # A search spreads out from doing nothing.
        network = Network(network.policy, tuple((0 * each, bias) for each, bias in network.layers))
    return CrossEntropySearch(network, {}, tuning=bool(earlier))


@dataclass
class Trainer:
    profile: Profile
    recipe: Recipe
    learner: Learner
    scheduler: Scheduler
    seed: int
    backend: str = "native"

    def practise(self, number: int, pool: Pool) -> Round:
        recipe, random = self.recipe, np.random.default_rng([self.seed, number])
        players = self.learner.players(recipe.starts, recipe.worlds, random)
        lessons = self.scheduler.plan(recipe.starts, random)
        jobs = [
            Job(
                recipe.practice, each.start, tuple(team), recipe.teacher, each.audited, self.backend
            )
            for each, team in zip(lessons, players, strict=True)
        ]
        results = play_on(pool, self.profile, jobs)
        # What depends on the time step is the simulator's, and not the world's.
        if sound := [each for each in results if each.start and each.audit_agrees is not False]:
            self.learner.learn(players[0], sound, int(random.integers(2**32)))
            self.scheduler.note(sound)
        acting = {player.network for team in players for player in team if player.network}
        tensors = {
            f"{network.version}/{name}": values
            for network in acting
            for name, values in network.weights.items()
        }
        return Round(
            {
                "round": number,
                "learned": self.learner.network.version,
                "starts": [_told(*each) for each in zip(lessons, results, strict=True)],
            },
            tensors | _experience(results),
        )


def _told(lesson: Lesson, result: Played) -> dict[str, Any]:
    return {
        "seed": lesson.start if isinstance(lesson.start, int) else lesson.start.seed,
        "kind": lesson.kind,
        "refusal": result.refusal or None,
        "audit_agrees": result.audit_agrees,
        "episodes": [
            {
                "policy": each.policy,
                "ending": each.ending,
                "reward": round(each.reward, 5),
                "actions": len(each.observations),
            }
            for each in result.episodes
        ],
    }


def _experience(results: Sequence[Played]) -> dict[str, Array]:
    return {
        f"{episode.policy}/start{start}.episode{number}.{name}": np.array(rows)
        for start, result in enumerate(results)
        for number, episode in enumerate(result.episodes)
        for name, rows in (("observations", episode.observations), ("labels", episode.labels))
        if rows
    }
