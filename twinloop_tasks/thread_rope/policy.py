"""Inserting, by a policy."""

from typing import ClassVar

from skill_executor.context import Context, Wait
from skill_executor.learned.interface import PolicyInterface
from skill_executor.learned.observation import Observation
from skill_executor.steps.learned import PolicyStep
from twinloop_tasks.common.layout import cell_from_eyelet
from twinloop_tasks.thread_rope.clearance import standoff_m
from twinloop_tasks.thread_rope.steps import ThreadingStep, confirm_through, see_held_tip
from twinloop_types.geometry import Array


class Inserting(PolicyInterface):
    """From just before the bore, push the tip through until the fingers nearly touch the ring."""

    FRAME = "eyelet"
    OBSERVED = ("tip", "tool", "behind_tip", "pads_heading")
    PERIOD_S, SPEED, MOST_ACTIONS = 0.6, 0.5, 10
    MOST_SHIFT_M, MOST_TURN_RAD = 0.025, 0.15
    _ARRIVED_M, LOWEST_M = 0.003, 0.01

    def finished(self, observed: Observation) -> bool:
        ahead_m = -float(observed.in_aim(observed.tool.position_m)[0])
        return ahead_m < standoff_m(self._profile) + self._ARRIVED_M

    def _fenced(self, observed: Observation, position_m: Array) -> Array:
        too_near_m = max(observed.in_aim(position_m)[0] + standoff_m(self._profile), 0.0)
        return position_m - too_near_m * observed.aim.rotation[:, 0]


class InsertByPolicy(PolicyStep):
    """In place of `insert`, and of the corrections that `align_tip` makes."""

    INTERFACE: ClassVar[type[PolicyInterface]] = Inserting
    NEEDS: ClassVar[tuple[str, ...]] = ThreadingStep.NEEDS

    def run(self, context: Context) -> Wait[None]:
        yield from self._follow(context, cell_from_eyelet(context), lambda: see_held_tip(context))
        yield from confirm_through(context)
