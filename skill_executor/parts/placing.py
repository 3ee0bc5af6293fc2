"""Takes a held part to its place: over it, down by touch, and around if it lands on a rim."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.grasping.part import samples_of
from skill_executor.parts.beliefs import SIGMAS, Hold, beliefs, believed_pose, held, look
from skill_executor.parts.choosing import LEVEL_RAD, carrying
from skill_executor.parts.play import play
from skill_executor.parts.site import site_of
from skill_executor.parts.touch import MOST_DRIFT_M, carry, height_doubt_m, leave, lower
from skill_executor.steps.feeling import UP
from skill_executor.steps.travel import Route, at_height, first_feasible
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose, turn_rad
from twinloop_types.motion import Belief, MoveTool, SyncEntities

_CARRY_SPEED = 0.7
_SEATED_M, _DEEPER_M, _OVER_RIM_M = 0.0015, 0.0005, 0.0015
_SEARCH_STEP_M, _SEARCH_STEPS, _SEARCH_TRIES = (0.0006, 0.0015), 4, 16
_SHIFTED_M, _ASKEW_RAD, _LEAST_SURE_M = 0.0015, 0.6, 0.003


def put_down(context: Context, name: str, goals: Sequence[Pose], holder: str | None) -> Wait[None]:
    """At the first goal that it can be brought to. If it will not go in, it is put back."""
    site = site_of(context, name)
    if not holder:  # Any will do, so take one with nothing under it.
        goals = sorted(goals, key=lambda goal: site.landing(goal).has_rim)
    goal = yield from bring(context, name, goals)
    # A part that hangs askew must be levelled to enter a pocket. On the table it rights itself.
    heights = site.landing(goal)
    seen = yield from _look_in_hand(context, name, _ASKEW_RAD if heights.has_rim else LEVEL_RAD)
    # Unless its height has just been seen, only a pocket's depth tells its floor from its rim.
    depth_m = heights.rim_m - heights.rest_m
    seated_m = max(_SEATED_M, 0.0 if seen else min(height_doubt_m(context), depth_m / 2))
    if (short_m := (yield from _seat(context, name, goal, holder, seated_m))) > seated_m:
        # It would be hard to grip again from where it is stuck.
        back = yield from bring(context, name, [_hold(context, name).picked_at])
        yield from lower(context, name, tool_for(context, name, back), site.landing(back))
        yield from leave(context)
        message = f"the {name} stops {short_m * 1e3:.1f} mm above its place, and was put back"
        raise FaultError(FaultCode.NOT_VERIFIED, message)
    if holder and short_m > -seated_m and (stands := believed_pose(context, holder)):
        resting = goal.shifted(heights.rest_m * UP)
        beliefs(context).seated[name] = holder, stands.inverse() @ resting
    yield from leave(context)


def _hold(context: Context, name: str) -> Hold:
    if not (hold := held(context, name)):
        raise FaultError(FaultCode.GRASP_SLIPPED, f"the {name} has left the fingers")
    return hold


def tool_for(context: Context, name: str, part: Pose) -> Pose:
    return part @ _hold(context, name).tool_from_part.inverse()


def bring(context: Context, name: str, goals: Sequence[Pose], *, blind: bool = False) -> Wait[Pose]:
    """To over the first goal that the twin would let it come down towards, unless `blind`."""
    start, site, tried = context.twin.cell_from_tool, site_of(context, name), []
    tool_from_part = _hold(context, name).tool_from_part

    def routes() -> Iterator[Route]:
        # A part that hangs askew cannot be rehearsed down to its place. `lower` feels its way.
        for comes_down, goal in itertools.product((False,) if blind else (True, False), goals):
            over_m = site.landing(goal).rim_m + MOST_DRIFT_M
            near = tool_for(context, name, goal.shifted(over_m * UP))
            tried.append((way := carrying(context, name, tool_from_part, start, near), goal))
            yield [*way, near] if comes_down else way

    yield from first_feasible(context, routes())
    way, goal = tried[-1]
    yield from carry(context, name, way, _CARRY_SPEED)
    return goal


def _look_in_hand(context: Context, name: str, most_rad: float) -> Wait[bool]:
    """It may have turned between the pads. False if the hand hides it, so that touch must do."""
    hold, shape = _hold(context, name), context.entities[name].shape
    if not (seen := (yield from look(context, (), [name])).get(name)):
        return False
    tool = context.twin.cell_from_tool
    believed = tool @ hold.tool_from_part
    pose, points_m = shape.symmetry.nearest(seen.pose, believed), samples_of(shape).points_m
    moved_m = np.linalg.norm(pose.apply(points_m) - believed.apply(points_m), axis=1).max()
    slight = turn_rad(pose.rotation, believed.rotation) < most_rad
    between_pads = moved_m < np.ptp(points_m, axis=0).max()  # Or else it is another of its kind.
    if not (slight and between_pads and seen.sigma_m < _LEAST_SURE_M):
        return False
    if moved_m > max(_SHIFTED_M, (SIGMAS - 1) * seen.sigma_m):
        believed = pose
    # Its height over the table here is news in any case.
    middle_m = points_m.mean(axis=0)
    believed = believed.shifted((pose.apply(middle_m) - believed.apply(middle_m)) * UP)
    beliefs(context).hold = replace(hold, tool_from_part=tool.inverse() @ believed)
    return True


def _seat(
    context: Context, name: str, goal: Pose, holder: str | None, seated_m: float
) -> Wait[float]:
    """Returns how far over its rest the part has stayed."""
    tool, heights = tool_for(context, name, goal), site_of(context, name).landing(goal)
    yield from carry(
        context, name, [at_height(tool, context.twin.cell_from_tool.position_m[2])], 0.5
    )
    least_m = yield from lower(context, name, tool, heights)
    if not heights.has_rim:
        return 0.0
    if least_m <= seated_m or not holder or not (stands := believed_pose(context, holder)):
        return least_m
    # A step must not be so long as to pass over the opening.
    shapes = [context.entities[each].shape for each in (name, holder)]
    room = play(shapes[0], shapes[1], stands.inverse() @ goal.shifted(heights.rest_m * UP))
    step_m = float(np.clip(0.4 * room[0] if room else math.inf, *_SEARCH_STEP_M))
    steps, best = range(-_SEARCH_STEPS, _SEARCH_STEPS + 1), (0, 0)
    spots = [spot for spot in itertools.product(steps, steps) if spot != best]
    over_m = tool.position_m[2] + max(heights.rim_m, heights.rest_m + least_m) + _OVER_RIM_M
    for _ in range(_SEARCH_TRIES):
        if least_m <= seated_m:
            break
        # Closing has centred the part between the pads, so the error is likelier along them.
        spots.sort(key=lambda spot: math.hypot(1.3 * (spot[0] - best[0]), spot[1] - best[1]))
        spot = spots.pop(0)
        aside_m = step_m * (tool.rotation[:, :2] @ spot) * [1, 1, 0]
        yield from carry(context, name, [at_height(context.twin.cell_from_tool, over_m)], 0.3)
        yield from context.do(SyncEntities((Belief(holder, stands.shifted(aside_m)),)))
        yield from context.do(MoveTool(at_height(tool.shifted(aside_m), over_m), 0.3))
        short_m = yield from lower(context, name, tool.shifted(aside_m), heights)
        if short_m < least_m - _DEEPER_M or short_m <= seated_m:
            least_m, best = short_m, spot
    return least_m
