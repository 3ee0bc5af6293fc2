"""The plant that a user names: ideal, workshop, or a profile for it to be built from."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hardware_profiles.loading import load_profile, profile_reference, shipped_profiles
from hardware_profiles.mounting import mounted_spec
from hardware_profiles.reach import arm_reach
from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import camera_key
from sim_bridge.plant.errors import IDEAL, WORKSHOP, PlantSpec
from twinloop_types.errors import InputError
from twinloop_types.text import listed

NAMED_PLANTS = {each.name: each for each in (IDEAL, WORKSHOP)}
_DEVICES = ("gripper", "camera", "wrist", "touch", "gel")
_MOST_APART_M, _MOST_APART_RAD = 0.05, np.radians(10)
"""Of the two tools, at the same joint positions. A worn or miscalibrated arm stays well within."""
_MOST_OPENING_SHARE = 0.2
_POSTURES = 8


def plant_reference(plant: str) -> str:
    """The plant as a process in another folder will find it."""
    return plant if plant in NAMED_PLANTS else profile_reference(plant)


def load_plant(plant: Profile | str | Path, declared: Profile) -> PlantSpec:
    """Raises InputError unless it can stand in for the declared cell."""
    if isinstance(plant, Profile):
        return _built_from(plant, declared, plant.name)
    if isinstance(plant, str) and plant in NAMED_PLANTS:
        return NAMED_PLANTS[plant]
    if not (os.path.exists(plant) or plant in shipped_profiles()):
        raise InputError(
            f"No plant {str(plant)!r:.200}: it is neither a plant's name nor a file. Give "
            f"{', '.join(NAMED_PLANTS)}, or a profile's YAML file."
        )
    return _built_from(load_profile(plant), declared, str(plant))


def _built_from(built: Profile, declared: Profile, place: str) -> PlantSpec:
    if cause := next(_misfits(built, declared), None):
        raise InputError(
            f"{place}: it cannot be the plant of {declared.name}, as {cause}. Write a profile that "
            "`extends` the declared one, and change only what is to differ."
        )
    # Nothing would listen to a device that is not declared.
    unheard = {f"maybe_{key}": None for key in _DEVICES if not getattr(declared, f"maybe_{key}")}
    others = {name: built.cameras[name] for name in declared.other_cameras or ()}
    name = f"profile {built.name}" if built.name in NAMED_PLANTS else built.name
    built = built.model_copy(update=unheard | {"other_cameras": others or None})
    qos = {topic: each for topic, each in built.qos.items() if topic in built.topics().values()}
    return PlantSpec(name, profile=built.model_copy(update={"qos": qos}))


def _misfits(built: Profile, declared: Profile) -> Iterator[str]:
    """Only the first is sure to make sense."""
    if built.arm.names != declared.arm.names:
        yield (
            f"it is for another robot: its joints are {listed(built.arm.names)}, and not "
            f"{listed(declared.arm.names)}"
        )
    for key in _DEVICES:
        if getattr(declared, f"maybe_{key}") and not getattr(built, f"maybe_{key}"):
            yield f"it has no `{key}`"
    for name, camera in declared.cameras.items():
        if name not in built.cameras:
            yield f"it has no camera {name}"
        if (built.cameras[name].link, built.cameras[name].has_depth) != (
            camera.link,
            camera.has_depth,
        ):
            yield f"its camera {name} is on another link, or differs in having depth"
    if gripper := built.maybe_gripper:
        theirs, opening_m = declared.maybe_gripper, gripper.max_gap_m
        if not (
            theirs
            and theirs.joint == gripper.joint
            and abs(opening_m / theirs.max_gap_m - 1) <= _MOST_OPENING_SHARE
        ):
            yield (
                f"it is for another robot: its gripper, which {gripper.joint} opens to "
                f"{opening_m * 1e3:.0f} mm, is not the declared one"
            )
    own = _message_sizes(built)
    for what, size in _message_sizes(declared).items():
        if own[what] != size:
            yield f"its {what} are {own[what]}, and not {size}"
    apart_m, apart_rad = _tools_apart(built, declared)
    if apart_m > _MOST_APART_M or apart_rad > _MOST_APART_RAD:
        yield (
            f"it is for another robot: at the same joint positions its tool is up to "
            f"{apart_m * 1e3:.0f} mm and {np.degrees(apart_rad):.0f} degrees away, and a plant's "
            f"may be {_MOST_APART_M * 1e3:.0f} mm and {np.degrees(_MOST_APART_RAD):.0f} degrees"
        )


def _message_sizes(profile: Profile) -> dict[str, str]:
    sizes = {}
    for name, camera in profile.cameras.items():
        sizes[f"{camera_key(name)}'s images"] = camera.intrinsics.size
    if touch := profile.maybe_touch:
        sizes["pads' taxels"] = f"{touch.rows}x{touch.columns}"
    if gel := profile.maybe_gel:
        sizes["gel's images"] = f"{gel.width_px}x{gel.height_px}"
    return sizes


def _tools_apart(built: Profile, declared: Profile) -> tuple[float, float]:
    """At most, over some postures. Where the arm stands and what it carries are left out."""
    ours, theirs = (
        arm_reach(each, mounted_spec(each).compile())
        for each in (built.model_copy(update={"cell": declared.cell}), declared)
    )
    shape = _POSTURES, len(declared.arm.joints)
    postures_rad = np.random.default_rng(0).uniform(theirs.low_rad, theirs.high_rad, shape)
    gaps = [theirs.tool(each).inverse() @ ours.tool(each) for each in postures_rad]
    cosines = [(np.trace(each.rotation) - 1) / 2 for each in gaps]
    apart_m = max(float(np.linalg.norm(each.position_m)) for each in gaps)
    return apart_m, float(np.arccos(np.clip(min(cosines), -1, 1)))
