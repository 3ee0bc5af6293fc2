"""What `train` does for each skill, unless it is told otherwise."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from skill_executor.learned.interface import ACTIONS
from skill_executor.learned.observation import SIGNALS, Observation
from skill_executor.packs.library import shipped_pack
from skill_executor.packs.members import PACK_FILE
from skill_executor.packs.policies import Channel, Policy
from twinloop_learning.practice.tasks import EXERCISES
from twinloop_learning.training import teacher
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

POLICY = "learned"

Json = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    task: str
    outline: Callable[[], Json]
    """The pack, but for its policy."""
    scales: Mapping[str, tuple[Any, Any]]
    """Each channel's mean and std. They are fixed, so that more data does not change them."""
    hidden: tuple[int, ...]
    teacher: Callable[[Observation], Array] | None
    """With one it learns by imitation, and otherwise by search."""
    rival: str | None
    """The shipped skill that it is compared with, if there is one."""
    rounds: int
    starts: int
    worlds: int

    @property
    def policy(self) -> Policy:
        interface = EXERCISES[self.task].INTERFACE

        def channel(name: str, size: int, unit: str) -> Channel:
            mean, std = self.scales[name]
            return Channel(
                name=name, size=size, unit=unit, frame=interface.FRAME, mean=mean, std=std
            )

        return Policy(
            weights="policy.safetensors",
            observation=tuple(
                channel(n, SIGNALS[n].size, SIGNALS[n].unit) for n in interface.OBSERVED
            ),
            action=tuple(channel(name, *ACTIONS[name]) for name in ACTIONS if name in self.scales),
            rate_hz=1 / interface.PERIOD_S,
        )


def _reaching() -> Json:
    return yaml.safe_load(Path(__file__).with_name("cable_reach.yaml").read_text())


def _threading() -> Json:
    """The shipped pack, with `align_tip` only carrying the tip near, and the policy going on."""
    pack = yaml.safe_load((shipped_pack("thread_rope") / PACK_FILE).read_text())
    steps = next(entry["do"] for entry in pack["procedure"] if "do" in entry)
    steps[steps.index({"step": "align_tip"})]["with"] = {"tolerance_m": 0.5}
    steps[steps.index({"step": "insert"})] = {
        "step": "insert_by_policy",
        "with": {"policy": POLICY},
    }
    return pack | {"name": "thread_rope_learned", "aliases": []}


RECIPES = {
    "cable_reach": Recipe(
        task="cable_reach",
        outline=_reaching,
        scales={"tip": (0, 0.05), "tip_from_tool": (0, 0.5), "tool_shift": (0, 0.05)},
        hidden=(),
        teacher=None,
        rival=None,
        rounds=16,
        starts=2,
        worlds=20,
    ),
    "thread_rope": Recipe(
        task="thread_rope",
        outline=_threading,
        scales={
            "tip": (0, (0.03, 0.01, 0.01)),
            "tool": ((-0.06, 0, 0), (0.03, 0.02, 0.02)),
            "behind_tip": (0, (0.04, 0.015, 0.015) * 3),
            "pads_heading": ((1, 0), 0.3),
            "tool_shift": ((0.012, 0, 0), (0.012, 0.008, 0.008)),
            "tool_turn": (0, 0.1),
        },
        hidden=(64, 64),
        teacher=teacher.insert,
        rival="thread_rope",
        rounds=6,
        starts=16,
        worlds=3,
    ),
}


def recipe_for(skill: str) -> Recipe:
    if skill not in RECIPES:
        raise InputError(f"{skill!r:.80} cannot be trained. Give one of: {', '.join(RECIPES)}.")
    return RECIPES[skill]
