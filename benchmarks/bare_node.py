"""The yardstick for benchmarks.control: the twin's message traffic, and none of its work."""

import sys
from contextlib import suppress

import rclpy
from builtin_interfaces.msg import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from twinloop_io.process import ask_for_priority

_POINTS = 12


def main() -> None:
    ask_for_priority()
    rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
    node = rclpy.create_node("bare", namespace=sys.argv[1])
    publisher = node.create_publisher(JointTrajectory, "bare_commands", 4)
    node.create_subscription(JointState, "joint_states", lambda _: None, qos_profile_sensor_data)

    def tick() -> None:
        still = [0.0] * 6
        points = [
            JointTrajectoryPoint(
                positions=still,
                velocities=still,
                accelerations=still,
                time_from_start=Duration(nanosec=20_000_000 * index),
            )
            for index in range(_POINTS)
        ]
        publisher.publish(JointTrajectory(joint_names=list("abcdef"), points=points))

    node.create_timer(0.02, tick)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
