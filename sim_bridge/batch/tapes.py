"""Frozen actions on the shipped UR5e cell, for comparing and timing back ends.

A tape is open loop: the servos' targets at every step. Only contact moves the rope. A change to a
tape or its scene is a new `VERSION`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from hardware_profiles.loading import load_profile, shipped_profiles
from hardware_profiles.primitives import ring_on_post
from hardware_profiles.schema.physics import Physics
from sim_bridge.batch.interface import Batch, state_of
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.world.cell import TIMESTEP_S, World
from sim_bridge.world.rope import RopeMaterial
from twinloop_types.entities import Entity
from twinloop_types.geometry import Array, Pose

VERSION = 1
RING = Pose.from_rpy((0.5, 0.2, 0.04), (0, 0, np.pi / 2))
BORE_RADIUS_M = 0.014
_WIRE_M = 0.003
_ROPE = RopeMaterial(length_m=0.5, diameter_m=0.006, modulus_pa=5e6, density_kg_m3=700)
_ROPE_START_M = np.array([[0.48, 0.08, 0.003], [0.48, -0.42, 0.003]])
_DOWN = np.diag([1.0, -1.0, -1.0])
_OPEN_M = 0.025
_FROZEN_DIGITS = 4
"""Of a waypoint in radians: far coarser than anything that the solver of kinematics may vary."""
_SAMPLE_S = 0.02


class Move(NamedTuple):
    duration_s: float
    tool_m: tuple[float, float, float]
    gap_m: float


THREADING = (
    Move(0.0, (0.48, 0.01, 0.03), _OPEN_M),
    Move(0.3, (0.48, 0.01, 0.002), _OPEN_M),
    Move(0.4, (0.48, 0.01, 0.002), 0),  # Grasp, 70 mm from the tip.
    Move(0.5, (0.485, 0.03, 0.039), 0),
    Move(0.6, (0.5, 0.11, 0.039), 0),  # Carry.
    Move(0.6, (0.5, 0.175, 0.034), 0),  # Insert.
    Move(0.4, (0.5, 0.175, 0.034), _OPEN_M),  # Release.
    Move(0.4, (0.5, 0.175, 0.08), _OPEN_M),
    Move(0.4, (0.5, 0.225, 0.08), _OPEN_M),
    Move(0.4, (0.5, 0.225, 0.028), _OPEN_M),
    Move(0.4, (0.5, 0.225, 0.028), 0),  # Regrasp, on the far side.
    Move(0.8, (0.5, 0.315, 0.036), 0),  # Pull.
    Move(0.4, (0.5, 0.315, 0.036), _OPEN_M),
    Move(0.4, (0.5, 0.315, 0.08), _OPEN_M),
)
THREADED_M = 0.135
"""How far the moves take the tip beyond the ring: 45 mm by inserting, and 90 mm by pulling."""

SWING = (
    Move(0.0, (0.48, -0.07, 0.002), 0.012),
    Move(0.3, (0.48, -0.07, 0.002), 0),  # Grasp, 150 mm from the tip.
    Move(0.5, (0.48, -0.07, 0.12), 0),
    Move(0.4, (0.56, -0.07, 0.12), 0),
    Move(0.4, (0.48, -0.07, 0.12), 0),
)
TAPES = {"threading": THREADING, "swing": SWING}


@dataclass(frozen=True)
class Tape:
    world: World
    start: Array
    controls: Array
    """Shape (solver steps, actuators)."""

    def play(self, batch: Batch) -> Array:
        """The first world's `qpos`, every 20 ms."""
        model, samples = self.world.model, []
        batch.restore(self.start)
        each = round(_SAMPLE_S / model.opt.timestep)
        for rows in np.split(self.controls, range(each, len(self.controls), each)):
            batch.step(np.tile(rows, (batch.worlds, 1, 1)))
            samples.append(batch.states()[0, 1 : 1 + model.nq])  # A state begins with its time.
        return np.array(samples)

    def places_m(self, qpos: Array) -> tuple[Array, Array]:
        """The rope's points and the tool's position."""
        world = self.world
        world.data.qpos = qpos
        mujoco.mj_kinematics(world.model, world.data)
        return world.rope.points_m(), world.robot.cell_from_tool.position_m


def load_tape(name: str, physics: Physics | None = None) -> Tape:
    profile = load_profile(str(shipped_profiles()["ur5e_2f85"]))
    profile = profile.model_copy(update={"maybe_physics": physics or profile.physics})
    shape = ring_on_post(BORE_RADIUS_M, _WIRE_M, RING.position_m[2])
    ring = Entity(name="ring", shape=shape, pose=RING, fixed=True, friction=0.3)
    world = World(profile, [ring], rope=_ROPE, pad_friction=0.8, table_friction=0.5)
    kinematics, moves = Kinematics(profile), TAPES[name]
    waypoints_rad = [profile.arm.per_joint("home_rad")]
    for move in moves:
        found_rad = kinematics.inverse(Pose(np.array(move.tool_m), _DOWN), waypoints_rad[-1])
        waypoints_rad.append(found_rad.round(_FROZEN_DIGITS))
    world.rope.lay(_ROPE_START_M)
    world.robot.place(waypoints_rad[1], profile.gripper.position(moves[0].gap_m))
    start, rows = state_of(world.model, world.data), []
    for move, from_rad, to_rad in zip(moves, waypoints_rad, waypoints_rad[1:], strict=False):
        fingers = profile.gripper.position(move.gap_m)
        for share in np.linspace(0, 1, round(move.duration_s / TIMESTEP_S) + 1)[1:]:
            eased = share**3 * (10 - 15 * share + 6 * share**2)  # The least jerk.
            world.robot.drive(from_rad + eased * (to_rad - from_rad), fingers)
            rows.append(world.data.ctrl.copy())
    return Tape(world, start, np.repeat(rows, profile.physics.substeps, axis=0))
