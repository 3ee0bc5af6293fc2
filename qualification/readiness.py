"""All that a profile still lacks for each skill, so that it can be put right in one go."""

import math

import mujoco
import numpy as np

from hardware_profiles.collisions import posed, with_surroundings
from hardware_profiles.entities import cell_entities
from hardware_profiles.mounting import mounted_spec
from hardware_profiles.reach import arm_reach, pointing_down
from hardware_profiles.schema import Profile
from qualification.tasks.loading import task_of
from skill_executor.packs.fit import misfits
from skill_executor.packs.library import library, load_pack
from twinloop_types.entities import Told
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose, heading_rad, unit

_ALIGNED = math.cos(math.radians(5))
_TIPS_M = 0.003
_OVER_DATUM_M = 0.05


def lacks(profile: Profile) -> dict[str, list[str]]:
    """By skill. Each entry follows the skill's name in a sentence."""
    model = with_surroundings(mounted_spec(profile), profile.cell).compile()
    shared = [*_hand(profile, model), *_reach(profile, model)]
    if not model.geom_contype[model.body_weldid[model.geom_bodyid] > 0].any():
        shared.append("would foresee no collision, as no moving link has a collision shape")
    found = {}
    for skill in library():
        try:
            pack, task = load_pack(skill), task_of(skill)
        except InputError as error:
            found[skill] = [f"cannot be read: {error}"]
        else:
            own = [each.removeprefix(f"{pack.name} ") for each in misfits(pack, profile)]
            found[skill] = [*own, *shared, *task.lacks(profile, model)]
    return found


def _hand(profile: Profile, model: mujoco.MjModel) -> list[str]:
    if not (gripper := profile.maybe_gripper):
        return []
    opened, closed = (posed(model, {gripper.joint: gripper.opening[end][0]}) for end in (0, -1))
    site = closed.site(profile.arm.tool_site)
    tool_from_world = Pose(site.xpos, site.xmat.reshape(3, 3)).inverse()
    pads = [model.geom(name).id for name in gripper.pad_geoms]
    middles_m = tool_from_world.apply(closed.geom_xpos[pads])
    axes = tool_from_world.rotation @ closed.geom_xmat[pads].reshape(2, 3, 3)
    travel = unit(np.subtract(*tool_from_world.apply(opened.geom_xpos[pads])))
    wrist_m = tool_from_world.apply(closed.joint(profile.arm.names[-1]).xanchor)
    tips_m = np.append(middles_m.mean(axis=0)[:2], pads_end_m(profile, model, closed))
    remedy = "Set cell.tool, or make the profile with `profile new`"
    found = []
    if abs(travel[0]) < _ALIGNED or middles_m[:, 2].mean() < wrist_m[2]:
        found.append(
            f"needs the tool's z out of the fingers and its x along their travel, which is "
            f"{_text(travel)} in the tool's axes. {remedy}"
        )
    elif np.linalg.norm(tips_m) > _TIPS_M:
        found.append(
            f"needs the tool between the closed fingertips, which are at {_text(tips_m)} m from "
            f"it. {remedy}"
        )
    facing = np.einsum("pi,pi->p", axes[:, :, 0], [-travel, travel])
    if (profile.maybe_touch or profile.maybe_gel) and facing.min() < _ALIGNED:
        found.append(
            f"would feel nothing with {gripper.pad_geoms[facing.argmin()]}, whose x axis does not "
            "point at the other pad. Turn that geom, or make the profile with `profile new`"
        )
    return found


def pads_end_m(profile: Profile, model: mujoco.MjModel, data: mujoco.MjData) -> float:
    """How far the pads reach along the tool's z."""
    site, pads = (
        data.site(profile.arm.tool_site),
        [model.geom(n).id for n in profile.gripper.pad_geoms],
    )
    out = site.xmat[2::3]
    axes, boxes_m = out @ data.geom_xmat[pads].reshape(2, 3, 3), model.geom_aabb[pads]
    within_m = (axes * boxes_m[:, :3] + abs(axes) * boxes_m[:, 3:]).sum(axis=1)
    return float(((data.geom_xpos[pads] - site.xpos) @ out + within_m).max())


def _reach(profile: Profile, model: mujoco.MjModel) -> list[str]:
    datum = Told(cell_entities(profile.cell)).pose(name := profile.cell.datum or "")
    if not datum or len(profile.arm.joints) < 6:
        return []
    reach, home_rad = arm_reach(profile, model), profile.arm.per_joint("home_rad")
    above_m = np.add(datum.position_m, [0, 0, _OVER_DATUM_M])
    goals = (
        pointing_down(above_m, heading_rad(datum.rotation[:, 0]) + turn_rad)
        for turn_rad in (0, math.pi)
    )
    if any(reach.solve(goal, home_rad) is not None for goal in goals):
        return []
    return [
        f"needs to point the tool down over the {name}, at {_text(above_m)} m, and from its home "
        f"pose the arm cannot. Move cell.base_pose or cell.{name}, or change home_rad"
    ]


def _text(vector: Array) -> str:
    return str((vector.round(3) + 0.0).tolist())
