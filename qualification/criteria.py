"""What each task asks, in terms of the plant's truth. It shares no code with the skills."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from hardware_profiles.schema import Cell
from sim_bridge.plant.truth import Truth
from twinloop_types.geometry import Array, Pose
from twinloop_types.layout import Item
from twinloop_types.tasks import EACH_SIDE_M, Task

PAST_CLIPS_M = 0.02
TENSION_SHARE, TENSION_N = 0.1, 0.2
"""The tension may be off by the greater of these."""
PULLED_M = 0.01
PLACED_M = 0.01
PUSHED_M = 0.02
LIFTED_M = 0.01
AIRBORNE_M = 0.003
"""A pushed cube that is this far off the table has been lifted."""
HAND_CLEAR_M = 0.02
STILL_M, STILL_RAD = 0.0005, 0.02
UPRIGHT_RAD = 0.05
HUNG_S = 3.0
REACHED_M, FREE_TIP_M = 0.025, 0.05
TAUT_N, SLIPPED_SHARE, TOOL_STILL_M = 2.0, 0.7, 0.0002

Goal = Mapping[str, str]


class Criterion(ABC):
    def __init__(self, start: Truth, cell: Cell, goal: Goal) -> None:
        self._start, self._cell, self._goal = start, cell, goal
        self.max_tension_n = cell.rope.max_tension_n

    def witness(self, truth: Truth) -> None:  # noqa: B027
        """Called while the skill runs."""

    def met_at(self, start: Truth) -> bool:
        """Whether a start leaves the skill nothing to do."""
        return self.objection(start, start) is None

    @abstractmethod
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        """Why the goal is not met at this instant, or None. The skill ended at `ended`."""


def _crossings(points_m: Array, centre_m: Array, axis: Array) -> tuple[Array, Array, Array, float]:
    """Where a rope meets a plane: from its centre, along the rope, and which way; its length."""
    from_centre_m = points_m - centre_m
    beyond_m, edges_m = from_centre_m @ axis, np.diff(from_centre_m, axis=0)
    lengths_m = np.linalg.norm(edges_m, axis=1)
    at = np.flatnonzero((beyond_m[:-1] > 0) != (beyond_m[1:] > 0))
    shares = beyond_m[at] / (beyond_m[at] - beyond_m[at + 1])
    arcs_m = np.cumsum(lengths_m)[at] - (1 - shares) * lengths_m[at]
    hits_m = from_centre_m[at] + shares[:, None] * edges_m[at]
    return hits_m, arcs_m, np.sign(edges_m[at] @ axis), float(lengths_m.sum())


def _let_go(truth: Truth) -> str | None:
    return "the robot still touches the rope" if truth.robot_touches_rope else None


def in_bore_m(
    points_m: Array, centre_m: Array, axis: Array, radius_m: float
) -> tuple[Array, float]:
    """How far along the rope each of its passes through the bore is; and its length."""
    hits_m, arcs_m, _, length_m = _crossings(points_m, centre_m, axis)
    return arcs_m[np.linalg.norm(hits_m, axis=1) < radius_m], length_m


def target_of(goal: Goal) -> Array:
    return np.array([float(goal[f"target_{axis}_m"]) for axis in "xyz"])


class Reached(Criterion):
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        target_m = target_of(self._goal)
        tip_m = min(truth.rope_points_m[[0, -1]], key=lambda end_m: math.dist(end_m, target_m))
        if not (off_m := math.dist(tip_m, target_m)) <= REACHED_M:
            return f"the tip is {off_m * 1e3:.0f} mm from the target"
        if not (truth.robot_touches_rope and math.dist(tip_m, truth.tool_position_m) > FREE_TIP_M):
            return "the arm does not hold the rope with its tip free"
        return None


class Threaded(Criterion):
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        inside_m, length_m = in_bore_m(
            truth.rope_points_m, truth.eyelet_center_m, truth.eyelet_axis, truth.eyelet_radius_m
        )
        if len(inside_m) != 1:
            return f"the rope passes through the bore {len(inside_m)} times"
        shorter_m = min(inside_m[0], length_m - inside_m[0])
        if not shorter_m >= EACH_SIDE_M:
            return f"one side has only {shorter_m * 1e3:.0f} mm of rope"
        return _let_go(truth)


class Routed(Criterion):
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        clips, passed_m, ways = self._cell.clips, [], []
        for number, clip in enumerate(truth.clips, 1):
            hits_m, arcs_m, signs, length_m = _crossings(
                truth.rope_points_m, clip.position_m, clip.rotation[:, 0]
            )
            _, aside_m, up_m = (hits_m @ clip.rotation).T
            inside = (abs(aside_m) < clips.slot_m / 2) & (
                up_m < clips.height_m - clips.wire_radius_m
            )
            if inside.sum() != 1:
                return f"the rope lies in clip {number} {inside.sum()} times"
            if min(arcs_m[inside][0], length_m - arcs_m[inside][0]) < PAST_CLIPS_M:
                return f"an end of the rope is within {PAST_CLIPS_M * 1e3:.0f} mm of clip {number}"
            passed_m.append(arcs_m[inside][0])
            ways.append(signs[inside][0])
        if len({*ways, *np.sign(np.diff(passed_m))}) != 1:
            return "the rope does not pass the clips in turn, each the same way"
        return _let_go(truth)


class Tensioned(Criterion):
    def __init__(self, start: Truth, cell: Cell, goal: Goal) -> None:
        super().__init__(start, cell, goal)
        self.max_tension_n = cell.anchor.max_tension_n

    def objection(self, truth: Truth, ended: Truth) -> str | None:
        wanted_n = float(self._goal["tension_n"])
        if not abs(truth.anchor_pull_n - wanted_n) <= max(TENSION_N, TENSION_SHARE * wanted_n):
            return f"the anchor bears {truth.anchor_pull_n:.2f} N, not {wanted_n:.2f} N"
        return None


class Drawn(Criterion):
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        heading_rad = float(self._goal["heading_rad"])
        way = np.array([math.cos(heading_rad), math.sin(heading_rad), 0.0])
        starts_m = self._start.rope_points_m[[0, -1]]
        end = int((starts_m @ way).argmax())
        wanted_m = starts_m[end] + float(self._goal["distance_m"]) * way
        off_m = math.dist(truth.rope_points_m[[0, -1]][end][:2], wanted_m[:2])
        if not off_m <= PULLED_M:
            return f"the rope's leading end is {off_m * 1e3:.0f} mm from where the pull should end"
        return _let_go(truth)


def _off_target_m(item: Item | None, goal: Goal) -> float:
    assert item
    target_m = [float(goal[name]) for name in ("target_x_m", "target_y_m")]
    return math.dist(item.pose.position_m[:2], target_m)


def _left_standing(pose: Pose, before: Pose, on_table: bool, clearance_m: float) -> str | None:
    if not (on_table and pose.rotation[2, 2] > math.cos(UPRIGHT_RAD)):
        return "the object does not stand upright on the table"
    if not clearance_m >= HAND_CLEAR_M:
        return f"the hand is {clearance_m * 1e3:.0f} mm from the object"
    turned_rad = np.linalg.norm(pose.rotation - before.rotation) / math.sqrt(2)
    if math.dist(pose.position_m, before.position_m) > STILL_M or turned_rad > STILL_RAD:
        return "the object is still moving"
    return None


class Placed(Criterion):
    _lifted = False

    def met_at(self, start: Truth) -> bool:
        return _off_target_m(start.item, self._goal) <= PLACED_M

    def witness(self, truth: Truth) -> None:
        assert truth.item
        assert self._start.item
        risen_m = truth.item.pose.position_m[2] - self._start.item.pose.position_m[2]
        self._lifted |= truth.item_pinched and not truth.item_on_table and risen_m >= LIFTED_M

    def objection(self, truth: Truth, ended: Truth) -> str | None:
        assert truth.item
        assert ended.item
        pose, before = truth.item.pose, ended.item.pose
        if not (off_m := _off_target_m(truth.item, self._goal)) <= PLACED_M:
            return f"the object is {off_m * 1e3:.0f} mm from the target"
        if not self._lifted:
            return "the object was never lifted in a grasp on both sides"
        return _left_standing(pose, before, truth.item_on_table, truth.item_clearance_m)


class Pushed(Criterion):
    _lifted = False

    def met_at(self, start: Truth) -> bool:
        return _off_target_m(start.struck, self._goal) <= PUSHED_M

    def witness(self, truth: Truth) -> None:
        for cube, on_table in (
            (truth.item, truth.item_on_table),
            (truth.struck, truth.struck_on_table),
        ):
            assert cube
            lowest_m = cube.pose.position_m[2] - np.abs(cube.pose.rotation[2]) @ cube.size_m / 2
            self._lifted |= not on_table and lowest_m - self._cell.table_height_m >= AIRBORNE_M

    def objection(self, truth: Truth, ended: Truth) -> str | None:
        assert truth.struck
        assert ended.struck
        if not (off_m := _off_target_m(truth.struck, self._goal)) <= PUSHED_M:
            return f"the struck cube is {off_m * 1e3:.0f} mm from the target"
        if truth.robot_touched_struck:
            return "the robot touched the struck cube"
        if self._lifted:
            return "a cube was lifted"
        nearest_m = min(truth.struck_clearance_m, truth.item_clearance_m)
        return _left_standing(
            truth.struck.pose, ended.struck.pose, truth.struck_on_table, nearest_m
        )


class Probed(Criterion):
    _probed = False
    _NOT_PROBED = ""

    def objection(self, truth: Truth, ended: Truth) -> str | None:
        if not self._probed:
            return self._NOT_PROBED
        if not np.median(truth.rope_points_m[:, 2]) < self._cell.table_height_m + LIFTED_M:
            return "the rope does not lie on the table"
        return _let_go(truth)


class Hung(Probed):
    _NOT_PROBED = f"the rope never hung clear of the table for {HUNG_S:g} s"
    _touched_s = math.inf

    def witness(self, truth: Truth) -> None:
        if not truth.rope_points_m[:, 2].min() > self._cell.table_height_m + LIFTED_M:
            self._touched_s = truth.scene_s
        self._probed |= truth.scene_s - self._touched_s >= HUNG_S


class Slipped(Probed):
    _NOT_PROBED = "the taut rope never slipped in fingers that stood still"

    def __init__(self, start: Truth, cell: Cell, goal: Goal) -> None:
        super().__init__(start, cell, goal)
        self.max_tension_n = cell.anchor.max_tension_n
        self._stopped = start

    def witness(self, truth: Truth) -> None:
        if not math.dist(truth.tool_position_m, self._stopped.tool_position_m) < TOOL_STILL_M:
            self._stopped = truth
        before_n = self._stopped.anchor_pull_n
        slipped = SLIPPED_SHARE * before_n > truth.anchor_pull_n > before_n / 4
        self._probed |= before_n > TAUT_N and slipped and truth.robot_touches_rope


def criterion_for(task: Task, start: Truth, cell: Cell, goal: Goal) -> Criterion:
    kinds: dict[Task, type[Criterion]] = {
        Task.THREAD_ROPE: Threaded,
        Task.ROUTE_ROPE: Routed,
        Task.PULL_ROPE: Tensioned if goal.get("mode") == "tension" else Drawn,
        Task.PLACE_OBJECT: Placed,
        Task.PUSH_OBJECT: Pushed,
        Task.PROBE_ROPE: Slipped if goal.get("mode") == "slip" else Hung,
        Task.CABLE_REACH: Reached,
    }
    return kinds[task](start, cell, goal)
