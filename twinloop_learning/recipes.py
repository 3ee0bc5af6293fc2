"""How a task is learned. A task offers its recipe as an entry point of `twinloop.recipes`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hardware_profiles.schema import Profile
from skill_executor.learned.interface import ACTIONS
from skill_executor.learned.observation import SIGNALS, Observation
from skill_executor.policies.schema import Channel, Policy
from twinloop_io.plug_ins import names_offered, offer
from twinloop_learning.demonstrations.demonstration import Demonstration
from twinloop_learning.demonstrations.multiplying import Multiplier
from twinloop_learning.practice.task import PracticeTask
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose

POLICY = "learned"

Json = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    practice: type[PracticeTask]
    outline: Callable[[], Json]
    """The pack, but for its policy."""
    scales: Mapping[str, tuple[Any, Any]]
    """Each channel's mean and std. They are fixed, so that more data does not change them."""
    hidden: tuple[int, ...] = ()
    teacher: Callable[[Observation], Array] | None = None
    """With one it learns by imitation, and otherwise by search."""
    rival: str | None = None
    """The scripted skill that it is compared with, if there is one."""
    rounds: int
    starts: int
    worlds: int
    stretches: Callable[[Demonstration, Profile], tuple[Pose, list[range]]]
    """A demonstration's aim, and the rows in which it shows what the policy is to do."""
    multiplier: Multiplier | None = None

    @property
    def task(self) -> str:
        return self.practice.TASK

    @property
    def policy(self) -> Policy:
        interface = self.practice.INTERFACE

        def channel(name: str, size: int, unit: str) -> Channel:
            mean, std = self.scales[name]
            return Channel(
                name=name, size=size, unit=unit, frame=interface.FRAME, mean=mean, std=std
            )

        return Policy(
            weights="policy.onnx",
            observation=tuple(
                channel(n, SIGNALS[n].size, SIGNALS[n].unit) for n in interface.OBSERVED
            ),
            action=tuple(channel(name, *ACTIONS[name]) for name in ACTIONS if name in self.scales),
            rate_hz=1 / interface.PERIOD_S,
        )


def recipe_for(task: str) -> Recipe:
    if task not in (names := names_offered("recipes")):
        others = f"Give one of: {', '.join(names)}; or install" if names else "Install"
        raise InputError(
            f"{task!r:.80} cannot be trained, as no installed task offers a recipe of that name. "
            f"{others} the package that does."
        )
    try:
        recipe = (offered := offer("recipes", task)).load()
    except ValueError as error:
        raise InputError(f"The recipe cannot be used: {error}.") from error
    if not (isinstance(recipe, Recipe) and recipe.task == task):
        raise InputError(
            f"{offered.point.value} of {offered.provider} is not a Recipe whose practice is of "
            f"{task}. Correct it, or its entry point."
        )
    return recipe


def multipliers() -> dict[str, Multiplier]:
    """By task, the shipped ones first."""
    recipes = map(recipe_for, names_offered("recipes"))
    return {each.task: each.multiplier for each in recipes if each.multiplier}


def multiplier_for(task: str | None) -> tuple[str, Multiplier]:
    """With no task named, the first that has one."""
    found = multipliers()
    if (task := task or next(iter(found), "")) not in found:
        others = f"Give one of: {', '.join(found)}; or install" if found else "Install"
        raise InputError(
            f"No installed task{task and f' named {task!r:.80}'} can multiply demonstrations. "
            f"{others} a package whose recipe has a multiplier."
        )
    return task, found[task]
