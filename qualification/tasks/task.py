"""A task: the scenes in which a skill is tried, and the judge of what it did."""

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import mujoco
from pydantic import PrivateAttr

from hardware_profiles.documents import Section
from hardware_profiles.entities import read_mesh, shaped
from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.entities import PositiveSpan
from qualification.judge import Criterion, Goal
from qualification.tasks.pack_scene import PackScene
from qualification.tasks.starts import Start
from sim_bridge.plant import faults
from sim_bridge.plant.errors import IDEAL, PlantSpec
from sim_bridge.plant.faults import NO_FAULT, Injector, faults_on
from sim_bridge.plant.scene import Scene, draw_cell
from sim_bridge.plant.standing import draw_entities
from sim_bridge.plant.streams import Stream
from sim_bridge.plant.truth import Truth
from sim_bridge.plant.workshop import on_true_table, told_as_declared, with_objects
from twinloop_types.entities import Poses, Told
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

Given: TypeAlias = Mapping[str, str]
"""Parameters that the user has fixed, and that a scene therefore does not draw."""


class Aim(NamedTuple):
    """What a replay marks, and measures the distance to."""

    what: str
    entity: str
    """For `rope`, its nearer end."""
    target_m: Array
    """x and y, or x, y and z."""
    within_m: float


class Task(Section):
    """Derive from it, and offer the class as an entry point of `twinloop.tasks`.

    Its fields are the ranges that scenes are drawn from. They are read from the `task.yaml` beside
    the class, and then from a pack's `task_ranges`.
    """

    FAULTS: ClassVar[tuple[str, ...]] = faults.FAULTS
    """Those that can be injected. Each is a method of `INJECTOR`."""
    INJECTOR: ClassVar[type[Injector]] = Injector

    name: str = ""
    table_friction: PositiveSpan = (0.9, 1.3)

    _scene: PackScene = PrivateAttr(default_factory=PackScene)

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        """Add the goal, and whatever the pack's own `scene` cannot say, by the seed alone."""
        return scene

    @abstractmethod
    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Criterion: ...

    def needs_clear_m(self, cell: Cell, scene: Scene) -> Array | None:
        """Places, in x and y, that undeclared objects must keep clear of, as they do of entities.

        With None, a workshop stands none.
        """
        return None

    def stage(self, profile: Profile, seed: int, given: Given, plant: PlantSpec = IDEAL) -> Scene:
        """Raises NoRoomError if this seed has no start."""
        built = plant.profile or profile
        scene = self._staged(built, seed, given, {}, plant)
        if (scene.errors["objects"] or built.cell.decor) and built.maybe_camera:
            needed_m = self.needs_clear_m(built.cell, scene)
            scene = scene if needed_m is None else with_objects(built.cell, scene, needed_m)
        return told_as_declared(profile, on_true_table(built.cell, scene))

    def with_scene(self, scene: PackScene) -> Self:
        """For the loader."""
        self._scene = scene
        return self

    def as_declared(self, profile: Profile, seed: int, plant: PlantSpec = IDEAL) -> Scene:
        """A scene whose fixtures are where the profile says, so that nobody need be told."""
        built = plant.profile or profile
        scene = self.draw_declared(built, bare_scene(built, seed, self.table_friction, plant))
        return told_as_declared(profile, on_true_table(built.cell, scene))

    def draw_declared(self, profile: Profile, scene: Scene) -> Scene:
        """What `as_declared` has besides the profile's entities."""
        return scene

    def faults(self) -> tuple[str, ...]:
        parts = any(not each.fixed for each in self._scene.entities.values())
        return tuple(dict.fromkeys([*self.FAULTS, *faults_on(part=parts, rope=False)]))

    def fault(self, name: str) -> str:
        """Raises InputError unless it can be injected."""
        if (name or NO_FAULT) not in self.faults():
            raise InputError(
                f"No fault {name!r:.80} in {self.name}. Use one of: {', '.join(self.faults())}."
            )
        return name or NO_FAULT

    def drawn_parameters(self) -> set[str]:
        """Those that a scene's goal has."""
        return set()

    def drawn_ranges(self, cell: Cell) -> dict[str, tuple[float, float]]:
        """Of the numbers among them. A certificate holds only within these."""
        return {}

    def unjudged(self) -> str | None:
        """Why the plant cannot judge it, so that only an operator can."""
        return None

    def slice_labels(self, cell: Cell) -> dict[str, list[str]]:
        """For the factors `material` and `start`."""
        return {"material": ["any"], "start": ["any"]}

    def slices(self, cell: Cell, scene: Scene) -> dict[str, str]:
        """One of each factor's labels."""
        return {factor: labels[0] for factor, labels in self.slice_labels(cell).items()}

    def start(self, profile: Profile, scene: Scene, told: Told) -> Start:
        """The scene as an operator is to set it up, around the fixtures that the cell has."""
        pinned = {each.name: each.pose for each in told.fixtures}
        if pinned.keys() & self._scene.entities.keys():
            scene = self._staged(profile, scene.seed, scene.goal, pinned, IDEAL)
        return Start(scene, told)

    def operator_needs(self, parameters: Collection[str]) -> list[str]:
        """What a campaign with an operator still lacks, given the parameters that it fixes."""
        return []

    def sentences(self, goal: Goal) -> list[str]:
        """What an operator is to check, besides the pack's `goal`."""
        return []

    def report(self, start: Truth, end: Truth, goal: Goal) -> dict[str, Any]:
        """Further fields for a trial's `truth`."""
        return {}

    def aim(self, start: Truth, goal: Goal) -> Aim | None:
        return None

    def untested(self, profile: Profile) -> str | None:
        """A sentence for a report: the materials that its scenes leave out."""
        return None

    def lacks(self, profile: Profile, model: mujoco.MjModel) -> list[str]:
        """What the robot's model lacks for it. Each follows a skill's name in a sentence."""
        return []

    def _staged(
        self, profile: Profile, seed: int, given: Given, pinned: Poses, plant: PlantSpec
    ) -> Scene:
        scene = bare_scene(profile, seed, self.table_friction, plant)
        scene = self._scene.stand(profile.cell, scene, pinned)
        return self._scene.finish(self.draw(profile, scene, given))


def bare_scene(
    profile: Profile, seed: int, table_friction: tuple[float, float], plant: PlantSpec = IDEAL
) -> Scene:
    """With only what the profile stands in the cell."""
    cell, scene = profile.cell, draw_cell(profile, seed, table_friction, plant)
    own = shaped(cell.entities, read_mesh)
    return replace(draw_entities(cell, scene, cell.entities, own, Stream.CELL), subject=None)


def goal_of(drawn: Mapping[str, float | str], given: Given) -> dict[str, str]:
    """What is drawn, as text, but for what is given."""
    goal = {}
    for name, value in drawn.items():
        goal[name] = given.get(name, value if isinstance(value, str) else f"{value:.4f}")
        try:
            if not (isinstance(value, str) or math.isfinite(float(goal[name]))):
                raise ValueError
        except ValueError as error:
            raise InputError(f"{name} is {goal[name]!r}. Give a number.") from error
    return goal
