"""What is believed of a push, from the profile and from what the camera saw."""

import itertools
import math
from dataclasses import dataclass

import mujoco
import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.rope_belief import TABLE_FRICTION
from sim_bridge.world.robot import Robot, robot_spec
from twinloop_tasks.common.equipment import CUBE_FRICTION, ItemClass
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.push_object.planning.problem import Finger, PushProblem
from twinloop_types.geometry import Array, Pose

_EDGES_M, _LEANS_RAD = (0.04, 0.046), (math.radians(6), math.radians(15))
"""The fingertips lead, or a knuckle would come down on a tall cube. But a lean raises the pads'
leading edge, and a small cube that is pushed high up rocks."""
_MOST_LOCK = 0.5
"""The fingers' friction times the table's. Nearer 1, the model's pusher wedges the cube, since it
goes level where the hand shoves upwards."""
_OVER_TABLE_M = 0.003
_INSET_M = 0.0105
"""From each side of the cube to the inside of a finger, which is then on it despite the camera."""
_CORNERS = np.array([*itertools.product((-1, 1), repeat=3)])
_DOWN = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
"""The tool in the pusher's frame, with its fingers side by side."""


@dataclass(frozen=True, eq=False)
class Stance:
    """How the hand is held for a push."""

    gap_m: float
    pusher_from_tool: Pose
    fingers: tuple[Finger, ...]
    """Each pad, stood upright on its leading edge."""


class Hand:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._model = profile, robot_spec(profile).compile()
        self._data = mujoco.MjData(self._model)
        self._robot = Robot(profile, self._model, self._data)

    def stance(self, first: Item, lean_rad: float | None = None) -> Stance:
        """The fingers are as far apart as the cube allows, which squares it up and keeps it so."""
        profile, model, data = self._profile, self._model, self._data
        lean_rad = best_lean_rad(first) if lean_rad is None else lean_rad
        gap_m = float(np.clip(first.size_m[0] - 2 * _INSET_M, 0.0, profile.gripper.max_gap_m))
        self._robot.place(profile.arm.per_joint("home_rad"), profile.gripper.position(gap_m))
        turn = Pose.from_rpy((0, 0, 0), (0, -lean_rad, 0)).rotation @ _DOWN
        tool_from_cell, pads_m = self._robot.cell_from_tool.inverse(), []
        for pad in self._robot.pads:
            middle_m, halves_m = np.split(model.geom_aabb[pad], 2)
            cell_from_pad = Pose(data.geom_xpos[pad], data.geom_xmat[pad].reshape(3, 3))
            pads_m.append((tool_from_cell @ cell_from_pad).apply(middle_m + _CORNERS * halves_m))
        leaning_m = np.array(pads_m) @ turn.T
        tool_m = np.array([-leaning_m[..., 0].max(), 0.0, _OVER_TABLE_M - leaning_m[..., 2].min()])
        fingers = []
        for pad_m, corners_m in zip(pads_m, leaning_m + tool_m, strict=True):
            size_m, foot_m = np.ptp(pad_m @ _DOWN.T, axis=0), corners_m[corners_m[:, 0].argmax(), 2]
            middle_m = np.array([-size_m[0] / 2, corners_m[:, 1].mean(), foot_m + size_m[2] / 2])
            fingers.append(Finger(middle_m, size_m))
        return Stance(gap_m, Pose(tool_m, turn), tuple(fingers))


def best_lean_rad(first: Item) -> float:
    return float(np.interp(first.size_m[2], _EDGES_M, _LEANS_RAD))


def believed_problem(
    profile: Profile, first: Item, struck: Item, target_m: Array, stance: Stance, speed: float
) -> PushProblem:
    """Masses and frictions are the middles of their ranges. `speed` is as in a MoveTool."""
    items, contact = ItemClass.of(profile.cell), profile.calibration.contact
    mass_kg = float(np.mean(items.mass_kg))
    table_friction = contact.best["friction"] if contact else TABLE_FRICTION
    return PushProblem(
        first=first,
        struck=struck,
        target_m=target_m[:2],
        masses_kg=(mass_kg, mass_kg),
        table_height_m=profile.cell.table_height_m,
        table_friction=table_friction,
        finger_friction=min(float(np.mean(items.pad_friction)), _MOST_LOCK / table_friction),
        cube_friction=CUBE_FRICTION,
        fingers=stance.fingers,
        speed_m_s=speed * profile.control.tool_speed_m_s,
        acceleration_m_s2=profile.control.tool_acceleration_m_s2,
        physics=profile.physics,
        table_contact=contact.best if contact else None,
    )
