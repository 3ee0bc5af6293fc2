"""Tries a motion in a copy of the twin, before the twin or the robot moves."""

import copy
import math
from collections.abc import Callable, Iterator
from itertools import product

import mujoco
import numpy as np

from hardware_profiles.schema import Gripper
from sim_bridge.planning.paths import Path
from sim_bridge.twin.activities import Travel
from sim_bridge.twin.model import TwinModel
from sim_bridge.world.cell import World
from sim_bridge.world.health import overflow_as_warning, trouble
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.motion import PushAgainst

REHEARSAL_STEP_S = 0.004
PUSH_SETTLE_S = 0.2
UPRIGHT = math.cos(0.1)
"""The least height of a standing part's own z axis."""
_AS_PLANNED_M = 0.01
_STEPS_A_LOOK = 5
_LOOKS_A_TICK = 8
"""With the time step, eight times as fast as the motion at 50 Hz, and within a period."""
_SMOOTHING = 0.25
"""Per look, so that one impact is not taken for tension."""
_DEEPER_M, _FINGER_STEP_M = 0.001, 0.003
_POSES_A_TICK, _FINGER_POSES = 120, 3


def try_poses(
    model: TwinModel,
    poses_rad: list[Array],
    finger_position: float = math.nan,
    *,
    arrived: bool = False,
    pushing: bool = False,
) -> Iterator[None]:
    """Raise if the robot, or the part that it holds, would meet something on the way.

    Empty fingers may be anywhere on their way to `finger_position`, unless they have `arrived`.
    With `pushing` the parts will not stay where they stand, and are left to `try_push`.
    """
    world, contacts = model.world.copy(REHEARSAL_STEP_S), copy.copy(model.contacts)
    data, robot, held, holding = world.data, world.robot, world.held(), world.pinches()
    tool_from_parts = [robot.cell_from_tool.inverse() @ body.pose for body in held]
    fingers = [robot.finger_position]
    if not holding and model.fingers_apart_m(fingers[0], finger_position) > _FINGER_STEP_M:
        fingers = np.linspace(fingers[0], finger_position, _FINGER_POSES).tolist()[-arrived:]
    part_from_m, crushing = 0.0, False
    for count, (finger, (index, pose_rad)) in enumerate(product(fingers, enumerate(poses_rad)), 1):
        if not index and finger != robot.finger_position and not math.isnan(finger):
            robot.place(pose_rad, finger)
        data.qpos[robot.qpos] = pose_rad
        mujoco.mj_kinematics(world.model, data)
        for body, tool_from_part in zip(held, tool_from_parts, strict=True):
            body.place(robot.cell_from_tool @ tool_from_part)
            mujoco.mj_kinematics(world.model, data)
        with overflow_as_warning(data):
            mujoco.mj_collision(world.model, data)
        if why := trouble(data):  # A contact that was dropped would read as a clear path.
            raise FaultError(FaultCode.WOULD_COLLIDE, f"that motion could not be rehearsed: {why}")
        part_m, part_hit = (0.0, "") if pushing else contacts.part_collision(data, held)
        if count == 1:
            contacts.allow(data)
            part_from_m, crushing = part_m, contacts.crushes_rope(data)
        elif hit := contacts.collision(data) or (part_m > part_from_m + _DEEPER_M and part_hit):
            raise FaultError(FaultCode.WOULD_COLLIDE, f"that motion would bring {hit}")
        if not count % _POSES_A_TICK:
            yield
    if not (holding or crushing) and contacts.crushes_rope(data):
        message = "that motion would press a finger down on the rope"
        raise FaultError(FaultCode.WOULD_OVERLOAD, message)


