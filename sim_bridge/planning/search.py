"""Finds a short, clear path in the joints: OMPL's RRT-Connect, and then shortcuts.

Both check their lines coarsely. Only the lines that are kept are then proved clear, in strides as
long as their clearance allows. Work is counted in checks and not in time, so a seed repeats.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

import numpy as np
from ompl import base, geometric, util

from hardware_profiles.schema import Profile
from sim_bridge.planning.free_space import SEEN_M, FreeSpace
from sim_bridge.planning.legs import RANGE_MARGIN_RAD
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.work import Work

CHECKS_A_SECOND = 12_500
"""Of the twin's time. They take about a third of it."""
_CHECKS_A_TICK, _MOST_S = 250, 120.0
_ROOMS = ((0.01, 1200), (0.002, math.inf))
"""The clearance to keep, and for how many checks that is tried."""
_ROOM_M_RAD = 0.02
"""How fast it grows from a start or a goal that has less."""
_RANGE_RAD, _COARSE_RAD, _FINEST_RAD = 1.0, 0.3, 0.004
_LEAST_STRIDE_M, _MOST_STRIDE_RAD = 0.001, 0.06
_WAY_OUT_M = (0.05, 0.07, 0.1)
_PULLS, _SLACK_RAD = (0.5,), 0.4
_TOUCHING_M = 1e-4
_GLANCE_RAD, _STRIDE = 0.25, 0.9
_SHARES = [(0.5 + 0.618034 * count) % 1 for count in range(200)]
"""However many of these are taken, they are evenly spread."""


class _Verdict(Enum):
    BLOCKED = auto()
    LIKELY = auto()
    CLEAR = auto()


@dataclass(frozen=True)
class Effort:
    max_tilt_rad: float = math.inf
    within_s: float = 5.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not (0 < self.within_s <= _MOST_S and self.max_tilt_rad > 0):
            message = f"a search takes up to {_MOST_S:g} s, and a tilt is over 0 rad"
            raise FaultError(FaultCode.BAD_GOAL, message)


