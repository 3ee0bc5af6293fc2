"""The step `insert_part`."""

import numpy as np
from typing import ClassVar

from pydantic import Field

from hardware_profiles.fits import fit_of
from hardware_profiles.schema.entities import FrameName
from hardware_profiles.schema.values import Positive
from hardware_profiles.shapes.visible import surface_of
from skill_executor.context import Context, Wait
from skill_executor.insertion.insertion import Insertion
from skill_executor.parts.beliefs import beliefs, believed_pose
from skill_executor.parts.choosing import carrying
from skill_executor.parts.touch import carry, leave
from skill_executor.steps.base import Force
from skill_executor.steps.parts import Place
from twinloop_types.faults import FaultCode, FaultError


class InsertPart(Place):
    """Bring the held part's frame to a frame, along its -z and by feel, and let go."""

    NEEDS: ClassVar[tuple[str, ...]] = ("gripper", "wrist")
    FEELS: ClassVar[tuple[Force, ...]] = ("shear_n", "wrist_load_n")
    frame: FrameName
    max_force_n: Positive = Field(15.0, ge=6)

    def run(self, context: Context) -> Wait[None]:
        hold, goals = self.held_and_goals(context)
        name, holder, goal = hold.name, str(self.holder), goals[0]
        stands = believed_pose(context, holder)
        sunk = stands.position_m[2] * np.array([0, 0, -1.0])
        stands, goal = stands.shifted(sunk), goal.shifted(sunk)
        surfaces = (surface_of(context.entities[each].shape) for each in (name, holder))
        fit = fit_of(*surfaces, goal.inverse() @ stands)
        insertion = Insertion(context, hold, goal, holder, fit, self.max_force_n)
        aside_m, up_m = 0.0045, 0.0018
        hover = insertion.hover(0.009)
        way = carrying(context, name, hold.tool_from_part, context.bound_for, hover)
        yield from carry(context, name, [*way, hover], 1.0)
        context.gripping = context.may_slip = False
        yield from insertion.run(aside_m, up_m)
        beliefs(context).seated[name] = holder, stands.inverse() @ goal
        yield from leave(context)
        beliefs(context).delivered.add(name)
