"""Stands a new robot in a cell: another profile's, or a bare table."""

import math
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.collisions import posed, with_surroundings
from hardware_profiles.description.description import Description
from hardware_profiles.description.home_pose import (
    clear_home_rad,
    reached_share,
    work_poses,
    working_home_rad,
)
from hardware_profiles.mounting import fit_into_cell, mounted_spec
from hardware_profiles.reach import Reach, arm_reach, pointing_down
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose, heading_rad, unit

_TABLES_M = (0.0, -0.1, -0.5, -3.0)
_HOME_IN_REACHES = np.array([0.35, 0.0, 0.25])
_ENOUGH_SHARE = 0.7
"""Of the work area, whose corners few arms reach."""
_FOOT_M = 0.07
"""From the base's axis to the work area."""
_ROBOT_KEYS = ("format", "name", "model", "arm", "gripper")


def borrowed_cell(
    found: Description, other: Profile, values: dict[str, Any], wrist: tuple[str, float]
) -> dict[str, Any]:
    """All of `other` that is not about its own robot. `wrist` is the site for the force sensor,
    and the mass beyond it."""
    cell = other.model_dump(mode="json", exclude_none=True, exclude=set(_ROBOT_KEYS))
    cell.pop("gripper", None)
    cell["cell"] |= {"confirmed": False, "tool": {}}
    cell.get("calibration", {}).pop("actuator", None)
    if not values["gripper"]:
        found.note(
            "Left out {}, which needs a gripper.", filter(cell.__contains__, ("touch", "gel"))
        )
        cell |= {"touch": None, "gel": None}
    if sensor := cell.get("wrist"):
        mass_kg = round(wrist[1], 3) if sensor["tool_mass_kg"] else 0.0
        sensor |= {"site": wrist[0], "tool_mass_kg": mass_kg}
    # A carried camera is on a link of the other robot.
    carried = {name for name, camera in other.cameras.items() if camera.link}
    found.note("Left out the camera {}, which the other robot carries.", sorted(carried))
    fixed = [cell.pop("camera", None), *cell.pop("cameras", {}).values()]
    kept = [(n, each) for n, each in zip(other.cameras, fixed, strict=False) if n not in carried]
    if kept:
        cell |= {"camera": kept[0][1]} | ({"cameras": dict(kept[1:])} if kept[1:] else {})
    own = {topic for name in carried for topic in other.cameras[name].topics.values()}
    own |= {
        topic
        for key, topic in other.topics().items()
        if not (key.startswith("camera") or cell.get(key.partition(".")[0]))
    }
    cell["qos"] = {topic: qos for topic, qos in cell["qos"].items() if topic not in own}
    parts = [
        key for key in ("camera", "cameras", "wrist", "touch", "gel", "control") if cell.get(key)
    ]
    found.note(f"`cell`, and {{}}, are those of {other.name}, topics included.", parts)
    return cell


def bare_cell(reach_m: float) -> dict[str, Any]:
    work = {"work_x_m": [0, reach_m], "work_y_m": [-reach_m, reach_m]}
    return {"cell": {"table_height_m": 0.0, **work}}


def at_bare_table(found: Description, draft: Profile, spec: mujoco.MjSpec) -> Profile:
    """At its keyframe, or else pointing down ahead of itself, over a table that it clears."""
    for table_m in _TABLES_M:
        profile = _changed(draft, table_height_m=table_m)
        reach, home_rad = _reach(profile, spec), None
        if not found.poses:
            home_rad = working_home_rad(
                reach, _ahead(draft.cell.work_x_m[1], table_m), profile.cell
            )
        if home_rad is None:
            home_rad = clear_home_rad(reach, _preferred_rad(found, profile, spec))
        if home_rad is not None:
            return _at(profile, home_rad)
    raise InputError(f"{found.path}: it collides in every pose tried. Check its collision shapes.")


