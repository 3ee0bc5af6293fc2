"""What a gate is, and the rig that it runs on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import mujoco
from pydantic import BaseModel

from hardware_profiles.schema import Profile
from sim_bridge.rods.chain import Chain
from sim_bridge.rods.experiment import Engine, Experiment, Motion
from sim_bridge.world.bodies import harden_fits
from sim_bridge.world.cell import TIMESTEP_S, set_physics
from sim_bridge.world.steppers import Backend, Stepper, native
from twinloop_types.entities import Entity

T = TypeVar("T", bound=BaseModel)


@dataclass(frozen=True)
class Rig:
    """A profile's solver settings on a back end."""

    profile: Profile
    backend: Backend = native
    step_s: float = TIMESTEP_S
    engine: Engine | None = None
    """For a rope's experiments, in place of MuJoCo."""
    resolution: float = 1.0
    """Times the rope's own segments."""
    two_hinges: bool = False
    """The rope is built without the twist and the stretch that its material declares."""

    @property
    def timestep_s(self) -> float:
        return self.step_s / self.profile.physics.substeps

    def steps(self, duration_s: float) -> int:
        return max(round(duration_s / self.timestep_s), 1)

    def segments(self, count: int) -> int:
        return max(round(count * self.resolution), 2)

    def run(self, experiment: Experiment) -> Motion:
        if self.two_hinges:
            plain = replace(experiment.rope, twist_stiffness_nm2=None, axial_stiffness_n=None)
            experiment = replace(experiment, rope=plain)
        engine = self.engine or Chain(self.profile.physics, self.backend)
        return engine(experiment, self.timestep_s)

    def start(
        self, spec: mujoco.MjSpec, entities: Sequence[Entity] = ()
    ) -> tuple[mujoco.MjData, Stepper]:
        set_physics(spec, self.profile.physics)
        harden_fits(spec, entities, self.profile.physics)
        spec.option.timestep = self.timestep_s
        model = spec.compile()
        data = mujoco.MjData(model)
        return data, self.backend(model, data)

    def changed(self, key: str, value: object) -> Self:
        """With another value at a dotted key of the profile."""
        return replace(self, profile=_changed(self.profile, key, value))


def _changed(section: T, key: str, value: object) -> T:
    name, _, rest = key.partition(".")
    field = name if name in type(section).model_fields else f"maybe_{name}"
    inner = _changed(getattr(section, name), rest, value) if rest else value
    return section.model_copy(update={field: inner})


@dataclass(frozen=True)
class Answer:
    name: str
    expected: float
    tolerance: float
    """The most that a measurement may differ from it, in the same unit."""
    unit: str

    @classmethod
    def within(cls, share: float, name: str, expected: float, unit: str) -> Self:
        return cls(name, expected, share * expected, unit)


@dataclass(frozen=True)
class Gate:
    """One experiment, which measures a value for each of its answers."""

    name: str
    answers: Sequence[Answer]
    measure: Callable[[Rig], Sequence[float]]
    rehearsed: bool = True
    """Whether a rehearsal rests on it, so that it must hold at that time step too."""
    limit: str | None = None
    """The profile's key that sets how hard the experiment is, if lowering it can help."""
    advice: str = "Review `physics` and `cell.rope`"
    """For when no value that was tried passes."""
