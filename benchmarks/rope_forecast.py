"""How well a twin foresees a rope: random lifts in the plant, replayed open loop by any twin."""

from dataclasses import dataclass, field

import numpy as np

from hardware_profiles.schema import Profile
from qualification.host import LocalCell
from sim_bridge.twin.model import TwinModel
from skill_executor.context import Context, Wait
from skill_executor.steps.handling import Release
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.common.ropes.gripping import grip_from_above
from twinloop_tasks.common.ropes.steps import LookAtRope
from twinloop_types import polyline
from twinloop_types.estimates import RopeEstimate
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Array, Pose, unit, yaw_rotation
from twinloop_types.motion import MoveTool

AHEAD_S = 1.0
_UP_M, _ACROSS_M, _TURN_RAD = (0.03, 0.2), 0.12, 0.6
_WHERE = (0.1, 0.9)


@dataclass(frozen=True, eq=False)
class Tick:
    measured_rad: Array
    finger_position: float
    estimate: RopeEstimate | None
    """If a new one came, while the fingers were still open."""


@dataclass(eq=False)
class Lift:
    """From the look before it, until a second after the arm sets off."""

    look: RopeEstimate
    ticks: list[Tick] = field(default_factory=list)
    set_off: int | None = None
    start_m: Array | None = None
    true_m: Array | None = None


def record_lifts(profile: Profile, seed: int, count: int) -> list[Lift]:
    """With the seed's own rope. A lift whose grasp fails is dropped."""
    cell = LocalCell(profile, seed, task="probe_rope", given={"mode": "shape"})
    context, random = cell.executor.context, np.random.default_rng(seed)
    lifts: list[Lift] = []
    for _ in range(round(0.5 / profile.control.period_s)):
        cell.tick()
    heard = None
    for _ in _script(context, lifts, random, count):
        for request in context.outbox:
            cell.twin.request(request, cell.now_s)
        context.outbox.clear()
        state = cell.tick()
        context.now_s = cell.now_s
        if not lifts or lifts[-1].true_m is not None:
            continue
        lift, closing = lifts[-1], state.gap_command_m <= profile.cell.rope.diameter_m[1]
        new = None if closing or context.latest_rope is heard else context.latest_rope
        heard = context.latest_rope
        lift.ticks.append(
            Tick(state.measured_rad, profile.gripper.position(state.gap_command_m), new)
        )
        if lift.set_off is None:
            lift.start_m = cell.plant.truth().rope_points_m
        elif (len(lift.ticks) - lift.set_off) * profile.control.period_s >= AHEAD_S:
            lift.true_m = cell.plant.truth().rope_points_m
    return [lift for lift in lifts if lift.true_m is not None]


def _script(
    context: Context, lifts: list[Lift], random: np.random.Generator, count: int
) -> Wait[None]:
    cell = context.profile.cell
    middle_m = np.array([np.mean(cell.work_x_m), np.mean(cell.work_y_m), 0])
    for _ in range(count):
        try:
            yield from Release().run(context)
            yield from LookAtRope().run(context)
            lifts.append(lift := Lift((yield from context.see_rope())))
            points_m = lift.look.points_m
            arc_m = random.uniform(*_WHERE) * polyline.length_m(points_m)
            place = polyline.point_at(points_m, arc_m), polyline.direction_at(points_m, arc_m, 0.03)
            yield from grip_from_above(context, [place])
            start = context.twin.cell_from_tool
            inwards = unit((middle_m - start.position_m) * [1, 1, 0])
            across_m = yaw_rotation(random.uniform(-2, 2)) @ inwards * random.uniform(0, _ACROSS_M)
            turn = yaw_rotation(random.uniform(-_TURN_RAD, _TURN_RAD))
            down = Pose(start.position_m + across_m + [0, 0, 0.004], turn @ start.rotation)
            up = down.shifted(np.array([0, 0, random.uniform(*_UP_M)]))
            if (yield from context.rehearse([up, down])):
                continue
            for _ in context.do(MoveTool(up)):
                if (
                    lift.set_off is None
                    and context.twin.lag_rad > context.profile.control.settled_rad
                ):
                    lift.set_off = len(lift.ticks)
                yield
            yield from context.pause(AHEAD_S / 2)
            yield from context.do(MoveTool(down, 0.6))
        except FaultError:
            continue


def forecast_error_m(profile: Profile, lift: Lift) -> float:
    """The twin is corrected as in a cell, until the fingers close. It is given the joints as they
    were measured, so that only its rope can be at fault."""
    assert lift.true_m is not None
    model, first = TwinModel(profile), lift.ticks[0]
    model.reset(first.measured_rad, first.finger_position)
    model.tell({EYELET: None})
    model.sync_rope(lift.look)
    for tick in lift.ticks:
        if tick.estimate:
            model.correct_rope(tick.estimate)
        elif profile.gripper.gap_m(tick.finger_position) <= profile.cell.rope.diameter_m[1]:
            model.release_rope()
        model.advance(tick.measured_rad, tick.finger_position, profile.control.period_s)
    points_m = polyline.facing(model.rope_points_m(), lift.true_m)
    return float(np.linalg.norm(points_m - lift.true_m, axis=1).mean())
