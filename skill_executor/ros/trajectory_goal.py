"""The standard FollowJointTrajectory action, by which MoveIt has its paths run through the twin."""

import importlib
from typing import Any

import numpy as np

from sim_bridge.planning.given import MOST_PAUSE_S
from twinloop_io.ros.basic import to_seconds
from twinloop_types.faults import FORESEEN, Fault, FaultCode
from twinloop_types.motion import MoveAlong
from twinloop_types.outcomes import Outcome, SkillResult

_JOINTS = "give the joints"


def trajectory_action() -> Any | None:
    """None where control_msgs is not installed."""
    try:
        return importlib.import_module("control_msgs.action").FollowJointTrajectory
    except ImportError:
        return None


def move_of(goal: Any, names: tuple[str, ...], now_s: float) -> MoveAlong | Fault:
    """`now_s` is by the ROS clock."""
    given, points = [*goal.trajectory.joint_names], goal.trajectory.points
    if sorted(given) != sorted(names):
        return Fault(FaultCode.BAD_GOAL, f"{_JOINTS} {', '.join(names)}, and not {given!r:.200}")
    if any(len(each.positions) != len(names) for each in points):
        return Fault(FaultCode.BAD_GOAL, "give each point a position for each joint")
    if to_seconds(goal.trajectory.header.stamp) > now_s + MOST_PAUSE_S:
        return Fault(
            FaultCode.BAD_GOAL, "the header's stamp is in the future; send it when it is due"
        )
    rows_rad = np.reshape([each.positions for each in points], (-1, len(names)))
    times_s = np.array([to_seconds(each.time_from_start) for each in points])
    return MoveAlong(rows_rad[:, [*map(given.index, names)]].ravel(), times_s)


def result_of(result: SkillResult, kind: Any) -> Any:
    """A cancelled goal has no error, as with a trajectory controller."""
    if not (fault := result.fault) or result.outcome is Outcome.SUCCEEDED:
        return kind(error_code=kind.SUCCESSFUL)
    code = kind.INVALID_GOAL
    if fault.message.startswith(_JOINTS):
        code = kind.INVALID_JOINTS
    elif result.outcome is not Outcome.REJECTED and fault.code not in (
        *FORESEEN,
        FaultCode.BAD_GOAL,
    ):
        code = kind.PATH_TOLERANCE_VIOLATED
    return kind(error_code=code, error_string=str(fault))
