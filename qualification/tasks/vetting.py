"""Refuses a pack's scene that no trial could come of, while the pack is being built."""

from collections.abc import Sequence

import mujoco

from hardware_profiles.schema import Profile
from qualification.tasks.loading import task_for
from qualification.tasks.part_vetting import vet_picks
from qualification.tasks.task import Task
from sim_bridge.plant.building import build_world
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.truth import Truth, TruthKeeper
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.fit import entity_misfits
from skill_executor.packs.schema import Pack
from twinloop_types.entities import ROPE
from twinloop_types.errors import InputError

_SEEDS = 20
_SUNK_M = 0.003
"""Less is the error of a collision model."""


def vet(bundle: Bundle, profiles: Sequence[Profile]) -> None:
    """Raises InputError unless it can be tried on one of these cells."""
    task, refusals = task_for(bundle.pack, bundle.entities), []
    if not (bundle.pack.scene or bundle.pack.success):
        return
    for profile in profiles:
        try:
            return _vet(bundle.pack, task, profile)
        except InputError as error:
            refusals.append(f"On {profile.name}: {error}")
    remedy = " If it is for another cell, give that one's --profile." if len(profiles) > 1 else ""
    raise InputError(f"{bundle.pack.name}: {refusals[0]}{remedy}")


def _vet(pack: Pack, task: Task, profile: Profile) -> None:
    cell = profile.cell
    if not all(map(cell.has, pack.requires.fixtures)):
        return  # It is for a cell with entities of its own.
    for cause in entity_misfits(pack, profile):
        raise InputError(f"it {cause}.")
    # A rope takes a second to lay, and a heap to fall.
    slow = ROPE in pack.scene or any(each.start.inside for each in pack.scene.values())
    count = 2 if slow else _SEEDS
    scenes = [task.stage(profile, seed, {}) for seed in range(count)]
    vet_picks(pack, profile, [scene.entities for scene in scenes])
    problems = (first_look(task, profile, scene)[1] for scene in scenes)
    if (problem := next(problems)) and all(problems):
        raise InputError(problem)


def first_look(task: Task, profile: Profile, scene: Scene) -> tuple[Truth, str | None]:
    """A scene's truth before anything moves, and why a trial of it would show nothing."""
    world = build_world(profile, scene)
    start, contact = TruthKeeper(world, scene).truth(0.0, fault_begun=False), world.data.contact
    is_table = world.model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
    sunk = contact.geom[contact.dist < -_SUNK_M]
    for name, body in world.bodies.items():
        others = sunk[body.owns_geom[sunk][:, ::-1]]
        for what, geoms in (("the robot", world.robot.owns_geom), ("the table", is_table)):
            if geoms[others].any():
                return start, f"the {name} starts inside {what}. Move its `start`."
    if not task.unjudged() and task.criterion(start, profile.cell, scene.goal).met_at(start):
        return start, (
            "`success` holds at the start, so a trial would show nothing. Ask for something that "
            "the skill must bring about, or move the starts."
        )
    return start, None
