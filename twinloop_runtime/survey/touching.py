"""The survey's motions: to over a place, and down until the table is felt.

Poses are in the robot's frame. The declared table may be far off, so the twin is told before each
touch where the survey's own fit has it.
"""

import math
from dataclasses import replace

import numpy as np

from sim_bridge.twin.table import FELT_M
from skill_executor.context import Context, Wait
from skill_executor.steps.feeling import UP, slant
from skill_executor.steps.travel import at_height, first_feasible, follow, safe_height_m
from skill_executor.steps.wrist_dip import WristDip
from twinloop_runtime.survey.arm import Posture
from twinloop_runtime.survey.fit import Fit, Touch
from twinloop_runtime.survey.looking import stand_boxes
from twinloop_runtime.survey.readings import Senses
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.motion import MOST_SEEN_M, Around, MoveTool, Probe, SyncTable

SEARCH_M = 0.03
"""The furthest from its declared height that the fingertips may meet the table."""
GOOD_LEVER_M = 0.15
"""Of the wrist's joints."""
_EASE_RAD = 0.002
_SIGMAS, _SPARE_M, _BLIND = 4.0, 0.0005, 3.0
_FIRST_M, _NEW_PLACE_M = 0.004, 0.002
"""The least that is felt through: at first, and wherever something too flat to see may lie."""
_OFF_PLANE_M = 0.0015
_CLOSE_M = 0.005
"""The margin on boxes during a touch. With the usual one, the twin might take it for theirs."""
_OVER_M, _BLIND_OVER_M = 0.02, 0.15


def at(point_m: Array) -> str:
    return f"({point_m[0]:.3f}, {point_m[1]:.3f}) m"


def _probe(pose: Pose) -> Probe:
    return Probe(pose, throughout=True)


