"""ros2 launch twinloop ur_2f85.launch.py ur_type:=ur5e robot_ip:=... [gripper_port:=...]

A real UR and its Robotiq 2F-85: UR's own launch file, with the gripper in its description.
It takes that file's other arguments too.
"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description import LaunchDescription
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

OVERLAYS = Path(__file__).resolve().parents[1] / "overlays"


def generate_launch_description() -> LaunchDescription:
    port = DeclareLaunchArgument(
        "gripper_port", default_value="/dev/ttyUSB0", description="The gripper's serial adapter."
    )
    # UR's file puts this on xacro's command line, and passes on no argument that it does not know.
    words = [f'"{OVERLAYS}/ur_2f85.urdf.xacro" gripper_port:=', LaunchConfiguration("gripper_port")]
    driver = IncludeLaunchDescription(
        PathJoinSubstitution([FindPackageShare("ur_robot_driver"), "launch/ur_control.launch.py"]),
        launch_arguments=[("description_file", words)],
    )
    gripper = Node(
        package="controller_manager",
        executable="spawner",
        arguments=["robotiq_gripper_controller", "-p", str(OVERLAYS / "robotiq_2f85.yaml")],
        output="screen",
    )
    return LaunchDescription([port, driver, gripper])
