"""Runs one gate on one rig, and judges what it measured."""

import math
from dataclasses import dataclass

import mujoco

from sim_bridge.gates.gate import Gate, Rig
from sim_bridge.world.health import unlogged
from sim_bridge.world.steppers import UnsoundError

UNSOUND = float(mujoco.mjMAXVAL)
"""What a run measures after a warning, a divergence or a full buffer. JSON has no NaN."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    name: str
    passed: bool
    measured: float
    expected: float
    tolerance: float
    unit: str
    timestep_s: float
    coarse: bool = False
    """A setting that is meant to miss the answer. It has passed if it did."""
    trouble: str | None = None
    remedy: str | None = None

    def __str__(self) -> str:
        found = self.trouble or f"measured {self.measured:.4g} {self.unit}"
        return (
            f"{self.name}: {found}, expected {self.expected:.4g} ± {self.tolerance:.2g} {self.unit}"
        )


@unlogged()
def read(gate: Gate, rig: Rig) -> list[Reading]:
    """One for each of the gate's answers."""
    trouble = None
    try:
        values = [float(value) for value in gate.measure(rig)]
        if not all(map(math.isfinite, values)):
            raise UnsoundError("the measurement was not a number")
    except UnsoundError as error:
        values, trouble = [UNSOUND] * len(gate.answers), str(error)
    except ValueError as error:  # From MuJoCo's compiler, as for a rope too light to have inertia.
        values, trouble = [UNSOUND] * len(gate.answers), " ".join(str(error).split())
    return [
        Reading(
            name=f"{gate.name}: {answer.name} at {1000 * rig.timestep_s:.3g} ms",
            passed=trouble is None and bool(abs(value - answer.expected) <= answer.tolerance),
            measured=value,
            expected=float(answer.expected),
            tolerance=float(answer.tolerance),
            unit=answer.unit,
            timestep_s=rig.timestep_s,
            trouble=trouble,
        )
        for answer, value in zip(gate.answers, values, strict=True)
    ]
