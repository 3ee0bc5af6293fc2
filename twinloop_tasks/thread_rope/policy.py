"""Inserting, by a policy."""

from typing import ClassVar

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.learned.drills import Drill
from skill_executor.learned.sight import Sight
from skill_executor.steps.learned import PolicyStep
from twinloop_tasks.common.layout import cell_from_eyelet
from twinloop_tasks.thread_rope.clearance import standoff_m
from twinloop_tasks.thread_rope.steps import ThreadingStep, confirm_through, see_held_tip
from twinloop_types.geometry import Array


class Inserting(Drill):
    """From just before the bore, push the tip through until the fingers nearly touch the ring."""

    FRAME = "eyelet"
    OBSERVED = ("tip", "tool", "behind_tip", "pads_heading")
    PERIOD_S, SPEED, MOST_ACTIONS = 0.6, 0.5, 10
    MOST_SHIFT_M, MOST_TURN_RAD = 0.025, 0.15
    _ARRIVED_M, _LOWEST_M = 0.003, 0.01

    def finished(self, sight: Sight) -> bool:
        ahead_m = -float(sight.in_aim(sight.tool.position_m)[0])
        return ahead_m < standoff_m(self._profile) + self._ARRIVED_M

    def _fenced(self, sight: Sight, position_m: Array) -> Array:
        too_near_m = max(sight.in_aim(position_m)[0] + standoff_m(self._profile), 0.0)
        position_m = position_m - too_near_m * sight.aim.rotation[:, 0]
        lowest_m = self._profile.cell.table_height_m + self._LOWEST_M
        return np.append(position_m[:2], max(position_m[2], lowest_m))


class InsertByPolicy(PolicyStep):
    """In place of `insert`, and of the corrections that `align_tip` makes."""

    DRILL: ClassVar[type[Drill]] = Inserting
    NEEDS: ClassVar[tuple[str, ...]] = ThreadingStep.NEEDS

    def run(self, context: Context) -> Wait[None]:
        yield from self._follow(context, cell_from_eyelet(context), lambda: see_held_tip(context))
        yield from confirm_through(context)
