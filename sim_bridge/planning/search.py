"""Finds a short, clear path in the joints: OMPL's RRT-Connect, and then shortcuts.

The search checks its edges coarsely. Only those that are kept are then proved clear, in strides
as long as their clearance allows. Work is counted in checks and not in time, so a seed repeats.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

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
            for goal_rad in goals_rad:
                if self.is_clear(self._start_rad, goal_rad):
                    return [self._start_rad, goal_rad]
            ways_in = []
            for goal_rad in goals_rad:
                yield from self._rest()
                ways_in.append(self._way_out(goal_rad)[::-1])
            way_out = self._way_out(self._start_rad)
            doors_rad = [way[0] for way in ways_in]
            while self._space.checks < self._last:
                if found := (yield from self._connect(way_out[-1], doors_rad, _COARSE_RAD)):
                    way_in = min(ways_in, key=lambda way: math.dist(way[0], found[-1]))
                    return (yield from self._tightened([*way_out[:-1], *found, *way_in[1:]]))
        message = f"no clear path was found in {self._effort.within_s:g} s"
        raise FaultError(FaultCode.NO_PATH, message)

    def is_clear(self, start_rad: Array, end_rad: Array) -> bool:
        """Of a straight line. Each pose vouches for as much of it as its clearance allows.

        The gaps that are left are halved, the widest first, since most lines that fail fail widely.
        """
        way_rad = end_rad - start_rad
        if not all(self._spare_m((start_rad + s * way_rad).tolist()) for s in (0.5, 0.8, 0.2)):
            return False
        sweep_m = max(self._space.sweep_m(start_rad, way_rad), 1e-9)
        most = _MOST_STRIDE_RAD / max(float(np.abs(way_rad).max()), 1e-9) / 2
        gaps = deque([(0.0, 1.0)])
        while gaps:
            low, high = gaps.popleft()
            middle = (low + high) / 2
            if not (spare_m := self._spare_m((start_rad + middle * way_rad).tolist())):
                return False
            if (reach := min(spare_m / sweep_m, most)) < middle - low:
                gaps += [(low, middle - reach), (middle + reach, high)]
        return True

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
                if not (
                    self._spare_m(next_rad.tolist()) and self.is_clear(points_rad[-1], next_rad)
                ):
                    break
                points_rad.append(next_rad)
            if len(points_rad) > len(best):
                best = points_rad
            if len(best) > len(_WAY_OUT_M):
                break
        return best

    def _spare_m(self, positions_rad: list[float]) -> float:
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

    def _connect(
        self, start_rad: Array, goals_rad: Sequence[Array], step_rad: float
    ) -> Work[list[Array] | None]:
        """A path that is proved clear, with the waypoints left out that it can do without."""
        for goal_rad in goals_rad if step_rad == _COARSE_RAD else ():
            if self.is_clear(start_rad, goal_rad):
                return [start_rad, goal_rad]
        points_rad = yield from self._rrt_connect(start_rad, goals_rad, step_rad)
        if not points_rad:
            return None
        kept_rad, at = [start_rad], 0
        while at < len(points_rad) - 1:
            for to in range(len(points_rad) - 1, at, -1):
                yield from self._rest()
                if self.is_clear(points_rad[at], points_rad[to]):
                    kept_rad.append(points_rad[to])
                    break
            else:  # The coarse checks stepped over something.
                finer_rad = max(step_rad / 3, _FINEST_RAD)
                around = yield from self._connect(points_rad[at], [points_rad[to]], finer_rad)
                if not around:
                    return None
                kept_rad += around[1:]
            at = to
        return kept_rad

    def _rrt_connect(
        self, start_rad: Array, goals_rad: Sequence[Array], step_rad: float
    ) -> Work[list[Array] | None]:
        # With no goal that will do, OMPL would sleep until it was given one.
        goals_rad = [each for each in goals_rad if self._spare_m(each.tolist())]
        if not (self._spare_m(start_rad.tolist()) and goals_rad):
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
            if self.is_clear(before, after):
                del points_rad[index]
                continue
            for pull in _PULLS if math.hypot(*slack_rad) > _SLACK_RAD else ():
                drawn = corner + pull * slack_rad
                if self.is_clear(before, drawn) and self.is_clear(drawn, after):
                    points_rad[index] = drawn
                    break
            index += 1
        return points_rad

    def _rest(self) -> Work[None]:
        if self._space.checks >= self._due:
            if self._due > self._first:
                yield
            self._due = self._space.checks + _CHECKS_A_TICK
