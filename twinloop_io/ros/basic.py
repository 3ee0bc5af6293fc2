"""Times, points and poses, to and from messages."""

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Point, Quaternion
from geometry_msgs.msg import Pose as PoseMsg
from std_msgs.msg import Header

from twinloop_types.geometry import Array, Pose


def to_seconds(time: Time | Duration) -> float:
    return float(time.sec + time.nanosec * 1e-9)


def to_duration(seconds: float) -> Duration:
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return Duration(sec=sec, nanosec=nanosec)


def to_time(seconds: float) -> Time:
    sec, nanosec = divmod(round(max(seconds, 0.0) * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def header(seconds: float, frame: str = "") -> Header:
    return Header(stamp=to_time(seconds), frame_id=frame)


def points_to_msg(points_m: Array) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in points_m.tolist()]


def points_from_msg(points: list[Point]) -> Array:
    return np.array([(point.x, point.y, point.z) for point in points], float).reshape(-1, 3)


def pose_to_msg(pose: Pose) -> PoseMsg:
    x, y, z, w = pose.quat_xyzw.tolist()
    position = points_to_msg(pose.position_m[None])[0]
    return PoseMsg(position=position, orientation=Quaternion(x=x, y=y, z=z, w=w))


def pose_from_msg(message: PoseMsg) -> Pose:
    """Raises ValueError unless it is finite, with a unit quaternion."""
    p, q = message.position, message.orientation
    position_m, quat_xyzw = (p.x, p.y, p.z), (q.x, q.y, q.z, q.w)
    if not (np.isfinite(position_m).all() and abs(np.linalg.norm(quat_xyzw) - 1) < 0.01):
        raise ValueError("a pose needs a finite position and a unit quaternion")
    return Pose.from_quat(position_m, quat_xyzw)
