"""Turns a requested move into a path that the profile and the twin allow."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.planning.free_space import FreeSpace
from sim_bridge.planning.given import given_legs
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.legs import Legs
from sim_bridge.planning.paths import BlendedPath, Path, sweep
from sim_bridge.planning.postures import postures_at
from sim_bridge.planning.rounding import rounded
from sim_bridge.planning.search import Effort, Search
from sim_bridge.planning.shoves import ShovePath
from sim_bridge.twin.activities import Travel
from sim_bridge.twin.approach import approach_of
from sim_bridge.twin.guarded import GuardedTravel
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.rehearsal import try_grip, try_poses, try_pull, try_push
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.motion import (
    MAX_ROUTE,
    ArmMove,
    MoveAlong,
    MoveJoints,
    MovePlanned,
    MoveTool,
    Probe,
    PushAgainst,
    Rehearse,
)
from twinloop_types.work import Work

_WORKSPACE_STRIDE = 3
_BLEND_SHARES = (1.0, 0.3)
_MOST_BLENDED = 32
"""Legs. Each that is added has the whole path looked over again."""


class Planner:
    """Its work raises a FaultError, and yields whenever it has used a tick's time."""

    def __init__(self, profile: Profile, kinematics: Kinematics, model: TwinModel) -> None:
        self._profile, self._kinematics, self._model = profile, kinematics, model
        self._legs = Legs(profile, kinematics)

    def plan(self, start_rad: Array, move: ArmMove) -> Work[Path]:
        if not 0 <= move.blend_m <= 1:
            raise FaultError(FaultCode.BAD_GOAL, f"blend_m is {move.blend_m}; give 0 to 1 m")
        if isinstance(move, Probe) and move.blend_m:
            raise FaultError(FaultCode.BAD_GOAL, "a Probe cannot blend, since its end is not known")
        if isinstance(move, PushAgainst) and move.shove_m:
            return ShovePath(self._profile, self._kinematics, start_rad, move)
        if isinstance(move, MovePlanned):
            legs = [*(yield from self._search(start_rad, move)).legs]
        elif isinstance(move, MoveAlong):
            legs = yield from given_legs(self._profile, self._legs, start_rad, move)
        elif isinstance(move, MoveJoints):
            goal_rad = self._legs.nearest_rad(start_rad, move.positions_rad)
            legs = self._legs.in_joints([start_rad, goal_rad], move.speed)
        else:
            legs = [self._legs.line(start_rad, move.cell_from_tool, move.speed)]
        legs[-1] = replace(legs[-1], blend_m=move.blend_m)
        return BlendedPath(self._profile, legs)

    def resumed(self, travel: Travel, start_rad: Array) -> Work[Path]:
        """The rest of its way, from where the arm has come to rest."""
        path = travel.path
        if not isinstance(path, BlendedPath):
            return (yield from self.plan(start_rad, travel.move))
        share = path.share(travel.robot_s)
        first, *rest = path.legs[np.searchsorted(path.corners_rad[1:-1], share * path.length_rad) :]
        return BlendedPath(self._profile, [self._legs.resumed(first, start_rad), *rest])

    def prepare(
        self, move: ArmMove, path: Path, finger_position: float, after: Travel | None = None
    ) -> Work[Travel]:
        """Rehearses it, and slows it where it may meet a surface. It may follow another."""
        if isinstance(move, PushAgainst):  # Its speed is what was planned, and it feels nothing.
            if near := (yield from approach_of(self._model, path)).doubted:
                raise FaultError(
                    FaultCode.WOULD_COLLIDE,
                    f"that push would pass {near.gap_m * 1e3:.1f} mm from the {near.surface}, "
                    "whose place is not known so well; keep further off, or feel the table first",
                )
            yield from self.rehearse_push(path, finger_position, move)
            return Travel(move, path, stepwise=self._stepwise)
        assert isinstance(path, BlendedPath)
        if not isinstance(move, Probe):
            yield from self.rehearse(path, finger_position, after)
            return (yield from self._guarded(move, path))
        approach = yield from approach_of(self._model, path)
        clear = MoveTool(self._kinematics.forward(path.near_rad(approach.clear)), move.speed)
        before = yield from self.plan(path.knots_rad[0], clear)
        yield from self.rehearse(before, finger_position, after)
        return GuardedTravel(move, path, approach, self._kinematics, self._profile)

    def blended(self, first: Travel, second: Travel, finger_position: float) -> Work[Travel | None]:
        """Both as one, if the corner between them can be rounded."""
        one, other = first.path, second.path
        if not (isinstance(one, BlendedPath) and isinstance(other, BlendedPath)):
            return None
        felt = any(isinstance(each.move, Probe | PushAgainst) for each in (first, second))
        long = len(one.legs) + len(other.legs) > _MOST_BLENDED
        if felt or long or self._stepwise or second.move.gap_m >= 0:
            return None
        *earlier, last = one.legs
        for share in _BLEND_SHARES:
            corner = replace(last, blend_m=share * last.blend_m)
            path = BlendedPath(self._profile, [*earlier, corner, *other.legs])
            try:
                yield from self.check(sweep(path.corner_rad(len(one.legs))), finger_position)
            except FaultError:
                continue
            return (yield from self._guarded(second.move, path))
        return None

    def rehearse(
        self, path: Path, finger_position: float, after: Travel | None = None
    ) -> Iterator[None]:
        yield from self.check(sweep(path.knots_rad), finger_position)
        yield from try_pull(self._model, path, finger_position, after)

    def rehearse_push(
        self, path: Path, finger_position: float, push: PushAgainst
    ) -> Iterator[None]:
        yield from self.check(sweep(path.knots_rad), pushing=True)
        yield from try_push(self._model, path, finger_position, push)

    def rehearse_grip(self, finger_position: float) -> None:
        try_grip(self._model, self._profile.gripper, finger_position)

    def rehearse_route(self, start_rad: Array, asked: Rehearse, fingers: float) -> Iterator[None]:
        if len(asked.route) > MAX_ROUTE:
            raise FaultError(FaultCode.BAD_GOAL, f"a route has at most {MAX_ROUTE} poses")
        knots_rad, first = [start_rad], 0
        for index, pose in enumerate(asked.route):
            planned = index in asked.planned
            move = MovePlanned((pose,), seed=asked.seed) if planned else MoveTool(pose)
            knots_rad += (yield from self.plan(knots_rad[-1], move)).knots_rad[1:]
            first = first or len(knots_rad)
            yield
        if asked.gap_m < 0 or not first:
            yield from self.check(sweep(knots_rad))
        else:
            yield from self.check(sweep(knots_rad[:first]), fingers)
            yield from self.check(sweep(knots_rad[first - 1 :]), fingers, arrived=True)

    def check(
        self,
        poses_rad: list[Array],
        finger_position: float = math.nan,
        *,
        arrived: bool = False,
        pushing: bool = False,
    ) -> Iterator[None]:
        """Against all that the twin knows of, with fingers that may be on their way to there."""
        yield from try_poses(
            self._model, poses_rad, finger_position, arrived=arrived, pushing=pushing
        )
        self.check_workspace(poses_rad)

    def check_workspace(self, poses_rad: list[Array]) -> None:
        if not (workspace := self._profile.control.workspace):
            return
        checked_rad = [*poses_rad[::_WORKSPACE_STRIDE], poses_rad[-1]]
        tools_m = [self._kinematics.forward(pose_rad).position_m for pose_rad in checked_rad]
        outside_m = [workspace.outside_m(tool_m) for tool_m in tools_m]
        if max(outside_m) > outside_m[0] + 1e-6:  # A tool that is outside may come back in.
            place = np.array2string(tools_m[int(np.argmax(outside_m))], precision=3)
            message = f"that motion would take the tool to {place} m, outside control.workspace"
            raise FaultError(FaultCode.UNREACHABLE, message)

    @property
    def _stepwise(self) -> bool:
        return self._profile.control.mode == "step"

    def _guarded(self, move: ArmMove, path: BlendedPath) -> Work[Travel]:
        if not (approach := (yield from approach_of(self._model, path))).stretches:
            return Travel(move, path, stepwise=self._stepwise)
        return GuardedTravel(move, path, approach, self._kinematics, self._profile)

    def _search(self, start_rad: Array, move: MovePlanned) -> Work[BlendedPath]:
        """A straight line is what an onlooker expects, and may also back out of a contact."""
        profile, legs = self._profile, self._legs
        effort = Effort(move.max_tilt_rad, move.within_s, move.seed)
        if len(move.poses) > MAX_ROUTE:
            raise FaultError(FaultCode.BAD_GOAL, f"give at most {MAX_ROUTE} poses")
        goals_rad = [] if move.poses else [legs.nearest_rad(start_rad, move.positions_rad)]
        for pose in move.poses or [None]:
            try:
                straight = BlendedPath(
                    profile,
                    [legs.line(start_rad, pose, move.speed)]
                    if pose
                    else legs.in_joints([start_rad, *goals_rad], move.speed),
                )
                yield from self.check(poses_rad := sweep(straight.knots_rad))
                if not self._tips(poses_rad, move.max_tilt_rad):
                    return straight
            except FaultError as error:
                if error.fault.code not in FORESEEN:
                    raise
            yield
        search = Search(profile, FreeSpace(self._model.world), start_rad, effort)
        for goal_rad in goals_rad:
            search.check_goal(goal_rad)
        goals_rad = goals_rad or (
            yield from postures_at(
                profile, self._kinematics, search, start_rad, move.poses, move.seed
            )
        )
        points_rad = yield from search.path_to(goals_rad)
        around = legs.in_joints(points_rad, move.speed, paced=bool(move.poses))
        return (yield from rounded(profile, search, around))

    def _tips(self, poses_rad: list[Array], most_rad: float) -> bool:
        if most_rad >= math.pi:
            return False
        ups = np.array([self._kinematics.forward(each).rotation[2] for each in poses_rad])
        return bool((ups @ ups[0]).min() < math.cos(most_rad))
