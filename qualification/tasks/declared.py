"""The task that a pack writes as data: its `scene`, and its `success`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ConfigDict, SkipValidation

from hardware_profiles.entities import cell_entities, frame_pose
from hardware_profiles.schema import Cell, Profile
from qualification.judge import Goal
from qualification.tasks.conditions import Conditions
from qualification.tasks.measures import rope_report
from qualification.tasks.task import Aim, Given, Task, goal_of
from sim_bridge.plant import faults
from sim_bridge.plant.faults import (
    JAWS_OPEN,
    NO_FAULT,
    NO_MOTION,
    faults_on,
)
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.plant.truth import Truth
from sim_bridge.plant.workshop import filled_m
from skill_executor.conditions import At, Released
from skill_executor.packs.parameters import Parameter
from skill_executor.packs.plan import Plan, steps_in
from skill_executor.packs.schema import Pack
from twinloop_io.plug_ins import names_offered
from twinloop_types.entities import ROPE, TOOL, Entity
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Array, heading_rad, wrap_rad


class DeclaredTask(Task):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    pack: SkipValidation[Pack]

    @property
    def entities(self) -> Mapping[str, Entity]:
        return self._scene.entities

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        random, parameters = random_stream(scene.seed, Stream.GOAL), self.pack.parameters
        drawn = {name: _draw(parameters[name], random) for name in sorted(self.drawn_parameters())}
        return replace(scene, goal={**given, **goal_of(drawn, given)}, subject=self._subject())

    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Conditions:
        if why := self.unjudged():
            raise InputError(why)
        entities = {**{each.name: each for each in cell_entities(cell)}, **self.entities}
        conditions = self._plan(goal).success
        for reference in self._named():
            name, _, frame = reference.partition("/")
            if name not in (*start.entities, TOOL, ROPE):
                raise InputError(
                    f"{self.name}: `success` names {name}, which no scene stands. Declare it."
                )
            if frame and frame not in entities[name].frames:
                raise InputError(f"{self.name}: {name} has no frame {frame!r}. Declare it.")
        for each in conditions:
            if isinstance(each, Released) and each.entity != ROPE and entities[each.entity].fixed:
                raise InputError(
                    f"{self.name}: `released` is judged only of what is loose, and {each.entity} "
                    "is fixed. To limit a touch on a fixture, use `force`."
                )
        return Conditions(start, cell, goal, conditions, entities)

    def needs_clear_m(self, cell: Cell, scene: Scene) -> Array | None:
        """Wherever the pack names a place. A job with nothing loose need not use the camera."""
        if not (self._subject() or len(scene.rope_points_m)):
            return None
        plan = self._plan(scene.goal)
        places_m = [
            frame.apply(np.array(place_m))[:2]
            for each in (*steps_in(plan.procedure), *plan.success)
            if (place_m := getattr(each, "position_m", None)) is not None
            for name in [getattr(each, "frame", None)]
            if (frame := frame_pose(name, scene.entities) if name else IDENTITY)
        ]
        if not len(scene.rope_points_m):
            return np.reshape(places_m, (-1, 2))
        places_m += [each.placed.position_m[:2] for each in scene.entities.values()]
        return filled_m(np.vstack([scene.rope_points_m[:, :2], *places_m]))

    def faults(self) -> tuple[str, ...]:
        part = bool(self._subject())
        if not (own := faults_on(part=part, rope=ROPE in self.pack.scene and not part)):
            return NO_FAULT, NO_MOTION, *[JAWS_OPEN] * self._grips(), "sensor_dropout"
        return tuple(dict.fromkeys([*faults.FAULTS, *own]))

    def drawn_parameters(self) -> set[str]:
        return {name for name, each in self.pack.parameters.items() if each.default is None}

    def drawn_ranges(self, cell: Cell) -> dict[str, tuple[float, float]]:
        ranges = {name: self.pack.parameters[name].range for name in self.drawn_parameters()}
        return {name: span for name, span in ranges.items() if span}

    def unjudged(self) -> str | None:
        pack = self.pack
        if pack.success:
            return None
        first = "Write `format: 2`, and add" if pack.format == 1 else "Add"
        return (
            f"{pack.name} names no task and has no `success`, so the plant cannot judge it. "
            f"{first} the `task` that it does to its pack.yaml: one of "
            f"{', '.join(names_offered('tasks'))}. Or, with `format: 3`, add `success`. "
            "Or have an operator judge it, with `qualify start --cell`."
        )

    def slice_labels(self, cell: Cell) -> dict[str, list[str]]:
        spec = self.pack.scene.get(self._subject() or "")
        masses, turns = (spec.mass_kg, spec.start.yaw_rad) if spec else (None, (0, 0))
        return {
            "material": ["lighter", "heavier"] if masses and masses[0] < masses[1] else ["any"],
            "start": ["aligned", "turned"] if turns[0] < turns[1] else ["any"],
        }

    def slices(self, cell: Cell, scene: Scene) -> dict[str, str]:
        """By the halves of the subject's mass, and of its turn from the middle of its range."""
        if not (name := self._subject()):
            return super().slices(cell, scene)
        spec, entity, labels = self.pack.scene[name], scene.entities[name], self.slice_labels(cell)
        low_rad, high_rad = spec.start.yaw_rad
        turn = abs(wrap_rad(heading_rad(entity.placed.rotation[:, 0]) - (low_rad + high_rad) / 2))
        upper = {
            "material": entity.mass_kg > self.entities[name].mass_kg,
            "start": turn > min(high_rad - low_rad, math.tau) / 4,
        }
        return {factor: each[-1 if upper[factor] else 0] for factor, each in labels.items()}

    def sentences(self, goal: Goal) -> list[str]:
        return [each.sentence() for each in self._plan(goal).success]

    def report(self, start: Truth, end: Truth, goal: Goal) -> dict[str, Any]:
        return rope_report(start, end) if len(start.rope_points_m) else {}

    def aim(self, start: Truth, goal: Goal) -> Aim | None:
        known = {name: each.at(start.entities[name].pose) for name, each in self.entities.items()}
        for each in self._plan(goal).success:
            if not (isinstance(each, At) and each.entity in known):
                continue
            if not each.frame or each.frame.partition("/")[0] in known:
                frame = (each.frame and frame_pose(each.frame, known)) or IDENTITY
                target_m = (frame @ each.offset).position_m
                return Aim(f"the {each.entity}", each.entity, target_m, each.within_m)
        return None

    def untested(self, profile: Profile) -> str | None:
        parts = [
            f"{name} of {spec.mass_kg[0] * 1e3:g} to {spec.mass_kg[1] * 1e3:g} g"
            for name, spec in self.pack.scene.items()
            if spec.mass_kg and not spec.fixed
        ]
        return (
            f"Parts other than the scene's, as it shapes them: {', '.join(parts)}."
            if parts
            else None
        )

    def _plan(self, goal: Goal) -> Plan:
        given = {name: text for name, text in goal.items() if name in self.pack.parameters}
        return self.pack.plan(self.pack.bind(given))

    def _named(self) -> list[str]:
        references = next(self.pack.extreme_plans()).references
        return [each.name for each in references if each.place[0] == "success"]

    def _subject(self) -> str | None:
        """The first loose part that `success` names, or else that the scene has."""
        loose = [name for name, each in self.entities.items() if not each.fixed]
        return next((name for name in (*self._named(), *loose) if name in loose), None)

    def _grips(self) -> bool:
        return "gripper" in next(self.pack.extreme_plans()).needs


def _draw(parameter: Parameter, random: np.random.Generator) -> float | str:
    if parameter.type == "number" and (span := parameter.range):
        rounded = round(value := random.uniform(*span), 4)  # As a goal writes a number.
        return rounded if span[0] <= rounded <= span[1] else repr(value)
    if span := parameter.range:
        return str(random.integers(int(span[0]), int(span[1]) + 1))
    return str(random.choice(parameter.choices or ("false", "true")))
