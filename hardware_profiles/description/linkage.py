"""How a hand's joints move together, as polynomials in the one that is driven.

Mimic joints, `connect` loops, tendons and springs are all solved alike: for each position of the
driven joint, the others go where the model's own constraints put them.
"""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.polynomial import polynomial
from scipy.optimize import least_squares

from hardware_profiles.description.chain import joint_span, lineage
from hardware_profiles.description.description import Description
from hardware_profiles.description.mjcf import driven_joints, tendon_joints
from hardware_profiles.mounting import couplings
from twinloop_types.geometry import Array

_SAMPLES = 13
_MAX_JOINTS, _MAX_FINGERS = 20, 4
_SLACK = 3e-4
"""Metres or radians by which a constraint may be missed."""
_SPRING_WEIGHT = 1e-4
"""So little that a spring decides only what the constraints leave open."""
_FIT = 2e-4
_MOVES = 1e-3

Drive = dict[int, tuple[float, float]]
"""Joints that go from one position to another together. The first is the driven one."""


@dataclass(frozen=True)
class Linkage:
    driven: int
    span: tuple[float, float]
    followers: dict[int, Array]
    """MuJoCo's `polycoef` for each, from the joints' reference positions."""
    powered: tuple[int, ...]
    """The driven joint, and those that were taken to move in step with it."""

    def posed(self, model: mujoco.MjModel, position: float) -> mujoco.MjData:
        data, address = mujoco.MjData(model), model.jnt_qposadr[self.driven]
        data.qpos[address] = position
        for joint, coefficients in self.followers.items():
            moved = polynomial.polyval(position - model.qpos0[address], coefficients)
            data.qpos[model.jnt_qposadr[joint]] += moved
        mujoco.mj_kinematics(model, data)
        return data


def hand_joints(model: mujoco.MjModel, chain: list[int]) -> list[int]:
    """Those beyond the arm's last, unless they follow the arm."""
    wrist, coupled = model.jnt_bodyid[chain[-1]], couplings(model)
    with_arm = model.eq_obj1id[coupled & np.isin(model.eq_obj2id, chain)]
    return [
        joint
        for joint in range(model.njnt)
        if joint not in (*chain, *with_arm) and wrist in lineage(model, model.jnt_bodyid[joint])
    ]


def constrained_joints(model: mujoco.MjModel, equality: int) -> list[int]:
    """The joints that an equality ties together: for two bodies, those between them."""
    kind = model.eq_type[equality]
    ends = [int(end) for end in (model.eq_obj1id[equality], model.eq_obj2id[equality]) if end >= 0]
    if kind == mujoco.mjtEq.mjEQ_JOINT:
        return ends
    if kind == mujoco.mjtEq.mjEQ_TENDON:
        return [joint for tendon in ends for joint in tendon_joints(model, tendon)]
    if kind not in (mujoco.mjtEq.mjEQ_CONNECT.value, mujoco.mjtEq.mjEQ_WELD.value):
        return []
    if model.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE:
        ends = model.site_bodyid[ends].tolist()
    between = set(lineage(model, ends[0])) ^ set(lineage(model, ends[-1]))
    return np.flatnonzero(np.isin(model.jnt_bodyid, list(between))).tolist()


