"""How reaching is learned."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from hardware_profiles.schema import Profile
from twinloop_learning.demonstrations.demonstration import Demonstration
from twinloop_learning.demonstrations.phases import holds
from twinloop_learning.recipes import Recipe
from twinloop_tasks.cable_reach.policy import Reaching
from twinloop_tasks.cable_reach.steps import LIFT_M, LIFT_SPEED
from twinloop_tasks.cable_reach.task import REACHED_M, target_of
from twinloop_tasks.common.staging.practice import GrippedNearTip
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import MoveTool

_LIFTED_M = 0.02


class ReachPractice(GrippedNearTip):
    TASK, INTERFACE, FROM_TIP_M = "cable_reach", Reaching, (0.1, 0.14)

    def aim(self, *, true: bool = False) -> Pose:
        return Pose(target_of(self.scene.goal), np.eye(3))

    def lead_in(self, tool: Pose, tip_m: Array, random: np.random.Generator) -> list[MoveTool]:
        return [MoveTool(tool.shifted(np.array([0, 0, LIFT_M])), LIFT_SPEED)]

    def to_go_m(self, rope_m: Array) -> float:
        return math.dist(rope_m[0], self.aim().position_m)

    def met(self, rope_m: Array) -> bool:
        return self.to_go_m(rope_m) <= REACHED_M


def _stretches(demo: Demonstration, profile: Profile) -> tuple[Pose, list[range]]:
    """Putting the rope down after the tip has been at the target is no part of it."""
    aim, interface = _target(demo), Reaching(profile)
    lifted = demo.track.positions_m[:, 2] > profile.cell.table_height_m + _LIFTED_M
    stretches = holds(replace(demo, holding=demo.holding & lifted))
    there = [
        each.row
        for rows in stretches
        for each in demo.glimpses_in(rows)
        if interface.finished(demo.observation(each, aim))
    ]
    last = max(there, default=len(lifted))
    return aim, [range(rows.start, min(rows.stop, last + 1)) for rows in stretches]


def _target(demo: Demonstration) -> Pose:
    try:
        target_m = target_of({name: str(value) for name, value in demo.goal.items()})
    except (KeyError, ValueError):
        target_m = np.full(3, np.nan)
    if not np.isfinite(target_m).all():
        raise InputError(
            f"{demo.name}: its goal does not give target_x_m, target_y_m and target_z_m. Record a "
            "skill that takes them, or give each to `twinloop demos record` with --param."
        )
    return Pose(target_m, np.eye(3))


RECIPE = Recipe(
    practice=ReachPractice,
    outline=lambda: yaml.safe_load(Path(__file__).with_name("pack_outline.yaml").read_text()),
    scales={"tip": (0, 0.05), "tip_from_tool": (0, 0.5), "tool_shift": (0, 0.05)},
    rounds=16,
    starts=2,
    worlds=20,
    stretches=_stretches,
)
