"""Whether a cell has what a pack needs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hardware_profiles.schema import Profile
from hardware_profiles.schema.cell import EQUIPMENT
from hardware_profiles.schema.entities import unknown_frame
from hardware_profiles.schema.profile import KINDS_OF_CAMERA
from hardware_profiles.schema.values import declared
from skill_executor.packs.needs import Requires, RuntimeNeeds
from skill_executor.packs.plan import steps_in
from skill_executor.packs.schema import Pack
from skill_executor.steps import registry
from skill_executor.steps.base import Force
from twinloop_types.entities import ANCHOR
from twinloop_types.errors import InputError

COMPONENTS = ("twin", "perception", "executor")
"""What every cell runs. A goal waits for them to report before it moves."""

_MEASURED_BY: dict[Force, tuple[str, tuple[str, ...]]] = {
    "shear_n": ("the pull on what is held", ("touch", "gel", "wrist")),
    "wrist_load_n": ("the load on the wrist", ("wrist",)),
}
_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


def misfits(pack: Pack, profile: Profile) -> list[str]:
    """One sentence for each thing that does not fit."""
    needs = pack.requires
    causes = [
        *_devices(pack, profile),
        *entity_misfits(pack, profile),
        *_arguments(pack, profile),
        *_equipment(needs, profile),
        *_robot(needs, profile),
        *_controller(needs, profile),
        *_rope(pack, profile),
        *_runtime(needs.runtime),
    ]
    return [f"{pack.name} {cause}" for cause in dict.fromkeys(causes)]


def missing_devices(pack: Pack, profile: Profile) -> list[str]:
    """The sections that its steps and checks need, and that the profile lacks."""

    def has(key: str) -> bool:
        name = key.removeprefix("cell.")
        return (
            profile.cell.has(name) if name != key else bool(getattr(profile, f"maybe_{key}", None))
        )

    needs = {key for plan in pack.extreme_plans() for key in plan.needs}
    needs -= set() if has("camera") else set(KINDS_OF_CAMERA)
    return [key for key in sorted(needs, reverse=True) if not has(key)]


def require_devices(pack: Pack, profile: Profile) -> None:
    for key in missing_devices(pack, profile):
        if kind := KINDS_OF_CAMERA.get(key):
            raise InputError(f"{pack.name} needs {kind}. Use a profile that has one.")
        declared(None, key)
    for cause in _arguments(pack, profile):
        raise InputError(f"{pack.name} {cause}.")


def unguarded(pack: Pack, profile: Profile) -> list[str]:
    """One sentence for each force that is watched, and that no sensor measures.

    Such a guard could never trip, so it has failed. Only the plant may be moved without it.
    """
    watchers: dict[Force, list[str]] = {force: [] for force in _MEASURED_BY}
    for kind, name in sorted(next(pack.extreme_plans()).used):
        operation = registry.find(kind, name).operation
        for force in operation.FEELS if operation.NEEDS_TOUCH else ():
            watchers[force].append(name)
    watchers["shear_n"] += ["limits.max_pull_n"] * bool(pack.limits.max_pull_n)
    watchers["wrist_load_n"] += ["limits.max_load_n"] * bool(pack.limits.max_load_n)
    return [
        f"{pack.name} cannot move a real robot, as nothing would measure {what} for "
        f"{', '.join(watchers[force])}: the profile has no `{'` or `'.join(sensors)}`"
        for force, (what, sensors) in _MEASURED_BY.items()
        if watchers[force] and not any(getattr(profile, f"maybe_{name}") for name in sensors)
    ]


def memory_mb() -> float:
    """All that there is, not what is free: the cell that needs it is already running."""
    size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        size = min(size, int(_MEMORY_LIMIT.read_text()))
    return size / 1e6


def _arguments(pack: Pack, profile: Profile) -> Iterator[str]:
    for plan in () if missing_devices(pack, profile) else pack.extreme_plans():
        for step in (
            each for course in (plan.procedure, *plan.recoveries) for each in steps_in(course)
        ):
            if why := step.misfit(profile):
                yield f"cannot run on {profile.name}, as {why}"
        for _, step in plan.learned:
            if why := step.misfit_of(pack.policies[step.policy], profile):
                yield f"cannot run on {profile.name}, as its policy {step.policy} {why}"


def _equipment(needs: Requires, profile: Profile) -> Iterator[str]:
    for any_of in needs.sensors:
        if not any(getattr(profile, f"maybe_{name}") for name in any_of):
            yield f"cannot run, as the profile has no `{'` or `'.join(any_of)}`"
    for name in needs.fixtures:
        if not profile.cell.has(name):
            key = name if name in (*EQUIPMENT, ANCHOR) else f"entities.{name}"
            yield f"cannot run, as the profile has no `cell.{key}`"


def _devices(pack: Pack, profile: Profile) -> Iterator[str]:
    for key in missing_devices(pack, profile):
        kind = KINDS_OF_CAMERA.get(key)
        yield f"cannot run, as {f'it needs {kind}' if kind else f'the profile has no `{key}`'}"


def entity_misfits(pack: Pack, profile: Profile) -> Iterator[str]:
    """Each follows the pack's name in a sentence."""
    cell = profile.cell
    for name in filter(cell.has, pack.scene):
        yield f"has an entity {name}, and so has the profile; rename one of them"
    for each in next(pack.extreme_plans()).references:
        if each.name.partition("/")[0] in cell.entities and (
            why := unknown_frame(each.name, cell.entities)
        ):
            yield f"uses {each.name}, and in the profile {why}"


