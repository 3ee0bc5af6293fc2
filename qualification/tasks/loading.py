"""Finds the task of a pack: one that is offered by name, or the one that it writes as data."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from hardware_profiles.documents import Location, read_source, validated
from hardware_profiles.schema import Cell, Profile
from qualification.judge import Criterion, Goal
from qualification.tasks.declared import DeclaredTask
from qualification.tasks.pack_scene import PackScene
from qualification.tasks.task import Task
from sim_bridge.plant.errors import IDEAL, PlantSpec
from sim_bridge.plant.faults import CONTROLS
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.truth import Truth
from skill_executor.packs.fit import require_devices
from skill_executor.packs.library import load_entities, load_pack
from skill_executor.packs.schema import Pack
from twinloop_io.plug_ins import offer, shipped
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError

IDLE_TASK = "thread_rope"
"""Whose scene a simulated cell starts with, if it can."""


def task_named(name: str, ranges: Mapping[str, Any] | None = None) -> Task:
    try:
        kind: type[Task] = offer("tasks", name).load(Task)
    except ValueError as error:
        raise InputError(f"The task {error}.") from error
    path = Path(inspect.getfile(kind)).with_name("task.yaml")
    source = read_source(path) if path.is_file() else None

    def place(location: Location) -> str:
        own = source and location[:1] and location[0] not in (ranges or {})
        return source.place(location) if source and own else f"task_ranges, for {name}"

    content = {**(source.content if source else {}), **(ranges or {}), "name": name}
    return validated(content, kind, place)


def task_for(pack: Pack, entities: Mapping[str, Entity]) -> Task:
    """`entities` are the pack's own."""
    table = pack.surfaces.model_dump(include=pack.surfaces.model_fields_set & {"table_friction"})
    name = pack.named_task
    task = (
        task_named(name, table | pack.task_ranges)
        if name
        else DeclaredTask(name=pack.name, pack=pack, **table)
    )
    return task.with_scene(PackScene(pack.scene, entities, pack.surfaces))


class LoadedSkill(NamedTuple):
    """A pack as a trial needs it, read once."""

    path: str
    pack: Pack
    entities: Mapping[str, Entity]
    task: Task


def load_skill(skill: str) -> LoadedSkill:
    pack = load_pack(skill)
    entities = load_entities(skill, pack)
    return LoadedSkill(skill, pack, entities, task_for(pack, entities))


def task_of(skill: str) -> Task:
    return load_skill(skill).task


def load_for_plant(skill: str, profile: Profile) -> LoadedSkill:
    """Raises InputError unless the plant can run and judge that skill on this cell."""
    loaded = load_skill(skill)
    require_devices(loaded.pack, profile)
    if why := loaded.task.unjudged():
        raise InputError(why)
    return loaded


def idle_scene(profile: Profile, seed: int, plant: PlantSpec = IDEAL) -> tuple[Task, Scene]:
    """For a cell that has not been asked for any. All is where the profile says."""
    task = task_named(IDLE_TASK) if IDLE_TASK in shipped("tasks") else _Idle(name="an empty cell")
    return task, task.as_declared(profile, seed, plant)


class _Idle(Task):
    FAULTS: ClassVar[tuple[str, ...]] = CONTROLS

    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Criterion:
        raise InputError("An empty cell has no goal to judge.")
