"""Drivers' messages, to and from plain values."""

import array

import numpy as np
from geometry_msgs.msg import Vector3, WrenchStamped
from geometry_msgs.msg import Wrench as WrenchMsg
from sensor_msgs.msg import CameraInfo, Image, JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from twinloop.msg import Taxels

from twinloop_types.geometry import Array
from twinloop_types.ros.basic import header, to_duration, to_seconds
from twinloop_types.signals import (
    Intrinsics,
    JointSample,
    RgbdFrame,
    Touch,
    Trajectory,
    TrajectoryPoint,
    Wrench,
)

_LAYOUTS = {"rgb8": ("u1", 3), "bgr8": ("u1", 3), "16UC1": ("u2", 1), "32FC1": ("f4", 1)}


def doubles(values: Array) -> "array.array[float]":
    """rclpy copies an array.array whole, and anything else element by element."""
    return array.array("d", np.asarray(values, np.float64).tobytes())


def joints_to_msg(sample: JointSample, now_s: float) -> JointState:
    return JointState(
        header=header(now_s),
        name=list(sample.names),
        position=doubles(sample.positions_rad),
        velocity=doubles(sample.velocities_rad_s),
    )


def joints_from_msg(message: JointState) -> JointSample:
    positions_rad, velocities_rad_s = np.array(message.position), np.array(message.velocity)
    stamp_s = to_seconds(message.header.stamp)
    return JointSample(tuple(message.name), positions_rad, velocities_rad_s, stamp_s)


def trajectory_to_msg(trajectory: Trajectory) -> JointTrajectory:
    points = [
        JointTrajectoryPoint(
            positions=doubles(point.positions_rad),
            velocities=doubles(point.velocities_rad_s),
            accelerations=doubles(point.accelerations_rad_s2),
            time_from_start=to_duration(point.time_s),
        )
        for point in trajectory.points
    ]
    return JointTrajectory(
        header=header(trajectory.start_s), joint_names=list(trajectory.names), points=points
    )


def trajectory_from_msg(message: JointTrajectory) -> Trajectory:
    points = tuple(
        TrajectoryPoint(
            to_seconds(point.time_from_start),
            np.array(point.positions),
            np.array(point.velocities),
            np.array(point.accelerations),
            has_effort=len(point.effort) > 0,
        )
        for point in message.points
    )
    return Trajectory(tuple(message.joint_names), points, to_seconds(message.header.stamp))


def wrench_to_msg(wrench: Wrench, now_s: float, frame: str) -> WrenchStamped:
    force, torque = (
        Vector3(x=x, y=y, z=z) for x, y, z in (wrench.force_n.tolist(), wrench.torque_nm.tolist())
    )
    return WrenchStamped(header=header(now_s, frame), wrench=WrenchMsg(force=force, torque=torque))


def wrench_from_msg(message: WrenchStamped) -> Wrench:
    force, torque = message.wrench.force, message.wrench.torque
    return Wrench(np.array([force.x, force.y, force.z]), np.array([torque.x, torque.y, torque.z]))


def touch_to_msg(touch: Touch, now_s: float, frame: str) -> Taxels:
    _, rows, columns, _ = touch.force_n.shape
    force_n = array.array("f", touch.force_n.astype(np.float32).tobytes())
    return Taxels(header=header(now_s, frame), rows=rows, columns=columns, force_n=force_n)


def touch_from_msg(message: Taxels) -> Touch:
    """Raises ValueError if the forces do not fill the grid."""
    return Touch(np.array(message.force_n, float).reshape(2, message.rows, message.columns, 3))


def frame_to_msgs(frame: RgbdFrame, frame_id: str) -> tuple[Image, Image, CameraInfo]:
    """Colour, depth and calibration, as a RealSense sends them."""
    camera, stamped = frame.intrinsics, header(frame.stamp_s, frame_id)
    color, depth = (
        Image(
            header=stamped,
            height=camera.height_px,
            width=camera.width_px,
            encoding=encoding,
            step=pixels.strides[0],
            data=array.array("B", pixels.tobytes()),
        )
        for pixels, encoding in ((frame.rgb, "rgb8"), (frame.depth_mm, "16UC1"))
    )
    k = np.array([[camera.fx_px, 0, camera.cx_px], [0, camera.fy_px, camera.cy_px], [0, 0, 1]])
    info = CameraInfo(
        header=stamped,
        height=camera.height_px,
        width=camera.width_px,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=(k @ np.eye(3, 4)).ravel(),
    )
    return color, depth, info


def frame_from_msgs(color: Image, depth: Image, info: CameraInfo) -> RgbdFrame:
    """Raises ValueError, with the cause, if the three do not make one frame."""
    if len({(message.width, message.height) for message in (color, depth, info)}) > 1:
        raise ValueError("colour, depth and camera_info differ in size; enable depth alignment")
    fx, _, cx, _, fy, cy = map(float, info.k[:6])
    if not (fx > 0 and fy > 0 and np.isfinite(info.k).all()):
        raise ValueError("camera_info has no focal length; calibrate the camera")
    rgb, depth_mm = _pixels(color, "rgb8", "bgr8"), _pixels(depth, "16UC1", "32FC1")[..., 0]
    if depth.encoding == "32FC1":
        depth_mm = np.where((depth_mm > 0) & (depth_mm < 65), np.rint(depth_mm * 1e3), 0)
    return RgbdFrame(
        to_seconds(color.header.stamp),
        np.ascontiguousarray(rgb[..., ::-1] if color.encoding == "bgr8" else rgb),
        np.ascontiguousarray(depth_mm, np.uint16),
        Intrinsics(info.width, info.height, fx, fy, cx, cy),
    )


def _pixels(image: Image, *encodings: str) -> np.ndarray:
    if image.encoding not in encodings:
        raise ValueError(f"an image is {image.encoding!r}; publish {' or '.join(encodings)}")
    kind, channels = _LAYOUTS[image.encoding]
    dtype = np.dtype((">" if image.is_bigendian else "<") + kind)
    row_bytes = image.width * channels * dtype.itemsize
    if not 0 < row_bytes <= image.step or len(image.data) != image.step * image.height:
        raise ValueError("an image's data do not match its width, height and step")
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)[:, :row_bytes]
    return np.ascontiguousarray(rows).view(dtype).reshape(image.height, image.width, channels)
