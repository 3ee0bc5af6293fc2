"""Finds a two-fingered gripper in a model: coupled joints beyond the arm, which close a gap."""

import itertools
import math
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.collisions import posed
from twinloop_types.geometry import Array, unit

_SAMPLES = 9
_LEAST_STROKE_M = 0.005
_SAME_GAP_M = 0.002
_FAR_M = 1.0
_MAX_GEOMS = 64


def infer_gripper(model: mujoco.MjModel, arm: list[str], tool_site: str) -> tuple[Any, list[str]]:
    """The profile's `gripper`, or None, and what the user should know. Geoms must have names."""
    wrist = model.joint(arm[-1]).bodyid[0]
    beyond = [
        joint
        for joint in range(model.njnt)
        if model.joint(joint).name not in arm and wrist in _lineage(model, model.jnt_bodyid[joint])
    ]
    if not beyond:
        return None, []
    coupled = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj2id >= 0)
    leaders = [joint for joint in beyond if joint not in model.eq_obj1id[coupled]]
    pads = None
    if len(leaders) == 1 and len(beyond) > 1 and model.jnt_limited[leaders[0]]:
        driven = model.joint(leaders[0])
        pads = _pads(model, driven, beyond)
    if pads is None:
        names = ", ".join(model.joint(joint).name for joint in beyond[:8])
        return None, [
            f"No gripper is inferred from {names}. That takes two fingers with collision shapes, "
            "and one limited joint that the others mimic. Add `gripper` by hand if there is one."
        ]

    opening = _opening(model, driven, pads)
    data = posed(model, {driven.name: opening[0][0]})
    site_from_world = data.site(tool_site).xmat.reshape(3, 3).T
    travel = unit(np.subtract(*data.geom_xpos[list(pads)]))
    reach = data.geom_xpos[list(pads)].mean(axis=0) - data.xpos[wrist]
    across = np.abs(unit(np.cross(travel, reach)) @ data.geom_xmat[pads[0]].reshape(3, 3))
    notes = [f"Inferred a gripper on {driven.name}. Its speed, force and driver are guesses."]
    if abs((site_from_world @ travel)[0]) < 0.99 or (site_from_world @ reach)[2] < 0:
        notes.append(
            f"Skills need the tool's z out of the fingers and its x along their travel, and "
            f"{tool_site} is not so. Turn it with cell.tool.rpy_rad."
        )
    gripper = {
        "joint": driven.name,
        "pad_geoms": [model.geom(pad).name for pad in pads],
        "pad_width_m": round(2 * float(_half_extent_m(model, pads[0], across)), 4),
        "opening": opening,
        "speed_m_s": 0.05,
        "force_n": 20.0,
        "command_topic": "gripper_controller/commands",
        "state_rate_hz": 100,
    }
    return gripper, notes


def _lineage(model: mujoco.MjModel, body: int) -> list[int]:
    """The body and its ancestors, up to the world."""
    return [body, *_lineage(model, model.body_parentid[body])] if body else []


def _pads(model: mujoco.MjModel, driven: Any, joints: list[int]) -> tuple[int, int] | None:
    """Of the pairs of shapes that come nearest as the fingers close, the mirrored one that is
    furthest out."""
    moving, finger_of = set(model.jnt_bodyid[joints]), {}
    for geom in np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist():
        if roots := [body for body in _lineage(model, model.geom_bodyid[geom]) if body in moving]:
            finger_of[geom] = roots[-1]
    if len(finger_of) > _MAX_GEOMS:
        return None
    ends = [posed(model, {driven.name: position}) for position in driven.range]
    palm_m = ends[0].xpos[list(set(finger_of.values()))].sum(axis=0)
    palm_m /= max(len(set(finger_of.values())), 1)
    found = []
    for a, b in itertools.combinations(finger_of, 2):
        closed_m, open_m = sorted(max(_gap_m(model, data, (a, b)), 0.0) for data in ends)
        if finger_of[a] != finger_of[b] and open_m - closed_m >= _LEAST_STROKE_M:
            out_m = np.linalg.norm(ends[0].geom_xpos[[a, b]].mean(axis=0) - palm_m)
            mirrored = math.isclose(model.geom_rbound[a], model.geom_rbound[b], rel_tol=0.05)
            found.append((closed_m, (mirrored, float(out_m)), (a, b)))
    nearest_m = min((closed_m for closed_m, *_ in found), default=0.0)
    best = [(merit, pair) for closed_m, merit, pair in found if closed_m < nearest_m + _SAME_GAP_M]
    return max(best)[1] if best else None


def _opening(model: mujoco.MjModel, driven: Any, pads: tuple[int, int]) -> list[list[float]]:
    """From the widest gap to where the pads meet."""
    positions = np.linspace(driven.range[0], driven.range[1], _SAMPLES)
    gaps_m = np.array([_gap_m(model, posed(model, {driven.name: p}), pads) for p in positions])
    if gaps_m[0] < gaps_m[-1]:
        positions, gaps_m = positions[::-1], gaps_m[::-1]
    positions, gaps_m = positions[gaps_m.argmax() :], gaps_m[gaps_m.argmax() :]
    if (met := int(np.argmax(gaps_m < 0))) > 0:
        share = gaps_m[met - 1] / (gaps_m[met - 1] - gaps_m[met])
        touching = positions[met - 1] + share * (positions[met] - positions[met - 1])
        positions, gaps_m = np.append(positions[:met], touching), np.append(gaps_m[:met], 0.0)
    rows: list[list[float]] = []
    for row in np.column_stack([positions, gaps_m]).round(5).tolist():
        if not rows or row[1] < rows[-1][1]:
            rows.append(row)
    return rows


def _gap_m(model: mujoco.MjModel, data: mujoco.MjData, geoms: tuple[int, int]) -> float:
    return float(mujoco.mj_geomDistance(model, data, *geoms, _FAR_M, None))


def _half_extent_m(model: mujoco.MjModel, geom: int, direction: Array) -> float:
    return float(model.geom_aabb[geom, 3:] @ direction)
