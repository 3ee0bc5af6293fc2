"""The two ways to learn: search over the weights, and imitation of a teacher."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from twinloop_learning.network import Network
from twinloop_learning.practice.play import Played, Player
from twinloop_learning.training.cloning import as_stored, cloned
from twinloop_types.geometry import Array

Memory = dict[str, Array]


class Learner(ABC):
    """All that it has learned is in `network` and `memory`, so those are a checkpoint."""

    def __init__(self, network: Network, memory: Memory, *, tuning: bool) -> None:
        self.network, self.memory = network, memory
        self._tuning = tuning
        """The network knows things that are not among the samples."""

    @abstractmethod
    def players(self, starts: int, worlds: int, random: np.random.Generator) -> list[list[Player]]:
        """Those of one round, for each start."""

    @abstractmethod
    def learn(self, players: Sequence[Player], results: Sequence[Played], seed: int) -> None:
        """`players` are those of the first start."""


class CrossEntropySearch(Learner):
    """Every candidate meets the same starts and the same noise, so that luck ranks none of them."""

    _SPREAD, _BIAS_SPREAD, _ELITE_SHARE, _PACE = 0.25, 0.075, 0.25, 0.4

    def players(self, starts: int, worlds: int, random: np.random.Generator) -> list[list[Player]]:
        mean = _vector(self.network)
        steps = random.normal(0, self._spread(), ((worlds + 1) // 2, len(mean)))
        networks = [self._with(mean + step) for step in [*steps, *-steps][:worlds]]
        noises = random.integers(2**32, size=starts).tolist()
        return [[Player(network, noise) for network in networks] for noise in noises]

    def learn(self, players: Sequence[Player], results: Sequence[Played], seed: int) -> None:
        rewards = np.sum([[each.reward for each in result.episodes] for result in results], axis=0)
        ranked = np.argsort(-rewards, kind="stable")[
            : max(int(len(rewards) * self._ELITE_SHARE), 1)
        ]
        elite = np.array([_vector(players[index].network or self.network) for index in ranked])
        # About the old mean, so that the search stays wide along the way that it is moving.
        variance = np.square(elite - _vector(self.network)).mean(axis=0)
        spread = np.sqrt((1 - self._PACE) * self._spread() ** 2 + self._PACE * variance)
        self.network, self.memory = self._with(elite.mean(axis=0)), {"spread": spread}

    def _spread(self) -> Array:
        first = [
            np.full(each.size, self._SPREAD if each.ndim == 2 else self._BIAS_SPREAD)
            for layer in self.network.layers
            for each in layer
        ]
        return self.memory.get("spread", np.concatenate(first))

    def _with(self, vector: Array) -> Network:
        shapes = [each.shape for layer in self.network.layers for each in layer]
        parts = np.split(as_stored(vector), np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        arrays = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        return Network(self.network.policy, tuple(zip(arrays[::2], arrays[1::2], strict=True)))


class Imitation(Learner):
    """DAgger: the student acts on what it sees, and the teacher says what it should have done."""

    _JITTERS = (0.0, 0.1, 0.2)

    def players(self, starts: int, worlds: int, random: np.random.Generator) -> list[list[Player]]:
        acting = self.network if self.memory or self._tuning else None
        jitters = np.resize(self._JITTERS, worlds).tolist()
        return [
            [Player(acting, int(random.integers(2**32)), jitter) for jitter in jitters]
            for _ in range(starts)
        ]

    def learn(self, players: Sequence[Player], results: Sequence[Played], seed: int) -> None:
        episodes = [each for result in results for each in result.episodes]
        met = {
            "observations": [row for each in episodes for row in each.observations],
            "actions": [row for each in episodes for row in each.labels],
        }
        self.memory = {name: np.array([*self.memory.get(name, ()), *met[name]]) for name in met}
        observations, actions = self.memory["observations"], self.memory["actions"]
        self.network = cloned(self.network, observations, actions, seed, tuning=self._tuning)


def _vector(network: Network) -> Array:
    return np.concatenate([each.ravel() for layer in network.layers for each in layer])
