"""One attempt at a practice task: when it ends, and what it earns."""

from dataclasses import dataclass

import numpy as np

from skill_executor.learned.observation import Observation
from twinloop_learning.practice.arena import Arena, Snapshot

_SUCCESS_REWARD = 1.0


@dataclass(frozen=True, eq=False)
class Moment:
    """An episode after an action. As on the cell, it is what is seen that ends it."""

    snapshot: Snapshot
    observed: Observation
    ending: str
    """Empty while it goes on."""
    reward: float

    @property
    def success(self) -> bool:
        return self.ending == SUCCESS


SUCCESS, OUT_OF_ACTIONS = "success", "it ran out of actions"


def moment_of(arena: Arena, snapshot: Snapshot, random: np.random.Generator) -> Moment:
    interface, observed, ending = arena.interface, arena.observe(snapshot, random), snapshot.failure
    if not ending and snapshot.taken and interface.finished(observed):
        ending = SUCCESS if snapshot.met else "it finished with the goal unmet"
    elif not ending and snapshot.taken >= interface.MOST_ACTIONS:
        ending = OUT_OF_ACTIONS
    reward = -arena.task.to_go_m(arena.true_observation(snapshot).rope_m)
    if ending == SUCCESS:
        reward += _SUCCESS_REWARD
    elif ending:  # Or giving up early would pay.
        reward *= 1 + interface.MOST_ACTIONS - snapshot.taken
    return Moment(snapshot, observed, ending, reward)
