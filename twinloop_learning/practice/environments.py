"""Practice tasks as Gymnasium environments."""

import copy
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.loading import load_profile
from qualification.gating import require_gates
from sim_bridge.plant.scene import NoRoomError
from skill_executor.learned.observation import SIGNALS
from twinloop_learning.practice.arena import Arena, Snapshot
from twinloop_learning.practice.episode import OUT_OF_ACTIONS, Moment, moment_of
from twinloop_learning.recipes import recipe_for

_DEVELOPMENT_SEEDS, _DRAWS = 100_000, 20
_FARTHEST_M = 10.0

Values = NDArray[np.float32]
Saved = tuple[Moment, np.random.Generator]


class PracticeEnv(gymnasium.Env[Values, Values]):
    """An action runs from -1 to 1, for the greatest shift along each axis and the greatest turn."""

    def __init__(self, task: str, profile: str = "ur5e_2f85", backend: str = "native") -> None:
        self._task, self._backend = recipe_for(task).practice, backend
        self._profile = load_profile(profile)
        require_gates(self._profile, profile)
        interface = self._task.INTERFACE
        self._most = interface.most_action()
        seen = sum(SIGNALS[name].size for name in interface.OBSERVED)
        self.observation_space = gymnasium.spaces.Box(-_FARTHEST_M, _FARTHEST_M, (seen,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (np.count_nonzero(self._most),))
        self._arena: Arena | None = None
        self._moment: Moment | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Values, dict[str, Any]]:
        """`options={"scene": N}` stages that seed's scene, in place of a drawn one."""
        super().reset(seed=seed)
        if options and "scene" in options:
            start = self._staged(options["scene"]).start
        else:
            start = self._drawn_start()
        return self._enter(moment_of(self._staged(start.seed), start, self.np_random))

    def step(self, action: Values) -> tuple[Values, float, bool, bool, dict[str, Any]]:
        if not (self._arena and self._moment) or self._moment.ending:
            raise gymnasium.error.ResetNeeded("The episode has ended. Call reset or restore.")
        if np.shape(action) != self.action_space.shape or not np.isfinite(action).all():
            raise ValueError(f"Give a finite action of shape {self.action_space.shape}.")
        arena, before, random = self._arena, self._moment, self.np_random
        scaled = np.pad(action, (0, len(self._most) - len(action))) * self._most
        (snapshot,) = arena.act([before.snapshot], [before.observed], [scaled], [random])
        observation, info = self._enter(moment := moment_of(arena, snapshot, random))
        truncated = moment.ending == OUT_OF_ACTIONS
        return observation, moment.reward, bool(moment.ending) and not truncated, truncated, info

    def snapshot(self) -> Saved:
        """For `restore`, on any environment of the same task and profile."""
        if not self._moment:
            raise gymnasium.error.ResetNeeded("There is no episode yet. Call reset.")
        return self._moment, copy.deepcopy(self.np_random)

    def restore(self, saved: Saved) -> tuple[Values, dict[str, Any]]:
        """The same actions then give the same episode, noise included."""
        moment, self.np_random = saved[0], copy.deepcopy(saved[1])
        return self._enter(moment)

    def _staged(self, seed: int) -> Arena:
        if not (self._arena and self._arena.scene.seed == seed):
            self._arena = Arena(self._profile, self._task, seed, self._backend)
        return self._arena

    def _drawn_start(self) -> Snapshot:
        for _ in range(_DRAWS):
            try:
                return self._staged(int(self.np_random.integers(_DEVELOPMENT_SEEDS))).start
            except NoRoomError as error:
                cause = error
        raise cause

    def _enter(self, moment: Moment) -> tuple[Values, dict[str, Any]]:
        arena, self._moment = self._staged(moment.snapshot.seed), moment
        truth = arena.interface.vector(arena.true_observation(moment.snapshot))
        return arena.interface.vector(moment.observed).astype(np.float32), {
            "scene": moment.snapshot.seed,
            "success": moment.success,
            "ending": moment.ending,
            "true_observation": truth.astype(np.float32),
        }
