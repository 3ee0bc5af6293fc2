"""The scenes and the judge of pushing: two cubes in line with a target."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.values import NonNegative, PositiveRange
from qualification.judge import Criterion, Goal
from qualification.tasks.starts import Start
from qualification.tasks.task import Given
from sim_bridge.plant.faults import Injector, until
from sim_bridge.plant.scene import NoRoomError, Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.plant.truth import Truth
from sim_bridge.plant.workshop import filled_m
from sim_bridge.world.cell import TIMESTEP_S
from sim_bridge.world.outlines import listed
from twinloop_tasks.common.equipment import ITEM, STRUCK, ItemClass, ItemKind
from twinloop_tasks.common.items.item import CUBES, Item
from twinloop_tasks.common.staging.items import (
    ItemStart,
    ItemTask,
    left_standing,
    off_target_m,
    target_m,
)
from twinloop_tasks.common.staging.task import PLACES, is_clear, span
from twinloop_types.entities import TABLE, Told
from twinloop_types.geometry import Array, Pose, unit, yaw_rotation

PUSHED_M = 0.02
AIRBORNE_M = 0.003
"""A cube that is this far off the table has been lifted."""
_ON_TARGET_M = 0.03
_PUSHING_M = 0.025
_TARGETS = 5
_HAND_M = 0.07
"""Behind the first cube's middle."""
_IN_VIEW_M = 0.06
"""Around the way of the cubes' middles, so that they are seen whole."""


class Pushed(Criterion):
    _lifted = False

    def met_at(self, start: Truth) -> bool:
        return off_target_m(start.entities[STRUCK].pose, self.goal) <= PUSHED_M

    def witness(self, truth: Truth) -> None:
        for cube in (truth.entities[ITEM], truth.entities[STRUCK]):
            down_m = np.abs(truth.table.rotation[:, 2] @ cube.pose.rotation) @ cube.size_m / 2
            airborne = float(truth.heights_m(cube.pose.position_m) - down_m) >= AIRBORNE_M
            self._lifted |= airborne and TABLE not in cube.touching

    def objection(self, truth: Truth, ended: Truth) -> str | None:
        struck = truth.entities[STRUCK]
        if not (off_m := off_target_m(struck.pose, self.goal)) <= PUSHED_M:
            return f"the struck cube is {off_m * 1e3:.0f} mm from the target"
        if struck.handled:
            return "the robot touched the struck cube"
        if self._lifted:
            return "a cube was lifted"
        nearest_m = min(struck.clearance_m, truth.entities[ITEM].clearance_m)
        return left_standing(struck, ended.entities[STRUCK], nearest_m)


class _Injector(Injector):
    def before_dropout(self, sensor: str, onset_s: float) -> Iterator[None]:
        """Nothing is carried, so touch is missed most in the push."""
        if sensor == "touch":
            yield from until(lambda: self._tool_height_m() < _PUSHING_M)
            yield from [None] * round(onset_s / TIMESTEP_S)


