"""Gates of contact: a load at rest, Coulomb's friction, an impact, and room for a crowded cell."""

import math
from dataclasses import replace

import mujoco
import numpy as np

from hardware_profiles.bodies import PREFIX, add_entity
from hardware_profiles.entities import cell_entities
from hardware_profiles.primitives import box, open_cylinder
from hardware_profiles.schema import Profile
from sim_bridge.gates.gate import Answer, Gate, Rig
from sim_bridge.gates.specimens import softest
from sim_bridge.twin.rope_belief import TABLE_FRICTION
from sim_bridge.world.cell import TIMESTEP_S, add_table, cell_spec
from sim_bridge.world.health import overflow_as_warning
from sim_bridge.world.robot import Robot, open_position
from sim_bridge.world.rope import RopeMaterial, add_rope
from sim_bridge.world.steppers import Stepper
from twinloop_types.entities import Entity
from twinloop_types.geometry import GRAVITY_M_S2, Pose

_SLAB_M = np.array([0.06, 0.06, 0.015])
"""Flat, so that it slides and does not tip."""
_SLAB_KG = 0.2
_DIAGONAL = np.array([1.0, 1.0]) / math.sqrt(2)
"""Where a pyramid is farthest from the cone."""
_SLIDING_M_S2 = TABLE_FRICTION * GRAVITY_M_S2
_SETTLE_S = 0.2
_STILL_MM = 0.1
_KNOCKED_M_S = 1.0
_WALL_M = 0.002
_TIN_M = np.array([0.06, 0.06, 0.06])
_HEADROOM = 4
_AWAY_M = 10.0
"""From the robot."""


def contact_gates(profile: Profile) -> list[Gate]:
    return [
        *_normal_loads(profile),
        _stick(),
        _slip(),
        _stop("tool speed", profile.control.tool_speed_m_s),
        _stop("knocked", _KNOCKED_M_S),
        _impact(profile),
        _crowd(profile),
    ]


def wall_m(profile: Profile) -> float:
    """No thicker than any fixture's wire."""
    solids = (solid for each in cell_entities(profile.cell) for solid in each.shape.solids)
    return min([_WALL_M, *(2 * solid.size_m[0] for solid in solids if solid.kind == "capsule")])


def _on_table(rig: Rig, rope: RopeMaterial | None = None) -> tuple[mujoco.MjData, Stepper]:
    """The rope or else the slab, laid on the table and left to settle."""
    spec, cell = mujoco.MjSpec(), rig.profile.cell
    add_table(spec, cell, TABLE_FRICTION)
    if rope:
        add_rope(spec, replace(rope, segments=rig.segments(rope.segments)), cell.rope.rgb)
        spec.body("rope_0").pos = [0, 0, cell.table_height_m + rope.diameter_m / 2]
    else:
        pose = Pose(np.array([0, 0, cell.table_height_m + _SLAB_M[2] / 2]), np.eye(3))
        add_entity(spec, Entity(name="slab", shape=box(_SLAB_M), pose=pose, mass_kg=_SLAB_KG))
    data, step = rig.start(spec)
    step(rig.steps(_SETTLE_S))
    return data, step


def _normal_loads(profile: Profile) -> list[Gate]:
    def gate(name: str, rope: RopeMaterial | None, mass_kg: float, height_m: float) -> Gate:
        def measure(rig: Rig) -> list[float]:
            data, _ = _on_table(rig, rope)
            sunk_m = profile.cell.table_height_m + height_m / 2 - data.qpos[2]
            return [data.qfrc_constraint[2], 1000 * sunk_m]

        weight = Answer.within(0.01, "force", mass_kg * GRAVITY_M_S2, "N")
        return Gate(f"normal load, {name}", [weight, Answer("sink", 0, _STILL_MM, "mm")], measure)

    rope = softest(profile)
    return [
        gate("box", None, _SLAB_KG, _SLAB_M[2]),
        gate("rope", rope, rope.mass_kg, rope.diameter_m),
    ]


def _pushed_mm(rig: Rig, share: float, duration_s: float) -> float:
    """How far the slab goes under a share of the force that friction can hold."""
    data, step = _on_table(rig)
    data.xfrc_applied[1, :2] = share * _SLAB_KG * _SLIDING_M_S2 * _DIAGONAL
    step(rig.steps(duration_s))
    return 1000 * math.hypot(*data.qpos[:2])


def _stick() -> Gate:
    creep = Answer("creep", 0, _STILL_MM, "mm")
    return Gate("coulomb stick", [creep], lambda rig: [_pushed_mm(rig, 0.9, 1.0)])


