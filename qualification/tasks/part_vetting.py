"""Refuses a pack whose parts the gripper cannot hold or the arm cannot reach; warns of doubts."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.containers import of_one_shape
from hardware_profiles.entities import frame_pose
from hardware_profiles.fits import fit_of
from hardware_profiles.mounting import mounted_spec
from hardware_profiles.reach import arm_reach
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.balance import TIPS_RAD, corners_m, resting_normals, settling
from hardware_profiles.shapes.fidelity import EXCESS_NOTED_M
from hardware_profiles.shapes.symmetry import origin_shift_m
from hardware_profiles.shapes.visible import surface_of
from skill_executor.grasping.candidates import Candidate, GraspSearch
from skill_executor.grasping.hand import hand_of
from skill_executor.grasping.part import PartModel
from skill_executor.job import Job
from skill_executor.packs.plan import steps_in
from skill_executor.packs.schema import Pack
from skill_executor.parts.choosing import HALF_TURN, MOST_GOALS, approaches
from skill_executor.parts.site import Site
from skill_executor.steps.insert import InsertPart
from skill_executor.steps.parts import Pick, Place, next_place
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Pose

_FITS_M, _SEATED_M = 0.0003, 0.002
"""Less clearance than the first is none. A part should rest within the second of its place."""

Entities = Mapping[str, Entity]


def doubts(pack: Pack, entities: Entities) -> Iterator[str]:
    """About the meshes: sentences for whoever builds the pack."""
    for name, entity in entities.items():
        shape = entity.shape
        yield from (f"{name}: {repair}" for repair in shape.repairs)
        if max(shape.fidelity) > EXCESS_NOTED_M:
            excess_mm, shortfall_mm = np.multiply(shape.fidelity, 1e3)
            yield (
                f"{name}: its {len(shape.solids)} convex pieces stand up to {excess_mm:.1f} mm "
                f"outside the mesh, and fall up to {shortfall_mm:.1f} mm short of it. If a hollow "
                "must be true, take the details that do not matter out of the mesh."
            )
        on_table = not (entity.fixed or pack.scene[name].start.holder)
        if on_table and (tip_rad := settling(shape).magnitude()) > TIPS_RAD:
            yield (
                f"{name}: it starts with its z up, and will tip by {math.degrees(tip_rad):.0f}° or "
                "more. Export the mesh as it lies on the table."
            )
        if not entity.fixed and (shift_m := origin_shift_m(shape.symmetry)):
            yield (
                f"{name}: it looks much the same after a turn that moves its origin by "
                f"{shift_m * 1e3:.0f} mm, so the camera may not tell where that is. Export the "
                "mesh with its origin at its middle."
            )
    for step in steps_in(next(pack.extreme_plans()).procedure):
        if isinstance(step, Place) and {step.entity, step.holder} <= entities.keys():
            yield from _misfit(step, entities[step.entity], entities[str(step.holder)].at(IDENTITY))


def _misfit(place: Place, part: Entity, holder: Entity) -> Iterator[str]:
    goal = holder.frames.get(str(place.frame).partition("/")[2], IDENTITY) @ place.offset
    site = Site(part, [holder], holder.top_m - holder.size_m[2])
    fit = fit_of(surface_of(part.shape), surface_of(holder.shape), goal.inverse())
    if fit and isinstance(place, InsertPart):
        if fit.clearance_m < 0:
            yield (
                f"{part.name}: it is {-fit.clearance_m * 1e3:.2f} mm too large for its hole at "
                f"{place.frame}. Check both meshes, and how the frame is turned."
            )
    elif abs(over_m := site.landing(goal, _FITS_M).rim_m) > _SEATED_M:
        yield (
            f"{part.name}: lowered at {place.frame}, it comes to rest {abs(over_m) * 1e3:.1f} mm "
            f"{'above' if over_m > 0 else 'below'} it. Check that it fits there, and that the "
            "frame is where its mesh's origin belongs."
        )


def vet_picks(pack: Pack, profile: Profile, scenes: Sequence[Entities]) -> None:
    """The first `pick` of each part, from its starts in these scenes."""
    steps = [*steps_in(next(pack.extreme_plans()).procedure)]
    job = Job(profile.cell.entities | pack.scene, pack.surfaces.pad_friction[0], [steps])
    picks = {each.entity: each for each in reversed(steps) if isinstance(each, Pick)}
    emptied = {each.out_of for each in steps if isinstance(each, Pick) and each.out_of}
    for container in sorted(emptied - {each.heap for each in scenes[0].values()}):
        raise InputError(
            f"`pick` takes a part out of the {container}, and none starts there. "
            f"Give each `start: {{inside: {container}}}`."
        )
    for part, *_ in of_one_shape(each for each in scenes[0].values() if each.heap):
        if profile.maybe_gripper and (part.heap in emptied or part.name in picks):
            _vet_dropped(profile, job, scenes, part)
    for name, pick in sorted(picks.items()):
        if name not in scenes[0] or scenes[0][name].heap:
            continue
        if scenes[0][name].fixed:
            raise InputError(f"`pick` names {name}, which is fixed. Take `fixed: true` off it.")
        if profile.maybe_gripper:
            place = next_place(job, pick, name)
            grasp, goal = _grasp(profile, job, scenes[0], name, place)
            _reach(profile, job, scenes, name, place, grasp, goal)


def _vet_dropped(profile: Profile, job: Job, scenes: Sequence[Entities], part: Entity) -> None:
    """Alone, on the face that it lies lowest on, in the middle of its container."""
    lying = Rotation.align_vectors([0, 0, -1], resting_normals(part.shape)[0])[0].as_matrix()
    points_m, alone = corners_m(part.shape) @ lying.T, []
    for container in (scene[part.heap] for scene in scenes):
        at_m = container.placed.apply(corners_m(container.shape).mean(axis=0)) - points_m.mean(
            axis=0
        )
        at_m[2] = profile.cell.table_height_m - points_m[:, 2].min()
        alone.append({part.name: part.at(Pose(at_m, lying))})
    grasp, _ = _grasp(profile, job, alone[0], part.name, None)
    _reach(profile, job, alone, part.name, None, grasp, None)


def _goals(profile: Profile, scene: Entities, name: str, place: Place | None) -> list[Pose]:
    if not place or (place.holder and place.holder not in scene):
        return []
    frame = frame_pose(place.frame, scene) if place.frame else None
    table_m = profile.cell.table_height_m
    return place.poses(scene[name], scene[name].placed, frame or IDENTITY, table_m)[:MOST_GOALS]


def _grasp(
    profile: Profile, job: Job, scene: Entities, name: str, place: Place | None
) -> tuple[Candidate, Pose | None]:
    """Only what it starts in and goes into can be in the way in every trial."""
    entity, hand = scene[name], hand_of(profile)
    part, now = PartModel(entity.shape, *job.load_of(entity)), entity.placed
    holders = {(job.scene[name].start.frame or "").partition("/")[0], place and place.holder}
    others = [each for other, each in scene.items() if other in holders]
    site = Site(entity, others, profile.cell.table_height_m)

    def search(goal: Pose | None) -> Candidate | str:
        why = "it would have to be turned over, which takes a second grasp"
        for approach in approaches(now, goal):
            found = GraspSearch(hand, part, approach, site.surroundings([now, goal or now]))
            list(found.batches())
            if found.ranked:
                return found.ranked[0]
            why = found.flaw
        return why

    why = ""
    for goal in (goals := _goals(profile, scene, name, place)):
        if isinstance(result := search(goal), Candidate):
            return result, goal
        why = why or result
    if isinstance(result := search(None), str):
        size = " by ".join(f"{each_m * 1e3:.0f}" for each_m in entity.size_m)
        raise InputError(
            f"no grasp fits the {name}: {result}. It is {size} mm and up to {part.mass_kg:g} kg; "
            f"the fingers open to {hand.max_gap_m * 1e3:.0f} mm and grip with {hand.force_n:g} N. "
            "Check the mesh's `unit`, stand it another way up, or use another gripper."
        )
    if goals:
        raise InputError(
            f"no grasp of the {name} lets it be placed: {why}. Leave room for the fingers where it "
            "goes, or place it as it stands at the start."
        )
    return result, None


def _reach(
    profile: Profile,
    job: Job,
    scenes: Sequence[Entities],
    name: str,
    place: Place | None,
    grasp: Candidate,
    goal: Pose | None,
) -> None:
    reach, home_rad = (
        arm_reach(profile, mounted_spec(profile).compile()),
        profile.arm.per_joint("home_rad"),
    )
    workspace = profile.control.workspace

    def reaches(part: Pose) -> bool:
        tool = part @ grasp.part_from_tool
        return not (workspace and workspace.outside_m(tool.position_m) > 0) and any(
            reach.can_go(home_rad, each) for each in (tool, tool @ HALF_TURN)
        )

    start, first = job.scene[name].start, scenes[0][name].placed
    starts = [scene[name].placed for scene in scenes]
    for corner_m in itertools.product(start.x_m or (), start.y_m or ()):
        starts.append(Pose(np.append(corner_m, first.position_m[2]), first.rotation))
    for pose in itertools.filterfalse(reaches, starts):
        raise InputError(
            f"the {name} may start at {_xy(pose)}, where the arm cannot grip it. Move its `start`."
        )
    for scene in scenes if goal else ():
        if not any(map(reaches, goals := _goals(profile, scene, name, place))):
            raise InputError(
                f"the {name} is to be placed at {_xy(goals[0])}, which is out of the arm's reach. "
                "Move that place."
            )


def _xy(pose: Pose) -> str:
    return "x = {:.2f} m, y = {:.2f} m".format(*pose.position_m[:2])
