"""ros2 launch twinloop ur_2f85.launch.py ur_type:=ur5e robot_ip:=... [UR's other arguments]

A real UR and its Robotiq 2F-85: UR's own launch file, with the gripper in its description.
"""

from pathlib import Path

from launch.actions import IncludeLaunchDescription
from launch.launch_description import LaunchDescription
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

OVERLAYS = Path(__file__).resolve().parents[1] / "overlays"


def generate_launch_description() -> LaunchDescription:
    driver = IncludeLaunchDescription(
        PathJoinSubstitution([FindPackageShare("ur_robot_driver"), "launch/ur_control.launch.py"]),
        launch_arguments=[("description_file", str(OVERLAYS / "ur_2f85.urdf.xacro"))],
    )
    gripper = Node(
        package="controller_manager",
        executable="spawner",
        arguments=["robotiq_gripper_controller", "-p", str(OVERLAYS / "robotiq_2f85.yaml")],
        output="screen",
    )
    return LaunchDescription([driver, gripper])
