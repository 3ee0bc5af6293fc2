"""The one builder of geometry: an entity as a MuJoCo body, for physics, collisions and drawing."""

import math

import mujoco
import numpy as np

from hardware_profiles.board import PlacedBoard
from hardware_profiles.mounting import link_of
from twinloop_types.entities import Entity, PrintedMarker
from twinloop_types.geometry import IDENTITY, Pose

PREFIX = "entity/"
"""Of a body's name, so that no entity clashes with a robot's link."""
BOARD = "calibration board"
_GEOM = mujoco.mjtGeom
_KINDS = {"box": _GEOM.mjGEOM_BOX, "cylinder": _GEOM.mjGEOM_CYLINDER}
_LAYER_M, _PLATE_M = 1e-5, 0.003
_PYRAMID = [(0, 1, 2), (0, 2, 3), (1, 0, 4), (2, 1, 4), (3, 2, 4), (0, 3, 4)]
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


def geom_name(model: mujoco.MjModel, geom: int) -> str:
    """For a message: its own name, or else that of its link or its entity."""
    name: str = model.geom(geom).name
    return body_name(model, geom) if name.startswith(PREFIX) or not name else name


def add_marker(parent: mujoco.MjsBody, marker: PrintedMarker, parent_from_marker: Pose) -> None:
    """As thin tiles that a camera sees and nothing touches, with a white margin of one cell."""
    from twinloop_types.markers import black_cells, ink_rectangles  # Only markers need OpenCV.

    # A body of its own: rays skip whatever lies outside the bounds of a body's colliding geoms.
    body = parent.add_body(pos=parent_from_marker.position_m, quat=parent_from_marker.quat_wxyz)
    cell_m = marker.size_m / len(black_cells(marker.dictionary, marker.id))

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

    tile([0, 0, 0], [marker.size_m / 2 + cell_m] * 2, _PAPER_RGBA)
    for low_m, high_m in marker.size_m * ink_rectangles(marker.dictionary, marker.id):
        tile([*(low_m + high_m) / 2, _LAYER_M], [*(high_m - low_m) / 2], _INK_RGBA)


def board_body(spec: mujoco.MjSpec, placed: PlacedBoard, tool_site: str) -> mujoco.MjsBody:
    """Empty, and where the board is."""
    parent, pose = 0, IDENTITY
    if placed.on_tool:
        parent, pose = link_of(spec.copy().compile(), tool_site)
    pose = pose @ placed.pose
    return spec.bodies[parent].add_body(name=BOARD, pos=pose.position_m, quat=pose.quat_wxyz)


def add_board(spec: mujoco.MjSpec, placed: PlacedBoard, tool_site: str) -> None:
    """A light plate. Its ink is one mesh, since rays would take long over so many tiles."""
    body, ink_m = board_body(spec, placed, tool_site), placed.board.ink_m
    body.add_geom(
        name=BOARD,
        type=_GEOM.mjGEOM_BOX,
        pos=[0, 0, -_PLATE_M / 2 - _LAYER_M],
        size=[*placed.board.halves_m, _PLATE_M / 2],
        rgba=_PAPER_RGBA,
        material="",  # Or it would have its link's.
        contype=placed.on_tool,
        conaffinity=placed.on_tool,
        mass=0,
    )
    # Each rectangle is a pyramid's base, since a mesh must not be flat. The tip is in the plate.
    tips_m = np.insert(ink_m.mean(axis=1, keepdims=True), 2, -_PLATE_M / 2, axis=2)
    vertices_m = np.hstack([np.insert(ink_m, 2, 0, axis=2), tips_m])
    faces = 5 * np.arange(len(ink_m))[:, None] + np.ravel(_PYRAMID)
    mesh = spec.add_mesh(name=BOARD, uservert=vertices_m.ravel(), userface=faces.ravel())
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    body.add_body().add_geom(
        type=_GEOM.mjGEOM_MESH,
        meshname=BOARD,
        material="",
        rgba=_INK_RGBA,
        contype=0,
        conaffinity=0,
        mass=0,
    )
