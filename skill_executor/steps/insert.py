"""The step `insert_part`."""

import math
from typing import ClassVar

from pydantic import Field

from hardware_profiles.fits import fit_of
from hardware_profiles.schema import Profile
from hardware_profiles.schema.entities import FrameName
from hardware_profiles.schema.values import Positive
from hardware_profiles.shapes.visible import surface_of
from sim_bridge.twin.admittance import why_not_compliant
from sim_bridge.twin.table import held_doubt_m
from skill_executor.context import Context, Wait
from skill_executor.insertion.insertion import Insertion
from skill_executor.parts.beliefs import SIGMAS, Hold, beliefs, believed_pose, on_table
from skill_executor.parts.choosing import carrying
from skill_executor.parts.placing import put_down
from skill_executor.parts.touch import carry, leave
from skill_executor.steps.base import Force
from skill_executor.steps.parts import Place
from twinloop_types.geometry import Pose
from twinloop_types.motion import Belief, SyncEntities

_OWN_M = 0.0036
"""By which the arm's errors and the grasp's put the part's end to one side."""
_OF_HEIGHT_DOUBT, _WIDER = 0.6, 1.3
_HOVER_M, _LEAD_IN_M = 0.006, 0.015


class InsertPart(Place):
    """Bring the held part's frame to a frame, along its -z and by feel, and let go."""

    SPARE_M: ClassVar[float] = 0.007
    FLOWS: ClassVar[bool] = True
    NEEDS: ClassVar[tuple[str, ...]] = ("gripper", "wrist")
    FEELS: ClassVar[tuple[Force, ...]] = ("shear_n", "wrist_load_n")
    frame: FrameName
    max_force_n: Positive = Field(15.0, ge=6)

    def misfit(self, profile: Profile) -> str | None:
        return why_not_compliant(profile, self.max_force_n)

    def run(self, context: Context) -> Wait[None]:
        hold, goals = self.held_and_goals(context)
        name, holder, known = hold.name, str(self.holder), beliefs(context)
        believed = believed_pose(context, holder)
        assert believed
        holder_from_part = believed.inverse() @ goals[0]
        part, around = (surface_of(context.entities[each].shape) for each in (name, holder))
        if not (fit := fit_of(part, around, holder_from_part.inverse())):  # It is no close hole.
            yield from context.settle()
            yield from put_down(context, name, goals, holder)
        else:
            stands, aside_m, up_m = _whereabouts(context, hold, holder, goals[0])
            goal = stands @ holder_from_part
            insertion = Insertion(context, hold, goal, holder, fit, self.max_force_n)
            near = insertion.hover(up_m + _HOVER_M)
            lead_in = near.shifted(_LEAD_IN_M * goal.rotation[:, 2])
            way = carrying(context, name, hold.tool_from_part, context.bound_for, lead_in)
            upright = goal.rotation[2, 2] > 0.99
            yield from carry(context, name, [*way, near] if upright else [*way, lead_in, near], 1.0)
            context.gripping = context.may_slip = False  # To the pads, a touch is like a slip.
            yield from insertion.run(aside_m, up_m)
            found = context.twin.cell_from_tool @ hold.tool_from_part @ holder_from_part.inverse()
            yield from context.do(SyncEntities((Belief(holder, found),)))
            known.seated[name] = holder, holder_from_part
            yield from leave(context)
        known.delivered.add(name)


def _whereabouts(
    context: Context, hold: Hold, holder: str, goal: Pose
) -> tuple[Pose, float, float]:
    """The holder's pose; and how far the hole may be from there, to a side and along its axis."""
    entity, seen = context.entities[holder], beliefs(context).fresh.get(holder)
    stands = believed_pose(context, holder)
    assert stands
    told_m = entity.told_within[0] if entity.told_within else _OWN_M
    doubt_m = SIGMAS * seen.sigma_m if seen and stands is not entity.pose else told_m
    height_m = _OF_HEIGHT_DOUBT * held_doubt_m(hold.picked_at.position_m, goal.position_m)
    if resting := on_table(context, holder, stands):
        stands = resting
    else:
        height_m = math.hypot(height_m, doubt_m, context.twin.doubt_m / 2)
    aside_m, lean = math.hypot(doubt_m, _OWN_M), math.hypot(*goal.rotation[:2, 2])
    wider = _WIDER ** min(context.retries, 2)
    return stands, wider * aside_m, wider * math.hypot(height_m, lean * aside_m)
