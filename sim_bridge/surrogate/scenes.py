"""Draws what the surrogate learns from: tosses, tumbles, strikes and pushes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.calibration.contact import ContactCalibration
from sim_bridge.calibration.contact.toss import POSITION, QUAT, SPIN, VELOCITY
from sim_bridge.surrogate.document import Scope
from sim_bridge.surrogate.motion import STEP_S
from sim_bridge.surrogate.solids import Solid, box, tapered
from twinloop_types.geometry import Array

STEPS = 100
KINDS = ("toss", "push", "strike", "tumble")
_CELL_EDGES_M = (0.025, 0.12)
"""What a gripper handles. The recorded box's size is added to it."""
_EDGE_RATIO, _MASS_RATIO = 2.0, 12.0
_FRICTION = (0.2, 1.2)
_SPEED_M_S, _SPIN_RAD_S = 3.0, 20.0
_PUSH_M_S, _PUSH_M_S2 = (0.008, 0.8), 4.0


@dataclass(frozen=True, eq=False)
class Scene:
    """Some solids, and several starts for them. Those that are driven come first."""

    solids: tuple[Solid, ...]
    starts: Array
    """Shape (worlds, solids, 13): each one's qpos and qvel."""
    drives_m_s2: Array
    """Shape (worlds, steps, 2): the acceleration of all that is driven, along the table."""


def scope_of(calibration: ContactCalibration) -> Scope:
    edges_m = recorded_box(calibration).edges_m
    return Scope(
        edge_m=(min(_CELL_EDGES_M[0], edges_m.min()), max(_CELL_EDGES_M[1], edges_m.max())),
        edge_ratio=_EDGE_RATIO,
        mass_ratio=_MASS_RATIO,
        friction=_FRICTION,
        speed_m_s=_SPEED_M_S,
        spin_rad_s=_SPIN_RAD_S,
        push_speed_m_s=_PUSH_M_S,
    )


def recorded_box(calibration: ContactCalibration) -> Solid:
    """In true metres, not the tracker's."""
    rig, values = calibration.rig, calibration.best
    inertia_kgm2 = np.array(rig.inertia_kgm2) * values["inertia_scale"]
    edges_m = np.array(rig.edges_m) * values["edge_scale"]
    return Solid(box(edges_m), rig.mass_kg, inertia_kgm2, friction=0.5)


def draw_scene(calibration: ContactCalibration, number: int, worlds: int, seed: int) -> Scene:
    """The `KINDS` take turns."""
    draw = _Draw(calibration, np.random.default_rng([seed, number]), worlds)
    kinds: list[Callable[[], Scene]] = [draw.toss, draw.push, draw.strike, draw.tumble]
    return kinds[number % len(kinds)]()


def undriven(solids: list[Solid], starts: Array, steps: int = STEPS) -> Scene:
    return Scene(tuple(solids), starts, np.zeros((len(starts), steps, 2)))


