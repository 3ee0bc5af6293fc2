"""What a description says, whichever format it came in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import mujoco

from hardware_profiles.description.meshes import Surface
from twinloop_types.text import listed


@dataclass
class Description:
    path: Path
    spec: mujoco.MjSpec
    """Every body, joint and geom has a name. A geom that does not collide only lends its mass."""
    root_frame: str = "world"
    is_scene: bool = False
    """Its root is an MJCF's world, and no frame of the real robot's."""
    limits: dict[str, dict[str, float]] = field(default_factory=dict)
    """By joint: whichever of its velocity, acceleration, jerk and effort are limited."""
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By joint, where its actuator allows less than its range."""
    endless: set[str] = field(default_factory=set)
    """Joints that turn without end, even if they may only be commanded within a range."""
    surfaces: dict[str, Surface] = field(default_factory=dict)
    """By mesh: its triangles, where the model has only their hull."""
    poses: list[dict[str, float]] = field(default_factory=list)
    """Its keyframes."""
    notes: list[str] = field(default_factory=list)
    """All that was changed, made up or left out, for the user."""

    def limit(self, joint: str, quantity: str, most: float) -> None:
        """The tightest holds. Exporters write 0 for a limit that nobody filled in."""
        if most > 0:
            known = self.limits.setdefault(joint, {})
            known[quantity] = min(float(most), known.get(quantity, most))

    def note(self, text: str, names: Iterable[str]) -> None:
        """With the names in place of `{}`, if there are any."""
        if names := list(dict.fromkeys(names)):
            self.notes.append(text.replace("{}", listed(names)))