class PushObject(ItemTask):
    INJECTOR: ClassVar[type[Injector]] = _Injector
    MOVED, WITHIN_M, FAR_M = STRUCK, PUSHED_M, 0.125
    WORDS: ClassVar[dict[str, str]] = {ITEM: "first cube", STRUCK: "struck cube"}

    gap_m: PositiveRange
    """Clear, along the line of the cubes' middles."""
    cube_turn_deg: NonNegative
    push_m: PositiveRange
    bearing_deg: NonNegative
    """With the one above, where the target lies from the struck cube and the line."""
    cube_friction: PositiveRange

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        scene, goals = self.with_eyelet(profile.cell, scene), random_stream(scene.seed, Stream.GOAL)
        for _ in range(
            _TARGETS
        ):  # A few lie boxed in, between the eyelet and the edge of the view.
            if laid := self._lay_cubes(profile, self.aimed(profile.cell, scene, goals, given)):
                return laid
        raise NoRoomError(
            f"Seed {scene.seed}: no room for two cubes in line with the target. Choose a target "
            "further from the eyelet and the edges, or widen cell.work_x_m and cell.work_y_m."
        )

    def needs_clear_m(self, cell: Cell, scene: Scene) -> Array:
        first_m, struck_m = (scene.pose(name).position_m[:2] for name in (ITEM, STRUCK))
        behind_m = first_m - _HAND_M * unit(struck_m - first_m)
        return filled_m(np.array([behind_m, struck_m, target_m(scene.goal)]))

    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Criterion:
        return Pushed(start, cell, goal)

    def slice_labels(self, cell: Cell) -> dict[str, list[str]]:
        return {"material": ["lighter", "heavier"], "start": ["near", "far"]}

    def slices(self, cell: Cell, scene: Scene) -> dict[str, str]:
        lighter = scene.entities[STRUCK].mass_kg < scene.entities[ITEM].mass_kg
        return {"material": "lighter" if lighter else "heavier", "start": self.start_slice(scene)}

    def start(self, profile: Profile, scene: Scene, told: Told) -> Start:
        return ItemStart(scene, told, self.WORDS, CUBES, _ON_TARGET_M)

    def report(self, start: Truth, end: Truth, goal: Goal) -> dict[str, Any]:
        return super().report(start, end, goal) | {
            "start_first_position_m": listed(start.entities[ITEM].pose.position_m, 6),
            "first_position_m": listed(end.entities[ITEM].pose.position_m, 6),
            "first_size_m": listed(end.entities[ITEM].size_m, 6),
        }

    def untested(self, profile: Profile) -> str:
        return f"Objects other than cubes of {span(ItemClass.of(profile.cell).mass_kg, 1e3, 'g')}."

    def _lay_cubes(self, profile: Profile, scene: Scene) -> Scene | None:
        """None if there is no room. Only the line's direction is drawn again for want of it."""
        cell, items, random = (
            profile.cell,
            ItemClass.of(profile.cell),
            random_stream(scene.seed, Stream.TASK),
        )
        stop_m = np.append(target_m(scene.goal), cell.table_height_m)
        edges_m, masses_kg = random.uniform(*items.box_m, 2), random.uniform(*items.mass_kg, 2)
        pad_friction, friction = (
            random.uniform(*items.pad_friction),
            random.uniform(*self.cube_friction),
        )
        turns_rad, bearing_rad = (
            random.uniform(-1, 1, 2) * math.radians(self.cube_turn_deg),
            random.uniform(-1, 1) * math.radians(self.bearing_deg),
        )
        apart_m = (
            random.uniform(*self.gap_m)
            + edges_m @ (np.cos(turns_rad) + np.abs(np.sin(turns_rad))) / 2
        )
        distance_m = random.uniform(*self.push_m)
        for _ in range(PLACES):
            line_rad = random.uniform(0, math.tau)
            along = yaw_rotation(line_rad)[:, 0]
            struck_m = stop_m - distance_m * yaw_rotation(line_rad + bearing_rad)[:, 0]
            first_m = struck_m - apart_m * along
            way_m = np.vstack(
                [np.linspace(first_m, struck_m, 8), np.linspace(struck_m, stop_m, 12)]
            )
            swept_m = np.vstack([first_m - _HAND_M * along, way_m])
            if (
                is_clear(scene, swept_m)
                and cell.in_work_area(swept_m).all()
                and _in_view(profile, way_m)
            ):
                break
        else:
            return None
        first, struck = (
            Item(ItemKind.BOX, Pose(at_m + np.array([0, 0, edge_m / 2]), turn), np.full(3, edge_m))
            for at_m, edge_m, turn in zip(
                (first_m, struck_m), edges_m, map(yaw_rotation, line_rad + turns_rad), strict=True
            )
        )
        second = replace(struck.entity(STRUCK, float(masses_kg[1])), friction_with={ITEM: friction})
        scene = scene.with_entity(first.entity(ITEM, float(masses_kg[0]))).with_entity(second)
        return replace(scene, pad_friction=pad_friction)


def _in_view(profile: Profile, places_m: Array) -> bool:
    if not (camera := profile.maybe_fixed_camera):
        return True
    around_m = _IN_VIEW_M * np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (0, 1)])
    optical_m = camera.optical_pose.pose.inverse().apply(np.vstack(places_m[:, None] + around_m))
    lens = camera.intrinsics
    pixels = lens.pixels(optical_m)
    inside = (pixels >= 0) & (pixels < [lens.width_px, lens.height_px])
    return bool(inside.all() and (optical_m[:, 2] > 0).all())