class _Draw:
    def __init__(
        self, calibration: ContactCalibration, random: np.random.Generator, worlds: int
    ) -> None:
        self._random, self._worlds = random, worlds
        self._recorded, self._scope = recorded_box(calibration), scope_of(calibration)

    def toss(self) -> Scene:
        return undriven([self._recorded], self._thrown([self._recorded]))

    def tumble(self) -> Scene:
        solids = self._solids(self._random.integers(1, 5), cubes=0.2)
        return undriven(solids, self._thrown(solids))

    def strike(self) -> Scene:
        solids = self._solids(self._random.integers(2, 7), cubes=0.6)
        if self._random.random() < 0.4:
            solids = solids[:1] * len(solids)
        starts = self._row(solids)
        starts[:, 0, 7] = _SPEED_M_S * self._each(0.2, 0.9) ** 2
        starts[:, 0, 8] = starts[:, 0, 7] * self._each(-0.1, 0.1)
        return undriven(solids, starts)

    def push(self) -> Scene:
        random, solids = self._random, self._solids(self._random.integers(1, 4), cubes=0.8)
        size_m = solids[0].edges_m
        finger_m = size_m * random.uniform([0.15, 0.1, 0.5], [0.8, 0.7, 1.4])
        finger = replace(Solid.uniform(box(finger_m), 1, random.uniform(*_FRICTION)), driven=True)
        sides = (-1, 1) if random.random() < 0.6 else (0,)
        spread_m = finger_m[1] / 2 + random.uniform(0, 0.35) * size_m[1]
        fingers = np.zeros((self._worlds, len(sides), 13))
        fingers[..., 1] = self._each(-0.2, 0.2)[:, None] * size_m[1] + np.multiply(sides, spread_m)
        fingers[..., 2] = finger_m[2] / 2 + random.uniform(0.03, 0.25) * size_m[2]
        fingers[..., 3] = 1
        cruise_m_s = self._each(*np.cbrt(_PUSH_M_S)) ** 3
        fingers[..., 7] = cruise_m_s[:, None] * self._each(0.3, 1)[:, None]
        times_s = STEP_S * np.arange(STEPS + 1)
        rate_m_s2 = _PUSH_M_S2 * self._each(0.3, 1)[:, None] ** 2
        rising_m_s = np.minimum(fingers[:, :1, 7] + rate_m_s2 * times_s, cruise_m_s[:, None])
        falling_m_s = rate_m_s2 * (self._each(0.7, 1.3)[:, None] * times_s[-1] - times_s)
        speeds_m_s = np.minimum(rising_m_s, np.maximum(falling_m_s, 0))
        fingers[..., 7] = speeds_m_s[:, :1]
        drives_m_s2 = np.diff(speeds_m_s)[..., None] / STEP_S * [1, 0]
        row = self._row(solids, spacing=np.minimum(8 * cruise_m_s, 1))
        turn = Rotation.from_quat(row[:, 0, QUAT], scalar_first=True).as_matrix()
        back_m = (turn[:, 0] @ solids[0].vertices_m.T).min(axis=1) - 0.02 * cruise_m_s
        fingers[..., 0] = back_m[:, None] - finger_m[0] / 2
        starts = np.concatenate([fingers, row], axis=1)
        return Scene((*[finger] * len(sides), *solids), starts, drives_m_s2)

    def _each(self, low: float, high: float) -> Array:
        return self._random.uniform(low, high, self._worlds)

    def _solids(self, count: int | np.integer, cubes: float) -> list[Solid]:
        random, (least_m, most_m) = self._random, self._scope.edge_m
        usual_m = np.exp(random.uniform(np.log(least_m), np.log(most_m)))
        solids = []
        for _ in range(count):
            edges_m = np.full(3, usual_m * _EDGE_RATIO ** random.uniform(-0.5, 0.5))
            top = (1.0, 1.0)
            if random.random() > cubes:
                edges_m *= 2 ** random.uniform(-0.5, 0.5, 3)
                tops = [top, (random.uniform(0.4, 0.9), random.uniform(0.4, 0.9)), (1.0, 0.0)]
                top = tops[random.integers(len(tops))]
            mass_kg = self._recorded.mass_kg * _MASS_RATIO ** random.uniform(-1, 0)
            points_m = tapered(np.clip(edges_m, least_m, most_m), top)
            solid = Solid.uniform(points_m, mass_kg, random.uniform(*_FRICTION))
            hollowness = 1 + 0.6 * random.random() ** 2
            solids.append(replace(solid, inertia_kgm2=solid.inertia_kgm2 * hollowness))
        return solids

    def _row(self, solids: list[Solid], spacing: Array | float = 1.0) -> Array:
        """At rest along x, from nearly square and touching to well askew."""
        starts, end_m = np.zeros((self._worlds, len(solids), 13)), np.zeros(self._worlds)
        untidy = self._each(0, 1) ** 0.7 * (self._each(0, 1) > 0.1)
        for index, solid in enumerate(solids):
            turn = Rotation.from_rotvec(np.outer(0.45 * untidy * self._each(-1, 1), [0, 0, 1]))
            half_m = (turn.as_matrix()[:, 0] @ solid.vertices_m.T).max(axis=1)
            gap_m = spacing * solid.edges_m[0] * self._each(0, 0.9) ** 2
            starts[:, index, 0] = end_m + gap_m + half_m if index else 0
            starts[:, index, 1] = 0.3 * untidy * self._each(-1, 1) * solid.edges_m[1] * bool(index)
            starts[:, index, 2] = -solid.vertices_m[:, 2].min()
            starts[:, index, QUAT] = turn.as_quat(scalar_first=True)
            end_m = starts[:, index, 0] + half_m
        return starts

    def _thrown(self, solids: list[Solid]) -> Array:
        """From a ring, towards its middle."""
        random, shape = self._random, (self._worlds, 3)
        starts = np.zeros((self._worlds, len(solids), 13))
        radius_m = max(np.linalg.norm(solid.vertices_m, axis=1).max() for solid in solids)
        for index, solid in enumerate(solids):
            angle_rad = 2 * np.pi * index / len(solids)
            outward = np.array([np.cos(angle_rad), np.sin(angle_rad), 0])
            turn = Rotation.from_quat(random.normal(size=(self._worlds, 4)))
            lowest_m = (turn.as_matrix()[:, 2] @ solid.vertices_m.T).min(axis=1)
            start = starts[:, index]
            start[:, POSITION] = 1.5 * radius_m * outward
            start[:, 2] = radius_m * self._each(0, 0.7) - lowest_m
            start[:, QUAT] = turn.as_quat(scalar_first=True)
            start[:, VELOCITY] = -np.outer(self._each(0, 0.75), outward) * _SPEED_M_S
            start[:, VELOCITY] /= np.sqrt(len(solids))
            start[:, 9] = _SPEED_M_S * self._each(-0.65, 0.1)
            start[:, SPIN] = _SPIN_RAD_S * random.uniform(-0.58, 0.58, shape)
            start[:, SPIN] *= self._each(0.2, 1)[:, None]
        return starts
