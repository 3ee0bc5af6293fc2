"""Any skill's task as a Gymnasium environment, in which the agent takes a policy's place."""

import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import yaml

from hardware_profiles.documents import read_source
from hardware_profiles.loading import load_profile
from qualification.batch import LocalTrial
from qualification.campaigns.held_out import staged
from qualification.campaigns.record import records
from qualification.gating import require_gates
from qualification.judge import Judge
from qualification.ledger.chain import Ledger
from qualification.plants import load_plant
from qualification.trial import TrialSpec
from sim_bridge.plant.scene import NoRoomError
from skill_executor.packs.library import load_pack, open_bundle, require_policies, resolve
from skill_executor.packs.members import PACK_FILE
from skill_executor.policies.defaults import default_policy
from skill_executor.policies.inference import LoadedPolicy
from skill_executor.policies.observing import Inputs
from skill_executor.policies.schema import PROMPT
from skill_executor.policies.spans import action_span, observation_shapes
from skill_executor.steps.policy_senses import PolicySenses
from skill_executor.steps.run_policy import RunPolicy
from twinloop_io.files import write_tree
from twinloop_types.errors import InputError
from twinloop_types.faults import FaultError
from twinloop_types.images import MAIN_CAMERA

_DEVELOPMENT_SEEDS, _DRAWS = 100_000, 20
_AGENT = "agent"

Observation = dict[str, np.ndarray]


def _box(shape: tuple[int, ...], kind: Any) -> gymnasium.spaces.Box[Any]:
    low, high = (0, 255) if kind == np.uint8 else (-np.inf, np.inf)
    return gymnasium.spaces.Box(low, high, shape, kind)


class _Agent:
    """A model whose replies are the environment's actions."""

    def __init__(self) -> None:
        self.reply: Future[object] | None = None

    def ask(self, inputs: Callable[[], Inputs]) -> Future[object]:
        self.see(inputs)
        self.reply = Future()
        return self.reply

    def see(self, inputs: Callable[[], Inputs]) -> None:
        self.seen = {key: np.array(each) for key, each in inputs().items() if key != PROMPT}

    def close(self) -> None:
        self.reply = None


