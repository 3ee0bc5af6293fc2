"""The one builder of geometry: an entity as a MuJoCo body, for physics, collisions and drawing."""

import math

import mujoco
import numpy as np

from twinloop_types.entities import Entity, PrintedMarker
from twinloop_types.geometry import IDENTITY, Pose

PREFIX = "entity/"
"""Of a body's name, so that no entity clashes with a robot's link."""
_GEOM = mujoco.mjtGeom
_KINDS = {"box": _GEOM.mjGEOM_BOX, "cylinder": _GEOM.mjGEOM_CYLINDER}
_LAYER_M = 1e-5
_PAPER_RGBA, _INK_RGBA = [0.95, 0.95, 0.95, 1], [0.06, 0.06, 0.06, 1]


def add_entity(spec: mujoco.MjSpec, entity: Entity, table_m: float = -math.inf) -> None:
    """At its pose, or else at the origin. If it has a surface, rays meet that and no solid."""
    pose, name, surface = entity.pose or IDENTITY, PREFIX + entity.name, entity.shape.surface
    body = spec.worldbody.add_body(name=name, pos=pose.position_m, quat=pose.quat_wxyz)
    if not entity.fixed:
        body.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_FREE, armature=0)
    for number, solid in enumerate(entity.shape.solids):
        geom = body.add_geom(name=f"{name}/{number}", rgba=[*entity.rgb, surface is None])
        if solid.kind == "convex":
            spec.add_mesh(name=geom.name, uservert=solid.points_m.ravel())
            geom.type, geom.meshname = _GEOM.mjGEOM_MESH, geom.name
        elif solid.kind == "capsule":
            geom.type, geom.size, geom.fromto = (
                _GEOM.mjGEOM_CAPSULE,
                solid.size_m,
                solid.points_m.ravel(),
            )
        else:
            geom.type, geom.size = _KINDS[solid.kind], solid.size_m
            geom.pos, geom.quat = solid.pose.position_m, solid.pose.quat_wxyz
        if not entity.fixed:
            geom.mass = solid.mass_share * entity.mass_kg
        if entity.friction is not None:
            geom.friction, geom.priority = [entity.friction, 0, 0], 1
    if surface:
        mesh = spec.add_mesh(
            name=name, uservert=surface.vertices_m.ravel(), userface=surface.faces.ravel()
        )
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # It need not be closed.
        # A body of its own, as a marker has.
        body.add_body().add_geom(
            type=_GEOM.mjGEOM_MESH,
            meshname=name,
            rgba=[*entity.rgb, 1],
            contype=0,
            conaffinity=0,
            mass=0,
        )
    for marker in entity.markers:
        # A fixture that stands lower than declared must not take its markers under the table.
        sunk_m = max(table_m - pose.apply(marker.pose.position_m)[2], 0.0) if entity.fixed else 0.0
        add_marker(body, marker, marker.pose.shifted(np.array([0, 0, sunk_m])))


def body_name(model: mujoco.MjModel, geom: int) -> str:
    """Of the link or the entity that a geom belongs to."""
    return model.body(model.geom_bodyid[geom]).name.removeprefix(PREFIX)


def add_marker(parent: mujoco.MjsBody, marker: PrintedMarker, parent_from_marker: Pose) -> None:
    """As thin tiles that a camera sees and nothing touches, with a white margin of one cell."""
    from twinloop_types.markers import black_cells  # Only markers need OpenCV.

    # A body of its own: rays skip whatever lies outside the bounds of a body's colliding geoms.
    body = parent.add_body(pos=parent_from_marker.position_m, quat=parent_from_marker.quat_wxyz)
    cells = black_cells(marker.dictionary, marker.id)
    cell_m, half_m = marker.size_m / len(cells), marker.size_m / 2

    def tile(centre_m: list[float], halves_m: list[float], rgba: list[float]) -> None:
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=centre_m,
            size=[*halves_m, _LAYER_M],
            rgba=rgba,
            contype=0,
            conaffinity=0,
            mass=0,
        )

    tile([0, 0, 0], [half_m + cell_m] * 2, _PAPER_RGBA)
    for row, black in enumerate(cells):
        for start, stop in np.flatnonzero(np.diff(black, prepend=False, append=False)).reshape(
            -1, 2
        ):
            centre_m = [(start + stop) / 2 * cell_m - half_m, half_m - (row + 0.5) * cell_m]
            tile([*centre_m, _LAYER_M], [(stop - start) / 2 * cell_m, cell_m / 2], _INK_RGBA)
