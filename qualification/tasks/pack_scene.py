"""The scene that a pack declares, which is stood before its task draws anything."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from hardware_profiles.schema import Cell
from hardware_profiles.schema.entities import EntitySpec, StartSpec
from hardware_profiles.shapes.visible import surface_of
from sim_bridge.plant.laying import lay_rope
from sim_bridge.plant.scene import NoRoomError, Scene
from sim_bridge.plant.standing import draw_entities
from sim_bridge.plant.streams import Stream, random_stream
from skill_executor.packs.schema import Surfaces
from twinloop_types.entities import ROPE, Entity, Poses
from twinloop_types.geometry import Array

_CLEAR_M = 0.015
"""Between a rope that is laid and an entity: more than half a segment."""


@dataclass(frozen=True)
class PackScene:
    specs: Mapping[str, EntitySpec] = field(default_factory=dict)
    entities: Mapping[str, Entity] = field(default_factory=dict)
    """The rigid ones."""
    surfaces: Surfaces = field(default_factory=Surfaces)

    def stand(self, cell: Cell, scene: Scene, pinned: Poses) -> Scene:
        if not self.specs:
            return scene
        scene = draw_entities(cell, scene, self.specs, self.entities, pinned=pinned)
        if ROPE in self.specs:
            return _laid(cell, scene, self.specs[ROPE].start)
        return self._with_pads(scene)

    def finish(self, scene: Scene) -> Scene:
        """A friction that the pack gives holds over the one that its task or its rope drew."""
        return self._with_pads(scene) if "pad_friction" in self.surfaces.model_fields_set else scene

    def _with_pads(self, scene: Scene) -> Scene:
        pads = random_stream(scene.seed, Stream.PADS).uniform(*self.surfaces.pad_friction)
        return replace(scene, pad_friction=pads)


def _laid(cell: Cell, scene: Scene, start: StartSpec) -> Scene:
    def tip(random: np.random.Generator) -> tuple[Array, float]:
        spans = start.x_m, start.y_m, start.yaw_rad
        x_m, y_m, yaw_rad = (random.uniform(*span) for span in spans if span)
        return np.array([x_m, y_m, 0.0]), yaw_rad

    def is_clear(points_m: Array) -> bool:
        """Of the box around each entity."""
        for each in scene.entities.values():
            local_m, corners_m = (
                each.placed.inverse().apply(points_m),
                surface_of(each.shape).vertices_m,
            )
            nearest_m = local_m.clip(corners_m.min(axis=0), corners_m.max(axis=0))
            if np.linalg.norm(local_m - nearest_m, axis=1).min() < _CLEAR_M:
                return False
        return True

    if (laid := lay_rope(cell, scene, tip, is_clear)) is None:
        raise NoRoomError(
            f"Seed {scene.seed}: no room for a {scene.rope.length_m:.2f} m rope in the work area. "
            "Move its `start`, or widen cell.work_x_m and cell.work_y_m."
        )
    return laid