def _robot(needs: Requires, profile: Profile) -> Iterator[str]:
    robot, joints, model = needs.robot, len(profile.arm.joints), profile.arm.revisions.hardware
    if joints < robot.min_joints:
        yield f"needs {robot.min_joints} joints, and the arm has {joints}"
    if robot.models and model not in robot.models:
        yield f"needs a {' or '.join(robot.models)}, and arm.revisions.hardware is {model!r}"
    if not (gripper := profile.maybe_gripper):
        return
    least_m, force_n = needs.gripper.min_opening_m, needs.gripper.force_n
    if least_m and gripper.max_gap_m < least_m:
        yield f"needs an opening of {least_m:g} m, and the gripper's is {gripper.max_gap_m:g} m"
    if force_n and not force_n[0] <= gripper.force_n <= force_n[1]:
        yield f"needs a grip of {_span(force_n)} N, and gripper.force_n is {gripper.force_n:g}"


def _controller(needs: Requires, profile: Profile) -> Iterator[str]:
    wanted, control, driver = needs.controller, profile.control, profile.arm.driver
    # A shadowing cell refuses every goal, with a fault of its own.
    if wanted.modes and control.mode not in (*wanted.modes, "shadow"):
        yield f"needs the mode {' or '.join(wanted.modes)}, and control.mode is {control.mode}"
    if wanted.drivers and driver not in wanted.drivers:
        yield f"needs the driver {' or '.join(wanted.drivers)}, and arm.driver is {driver}"
    if wanted.min_rate_hz and control.rate_hz < wanted.min_rate_hz:
        yield f"needs {wanted.min_rate_hz:g} Hz, and control.rate_hz is {control.rate_hz:g}"


def _rope(pack: Pack, profile: Profile) -> Iterator[str]:
    for key, allowed in pack.limits.rope:
        declared = getattr(profile.cell.rope, key)
        if allowed and not (allowed[0] <= declared[0] and declared[1] <= allowed[1]):
            yield f"allows {_span(allowed)} for cell.rope.{key}, which is {_span(declared)}"


def _runtime(needs: RuntimeNeeds) -> Iterator[str]:
    for name in needs.components:
        if name not in COMPONENTS:
            yield f"needs the component {name}, and a cell has only {', '.join(COMPONENTS)}"
    if needs.memory_mb and needs.memory_mb > memory_mb():
        yield f"needs {needs.memory_mb:g} MB of memory, and this machine has {memory_mb():.0f}"


def _span(bounds: tuple[float, float]) -> str:
    return f"{bounds[0]:g} to {bounds[1]:g}"
