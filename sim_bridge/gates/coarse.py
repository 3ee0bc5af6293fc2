"""Settings that are wrong on purpose, to show that each gate can fail.

They test the gates and the back end, not a user's profile, so they start from a shipped one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sim_bridge.gates.gate import Gate, Rig
from sim_bridge.gates.readings import Reading, read

REFERENCE_PROFILE = "ur5e_2f85"


@dataclass(frozen=True)
class Coarse:
    setting: str
    change: Callable[[Rig], Rig]
    gate: str
    answer: int = 0

    def read(self, gate: Gate, rig: Rig) -> Reading:
        reading = read(gate, self.change(rig))[self.answer]
        name = f"coarse, must be caught: {self.setting}: {reading.name}"
        return replace(reading, name=name, passed=not reading.passed, coarse=True)


def _physics(key: str, value: object) -> Callable[[Rig], Rig]:
    return lambda rig: rig.changed(f"physics.{key}", value)


def _step(step_s: float) -> Callable[[Rig], Rig]:
    return lambda rig: replace(rig, step_s=step_s)


def _unsteadied(step_s: float) -> Callable[[Rig], Rig]:
    """The rope's hinges are then given no inertia for the gate's load."""
    return lambda rig: replace(rig.changed("cell.rope.max_tension_n", 0), step_s=step_s)


def _two_hinges(rig: Rig) -> Rig:
    return replace(rig, two_hinges=True)


COARSE = (
    Coarse("small buffer", _physics("memory_mb", 0.05), "normal load, rope"),
    Coarse("soft contact", _physics("contact_time_s", 0.05), "normal load, rope", 1),
    Coarse("no noslip", _physics("noslip_iterations", 0), "coulomb stick"),
    Coarse("pyramidal cone", _physics("cone", "pyramidal"), "coulomb stick"),
    Coarse("pyramidal cone", _physics("cone", "pyramidal"), "coulomb slip"),
    Coarse("pyramidal cone", _physics("cone", "pyramidal"), "coulomb stopping, knocked"),
    Coarse("long step", _step(0.02), "coulomb stopping, tool speed"),
    Coarse("long step", _step(0.02), "thin wall impact"),
    Coarse("soft contact", _physics("contact_time_s", 0.05), "thin wall impact", 1),
    Coarse("small buffer", _physics("memory_mb", 0.5), "buffers, crowded cell"),
    Coarse("few segments", lambda rig: replace(rig, resolution=1 / 3), "cantilever, softest rope"),
    Coarse("two hinges only", _two_hinges, "twist, softest rope"),
    Coarse("two hinges only", _two_hinges, "stretch, softest rope"),
    Coarse("no noslip", _physics("noslip_iterations", 0), "grasp breakaway, softest rope"),
    Coarse("long step", _unsteadied(0.01), "grasp breakaway, taut rope"),
    Coarse("long step", _unsteadied(0.004), "valid tension, anchor limit, softest rope"),
)
