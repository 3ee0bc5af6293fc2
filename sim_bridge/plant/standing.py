"""Draws declared entities' starts, masses and frictions, so that none overlaps another."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import mujoco
import numpy as np

from hardware_profiles.bodies import PREFIX, add_entity, body_name
from hardware_profiles.entities import frame_pose, start_pose
from hardware_profiles.schema import Cell
from hardware_profiles.schema.entities import EntitySpec
from sim_bridge.plant.dropping import dropped
from sim_bridge.plant.scene import NoRoomError, Scene, told_error
from sim_bridge.plant.streams import Stream, random_stream
from twinloop_io.entities import unseen
from twinloop_types.entities import Entity, Poses
from twinloop_types.geometry import IDENTITY, Pose

_DRAWS = 30
_OVERLAP_M = 0.001
"""Less is the error of a collision model, as where a part stands in its holder."""


def draw_entities(
    cell: Cell,
    scene: Scene,
    specs: Mapping[str, EntitySpec],
    entities: Mapping[str, Entity],
    stream: Stream = Stream.ENTITIES,
    pinned: Poses | None = None,
) -> Scene:
    """`entities` are those of `specs`. One that is `pinned` stands there, whatever is drawn."""
    if not entities:
        return scene
    random, names = random_stream(scene.seed, stream), [*entities]

    def pick(span: tuple[float, float]) -> float:
        return random.uniform(*span)

    for name in names:
        spec = specs[name]
        entity = replace(
            entities[name], mass_kg=pick(spec.mass_kg or (0, 0)), friction=pick(spec.friction)
        )
        scene = scene.with_entity(entity)
    names = [name for name in names if not entities[name].heap]
    placed = {name: each for name, each in scene.entities.items() if not each.heap}
    overlaps, overlap = _Overlaps(placed, names), ""

    def stand(count: int) -> str:
        """Only the latest is drawn again at first, or a crowded table would never be laid."""
        name, start = names[count - 1], specs[names[count - 1]].start
        for _ in range(_DRAWS if start.varies else 1):
            pose = start_pose(start, placed[name], placed, cell.table_height_m, pick)
            placed[name] = placed[name].at((pinned or {}).get(name) or pose)
            if not (found := overlaps.first(placed, names[:count])):
                break
        return found

    for _ in range(_DRAWS):
        if not (overlap := next(filter(None, map(stand, range(1, len(names) + 1))), "")):
            break
    else:
        largest = max(entities.values(), key=lambda each: each.size_m.max())
        raise NoRoomError(
            f"Seed {scene.seed}: however they are drawn, the starts overlap: {overlap}. "
            f"Move their `start`s apart, or widen them. If the {largest.name} is not meant to be "
            f"{largest.size_m.max() * 1e3:.0f} mm long, correct its size or its `unit`."
        )
    for name in names:
        entity, start, told = placed[name], specs[name].start, None
        if start.frame:  # Its holder may just have been moved off its written start.
            entity = entity.at(frame_pose(start.frame, scene.entities))
        if within := entity.told_within:
            error = told_error(random, *within)
            told = entity.placed @ error
            if not (start.varies or start.frame):  # What is written is what is told.
                level = Pose(error.position_m * [1, 1, 0], error.rotation)
                entity, told = entity.at(entity.placed @ level), entity.placed
        scene = scene.with_entity(entity, told)
    return _with_heaps(cell, scene)


def _with_heaps(cell: Cell, scene: Scene) -> Scene:
    random = random_stream(scene.seed, Stream.HEAP)
    for container in dict.fromkeys(each.heap for each in scene.entities.values() if each.heap):
        parts = [each for each in scene.entities.values() if each.heap == container]
        if not (heap := dropped(cell, scene.entities[container], parts, random)):
            raise NoRoomError(
                f"Seed {scene.seed}: the parts that are dropped into the {container} do not stay "
                "in it. Drop fewer, or check each mesh's `unit`, and that it is open at the top."
            )
        for each in heap:
            scene = scene.with_entity(each)
    return scene


class _Overlaps:
    """Of the entities that are being stood, with each other and with the rest."""

    def __init__(self, entities: Mapping[str, Entity], names: Collection[str]) -> None:
        self._names, spec = names, mujoco.MjSpec()
        for entity in unseen(entities.values()):
            free = entity.name in names  # MuJoCo never collides two things that are both fixed.
            add_entity(spec, replace(entity, fixed=not free, mass_kg=1.0, markers=()))
        self._data = mujoco.MjData(spec.compile())

    def first(self, entities: Mapping[str, Entity], names: Collection[str]) -> str:
        """Words for an overlap of one of these with anything but the others yet to be stood."""
        model, data = self._data.model, self._data
        for bay, name in enumerate(self._names, 1):
            pose = (
                entities[name].placed
                if name in names
                else IDENTITY.shifted(np.array([0, 0, 10 * bay]))
            )
            data.joint(PREFIX + name).qpos = [*pose.position_m, *pose.quat_wxyz]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        if not (data.contact.dist < -_OVERLAP_M).any():
            return ""
        deepest = data.contact.dist.argmin()
        one, other = (body_name(model, geom) for geom in data.contact.geom[deepest])
        return f"{one} with {other}, by {-data.contact.dist[deepest] * 1e3:.0f} mm"
