"""Turns a requested move into a path that the profile and the twin allow."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.activities import Travel
from sim_bridge.twin.approach import approach_of
from sim_bridge.twin.guarded import GuardedTravel
from sim_bridge.twin.kinematics import Kinematics
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.paths import JointPath, Path, ToolPath, sweep
from sim_bridge.twin.rehearsal import try_grip, try_poses, try_pull, try_push
from sim_bridge.twin.shoves import ShovePath
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import MAX_ROUTE, MoveJoints, MoveTool, Probe, PushAgainst

_WORKSPACE_STRIDE = 3


class Planner:
    """Its checks raise a FaultError, and yield whenever they have used a tick's time."""

    def __init__(self, profile: Profile, kinematics: Kinematics, model: TwinModel) -> None:
        self._profile, self._kinematics, self._model = profile, kinematics, model

    def plan(self, start_rad: Array, move: MoveJoints | MoveTool) -> Path:
        if isinstance(move, MoveJoints):
            return JointPath(self._profile, start_rad, move)
        if isinstance(move, PushAgainst) and move.shove_m:
            return ShovePath(self._profile, self._kinematics, start_rad, move)
        return ToolPath(self._profile, self._kinematics, start_rad, move)

    def prepare(
        self, move: MoveJoints | MoveTool, path: Path, finger_position: float
    ) -> Generator[None, None, Travel]:
        """Rehearses it, and slows it where it may meet a surface."""
        stepwise = self._profile.control.mode == "step"
        if isinstance(move, PushAgainst):  # Its speed is what was planned, and it feels nothing.
            if near := (yield from approach_of(self._model, path)).doubted:
                raise FaultError(
                    FaultCode.WOULD_COLLIDE,
                    f"that push would pass {near.gap_m * 1e3:.1f} mm from the {near.surface}, "
                    "whose place is not known so well; keep further off, or feel the table first",
                )
            yield from self.rehearse_push(path, finger_position, move)
            return Travel(move, path, stepwise=stepwise)
        if not isinstance(move, Probe):
            yield from self.rehearse(path, finger_position)
        approach = yield from approach_of(self._model, path)
        if isinstance(move, Probe):
            clear = MoveTool(self._kinematics.forward(path.near_rad(approach.clear)), move.speed)
            yield from self.rehearse(self.plan(path.knots_rad[0], clear), finger_position)
        elif not approach.stretches:
            return Travel(move, path, stepwise=stepwise)
        return GuardedTravel(move, path, approach, self._kinematics, self._profile)

    def rehearse(self, path: Path, finger_position: float) -> Iterator[None]:
        self._check(sweep(path.knots_rad))
        yield from try_pull(self._model, path, finger_position)

    def rehearse_push(
        self, path: Path, finger_position: float, push: PushAgainst
    ) -> Iterator[None]:
        self._check(sweep(path.knots_rad), pushing=True)
        yield from try_push(self._model, path, finger_position, push)

    def rehearse_grip(self, finger_position: float) -> None:
        try_grip(self._model, self._profile.gripper, finger_position)

    def rehearse_route(self, start_rad: Array, route: Sequence[Pose]) -> Iterator[None]:
        if len(route) > MAX_ROUTE:
            raise FaultError(FaultCode.BAD_GOAL, f"a route has at most {MAX_ROUTE} poses")
        knots_rad = [start_rad]
        for pose in route:
            knots_rad += self.plan(knots_rad[-1], MoveTool(pose)).knots_rad[1:]
            yield
        self._check(sweep(knots_rad))

    def _check(self, poses_rad: list[Array], *, pushing: bool = False) -> None:
        try_poses(self._model, poses_rad, pushing=pushing)
        if not (workspace := self._profile.control.workspace):
            return
        checked_rad = [*poses_rad[::_WORKSPACE_STRIDE], poses_rad[-1]]
        tools_m = [self._kinematics.forward(pose_rad).position_m for pose_rad in checked_rad]
        outside_m = [workspace.outside_m(tool_m) for tool_m in tools_m]
        if max(outside_m) > outside_m[0] + 1e-6:  # A tool that is outside may come back in.
            place = np.array2string(tools_m[int(np.argmax(outside_m))], precision=3)
            message = f"that motion would take the tool to {place} m, outside control.workspace"
            raise FaultError(FaultCode.UNREACHABLE, message)
