"""What the tasks with boxes and cups share: their targets, their starts and their ends."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hardware_profiles.schema import Cell
from hardware_profiles.schema.values import NonNegative, Vector
from qualification.judge import MET_AT_START, Goal
from qualification.tasks.measures import has_moved
from qualification.tasks.starts import Start, Tolerance, stance
from qualification.tasks.task import Aim, Given, goal_of
from sim_bridge.plant.scene import NoRoomError, Scene
from sim_bridge.plant.truth import EntityState, Truth
from sim_bridge.world.outlines import listed
from twinloop_tasks.common.layout import work_frame
from twinloop_tasks.common.staging.task import PLACES, ShippedTask, is_clear, targets_in
from twinloop_types.entities import TABLE, Poses, Told
from twinloop_types.estimates import Look, Sightings
from twinloop_types.geometry import Array, Pose

HAND_CLEAR_M = 0.02
UPRIGHT_RAD = 0.05
_TARGET = ("target_x_m", "target_y_m")


class ItemTask(ShippedTask):
    MOVED: ClassVar[str]
    """The entity that is to end at the target."""
    WORDS: ClassVar[dict[str, str]]
    """For each item."""
    WITHIN_M: ClassVar[float]
    FAR_M: ClassVar[float]
    """A start that is further from the target is in the slice `far`."""

    middle_m: Vector
    area_m: Vector
    """Where starts and targets lie, in the work frame."""
    least_carry_m: NonNegative = 0.0

    def somewhere(
        self,
        cell: Cell,
        scene: Scene,
        random: np.random.Generator,
        away_from_m: Array | None = None,
    ) -> Array:
        frame = work_frame(cell)
        for _ in range(PLACES):
            local_m = self.middle_m + random.uniform(-0.5, 0.5, 3) * self.area_m
            place_m = np.append(frame.apply(local_m)[:2], cell.table_height_m)
            apart = away_from_m is None or math.dist(place_m[:2], away_from_m) > self.least_carry_m
            if apart and is_clear(scene, place_m) and cell.in_work_area(place_m[None])[0]:
                return place_m
        raise NoRoomError(
            f"Seed {scene.seed}: no room for an object and its target. In the profile, widen "
            "cell.work_x_m and cell.work_y_m, or move cell.eyelet if it has one."
        )

    def aimed(self, cell: Cell, scene: Scene, random: np.random.Generator, given: Given) -> Scene:
        drawn = zip(_TARGET, self.somewhere(cell, scene, random), strict=False)
        return replace(scene, goal=goal_of(dict(drawn), given))

    def needs_clear_m(self, cell: Cell, scene: Scene) -> Array:
        return target_m(scene.goal)[None]

    def drawn_parameters(self) -> set[str]:
        return {*_TARGET}

    def drawn_ranges(self, cell: Cell) -> dict[str, tuple[float, float]]:
        return targets_in(cell, self.middle_m, self.area_m)

    def start_slice(self, scene: Scene) -> str:
        return "far" if off_target_m(scene.pose(self.MOVED), scene.goal) > self.FAR_M else "near"

    def report(self, start: Truth, end: Truth, goal: Goal) -> dict[str, Any]:
        before, after = start.entities[self.MOVED], end.entities[self.MOVED]
        return {
            "start_object_position_m": listed(before.pose.position_m, 6),
            "object_position_m": listed(after.pose.position_m, 6),
            "target_position_m": listed([*target_m(goal), before.pose.position_m[2]], 6),
            "object_shape": after.kind,
            "object_size_m": listed(after.size_m, 6),
        }

    def aim(self, start: Truth, goal: Goal) -> Aim:
        return Aim(f"the {self.WORDS[self.MOVED]}", self.MOVED, target_m(goal), self.WITHIN_M)


class ItemStart(Start):
    """An object that is within `on_target_m` of the target is refused."""

    def __init__(
        self, scene: Scene, told: Told, words: Mapping[str, str], observer: str, on_target_m: float
    ) -> None:
        super().__init__(scene, told)
        self.entities = [scene.entities[name] for name in words]
        self._words, self._observer, self._on_target_m = words, observer, on_target_m

    @property
    def declared(self) -> Poses:
        return {}

    @property
    def look(self) -> Look:
        return Look(self._observer)

    def instructions(self, specimen: str | None) -> str:
        first, *second = (stance(each.placed) for each in self.entities)
        if second:
            return f"Stand one cube {first}, and {specimen or 'the one to be struck'} {second[0]}."
        return f"Stand {specimen or 'the object'} {first}."

    def entities_objection(self, seen: Sightings, tolerance: Tolerance) -> str | None:
        if len(seen.seen) < len(self.entities):
            return "only one cube is seen" if seen.seen else "no object is seen"
        if min(off_target_m(each.pose, self.scene.goal) for each in seen.seen) < self._on_target_m:
            return f"an object is at the target, so it may be that {MET_AT_START}"
        for entity in self.entities:
            wanted_m = entity.placed.position_m[:2]
            off_m = min(math.dist(each.pose.position_m[:2], wanted_m) for each in seen.seen)
            if not off_m <= tolerance.position_m:
                return f"the {self._words[entity.name]} is {off_m * 1e3:.0f} mm from its place"
        return None


def target_m(goal: Goal) -> Array:
    return np.array([float(goal[name]) for name in _TARGET])


def off_target_m(pose: Pose, goal: Goal) -> float:
    return math.dist(pose.position_m[:2], target_m(goal))


def left_standing(item: EntityState, before: EntityState, clearance_m: float) -> str | None:
    if not (TABLE in item.touching and item.pose.rotation[2, 2] > math.cos(UPRIGHT_RAD)):
        return "the object does not stand upright on the table"
    if not clearance_m >= HAND_CLEAR_M:
        return f"the hand is {clearance_m * 1e3:.0f} mm from the object"
    return "the object is still moving" if has_moved(item.pose, before.pose) else None