def _slip() -> Gate:
    share, duration_s = 1.5, 0.4
    slid_mm = 1000 * (share - 1) * _SLIDING_M_S2 * duration_s**2 / 2
    distance = Answer.within(0.05, "distance", slid_mm, "mm")
    return Gate("coulomb slip", [distance], lambda rig: [_pushed_mm(rig, share, duration_s)])


def _stop(name: str, speed_m_s: float) -> Gate:
    def measure(rig: Rig) -> list[float]:
        data, step = _on_table(rig)
        data.qvel[:2] = speed_m_s * _DIAGONAL
        step(rig.steps(min(2 * speed_m_s / _SLIDING_M_S2, 5.0) + _SETTLE_S))
        return [1000 * math.hypot(*data.qpos[:2])]

    stop_mm = 1000 * speed_m_s**2 / (2 * _SLIDING_M_S2)
    # Nothing in the cell resolves a motion more finely than one step of the nominal length.
    distance = Answer("distance", stop_mm, 0.05 * stop_mm + 1000 * speed_m_s * TIMESTEP_S, "mm")
    return Gate(f"coulomb stopping, {name}", [distance], measure)


def _impact(profile: Profile) -> Gate:
    rope, thickness_m = softest(profile), wall_m(profile)
    speed_m_s, middle_m = profile.control.tool_speed_m_s, (rope.diameter_m + thickness_m) / 2

    def measure(rig: Rig) -> list[float]:
        spec = mujoco.MjSpec()
        spec.option.gravity = [0, 0, 0]
        size_m = [2 * rope.length_m, thickness_m / 2, 0.1]
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=size_m, pos=[0, middle_m, 0])
        add_rope(spec, replace(rope, segments=rig.segments(rope.segments)), profile.cell.rope.rgb)
        data, step = rig.start(spec)
        # Broadside, and just short of touching: the worst case, since a whole step goes unseen.
        data.qpos[1], data.qvel[1] = -1e-6, speed_m_s
        deepest_m = impulse_ns = 0.0
        for _ in range(rig.steps(0.08)):
            step(1)
            deepest_m = max(deepest_m, data.qpos[1])
            impulse_ns -= data.qfrc_constraint[1] * rig.timestep_s
        return [1000 * deepest_m, 1000 * impulse_ns]

    # A critically damped contact gives back exp(-2) of the momentum: allow from none to twice that.
    momentum = 1000 * rope.mass_kg * speed_m_s
    answers = [
        # Past the wall's middle, contact pushes the rope out of the far side.
        Answer("depth", 0, 1000 * middle_m, "mm"),
        Answer("impulse", (1 + math.exp(-2)) * momentum, math.exp(-2) * momentum, "mN s"),
    ]
    return Gate("thin wall impact", answers, measure, limit="control.tool_speed_m_s")


def _crowd(profile: Profile) -> Gate:
    """A contact that is dropped bears no weight. The spare memory is for fixtures and grasps."""
    rope, cell = softest(profile), profile.cell

    def measure(rig: Rig) -> list[float]:
        spec, physics = cell_spec(rig.profile), rig.profile.physics
        memory_mb = physics.memory_mb or spec.copy().compile().narena / 2**20
        add_table(spec, cell, TABLE_FRICTION)
        away_m = np.array([_AWAY_M, 0, cell.table_height_m])
        pose = Pose(away_m + np.array([0, 1, _TIN_M[2] / 2]), np.eye(3))
        add_entity(
            spec, Entity(name="tin", shape=open_cylinder(_TIN_M), pose=pose, mass_kg=_SLAB_KG)
        )
        add_rope(spec, rope, cell.rope.rgb)
        spec.body("rope_0").pos = away_m + np.array([0, 0, rope.diameter_m / 2])
        data, step = rig.changed("physics.memory_mb", memory_mb / _HEADROOM).start(spec)
        robot = Robot(rig.profile, data.model, data)
        with overflow_as_warning(data):
            robot.place(profile.arm.per_joint("home_rad"), open_position(profile))
        step(rig.steps(_SETTLE_S))
        lifts = [data.model.body(name).dofadr[0] + 2 for name in (f"{PREFIX}tin", "rope_0")]
        return [data.qfrc_constraint[lifts].sum()]

    weight = Answer.within(0.01, "force", (_SLAB_KG + rope.mass_kg) * GRAVITY_M_S2, "N")
    return Gate("buffers, crowded cell", [weight], measure)
