"""Each task's scene and goal, from a seed. Ropes and hidden errors are those of threading.

The eyelet stands in every scene, because the camera is registered against it.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hardware_profiles.schema import Cell, Profile
from sim_bridge.plant.push_scene import lay_cubes
from sim_bridge.plant.scene import (
    TIP_AHEAD_M,
    TIP_ASIDE_M,
    NoRoomError,
    Scene,
    Stream,
    draw_cell,
    draw_scene,
    lay_rope,
    random_stream,
    told_error,
)
from twinloop_types import polyline
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, yaw_rotation
from twinloop_types.layout import Item, Layout, Shape
from twinloop_types.tasks import ITEM_TASKS, Task

TENSION_N = (1.0, 4.0)
PULL_M = (0.1, 0.3)
PULL_TURN_RAD = np.radians(20)
CLIP_TURN_RAD = np.radians(45)
CLIP_SPACING_M = (0.09, 0.11)
CLIP_ASIDE_M = 0.02
LEAST_CARRY_M = 0.15
PROBED_DAMPING_S = (0.01, 0.1)
REACH_ASIDE_M, REACH_ABOVE_M = (0.05, 0.15), (0.05, 0.15)
"""From where the tip lies, and from the table."""
_EYELET_ASIDE_M = np.array([0.0, -0.25, 0.0])
_FIRST_CLIP_M = (-0.08, 0.0, 0.0)
_FIRST_CLIP_AREA_M = (0.06, 0.08, 0.0)
_ITEM_AREA_M = (0.6, 0.3, 0.0)
"""Around the eyelet, in its frame."""
_ITEM_MIDDLE_M = (-0.15, 0.0, 0.0)
_CLEAR_M = 0.12
"""From the eyelet: room for an open hand."""
_LEAD_M = 0.05
"""Of the tip over the other end, so that it is plain which is to be pulled."""
_PLACES, _TARGETS = 1000, 5

DRAWN_PARAMETERS: dict[Task, set[str]] = {
    Task.THREAD_ROPE: set(),
    Task.PULL_ROPE: {"mode", "tension_n", "distance_m", "heading_rad"},
    Task.ROUTE_ROPE: set(),
    Task.PLACE_OBJECT: {"target_x_m", "target_y_m"},
    Task.PUSH_OBJECT: {"target_x_m", "target_y_m"},
    Task.PROBE_ROPE: {"mode"},
    Task.CABLE_REACH: {"target_x_m", "target_y_m", "target_z_m"},
}

Given = Mapping[str, str]
Vector = tuple[float, float, float]


def stage(profile: Profile, seed: int, task: Task, given: Given) -> Scene:
    """The seed draws whatever of the task's goal is not given."""
    if task is Task.THREAD_ROPE:
        return draw_scene(profile, seed)
    if task is Task.PUSH_OBJECT:
        return _pushing(profile, draw_cell(profile, seed, eyelet_as_declared=True), given)
    draw = {
        Task.PULL_ROPE: _pulling,
        Task.ROUTE_ROPE: _routing,
        Task.PLACE_OBJECT: _placing,
        Task.PROBE_ROPE: _probing,
        Task.CABLE_REACH: _reaching,
    }[task]
    scene = draw_cell(profile, seed, eyelet_as_declared=True)
    if task is Task.PROBE_ROPE and not profile.calibration.rope:
        log_s = random_stream(seed, Stream.DAMPING).uniform(*np.log(PROBED_DAMPING_S))
        scene = replace(scene, rope=replace(scene.rope, damping_s=math.exp(log_s)))
    return draw(profile.cell, scene, random_stream(seed, Stream.TASK), given)


def drawn_ranges(cell: Cell, task: Task) -> dict[str, tuple[float, float]]:
    """Within which the task's numbers are drawn."""
    eyelet = cell.eyelet.pose
    if task is Task.PULL_ROPE:
        ahead_rad = heading_rad(eyelet.rotation[:, 0])
        turns_rad = float(ahead_rad - PULL_TURN_RAD), float(ahead_rad + PULL_TURN_RAD)
        return {"tension_n": TENSION_N, "distance_m": PULL_M, "heading_rad": turns_rad}
    if task in ITEM_TASKS:
        return _targets_in(cell, _ITEM_MIDDLE_M, _ITEM_AREA_M)
    if task is Task.CABLE_REACH:
        (near_m, far_m), about_m = TIP_AHEAD_M, 2 * REACH_ASIDE_M[1]
        area_m = (far_m - near_m + about_m, 2 * TIP_ASIDE_M + about_m, 0.0)
        low_m, high_m = (cell.table_height_m + each_m for each_m in REACH_ABOVE_M)
        flat = _targets_in(cell, (-(near_m + far_m) / 2, 0.0, 0.0), area_m)
        return flat | {"target_z_m": (low_m, high_m)}
    return {}


