"""The named things that stand in a cell. Poses are in the cell's frame."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from twinloop_types.geometry import Array, Pose
from twinloop_types.shapes import Shape

TOOL, TABLE, ROBOT, ROPE, ANCHOR = "tool", "table", "robot", "rope", "anchor"
"""Names that mean the same in every cell."""

OBSTACLE = "obstacle"
"""The kind of a fixture that is only there to be kept clear of."""

UNDECLARED, MOST_UNDECLARED = "undeclared obstacle {}", 12
"""The twin's boxes, from 1, for what is seen and was not declared."""

Poses: TypeAlias = Mapping[str, Pose | None]
"""By entity. None is for one that is put away, or whose pose is not known."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PrintedMarker:
    dictionary: str
    id: int
    size_m: float
    pose: Pose
    """Of its centre on its entity: x to its right, y to its top, z out of its face."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Entity:
    """A rigid thing: a loose part, or a fixture."""

    name: str
    shape: Shape
    pose: Pose | None = None
    """None while it is not known, or the entity is put away."""
    fixed: bool = False
    mass_kg: float = 0.0
    friction: float | None = None
    """If given, it holds against anything but the table and the pads, which bring their own."""
    friction_with: Mapping[str, float] = field(default_factory=dict)
    """Against particular entities, in place of that."""
    fit_m: float | None = None
    """The clearance of the closest fit that it has a part in, if that is a close one."""
    rgb: tuple[float, float, float] = (0.55, 0.56, 0.6)
    frames: Mapping[str, Pose] = field(default_factory=dict)
    """In its own frame."""
    markers: tuple[PrintedMarker, ...] = ()
    told_within: tuple[float, float] | None = (0.002, 0.02)
    """How far a pose that a person declares may be off, in metres and radians. With None, nobody
    declares one, and only the cameras can find it."""
    cluttered: bool = False
    """It may lie any way, and touch or be hidden by things that nobody declared."""
    heap: str = ""
    """The container into which it was dropped."""
    proposer: str = ""
    """A plug-in that says where in an image to look for it."""
    kind: str = ""
    size_m: Array = field(default_factory=lambda: np.zeros(3))
    """With `kind`, which one of a family it is, such as a box with these sides."""
    top_m: float = 0.0
    """How far it reaches above its origin, as it stands."""

    def at(self, pose: Pose | None) -> "Entity":
        return replace(self, pose=pose)

    @property
    def placed(self) -> Pose:
        if self.pose is None:
            raise LookupError(f"{self.name} has no pose")
        return self.pose


@dataclass(frozen=True, eq=False, kw_only=True)
class Sighting:
    """Something rigid, as a camera has seen it."""

    name: str
    """The entity's; or its kind, from an observer that looks for any of a family."""
    pose: Pose
    size_m: Array = field(default_factory=lambda: np.zeros(3))
    sigma_m: float = np.nan
    sigma_rad: float = np.nan
    """Standard deviations along the worst axis, the camera's own error included."""


class Told:
    """What a cell has been told: its own entities, those of a pack's scene, and where they are."""

    def __init__(self, own: Iterable[Entity]) -> None:
        self._own = tuple(own)
        self._declared: dict[str, Pose | None] = {}
        self.load(())

    def load(self, scene: Iterable[Entity]) -> None:
        """In place of the last pack's."""
        self.scene = tuple(scene)
        self.tell({})

    def tell(self, poses: Poses) -> None:
        """A pose may come before the scene that has its entity."""
        self._declared |= poses
        self.entities: Mapping[str, Entity] = {
            each.name: each.at(self._declared.get(each.name, each.pose))
            if each.told_within
            else each
            for each in (*self._own, *self.scene)
        }

    def pose(self, name: str) -> Pose | None:
        return self.entities[name].pose if name in self.entities else None

    @property
    def fixtures(self) -> list[Entity]:
        """The fixed entities whose poses are known."""
        return [each for each in self.entities.values() if each.fixed and each.pose]
