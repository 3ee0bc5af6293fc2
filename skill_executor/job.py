"""What a running pack says of its parts and of its own course, for steps that look ahead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hardware_profiles.schema.entities import EntitySpec
from twinloop_types.entities import Entity


@dataclass(frozen=True, eq=False)
class Job:
    scene: Mapping[str, EntitySpec] = field(default_factory=dict)
    """The pack's entities and the cell's, as they are declared."""
    pad_friction: float = 0.5
    """The least."""
    courses: Sequence[Sequence[object]] = ()
    """The steps of the procedure, and of each recovery."""

    def steps_after(self, step: object) -> Sequence[object]:
        for course in self.courses:
            for index, each in enumerate(course):
                if each is step:
                    return course[index + 1 :]
        return ()

    def load_of(self, entity: Entity) -> tuple[float, float]:
        """Its greatest mass, and its least friction with the pads."""
        spec = self.scene.get(entity.name)
        return spec.mass_kg[1] if spec and spec.mass_kg else entity.mass_kg, self.pad_friction
