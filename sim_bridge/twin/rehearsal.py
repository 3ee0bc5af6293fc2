"""Tries a motion in a copy of the twin, before the twin or the robot moves."""

from collections.abc import Iterator

import mujoco
import numpy as np

from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.paths import Path
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array

_TIMESTEP_S = 0.004
_STEPS_A_LOOK = 5
_LOOKS_A_TICK = 8
"""With the time step, eight times as fast as the motion at 50 Hz, and within a period."""
_SMOOTHING = 0.25
"""Per look, so that one impact is not taken for tension."""
_DEEPER_M = 0.001


def try_poses(model: TwinModel, poses_rad: list[Array]) -> None:
    """Raise if the robot, or the item that it holds, would meet something on the way."""
    world, contacts = model.world.copy(_TIMESTEP_S), model.contacts
    data, robot, item = world.data, world.robot, world.item
    holding = world.pinches()
    held = holding and bool(robot.owns_geom[world.geoms_on_item()].any())
    tool_from_item = robot.cell_from_tool.inverse() @ item.pose if item and held else None
    item_from_m, crushing = 0.0, False
    for index, pose_rad in enumerate(poses_rad):
        data.qpos[robot.qpos] = pose_rad
        mujoco.mj_kinematics(world.model, data)
        if item and tool_from_item:
            item.place(robot.cell_from_tool @ tool_from_item)
            mujoco.mj_kinematics(world.model, data)
        mujoco.mj_collision(world.model, data)
        item_m, item_hit = contacts.item_collision(data, held=held)
        if index == 0:
            contacts.allow(data)
            item_from_m, crushing = item_m, contacts.crushes_rope(data)
        elif hit := contacts.collision(data) or (item_m > item_from_m + _DEEPER_M and item_hit):
            raise FaultError(FaultCode.WOULD_COLLIDE, f"that motion would bring {hit}")
    if not (holding or crushing) and contacts.crushes_rope(data):
        message = "that motion would press a finger down on the rope"
        raise FaultError(FaultCode.WOULD_OVERLOAD, message)


def try_pull(model: TwinModel, path: Path, finger_position: float) -> Iterator[None]:
    """Raise if the rope would be pulled too hard. It yields when a tick's time is used up.

    Only a rope that is held can be, so no other motion needs the physics.
    """
    world, most_n = model.world, model.max_tension_n
    if not (world.pinches() and world.robot.owns_geom[world.geoms_on_rope()[0]].any()):
        return
    world = world.copy(_TIMESTEP_S)
    world.data.xfrc_applied[:] = 0
    tension_n = world.rope_tension_n()
    most_n = max(most_n, 1.1 * tension_n)  # A rope that is too taut may be slackened.
    look_s, knots_rad = _STEPS_A_LOOK * _TIMESTEP_S, np.array(path.knots_rad)
    knots = np.linspace(0, 1, len(knots_rad))
    for look in range(int(path.duration_s / look_s) + 2):
        shares = [path.share(look * look_s + s * _TIMESTEP_S) for s in range(_STEPS_A_LOOK)]
        for pose_rad in np.transpose([np.interp(shares, knots, each) for each in knots_rad.T]):
            world.robot.drive(pose_rad, finger_position)
            world.step()
        if not world.healthy:
            raise FaultError(FaultCode.WOULD_OVERLOAD, "that motion went unstable in rehearsal")
        tension_n += _SMOOTHING * (world.rope_tension_n() - tension_n)
        if tension_n > most_n:
            message = f"that motion would pull the rope with more than {most_n:.1f} N"
            raise FaultError(FaultCode.WOULD_OVERLOAD, message)
        if (look + 1) % _LOOKS_A_TICK == 0:
            yield