def in_cell_of(found: Description, draft: Profile, spec: mujoco.MjSpec, other: Profile) -> Profile:
    """With its tool where the other robot's waits, since the camera was placed to see past that.
    An arm that cannot work from there, being short or drawn on a stand, is moved."""
    wanted, ways = _home_of(other), []
    for profile in _places(draft, spec):
        reach = _reach(profile, spec)
        if (home_rad := working_home_rad(reach, wanted, profile.cell)) is not None:
            share = reached_share(reach, home_rad, work_poses(profile.cell))
            ways.append((share, _at(profile, home_rad)))
            if share >= _ENOUGH_SHARE:
                break
    if not ways:
        found.notes.append("No home pose was found at which the tool points down over the table.")
        home_rad = clear_home_rad(_reach(draft, spec), _preferred_rad(found, draft, spec))
        if home_rad is None:
            raise InputError(
                f"{found.path}: in the cell of {other.name} it collides in every pose tried. "
                "Check its collision shapes, and that cell's table and obstacles."
            )
        return _at(draft, home_rad)
    share, profile = max(ways, key=lambda way: way[0])
    if profile.cell.base_pose != draft.cell.base_pose:
        found.notes.append(
            "The arm would reach too little of the work area, so cell.base_pose moves its base to "
            f"{list(profile.cell.base_pose.position_m)} m."
        )
    if share < 1:
        found.notes.append(f"Pointing down, the tool reaches about {share:.0%} of the work area.")
    return profile


def _reach(profile: Profile, robot: mujoco.MjSpec) -> Reach:
    fit_into_cell(profile, mounted := robot.copy())
    return arm_reach(profile, with_surroundings(mounted, profile.cell).compile())


def _preferred_rad(found: Description, profile: Profile, spec: mujoco.MjSpec) -> list[Array]:
    zero = {name: spec.joint(name).ref for name in profile.arm.names}
    return [np.array([pose[name] for name in zero]) for pose in (*found.poses, zero)]


def _changed(profile: Profile, **cell: Any) -> Profile:
    return profile.model_copy(update={"cell": profile.cell.model_copy(update=cell)})


def _at(profile: Profile, home_rad: Array) -> Profile:
    joints = tuple(
        joint.model_copy(update={"home_rad": round(position_rad, 4) + 0.0})
        for joint, position_rad in zip(profile.arm.joints, home_rad.tolist(), strict=True)
    )
    return profile.model_copy(update={"arm": profile.arm.model_copy(update={"joints": joints})})


def _places(draft: Profile, spec: mujoco.MjSpec) -> Iterator[Profile]:
    """As it is drawn, and with the link that bears its first joint in place of its base frame.
    Each also at the work area's edge."""
    cell, base = draft.cell, draft.cell.base_pose
    base_m = np.array(base.position_m[:2])
    edge_m = np.clip(base_m, *np.transpose([cell.work_x_m, cell.work_y_m]))
    step_m = max(math.dist(base_m, edge_m) - _FOOT_M, 0.0) * unit(edge_m - base_m)
    model = spec.copy().compile()
    foot = model.body_parentid[model.joint(draft.arm.names[0]).bodyid[0]]
    foot_m = base.pose.rotation @ posed(model, {}).xpos[foot]
    yield draft
    nearer_m = np.append(step_m, 0)
    for shift_m in (nearer_m, *([-foot_m, nearer_m - foot_m] if foot_m.any() else [])):
        place_m = tuple(((base.position_m + shift_m).round(4) + 0.0).tolist())
        moved = base.model_copy(update={"position_m": place_m})
        yield _changed(draft, base_pose=moved, frame=cell.frame or "cell")


def _ahead(reach_m: float, table_m: float) -> Pose:
    return pointing_down(_HOME_IN_REACHES * reach_m + [0, 0, table_m], 0.0)


def _home_of(other: Profile) -> Pose:
    tool = arm_reach(other, mounted_spec(other).compile()).tool(other.arm.per_joint("home_rad"))
    return pointing_down(tool.position_m, heading_rad(tool.rotation[:, 1]))