class Toucher:
    def __init__(self, context: Context, senses: Senses, fit: Fit) -> None:
        self._context, self._senses, self._fit = context, senses, fit
        workspace = context.profile.control.workspace
        self._floor_m = workspace.z_m[0] + _SPARE_M if workspace else -math.inf
        self.touched = IDENTITY
        self.feeling = False
        """Contact is expected, or has not ended yet."""

    def on_table(self, place_m: Array, rotation: Array) -> Pose:
        """The pose in which the hand is expected to meet it. Raises FaultError if out of reach."""
        pose = Pose(np.append(place_m, self._fit.estimate.table.position_m[2]), rotation)
        pose = pose.shifted(-self._fit.estimate.clearance(self._posture(pose))[0] * UP)
        if pose.position_m[2] < self._floor_m + _SPARE_M:
            message = f"the table at {at(place_m)} is below control.workspace"
            raise FaultError(FaultCode.UNREACHABLE, message)
        return pose

    def lever_m(self, pose: Pose) -> float:
        return self._dip(pose).lever_m

    def way_over(self, pose: Pose) -> Wait[list[Pose]]:
        """Up, and across to over a pose. Raises FaultError if the twin allows no such way."""
        context = self._context
        tool, goal = context.twin.cell_from_tool, context.twin.correction @ pose
        low = goal.shifted((SEARCH_M + _OVER_M) * UP)
        top_m = max(safe_height_m(context), low.position_m[2])
        if not self._senses.camera:
            top_m = max(top_m, goal.position_m[2] + _BLIND_OVER_M)
        up, over = at_height(tool, max(top_m, tool.position_m[2])), at_height(goal, top_m)
        return [*(yield from first_feasible(context, [[up, Around.to(over), low]]))[:-1]]

    def go(self, way: list[Pose]) -> Wait[None]:
        """These poses are in the twin's frame."""
        for pose in way:
            yield from follow(self._context, [pose])
            self.feeling = False

    def lean(self, pose: Pose) -> Wait[None]:
        """From a touch to just over another at the same place."""
        low = self._context.twin.correction @ pose.shifted(self._slow_m(pose, 0.0) * UP)
        way = yield from first_feasible(self._context, [[low.shifted(_OVER_M * UP), low]])
        yield from self.go([way[0]])

    def touch(self, pose: Pose, *, again: bool) -> Wait[None]:
        """Adds it to the fit. Raises FaultError unless the table is about where it is expected."""
        context, fit = self._context, self._fit
        least_m = _NEW_PLACE_M if fit.touches else _FIRST_M
        if not self._senses.camera:  # Anything may lie there.
            least_m = min(_BLIND * context.profile.cell.table_within_m, SEARCH_M)
        least_m = 0.0 if again else least_m
        doubt_m = min(_SIGMAS * self._sigma_m(pose) + _OFF_PLANE_M, SEARCH_M)
        yield from stand_boxes(context, _CLOSE_M)
        yield from self._tell_twin(pose)
        # A tool that drags may be pushed so far sideways that the twin takes it for a wall.
        for lightly in (True, False):
            below_m = min(doubt_m + _SPARE_M, pose.position_m[2] - self._floor_m)
            route = self._route(pose, self._slow_m(pose, least_m), below_m, lightly)
            if touch := (yield from self._feel(route)):
                break
        else:
            raise FaultError(
                FaultCode.UNEXPECTED_CONTACT,
                f"the robot met something other than the table, with the tool over "
                f"{at(pose.position_m)}; clear it away, or declare it",
            )
        clear_m, _, point_m = fit.estimate.clearance(touch.posture)
        if abs(higher_m := clear_m - touch.clear_m) > doubt_m:
            raise FaultError(
                FaultCode.UNEXPECTED_CONTACT,
                f"the tool met something at {at(point_m)}, {abs(higher_m) * 1e3:.1f} mm "
                f"{'above' if higher_m > 0 else 'below'} the table's plane; clear the table, or "
                "shrink the work area to where it is flat",
            )
        fit.feel(touch)
        yield from stand_boxes(context)
        self.touched = pose

    def _route(self, pose: Pose, above_m: float, below_m: float, lightly: bool) -> list[MoveTool]:
        """All joints go as far as the fit is sure. A long search is too far for the light ones."""
        dip, down, sure_m = self._dip(pose), slant(self._context, pose), self._sure_m(pose)
        if not (lightly and dip.spans(sure_m + below_m)):
            return [MoveTool(pose.shifted(-above_m * down)), _probe(pose.shifted(below_m * down))]
        slow = above_m - sure_m > _SPARE_M
        near_m = sure_m if slow else above_m
        near = dip.pose(near_m, -1)
        ends = [MoveTool(dip.pose(near_m + _SPARE_M / 4, 0)), _probe(dip.pose(-below_m, 1))]
        first = MoveTool(near.shifted((near_m - above_m) * down))
        return [first, _probe(near), *ends] if slow else [first, *ends]

    def _feel(self, route: list[MoveTool]) -> Wait[Touch | None]:
        """None if what it met does not face upwards."""
        context, ways = self._context, self._senses.ways
        for move in route:
            felt_m, low_m = context.twin.felt_m, math.inf
            self.feeling |= isinstance(move, Probe)
            goal = context.twin.correction @ move.cell_from_tool
            for _ in context.do(replace(move, cell_from_tool=goal)):
                height_m = context.kinematics.forward(context.twin.measured_rad).position_m[2]
                if height_m < low_m:
                    low_m, ways = height_m, self._senses.ways
                yield
            if context.twin.touched:
                break
        twin, posture = context.twin, replace(self._senses.posture(), ways=ways)
        if not twin.touched:
            point_m = self._fit.estimate.clearance(posture)[2]
            raise FaultError(
                FaultCode.FIXTURE_NOT_SEEN,
                f"the tool felt no table at {at(point_m)}, down to a height of {point_m[2]:.3f} m; "
                "check cell.table_height_m, and that the work area is all on the table",
            )
        if twin.felt_m == felt_m or math.isnan(twin.felt_m):
            return None
        return Touch(posture, self._fit.declared.clearance(posture)[0] - twin.felt_m)

    def _tell_twin(self, pose: Pose) -> Wait[None]:
        """Where the fit has the table, so that the twin slows the arm no sooner than it must."""
        if self._fit.arm_sights or self._fit.touches:
            higher_m = float(np.clip(self._twins_error_m(pose), -MOST_SEEN_M, MOST_SEEN_M))
            doubt_m = max(self._sure_m(pose) - _SPARE_M, FELT_M)
            yield from self._context.do(SyncTable(higher_m, doubt_m))

    def _twins_error_m(self, pose: Pose) -> float:
        """How much higher the fit has the table under a pose than the twin has."""
        twin, cell = self._context.twin, self._context.profile.cell
        believed_m = cell.table_height_m - twin.correction.apply(cell.middle_m)[2]
        return self._fit.declared.clearance(self._posture(pose))[0] - float(believed_m)

    def _slow_m(self, pose: Pose, least_m: float) -> float:
        """The height over a pose from which to feel."""
        twins_m = self._context.twin.doubt_m - self._twins_error_m(pose)
        return max(least_m, self._sure_m(pose), _SPARE_M + twins_m)

    def _sure_m(self, pose: Pose) -> float:
        """The height over a pose at which the hand is surely clear of a bare table."""
        return min(_SIGMAS * self._sigma_m(pose), SEARCH_M) + _SPARE_M

    def _sigma_m(self, pose: Pose) -> float:
        estimate = self._fit.estimate
        return float(estimate.sigmas(estimate.clearance(self._posture(pose))[1]))

    def _dip(self, pose: Pose) -> WristDip:
        posture = self._posture(pose)

        def clear_m(joints_rad: Array) -> float:
            return self._fit.estimate.clearance(replace(posture, joints_rad=joints_rad))[0]

        return WristDip(self._context, posture.joints_rad, clear_m, _EASE_RAD)

    def _posture(self, pose: Pose) -> Posture:
        now = self._senses.posture()
        joints_rad = self._context.kinematics.inverse(pose, now.joints_rad)
        return Posture(joints_rad, now.gap_m, 0 * now.ways)