class SkillEnv(gymnasium.Env[Observation, np.ndarray]):
    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        skill: str,
        profile: str = "ur5e_2f85",
        plant: str = "workshop",
        rate_hz: int = 10,
        size_px: tuple[int, int] = (320, 240),
        for_s: float = 30.0,
        render_mode: str | None = None,
    ) -> None:
        """A pack that has a `run_policy` keeps that, its channels and its other steps."""
        self._profile, self.render_mode = load_profile(profile), render_mode
        require_gates(self._profile, profile)
        self._plant, self._folder = load_plant(plant, self._profile), tempfile.TemporaryDirectory()
        bundle = open_bundle(resolve(skill))
        pack = read_source(Path(PACK_FILE), bundle.files[PACK_FILE]).content
        learned = [step for _, step in next(bundle.pack.extreme_plans()).learned]
        if own := next((step for step in learned if isinstance(step, RunPolicy)), None):
            self._name, policy = own.policy, bundle.pack.policies[own.policy]
        else:
            self._name, policy = _AGENT, default_policy(self._profile, rate_hz, size_px)
            step = {
                "step": "run_policy",
                "with": {
                    "policy": _AGENT,
                    "for_s": for_s,
                    "look_around": not bundle.pack.named_task,
                },
            }
            pack |= {"procedure": [step], "procedures": {}, "policies": {}, "timeout_s": for_s + 60}
            pack |= {"format": max(pack["format"], 2), "task": bundle.pack.named_task}
        period_s = self._profile.control.period_s
        if policy.rate_hz * period_s > 0.5:
            raise InputError(
                f"An agent acts at most {0.5 / period_s:g} times a second. Lower its rate."
            )
        changes = {"weights": None, "protocol": "openpi", "latency_s": period_s, "replan_s": 0.0}
        self._policy = policy = policy.model_copy(update=changes)
        pack["policies"][self._name] = policy.model_dump(mode="json", exclude_defaults=True)
        pack |= {"recoveries": [], "throughout": []}
        files = {**bundle.files, PACK_FILE: yaml.safe_dump(pack, sort_keys=False).encode()}
        write_tree(Path(self._folder.name, "pack"), files)
        self._skill, self._servers = str(Path(self._folder.name, "pack")), {self._name: _AGENT}
        require_policies(self._skill, load_pack(self._skill), self._profile, self._servers)
        shapes = observation_shapes(policy, self._profile)
        spaces: Any = gymnasium.spaces.Dict({key: _box(*each) for key, each in shapes.items()})
        self.observation_space = spaces
        self.action_space = gymnasium.spaces.Box(
            *action_span(policy, self._profile).astype(np.float32)
        )
        self.metadata = self.metadata | {
            "render_fps": policy.rate_hz,
            PROMPT: policy.prompt or bundle.pack.goal,
        }
        self._agent = _Agent()
        self._judge: Judge | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options={"scene": N}` stages that seed's scene, in place of a drawn one."""
        super().reset(seed=seed)
        scenes = self.np_random.integers(_DEVELOPMENT_SEEDS, size=_DRAWS).tolist()
        spent = {each for _, each, _ in staged(records(Ledger().read()))}
        scenes = [options["scene"]] if options and "scene" in options else scenes
        cause = f"the seed {scenes[0]} is a campaign's, and nothing may be learned from it"
        for scene in (each for each in scenes if each not in spent):
            spec = TrialSpec(self._skill, scene, plant=self._plant, servers=self._servers)
            try:
                self._staged = LocalTrial(self._profile, spec)
            except NoRoomError as error:
                cause = str(error)
                continue
            self._ticks, self._agent, self._judge = self._staged.ticks(), _Agent(), None
            next(self._ticks)
            context = self._staged.cell.executor.context
            context.policies = {
                **context.policies,
                self._name: LoadedPolicy(self._policy, lambda: self._agent),
            }
            self._play()
            if self._agent.reply:
                return self._agent.seen, self._info()
            cause = f"the skill ended before its policy began ({self._info()['message']})"
        raise InputError(f"No episode can begin: {cause.rstrip('.')}.")

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not (reply := self._agent.reply):
            raise gymnasium.error.ResetNeeded("The episode has ended. Call reset.")
        reply.set_result(np.array(action))
        self._agent.reply = None
        self._play()
        info = self._info()
        if info["success"]:
            self._agent.close()
        terminated = info["success"] or info["fault"] not in (None, "not_verified", "timed_out")
        truncated = not (terminated or self._agent.reply)
        seen = {key: each.copy() for key, each in self._agent.seen.items()}
        return seen, float(info["success"]), terminated, truncated, info

    def render(self) -> Any:
        frame = self._staged.cell.frames.get(MAIN_CAMERA)
        return frame.rgb.copy() if frame and self.render_mode else None

    def close(self) -> None:
        self._folder.cleanup()

    def _play(self) -> None:
        """Until the agent is asked again. The goal must stay met for as long as a judge watches."""
        trial = self._staged.trial
        context = self._staged.cell.executor.context
        while not self._agent.reply and (truth := next(self._ticks, None)):
            context.cameras_wanted = self._policy.cameras
            if not self._judge or self._judge.objection:
                self._judge = Judge(trial.start, trial.judge.criterion)
            if not self._judge.decided:
                self._judge.watch(truth)
        if not self._agent.reply:  # The last observation is of where it has come to rest.
            with suppress(FaultError):
                self._agent.see(PolicySenses(context, self._policy).sensed()[1])

    def _info(self) -> dict[str, Any]:
        trial = self._staged.trial
        fault = trial.result and trial.result.fault
        return {
            "scene": trial.spec.seed,
            "goal": dict(trial.goal),
            "success": bool(self._judge and self._judge.success),
            "fault": fault.code.value if fault else None,
            "message": fault.message if fault else None,
        }
