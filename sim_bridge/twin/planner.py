"""Turns a requested move into a path that the profile and the twin allow."""

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.twin.activities import Travel
from sim_bridge.twin.kinematics import Kinematics
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.paths import JointPath, Path, ToolPath, sweep
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.motion import MoveJoints, MoveTool

_WORKSPACE_STRIDE = 3


def plan(
    profile: Profile,
    kinematics: Kinematics,
    model: TwinModel,
    start_rad: Array,
    move: MoveJoints | MoveTool,
) -> Travel:
    path: Path = (
        JointPath(profile, start_rad, move)
        if isinstance(move, MoveJoints)
        else ToolPath(profile, kinematics, start_rad, move)
    )
    poses_rad = sweep(path.knots_rad)
    model.allow_path(poses_rad)
    if workspace := profile.control.workspace:
        checked_rad = [*poses_rad[::_WORKSPACE_STRIDE], poses_rad[-1]]
        tools_m = [kinematics.forward(pose_rad).position_m for pose_rad in checked_rad]
        outside_m = [workspace.outside_m(tool_m) for tool_m in tools_m]
        if max(outside_m) > outside_m[0] + 1e-6:  # A tool that is outside may come back in.
            place = np.array2string(tools_m[int(np.argmax(outside_m))], precision=3)
            message = f"that motion would take the tool to {place} m, outside control.workspace"
            raise FaultError(FaultCode.UNREACHABLE, message)
    return Travel(move, path, rehearsed=profile.control.mode == "step")
