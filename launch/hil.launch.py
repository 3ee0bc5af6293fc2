"""ros2 launch twinloop hil.launch.py [use_sim_time:=true]

The plant under ros2_control. Start the cell on top with `robot:=external`.
"""

from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from twinloop_cli.table import cell_nodes

HIL = Path(__file__).resolve().parents[1] / "hil"
# The controllers take a real arm's topics, so this overrides the user's choice.
LOOPBACK = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}


def _nodes(context: LaunchContext) -> list[Node]:
    use_sim_time = context.launch_configurations["use_sim_time"].lower() == "true"
    cell = cell_nodes(profile=str(HIL / "plant.yaml"), robot="sim", use_sim_time=use_sim_time)
    plant = next(node for node in cell if node.role == "plant")
    description = (HIL / "ur5e_2f85.urdf").read_text()
    controllers = HIL / "controllers.yaml"
    names = [
        name for name in yaml.safe_load(controllers.read_text()) if name != "controller_manager"
    ]
    shared = {"additional_env": LOOPBACK, "output": "screen"}
    return [
        Node(
            package="twinloop",
            executable="node",
            exec_name="plant",
            arguments=["plant"],
            parameters=[plant.parameters],
            on_exit=Shutdown(reason="the plant ended"),
            **shared,
        ),
        Node(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            parameters=[{"robot_description": description, "use_sim_time": use_sim_time}],
            on_exit=Shutdown(reason="the robot description ended"),
            **shared,
        ),
        Node(
            package="controller_manager",
            executable="ros2_control_node",
            parameters=[controllers, {"use_sim_time": use_sim_time}],
            on_exit=Shutdown(reason="the controller manager ended"),
            **shared,
        ),
        Node(
            package="controller_manager",
            executable="spawner",
            arguments=["joint_state_broadcaster", *names, "--param-file", str(controllers)],
            **shared,
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    use_sim_time = DeclareLaunchArgument(
        "use_sim_time",
        default_value="false",
        choices=("true", "false", "True", "False"),
        description="Take time from the plant's /clock.",
    )
    return LaunchDescription([use_sim_time, OpaqueFunction(function=_nodes)])
