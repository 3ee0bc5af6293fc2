"""Drivers' messages, to and from plain values."""

import array

import numpy as np
from geometry_msgs.msg import Vector3, WrenchStamped
from geometry_msgs.msg import Wrench as WrenchMsg
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from twinloop_io.ros.basic import header, to_duration, to_seconds
from twinloop_types.geometry import Array
from twinloop_types.signals import JointSample, Trajectory, TrajectoryPoint, Wrench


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
    force_n, torque_nm = (np.array([each.x, each.y, each.z]) for each in (force, torque))
    return Wrench(force_n, torque_nm, to_seconds(message.header.stamp))