def linkages(found: Description, model: mujoco.MjModel, hand: list[int]) -> Iterator[list[Linkage]]:
    """The ways in which the hand may be driven, the likeliest first, in groups of alternatives."""
    if len(hand) > _MAX_JOINTS or (model.jnt_type[hand] <= mujoco.mjtJoint.mjJNT_BALL.value).any():
        return
    spans = {joint: joint_span(found, model, joint) for joint in hand if model.jnt_limited[joint]}
    tendons = [
        {joint: share for joint, share in driven_joints(model, index).items() if joint in spans}
        for index in range(model.nu)
    ]
    actuated = [joint for tendon in tendons for joint in tendon]
    followers = model.eq_obj1id[couplings(model)]
    singles = sorted(actuated or spans, key=lambda joint: joint in followers)
    groups: list[list[Drive]] = [[{joint: spans[joint]}] for joint in singles]
    groups += [
        [{j: spans[j] if share > 0 else spans[j][::-1] for j, share in tendon.items()}]
        for tendon in tendons
        if len(tendon) > 1
    ]
    # Two fingers that nothing couples: either may run the other way.
    apart = [joint for joint in dict.fromkeys(actuated or spans) if joint not in followers]
    for a, b in itertools.combinations(apart if len(apart) <= _MAX_FINGERS else (), 2):
        groups.append([{a: spans[a], b: span} for span in (spans[b], spans[b][::-1])])
    solver = _Solver(model, hand)
    for group in groups:
        yield [linkage for drive in group if (linkage := solver.solve(drive))]


class _Solver:
    def __init__(self, model: mujoco.MjModel, hand: list[int]) -> None:
        self._model = model = copy.copy(model)
        flags = mujoco.mjtDisableBit
        model.opt.disableflags = flags.mjDSBL_CONTACT.value | flags.mjDSBL_LIMIT.value
        self._data, self._hand = mujoco.MjData(model), hand
        for equality in range(model.neq):
            in_hand = np.isin(constrained_joints(model, equality), hand)
            self._data.eq_active[equality] &= bool(in_hand.size and in_hand.all())

    def solve(self, drive: Drive) -> Linkage | None:
        model, data = self._model, self._data
        free = [joint for joint in self._hand if joint not in drive]
        set_at, free_at = model.jnt_qposadr[list(drive)], model.jnt_qposadr[free]
        limited = model.jnt_limited[free, None].astype(bool)
        bounds = np.where(limited, model.jnt_range[free], [-np.inf, np.inf]).T
        springs = _SPRING_WEIGHT * (model.jnt_stiffness[free] > 0)
        starts, ends = np.transpose(list(drive.values()))
        steps = np.linspace(starts, ends, _SAMPLES)
        # From the end nearer to how it was drawn, so that a loop stays on its branch.
        if np.abs(steps[[0, -1], 0] - model.qpos0[set_at[0]]).argmin():
            steps = steps[::-1]
        data.qpos[:] = model.qpos0

        def misses(positions: Array) -> Array:
            data.qpos[free_at] = positions
            mujoco.mj_fwdPosition(model, data)
            stretch = springs * (positions - model.qpos_spring[free_at])
            return np.concatenate([data.efc_pos[: data.ne], stretch]) / _SPRING_WEIGHT

        positions, rows = np.clip(model.qpos0[free_at], *bounds), []
        for step in steps:
            data.qpos[set_at] = step
            if free:  # For the change, since the search's first step is as small as its start.
                positions = (
                    positions
                    + least_squares(
                        lambda change, start: misses(start + change),
                        np.zeros(len(free)),
                        bounds=bounds - positions,
                        method="dogbox",
                        args=(positions,),
                    ).x
                )
                positions = np.clip(positions, *bounds)
            if np.abs(misses(positions)[: data.ne]).max(initial=0) * _SPRING_WEIGHT < _SLACK:
                rows.append((data.qpos - model.qpos0)[[*set_at, *free_at]])
        if len(rows) < _SAMPLES // 2:
            return None
        moved = np.transpose(rows)
        driven, *others = (*drive, *free)
        start = model.qpos0[set_at[0]]
        return Linkage(
            driven,
            (float(start + moved[0].min()), float(start + moved[0].max())),
            {joint: _fitted(moved[0], row) for joint, row in zip(others, moved[1:], strict=True)},
            tuple(drive),
        )


def _fitted(driven: Array, follower: Array) -> Array:
    for degree in range(5):
        coefficients = polynomial.polyfit(driven, follower, degree)
        error = np.abs(polynomial.polyval(driven, coefficients) - follower).max()
        if error < _FIT * max(float(np.ptp(follower)), _MOVES):
            break
    return np.pad(coefficients, (0, 4 - degree)).round(7) + 0.0