class Search:
    """From one start. Where the robot may not be raises a FaultError, which names the cause."""

    def __init__(
        self, profile: Profile, space: FreeSpace, start_rad: Array, effort: Effort
    ) -> None:
        self._space, self._effort, self._start_rad = space, effort, start_rad
        self._ranges_rad = profile.arm.per_joint("range_rad") + np.array([1, -1]) * RANGE_MARGIN_RAD
        self._workspace, self._room_m = profile.control.workspace, 0.0
        self._due = self._first = space.checks
        self._last = math.inf
        self._start_m = space.clearance_m(start_rad)
        if self._start_m < -_TOUCHING_M:
            raise FaultError(FaultCode.WOULD_COLLIDE, f"the start has {space.nearest}")
        self._up = space.tool_rotation[2].copy()
        self._least_up = math.cos(min(effort.max_tilt_rad, math.pi))
        box = self._workspace
        spans_m = [box.x_m, box.y_m, box.z_m] if box else [(-math.inf, math.inf)] * 3
        self._spans_m = [  # A tool that starts outside may go no further out.
            (min(low_m, now_m), max(high_m, now_m))
            for (low_m, high_m), now_m in zip(spans_m, space.tool_m.tolist(), strict=True)
        ]
        self._ends: list[tuple[list[float], float]] = []
        self._verdicts: dict[frozenset[bytes], _Verdict] = {}
        """On lines, by their ends."""

    def check_goal(self, goal_rad: Array) -> None:
        if self._space.clearance_m(goal_rad) < -_TOUCHING_M:
            raise FaultError(FaultCode.WOULD_COLLIDE, f"the goal has {self._space.nearest}")
        if self._tipped():
            message = f"the goal tips the tool by more than {self._effort.max_tilt_rad:g} rad"
            raise FaultError(FaultCode.UNREACHABLE, message)
        if self._outside():
            place = np.array2string(self._space.tool_m, precision=3)
            message = f"the goal has the tool at {place} m, outside control.workspace"
            raise FaultError(FaultCode.UNREACHABLE, message)

    def path_to(self, goals_rad: Sequence[Array]) -> Work[list[Array]]:
        """Waypoints to any of the goals, with straight lines between them."""
        self._ends = [(self._start_rad.tolist(), self._start_m)]
        self._ends += [(each.tolist(), self._space.clearance_m(each)) for each in goals_rad]
        last = self._first + self._effort.within_s * CHECKS_A_SECOND
        for self._room_m, checks in _ROOMS:
            self._last = min(self._space.checks + checks, last)
            self._verdicts.clear()
            for goal_rad in goals_rad:
                line_rad = [self._start_rad, goal_rad]
                if self._seems_clear(*line_rad) and self._proved(*line_rad):
                    return line_rad
            ways_in = []
            for goal_rad in goals_rad:
                yield from self._rest()
                ways_in.append(self._way_out(goal_rad)[::-1])
            way_out = self._way_out(self._start_rad)
            doors_rad = [way[0] for way in ways_in]
            while self._space.checks < self._last:
                if found := (yield from self._connect(way_out[-1], doors_rad)):
                    way_in = min(ways_in, key=lambda way: math.dist(way[0], found[-1]))
                    if path := (yield from self._shortened([*way_out[:-1], *found, *way_in[1:]])):
                        return path
        message = f"no clear path was found in {self._effort.within_s:g} s"
        raise FaultError(FaultCode.NO_PATH, message)

    def is_clear(self, start_rad: Array, end_rad: Array) -> bool:
        """Of a straight line. Each pose vouches for as much of it as its clearance allows."""
        way_rad = end_rad - start_rad
        sweep_m = max(self._space.sweep_m(start_rad, way_rad), 1e-9)
        most = _MOST_STRIDE_RAD / max(float(np.abs(way_rad).max()), 1e-9) / 2
        gaps, reach = [(0.0, 1.0)], min(SEEN_M / sweep_m, most)
        while gaps:
            low, high = gaps.pop()
            share = min(low + _STRIDE * reach, (low + high) / 2)
            if not (spare_m := self._spare_m(start_rad + share * way_rad)):
                return False
            reach = min(spare_m / sweep_m, most)
            gaps += [e for e in ((share + reach, high), (low, share - reach)) if e[0] < e[1]]
        return True

    def _seems_clear(self, start_rad: Array, end_rad: Array) -> bool:
        """By a few poses, unless it has been proved or disproved."""
        if (key := _key(start_rad, end_rad)) not in self._verdicts:
            way_rad = end_rad - start_rad
            shares = _SHARES[: 1 + int(math.hypot(*way_rad.tolist()) / _GLANCE_RAD)]
            clear = all(self._spare_m(start_rad + share * way_rad) for share in shares)
            self._verdicts[key] = _Verdict.LIKELY if clear else _Verdict.BLOCKED
        return self._verdicts[key] is not _Verdict.BLOCKED

    def _proved(self, start_rad: Array, end_rad: Array) -> bool:
        key = _key(start_rad, end_rad)
        if self._verdicts.get(key, _Verdict.LIKELY) is _Verdict.LIKELY:
            clear = self.is_clear(start_rad, end_rad)
            self._verdicts[key] = _Verdict.CLEAR if clear else _Verdict.BLOCKED
        return self._verdicts[key] is _Verdict.CLEAR

    def _way_out(self, end_rad: Array) -> list[Array]:
        """From a tight place, the hand backs out or rises. Random steps seldom find that way."""
        space, best = self._space, [end_rad]
        if space.clearance_m(end_rad) >= SEEN_M:
            return best
        for way in (-space.tool_rotation[:, 2], np.array([0.0, 0.0, 1.0])):
            points_rad = [end_rad]
            for step_m in _WAY_OUT_M:
                space.clearance_m(points_rad[-1])
                next_rad = points_rad[-1] + space.step_rad(step_m * way)
                next_rad = next_rad.clip(*self._ranges_rad.T)
                if not (self._spare_m(next_rad) and self._proved(points_rad[-1], next_rad)):
                    break
                points_rad.append(next_rad)
            if len(points_rad) > len(best):
                best = points_rad
            if len(best) > len(_WAY_OUT_M):
                break
        return best

    def _spare_m(self, positions_rad: Array | list[float]) -> float:
        """The clearance; or 0, if the pose will not do."""
        clear_m = self._space.clearance_m(positions_rad)
        if clear_m < self._room_m and not any(
            clear_m
            >= min(0.9 * end_m, end_m)
            - 1e-6
            + _ROOM_M_RAD * max(math.dist(positions_rad, end) - 0.2, 0)
            and clear_m >= min(end_m, 0)
            for end, end_m in self._ends
        ):
            return 0.0
        return 0.0 if self._outside() or self._tipped() else max(clear_m, _LEAST_STRIDE_M / 2)

    def _outside(self) -> bool:
        if not self._workspace:
            return False
        (x_m, y_m, z_m), (xs_m, ys_m, zs_m) = self._space.tool_m.tolist(), self._spans_m
        return not (
            xs_m[0] <= x_m <= xs_m[1] and ys_m[0] <= y_m <= ys_m[1] and zs_m[0] <= z_m <= zs_m[1]
        )

    def _tipped(self) -> bool:
        return self._least_up > -1 and self._space.tool_rotation[2] @ self._up < self._least_up

    def _connect(self, start_rad: Array, goals_rad: Sequence[Array]) -> Work[list[Array] | None]:
        for goal_rad in goals_rad:
            if self._seems_clear(start_rad, goal_rad):
                return [start_rad, goal_rad]
        return (yield from self._rrt_connect(start_rad, goals_rad, _COARSE_RAD))

    def _shortened(self, points_rad: list[Array]) -> Work[list[Array] | None]:
        """Proved clear. A line that fails its proof is remembered, and the work is done again."""
        while kept_rad := (yield from self._skipping(points_rad)):
            path_rad = yield from self._tightened(kept_rad)
            for line_rad in pairwise(path_rad):
                yield from self._rest()
                if not self._proved(*line_rad):
                    break
            else:
                return path_rad
        return None

    def _skipping(self, points_rad: list[Array]) -> Work[list[Array] | None]:
        """The waypoints that it seems to need. A line that is blocked gains a way round."""
        kept_rad, at = [points_rad[0]], 0
        while at < len(points_rad) - 1:
            for to in range(len(points_rad) - 1, at, -1):
                yield from self._rest()
                if self._seems_clear(points_rad[at], points_rad[to]):
                    kept_rad.append(points_rad[at := to])
                    break
            else:
                start_rad, end_rad = points_rad[at : at + 2]
                step_rad = max(math.dist(start_rad, end_rad) / 10, _FINEST_RAD)
                if not (around := (yield from self._rrt_connect(start_rad, [end_rad], step_rad))):
                    return None
                points_rad[at + 1 : at + 1] = around[1:-1]
        return kept_rad

    def _rrt_connect(
        self, start_rad: Array, goals_rad: Sequence[Array], step_rad: float
    ) -> Work[list[Array] | None]:
        # With no goal that will do, OMPL would sleep until it was given one.
        goals_rad = [each for each in goals_rad if self._spare_m(each)]
        if not (self._spare_m(start_rad) and goals_rad):
            yield from self._rest()
            return None
        count, ends_rad = len(start_rad), np.array([start_rad, *goals_rad])
        util.setLogLevel(util.LOG_NONE)
        util.RNG.setSeed(1 + (self._effort.seed * 7919 + self._space.checks - self._first) % 2**31)
        low_rad, high_rad = ends_rad.min(axis=0), ends_rad.max(axis=0)
        bounds = base.RealVectorBounds(count)
        bounds.low = np.clip(self._ranges_rad[:, 0], low_rad - math.pi, low_rad).tolist()
        bounds.high = np.clip(self._ranges_rad[:, 1], high_rad, high_rad + math.pi).tolist()
        joints = base.RealVectorStateSpace(count)
        joints.setBounds(bounds)
        space = base.SpaceInformation(joints)
        space.setStateValidityChecker(lambda state: self._spare_m(state[0:count]) > 0)
        space.setStateValidityCheckingResolution(step_rad / joints.getMaximumExtent())
        space.setup()
        problem, goal = base.ProblemDefinition(space), base.GoalStates(space)
        state = space.allocState()
        for end_rad, add in zip(
            ends_rad, [problem.addStartState, *[goal.addState] * len(goals_rad)], strict=True
        ):
            state[0:count] = end_rad.tolist()
            add(state)
        problem.setGoal(goal)
        planner = geometric.RRTConnect(space)
        planner.setRange(min(_RANGE_RAD, 2 * self._effort.max_tilt_rad, 6 * step_rad))
        planner.setProblemDefinition(problem)
        pause = base.PlannerTerminationCondition(lambda: self._space.checks >= self._due)
        while self._space.checks < self._last:
            yield from self._rest()
            problem.clearSolutionPaths()
            planner.solve(pause)
            if problem.hasExactSolution():
                return [np.array(each[0:count]) for each in problem.getSolutionPath().getStates()]
        return None

    def _tightened(self, points_rad: list[Array]) -> Work[list[Array]]:
        """Draws each corner towards the line between its neighbours, as far as it will go."""
        index = 1
        while index < len(points_rad) - 1:
            before, corner, after = points_rad[index - 1 : index + 2]
            share = (first := math.dist(before, corner)) / (first + math.dist(corner, after))
            slack_rad = before + share * (after - before) - corner
            yield from self._rest()
            if self._seems_clear(before, after):
                del points_rad[index]
                continue
            for pull in _PULLS if math.hypot(*slack_rad) > _SLACK_RAD else ():
                drawn = corner + pull * slack_rad
                if self._seems_clear(before, drawn) and self._seems_clear(drawn, after):
                    points_rad[index] = drawn
                    break
            index += 1
        return points_rad

    def _rest(self) -> Work[None]:
        if self._space.checks >= self._due:
            if self._due > self._first:
                yield
            self._due = self._space.checks + _CHECKS_A_TICK


def _key(start_rad: Array, end_rad: Array) -> frozenset[bytes]:
    return frozenset((start_rad.tobytes(), end_rad.tobytes()))