def _targets_in(cell: Cell, middle_m: Vector, area_m: Vector) -> dict[str, tuple[float, float]]:
    """The area is in the eyelet's frame."""
    corners = np.array([(x, y, 0) for x in (-0.5, 0.5) for y in (-0.5, 0.5)])
    xs_m, ys_m, _ = cell.eyelet.pose.apply(middle_m + corners * area_m).T
    return {
        name: (max(float(along_m.min()), low_m), min(float(along_m.max()), high_m))
        for name, along_m, (low_m, high_m) in (
            ("target_x_m", xs_m, cell.work_x_m),
            ("target_y_m", ys_m, cell.work_y_m),
        )
    }


def _goal(drawn: Mapping[str, float | str], given: Given) -> dict[str, str]:
    goal = {}
    for name, value in drawn.items():
        goal[name] = given.get(name, value if isinstance(value, str) else f"{value:.4f}")
        try:
            if not (isinstance(value, str) or math.isfinite(float(goal[name]))):
                raise ValueError
        except ValueError as error:
            raise InputError(f"{name} is {goal[name]!r}. Give a number.") from error
    return goal


def _eyelet_aside(cell: Cell, scene: Scene) -> Scene:
    aside_m = cell.eyelet.pose.rotation @ _EYELET_ASIDE_M
    return replace(
        scene,
        cell_from_eyelet=scene.cell_from_eyelet.shifted(aside_m),
        told_cell_from_eyelet=scene.told_cell_from_eyelet.shifted(aside_m),
    )


def _clear(scene: Scene, points_m: Array) -> bool:
    apart_m = (points_m - scene.cell_from_eyelet.position_m)[..., :2]
    return bool(np.linalg.norm(apart_m, axis=-1).min() > _CLEAR_M)


def _pulling(cell: Cell, scene: Scene, random: np.random.Generator, given: Given) -> Scene:
    scene, ahead = _eyelet_aside(cell, scene), cell.eyelet.pose
    turn_rad = random.uniform(-PULL_TURN_RAD, PULL_TURN_RAD)
    drawn: dict[str, float | str] = {
        "mode": str(random.choice(["tension", "distance"])),
        "tension_n": random.uniform(*TENSION_N),
        "distance_m": random.uniform(*PULL_M),
        "heading_rad": math.remainder(heading_rad(ahead.rotation[:, 0]) + turn_rad, math.tau),
    }
    goal = _goal(drawn, given)
    anchored = goal["mode"] == "tension"

    def has_room(points_m: Array) -> bool:
        tip_m, tail_m = points_m[[0, -1]]
        taut_m = tail_m + unit(tip_m - tail_m) * polyline.length_m(points_m)
        swept_m = np.vstack([points_m, np.linspace(tip_m, taut_m if anchored else tip_m)])
        leads = (tip_m - tail_m) @ yaw_rotation(turn_rad) @ ahead.rotation[:, 0] > _LEAD_M
        return bool(leads and _clear(scene, swept_m) and cell.in_work_area(swept_m).all())

    points_m = lay_rope(cell, scene, ahead, has_room)
    scene = replace(scene, rope_points_m=points_m, goal=goal)
    if not anchored:
        return scene
    return replace(
        scene,
        layout=Layout(anchor_m=points_m[-1]),
        told_layout=Layout(anchor_m=points_m[-1] + told_error(random).position_m),
        anchor_stiffness_n_m=float(np.exp(random.uniform(*np.log(cell.anchor.stiffness_n_m)))),
    )


def _probing(cell: Cell, scene: Scene, random: np.random.Generator, given: Given) -> Scene:
    """As for pulling, with the same rope in either mode."""
    goal = _goal({"mode": str(random.choice(["shape", "slip"]))}, given)
    tied = goal["mode"] == "slip"
    return replace(
        _pulling(cell, scene, random, {"mode": "tension" if tied else "distance"}), goal=goal
    )