def try_grip(model: TwinModel, gripper: Gripper, finger_position: float) -> None:
    """Raise if a finger would meet something fixed, before it has closed on anything loose."""
    world, contacts = model.world.copy(REHEARSAL_STEP_S), model.contacts
    robot = world.robot
    closing_m = gripper.gap_m(robot.finger_position) - gripper.gap_m(finger_position)
    steps = 2 + int(abs(closing_m) / _FINGER_STEP_M)
    for position in np.linspace(robot.finger_position, finger_position, steps).tolist():
        robot.place(robot.positions_rad, position)
        if hit := contacts.collision(world.data):
            raise FaultError(FaultCode.WOULD_COLLIDE, f"moving the fingers would bring {hit}")
        if closing_m > 0 and contacts.pad_meets_loose(world.data):
            return


def try_pull(
    model: TwinModel, path: Path, finger_position: float, after: Travel | None = None
) -> Iterator[None]:
    """Raise if the rope would be pulled too hard. It yields when a tick's time is used up.

    Only a rope that is held can be, so no other motion needs the physics.
    """
    world, most_n = model.world, model.max_tension_n
    if not world.pinches_rope():
        return
    world = world.copy(REHEARSAL_STEP_S)
    world.data.xfrc_applied[:] = 0
    tension_n = world.rope_tension_n()
    most_n = max(most_n, 1.1 * tension_n)  # A rope that is too taut may be slackened.
    begun_s = after.twin_s if after else 0.0
    left_s = max(after.path.duration_s - begun_s, 0.0) if after else 0.0

    def setpoint_rad(time_s: float) -> Array:
        if after and time_s < left_s:
            return after.path.setpoint_rad(begun_s + time_s)
        return path.setpoint_rad(time_s - left_s)

    for tick_used in _play(world, setpoint_rad, left_s + path.duration_s, finger_position):
        tension_n += _SMOOTHING * (world.rope_tension_n() - tension_n)
        if tension_n > most_n:
            message = f"that motion would pull the rope with more than {most_n:.1f} N"
            raise FaultError(FaultCode.WOULD_OVERLOAD, message)
        if tick_used:
            yield


def try_push(
    model: TwinModel, path: Path, finger_position: float, push: PushAgainst
) -> Iterator[None]:
    """Raise unless the pushed part alone would bring the other to rest near the planned stop."""
    names = push.pushed, push.against
    known = all(name in model.entities and model.entities[name].known for name in names)
    if not (known and np.isfinite(push.stop_m).all()):
        message = "a push needs two parts in the twin, and a finite stop"
        raise FaultError(FaultCode.BAD_GOAL, message)
    world = model.world.copy(REHEARSAL_STEP_S)
    pushed, against = (world.bodies[name] for name in names)
    duration_s = path.duration_s + PUSH_SETTLE_S
    for tick_used in _play(world, path.setpoint_rad, duration_s, finger_position):
        if hit := model.contacts.push_collision(world.data, pushed, against):
            raise FaultError(FaultCode.WOULD_COLLIDE, f"that push would bring {hit}")
        if tick_used:
            yield
    if min(each.pose.rotation[2, 2] for each in (pushed, against)) < UPRIGHT:
        raise FaultError(FaultCode.WOULD_MISS, "that push would tip a part over")
    if (off_m := math.dist(against.pose.position_m[:2], push.stop_m)) > _AS_PLANNED_M:
        message = (
            f"that push would leave the {push.against} {off_m * 1e3:.0f} mm from its planned stop"
        )
        raise FaultError(FaultCode.WOULD_MISS, message)


def _play(
    world: World, setpoint_rad: Callable[[float], Array], duration_s: float, finger_position: float
) -> Iterator[bool]:
    """Stops for a look every few steps, and says whether a tick's time is used up."""
    look_s = _STEPS_A_LOOK * REHEARSAL_STEP_S
    for look in range(int(duration_s / look_s) + 2):
        for step in range(_STEPS_A_LOOK):
            world.robot.drive(
                setpoint_rad(look * look_s + step * REHEARSAL_STEP_S), finger_position
            )
            world.step()
        if not world.healthy:
            raise FaultError(FaultCode.WOULD_OVERLOAD, "that motion went unstable in rehearsal")
        yield (look + 1) % _LOOKS_A_TICK == 0
