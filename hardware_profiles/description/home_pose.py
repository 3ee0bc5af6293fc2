"""A home pose from which a new robot can work, and at which it touches nothing."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import mujoco
import numpy as np

from hardware_profiles.collisions import posed, touching
from hardware_profiles.reach import Reach, pointing_down
from hardware_profiles.schema import Cell
from twinloop_types.geometry import Array, Pose, yaw_rotation

_POSES, _STARTS, _RIVALS = 200, 24, 8
_ALWAYS = 0.95
_HOME_MARGIN = 0.04
"""Of a joint's range."""
_HOVER_M = 0.03
_SHIFTS = ((1.0, 1.0), (1.25, 1.0), (0.8, 1.0), (1.0, 0.7), (0.8, 0.6), (1.5, 1.3), (0.6, 0.5))
"""Of the wanted home's distance from the base and of its height, in the order tried."""


def drawn_poses_rad(ranges_rad: Sequence[Sequence[float]]) -> Array:
    low, high = np.transpose(ranges_rad)
    return np.random.default_rng(0).uniform(low, high, (_POSES, len(low)))


def exclude_overlaps(
    spec: mujoco.MjSpec, ranges_rad: Mapping[str, Sequence[float]], fingers: Mapping[str, float]
) -> list[str]:
    """Links that overlap in nearly every pose were drawn so, and would only jam their joint.
    Returns each such pair that no joint links directly."""
    model, names = spec.copy().compile(), list(ranges_rad)
    data, counts = mujoco.MjData(model), Counter[tuple[str, str]]()
    for pose in drawn_poses_rad(list(ranges_rad.values())):
        posed(model, {**dict(zip(names, pose, strict=True)), **fingers}, data)
        counts.update(touching(model, data))
    always = {pair for pair, count in counts.items() if count >= _ALWAYS * _POSES}
    # MuJoCo spares neighbouring links, but not those next to a base that is fixed.
    first, shaped = model.joint(names[0]).bodyid[0], model.body_geomnum > 0
    own = shaped & (model.body_rootid == model.body_rootid[first])
    bases, links = (np.flatnonzero(own & (model.body_weldid == each)) for each in (0, first))
    neighbours = {frozenset((model.body(a).name, model.body(b).name)) for a in bases for b in links}
    drawn = set(map(frozenset, always)) - neighbours
    known = {frozenset((each.bodyname1, each.bodyname2)) for each in spec.excludes}
    for pair in sorted(sorted(each) for each in (drawn | neighbours) - known):
        spec.add_exclude(bodyname1=pair[0], bodyname2=pair[1])
    return sorted(" with ".join(sorted(pair)) for pair in drawn)


def work_poses(cell: Cell) -> list[Pose]:
    """A grid just over the work area, with the pads along x and then along y."""
    xs_m, ys_m = (np.linspace(*span, 9)[1::2] for span in (cell.work_x_m, cell.work_y_m))
    return [
        pointing_down((x_m, y_m, cell.table_height_m + _HOVER_M), yaw_rad)
        for yaw_rad, x_m, y_m in itertools.product((0, math.pi / 2), xs_m, ys_m)
    ]


def reached_share(reach: Reach, home_rad: Array, poses: list[Pose]) -> float:
    """The gripper is symmetric, so each pose is taken the nearer way round."""
    pads = reach.tool(home_rad).rotation[:, 1]
    turns = (yaw_rotation(math.pi * bool(pose.rotation[:, 1] @ pads < 0)) for pose in poses)
    goals = (Pose(p.position_m, turn @ p.rotation) for p, turn in zip(poses, turns, strict=True))
    return float(np.mean([reach.can_go(home_rad, goal) for goal in goals]))


def working_home_rad(reach: Reach, wanted: Pose, cell: Cell) -> Array | None:
    """With the tool at `wanted` or near it. Of the arm's ways to be there, the best reaches much
    of the work area, stands high and near its base, does not overhang its own hand, and is far
    from its limits."""
    if len(reach.low_rad) < 6:
        return None
    base_m = np.append(cell.base_pose.position_m[:2], cell.table_height_m)
    middle_rad, half_rad = (
        (reach.high_rad + reach.low_rad) / 2,
        (reach.high_rad - reach.low_rad) / 2,
    )
    rest_rad = np.where(reach.low_rad * reach.high_rad < -1, 0, middle_rad)

    def comfort(home_rad: Array) -> float:
        joints_m = reach.joints_m(home_rad) - base_m
        out_m = np.linalg.norm(joints_m[:, :2], axis=1)
        height_m = (joints_m[:, 2] - 2 * out_m).mean() - 2 * (out_m.max() - out_m[-1])
        size_m = np.linalg.norm(wanted.position_m - base_m)
        strain = np.square((home_rad - middle_rad) / half_rad).mean()
        # The first joint counts again, so that an arm faces its work as it was drawn to.
        turned_rad = np.linalg.norm(home_rad - rest_rad) + abs(home_rad[0] - rest_rad[0])
        return float(height_m / size_m - strain - 0.03 * turned_rad)

    for outwards, upwards in _SHIFTS:
        place_m = base_m + (wanted.position_m - base_m) * [outwards, outwards, upwards]
        homes = {
            tuple(home_rad.round(1) + 0.0): home_rad
            for home_rad in _solutions(reach, Pose(place_m, wanted.rotation), rest_rad)
            if np.abs((home_rad - middle_rad) / half_rad).max() < 1 - _HOME_MARGIN
        }
        if rivals := sorted(homes.values(), key=comfort, reverse=True)[:_RIVALS]:
            poses = work_poses(cell)
            return max(rivals, key=lambda q: comfort(q) + 2 * reached_share(reach, q, poses))
    return None


def _solutions(reach: Reach, goal: Pose, rest_rad: Array) -> Iterator[Array]:
    middle_rad = (reach.low_rad + reach.high_rad) / 2
    low_rad = np.maximum(reach.low_rad, middle_rad - math.pi)
    high_rad = np.minimum(reach.high_rad, middle_rad + math.pi)
    drawn_rad = drawn_poses_rad(np.column_stack([low_rad, high_rad]).tolist())[:_STARTS]
    other_way = Pose(goal.position_m, goal.rotation @ yaw_rotation(math.pi))
    for start_rad, way in itertools.product((rest_rad, *drawn_rad), (goal, other_way)):
        if (home_rad := reach.solve(way, start_rad, rest_rad)) is None:
            continue
        # A joint of more than one turn is best in the middle one.
        unwound_rad = home_rad - math.tau * np.round((home_rad - middle_rad) / math.tau)
        inside = (reach.low_rad <= unwound_rad) & (unwound_rad <= reach.high_rad)
        best_rad = np.where(inside & reach.turns, unwound_rad, home_rad)
        if not reach.collides(best_rad):
            yield best_rad


def clear_home_rad(reach: Reach, preferred_rad: Sequence[Array]) -> Array | None:
    """The first of the preferred poses that touches nothing, or else the nearest that is drawn."""
    margin_rad = _HOME_MARGIN * (reach.high_rad - reach.low_rad)
    low_rad, high_rad = reach.low_rad + margin_rad, reach.high_rad - margin_rad
    drawn_rad = drawn_poses_rad(np.column_stack([low_rad, high_rad]).tolist())
    drawn_rad = drawn_rad[np.argsort(np.linalg.norm(drawn_rad - preferred_rad[0], axis=1))]
    poses_rad = (*np.clip(preferred_rad, low_rad, high_rad), *drawn_rad)
    return next((pose_rad for pose_rad in poses_rad if not reach.collides(pose_rad)), None)