def _reaching(cell: Cell, scene: Scene, random: np.random.Generator, given: Given) -> Scene:
    """A free rope, as for pulling."""
    scene = _pulling(cell, scene, random, {"mode": "distance"})
    random, tip_m = random_stream(scene.seed, Stream.GOAL), scene.rope_points_m[0]
    for _ in range(_PLACES):
        way = yaw_rotation(random.uniform(0, math.tau))[:, 0]
        target_m = tip_m + random.uniform(*REACH_ASIDE_M) * way
        if _clear(scene, target_m) and cell.in_work_area(target_m[None])[0]:
            z_m = cell.table_height_m + random.uniform(*REACH_ABOVE_M)
            drawn = {"target_x_m": target_m[0], "target_y_m": target_m[1], "target_z_m": z_m}
            return replace(scene, goal=_goal(drawn, given))
    raise NoRoomError(f"Seed {scene.seed}: no room for a target. Widen the profile's work area.")


def _routing(cell: Cell, scene: Scene, random: np.random.Generator, given: Given) -> Scene:
    scene, declared = _eyelet_aside(cell, scene), cell.eyelet.pose
    first_m = declared.apply(_FIRST_CLIP_M + random.uniform(-0.5, 0.5, 3) * _FIRST_CLIP_AREA_M)
    line = Pose(np.append(first_m[:2], cell.table_height_m), declared.rotation)
    clips, along_m = [], 0.0
    for _ in range(cell.clips.count):
        place_m = line.apply(np.array([along_m, random.uniform(-1, 1) * CLIP_ASIDE_M, 0.0]))
        turn = yaw_rotation(random.uniform(-CLIP_TURN_RAD, CLIP_TURN_RAD))
        clips.append(Pose(place_m, turn @ line.rotation))
        along_m += random.uniform(*CLIP_SPACING_M)
    return replace(
        scene,
        rope_points_m=lay_rope(cell, scene, line, lambda points_m: _clear(scene, points_m)),
        layout=Layout(tuple(clips)),
        told_layout=Layout(tuple(clip @ told_error(random) for clip in clips)),
    )


def _somewhere(
    cell: Cell, scene: Scene, random: np.random.Generator, away_from_m: Array | None = None
) -> Array:
    for _ in range(_PLACES):
        local_m = _ITEM_MIDDLE_M + random.uniform(-0.5, 0.5, 3) * _ITEM_AREA_M
        place_m = np.append(cell.eyelet.pose.apply(local_m)[:2], cell.table_height_m)
        apart = away_from_m is None or math.dist(place_m[:2], away_from_m) > LEAST_CARRY_M
        if apart and _clear(scene, place_m) and cell.in_work_area(place_m[None])[0]:
            return place_m
    raise NoRoomError(
        f"Seed {scene.seed}: no room for an object and its target. "
        "In the profile, widen cell.work_x_m and cell.work_y_m or move cell.eyelet."
    )


def _target(cell: Cell, scene: Scene, random: np.random.Generator, given: Given) -> dict[str, str]:
    x_m, y_m, _ = _somewhere(cell, scene, random)
    return _goal({"target_x_m": x_m, "target_y_m": y_m}, given)


def _placing(cell: Cell, scene: Scene, random: np.random.Generator, given: Given) -> Scene:
    items, shape = cell.items, Shape(random.choice(list(Shape)))
    box_m = random.uniform(*items.box_m, 3)
    cup_m = [random.uniform(*items.cup_diameter_m)] * 2 + [random.uniform(*items.cup_height_m)]
    size_m = box_m if shape is Shape.BOX else np.array(cup_m)

    goal = _target(cell, scene, random_stream(scene.seed, Stream.GOAL), given)
    start_m = _somewhere(cell, scene, random, np.array([float(value) for value in goal.values()]))
    pose = Pose(
        start_m + np.array([0, 0, size_m[2] / 2]), yaw_rotation(random.uniform(0, math.tau))
    )
    return replace(
        scene,
        goal=goal,
        item=Item(shape, pose, size_m),
        item_mass_kg=random.uniform(*items.mass_kg),
        pad_friction=random.uniform(*items.pad_friction),
    )


def _pushing(profile: Profile, scene: Scene, given: Given) -> Scene:
    cell, goals = profile.cell, random_stream(scene.seed, Stream.GOAL)
    for _ in range(_TARGETS):  # A few lie boxed in, between the eyelet and the edge of the view.
        aimed = replace(scene, goal=_target(cell, scene, goals, given))
        if laid := lay_cubes(profile, aimed, lambda way_m: _clear(scene, way_m)):
            return laid
    raise NoRoomError(
        f"Seed {scene.seed}: no room for two cubes in line with the target. Choose a target "
        "further from the eyelet and the edges, or widen cell.work_x_m and cell.work_y_m."
    )
