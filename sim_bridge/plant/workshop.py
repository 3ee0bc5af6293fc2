"""Turns a scene on a level, bare table into the one that stands in a plant that differs."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import Delaunay

from hardware_profiles.entities import cell_entities
from hardware_profiles.primitives import box
from hardware_profiles.schema import Cell, Profile
from hardware_profiles.shapes.primitives import cylinder_shape
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.plant.table_prints import INKS
from twinloop_types.entities import OBSTACLE, Entity
from twinloop_types.geometry import Array, Pose, yaw_rotation
from twinloop_types.shapes import Shape

STRAY = "undeclared object {}"
_CLEAR_M = 0.1
"""From what the task needs: room for an open hand."""
_APART_M = 0.02
_BASE_CLEAR_M = 0.2
_PLACES = 200
_GRID_M = 0.02
_BAR_M = np.array([[0.09, 0.02, 0.012], [0.14, 0.05, 0.07]])
_BOTTLE_M = np.array([[0.02, 0.09], [0.04, 0.12]])
"""The least and the greatest sizes: a bar's sides, and a bottle's diameter and height."""
_CLUTTER_M = np.array(
    [
        [[0.12, 0.006, 0.006], [0.17, 0.009, 0.009]],
        [[0.02, 0.015, 0.008], [0.06, 0.04, 0.025]],
        [[0.03, 0.03, 0.005], [0.07, 0.07, 0.02]],
    ]
)
_COLORS = [(0.15, 0.15, 0.16), (0.5, 0.52, 0.55), (0.2, 0.5, 0.3), (0.2, 0.3, 0.6), (0.8, 0.8, 0.3)]


def filled_m(corners_m: Array) -> Array:
    """Points all over the convex hull of these, in x and y."""
    edges_m = np.linspace(corners_m[:, None], corners_m[None], 8).reshape(-1, 2)
    xs_m, ys_m = map(np.arange, corners_m.min(axis=0), corners_m.max(axis=0), [_GRID_M] * 2)
    grid_m = np.reshape(np.meshgrid(xs_m, ys_m), (2, -1)).T
    inside = Delaunay(np.vstack([corners_m] * 2), qhull_options="QJ").find_simplex(grid_m) >= 0
    return np.vstack([edges_m, grid_m[inside]])


def with_objects(cell: Cell, scene: Scene, needed_m: Array) -> Scene:
    """Too heavy to be pushed aside, and told to nobody. One for which there is no room is left out.

    `needed_m` are places, in x and y, to keep clear of besides the entities and the rope.
    """
    strays = [(_object, scene.errors.pattern("objects"))] * round(scene.errors["objects"])
    if cell.decor:
        strays += [
            (_clutter, random_stream(scene.seed, Stream.CLUTTER))
        ] * cell.decor.raised_clutter
    taken = [(each_m, _CLEAR_M) for each_m in (*needed_m, *scene.rope_points_m[:, :2])]
    taken += [
        (each.placed.position_m[:2], _CLEAR_M + _reach_m(each)) for each in scene.entities.values()
    ]
    taken.append((cell.base_pose.pose.position_m[:2], _BASE_CLEAR_M))
    entities, (low_m, high_m) = dict(scene.entities), np.transpose([cell.work_x_m, cell.work_y_m])
    for number, (draw, random) in enumerate(strays, 1):
        stray = draw(number, random)
        places_m, clear_m = map(np.array, zip(*taken, strict=True))
        for place_m in random.uniform(low_m, high_m, (_PLACES, 2)):
            if (np.linalg.norm(places_m - place_m, axis=1) > clear_m + _reach_m(stray)).all():
                at_m = np.append(place_m, cell.table_height_m + stray.top_m)
                entities[stray.name] = stray.at(
                    Pose(at_m, yaw_rotation(random.uniform(0, math.pi)))
                )
                taken.append((place_m, _reach_m(stray) + _APART_M))
                break
    return replace(scene, entities=entities)


def on_true_table(cell: Cell, scene: Scene) -> Scene:
    """All that stands on the table goes with it. What the skill is told stays as it was."""
    errors = scene.errors
    if not (errors["table_height"] or errors["table_tilt"] or cell.slope.any()):
        return scene
    uphill = yaw_rotation(errors.pattern("table_tilt").uniform(0, math.tau))[:2, 0]
    moved = cell.tilted(cell.slope + math.tan(errors["table_tilt"]) * uphill)
    moved = moved.shifted(np.array([0, 0, errors["table_height"]]))
    return replace(
        scene,
        entities={
            name: each if each.kind == OBSTACLE else each.at(moved @ each.placed)
            for name, each in scene.entities.items()
        },
        rope_points_m=moved.apply(scene.rope_points_m),
        tie=scene.tie and scene.tie._replace(place_m=moved.apply(scene.tie.place_m)),
        table_moved=moved,
    )


def told_as_declared(declared: Profile, scene: Scene) -> Scene:
    """What the skill is told must not give away how the plant's own profile differs."""
    if not (built := scene.plant.profile):
        return scene
    believed, true = (
        {each.name: each.pose for each in cell_entities(profile.cell)}
        for profile in (declared, built)
    )
    lower_m = np.array([0, 0, declared.cell.table_height_m - built.cell.table_height_m])

    def unaware(name: str, told: Pose) -> Pose:
        if (wanted := believed.get(name)) and (real := true.get(name)):
            return wanted @ real.inverse() @ told
        return told.shifted(lower_m)

    return replace(
        scene, told={name: pose and unaware(name, pose) for name, pose in scene.told.items()}
    )


def _object(number: int, random: np.random.Generator) -> Entity:
    if random.random() < 0.5:
        shape = box(size_m := random.uniform(*_BAR_M))
    else:
        diameter_m, height_m = random.uniform(*_BOTTLE_M)
        shape = cylinder_shape(diameter_m, height_m)
        size_m = np.array([diameter_m, diameter_m, height_m])
    return _stray(number, shape, size_m, _COLORS[random.integers(len(_COLORS))])


def _clutter(number: int, random: np.random.Generator) -> Entity:
    """A pen, which is nearly as thin as a rope; a block; or a lid."""
    kind = random.integers(len(_CLUTTER_M))
    size_m = random.uniform(*_CLUTTER_M[kind])
    if is_lid := kind == len(_CLUTTER_M) - 1:
        size_m[1] = size_m[0]
    shape = cylinder_shape(*size_m[1:]) if is_lid else box(size_m)
    return _stray(number, shape, size_m, tuple(INKS[random.integers(len(INKS))] / 255))


def _stray(number: int, shape: Shape, size_m: Array, rgb: tuple[float, float, float]) -> Entity:
    return Entity(
        name=STRAY.format(number),
        shape=shape,
        fixed=True,
        rgb=rgb,
        told_within=None,
        size_m=size_m,
        top_m=size_m[2] / 2,
    )


def _reach_m(entity: Entity) -> float:
    return math.hypot(*entity.size_m[:2]) / 2
