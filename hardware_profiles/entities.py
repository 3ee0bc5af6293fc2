"""Turns declared entities into the values that the twin, the plant and the cameras work with."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hardware_profiles.fits import close_fits, true_within_m
from hardware_profiles.primitives import box
from hardware_profiles.schema import Cell
from hardware_profiles.schema.entities import EntitySpec, Obstacle, StartSpec
from hardware_profiles.shapes.loading import MAX_MESH_BYTES, mesh_shape
from hardware_profiles.shapes.primitives import box_shape, cylinder_shape
from twinloop_io.files import read_start
from twinloop_types.entities import ANCHOR, OBSTACLE, ROPE, Entity
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Pose, yaw_rotation
from twinloop_types.shapes import Shape

MeshReader = Callable[[Path], tuple[str, bytes]]
"""From a mesh as it is declared, to its name for messages and its content."""


def shaped(specs: Mapping[str, EntitySpec], read: MeshReader) -> dict[str, Entity]:
    """The rigid ones, with the middles of their ranges and no pose."""
    entities = {name: _entity(name, spec, read) for name, spec in specs.items() if name != ROPE}
    for name, clearance_m in close_fits(entities).items():
        spec, shape = specs[name], entities[name].shape
        if spec.mesh:
            shape = mesh_shape(*read(spec.mesh), spec.unit, true_within_m(clearance_m))
        entities[name] = replace(entities[name], shape=shape, fit_m=clearance_m)
    return entities


def start_pose(
    start: StartSpec,
    entity: Entity,
    others: Mapping[str, Entity],
    table_m: float,
    pick: Callable[[tuple[float, float]], float],
) -> Pose | None:
    """`pick` takes a number from a range. None if it is dropped, or its holder has no pose."""
    if start.inside:
        return None
    if start.frame:
        return frame_pose(start.frame, others)
    assert start.x_m
    assert start.y_m
    x_m, y_m, yaw_rad = map(pick, (start.x_m, start.y_m, start.yaw_rad))
    z_m = pick(start.z_m) if start.z_m else table_m + entity.size_m[2] - entity.top_m
    return Pose(np.array([x_m, y_m, z_m]), yaw_rotation(yaw_rad))


def frame_pose(frame: str, entities: Mapping[str, Entity]) -> Pose | None:
    """Of ENTITY or ENTITY/FRAME in the cell, if that entity has a pose."""
    name, _, part = frame.partition("/")
    pose = entities[name].pose
    return pose @ entities[name].frames[part] if pose and part else pose


def as_declared(
    specs: Mapping[str, EntitySpec], entities: Mapping[str, Entity], table_m: float
) -> list[Entity]:
    """An entity that is told, and has only one start, is known to be there."""
    placed: dict[str, Entity] = {}
    for name, entity in entities.items():
        start = specs[name].start
        known = entity.told_within and not start.varies
        placed[name] = entity.at(start_pose(start, entity, placed, table_m, min) if known else None)
    return [*placed.values()]


def read_mesh(path: Path) -> tuple[str, bytes]:
    return str(path), read_start(path, MAX_MESH_BYTES)


def obstacle_shape(obstacle: Obstacle) -> Shape:
    if obstacle.mesh:
        return mesh_shape(*read_mesh(obstacle.mesh), obstacle.unit)
    if cylinder := obstacle.cylinder:
        return cylinder_shape(cylinder.diameter_m, cylinder.height_m)
    return box(np.array(obstacle.size_m))


def cell_entities(cell: Cell) -> list[Entity]:
    """All that a profile declares, as the twin is to believe it."""
    obstacles = [
        Entity(
            name=f"{OBSTACLE} {name}",
            shape=obstacle_shape(each),
            pose=each.pose,
            fixed=True,
            told_within=None,
            kind=OBSTACLE,
        )
        for name, each in cell.obstacles.items()
    ]
    found = [*obstacles, *(each for section in cell.equipment for each in section.entities(cell))]
    if anchor := cell.maybe_anchor:
        pose = IDENTITY.shifted(np.array(anchor.position_m)) if anchor.position_m else None
        found.append(Entity(name=ANCHOR, shape=Shape(()), pose=pose, fixed=True))
    for name in (
        name for name, each in cell.entities.items() if each.proposer or each.start.inside
    ):
        raise InputError(
            f"cell.entities.{name}: `proposer` and `inside` belong to a job. "
            "Declare it in a pack's scene."
        )
    own = as_declared(cell.entities, shaped(cell.entities, read_mesh), cell.table_height_m)
    for name in sorted(cell.entities.keys() & {each.name for each in found}):
        raise InputError(
            f"cell.entities.{name}: another part of the cell has that name. Rename it."
        )
    return [*found, *own]


def mesh_files(cell: Cell) -> dict[tuple[str, str], Path]:
    """By the section and the name under `cell`."""
    return {
        (key, name): each.mesh
        for key in ("obstacles", "entities")
        for name, each in getattr(cell, key).items()
        if each.mesh
    }


def with_meshes(cell: Cell, paths: Mapping[tuple[str, str], Path]) -> Cell:
    """The same cell, with its meshes' files elsewhere."""
    for (key, name), path in paths.items():
        section = getattr(cell, key)
        moved = section[name].model_copy(update={"mesh": path})
        cell = cell.model_copy(update={key: section | {name: moved}})
    return cell


def _entity(name: str, spec: EntitySpec, read: MeshReader) -> Entity:
    if spec.mesh:
        shape = mesh_shape(*read(spec.mesh), spec.unit)
    elif spec.cylinder:
        shape = cylinder_shape(spec.cylinder.diameter_m, spec.cylinder.height_m)
    else:
        shape = box_shape(np.array(spec.box_m))
    assert shape.surface
    red, green, blue = (each / 255 for each in bytes.fromhex(spec.color[1:]))
    told = spec.told_within
    return Entity(
        name=name,
        shape=shape,
        fixed=spec.fixed,
        mass_kg=float(np.mean(spec.mass_kg or 0.0)),
        friction=float(np.mean(spec.friction)),
        rgb=(red, green, blue),
        frames={key: frame.pose for key, frame in spec.frames.items()},
        markers=tuple(marker.printed for marker in spec.markers),
        told_within=(told.position_m, told.angle_rad) if told else None,
        cluttered=bool(spec.cluttered or spec.proposer or spec.start.inside),
        heap=spec.start.inside or "",
        proposer=spec.proposer or "",
        size_m=np.ptp(shape.surface.vertices_m, axis=0),
        top_m=float(shape.surface.vertices_m[:, 2].max()),
    )
