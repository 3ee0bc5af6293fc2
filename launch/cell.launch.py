"""ros2 launch twinloop cell.launch.py [profile:=...] [robot:=sim|external|plant] [...]"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from twinloop_runtime.isolation import claim_graph
from twinloop_runtime.table import (
    CLOCKS,
    DEFAULT_PROFILE,
    ENDS_WITH_LAUNCH,
    MODES,
    ROBOTS,
    cell_nodes,
    checked_namespace,
    checked_seed,
    console_command,
)

_BOOLEANS = ("true", "false", "True", "False")


def _nodes(context: LaunchContext) -> list[ExecuteProcess]:
    chosen = context.launch_configurations
    namespace = checked_namespace(chosen["namespace"])
    share = chosen["share_graph_with_real_robot"].lower() == "true"
    nodes = cell_nodes(
        profile=chosen["profile"],
        robot=chosen["robot"],
        mode=chosen["mode"],
        clock=chosen["clock"],
        use_sim_time=chosen["use_sim_time"].lower() == "true",
        seed=checked_seed(chosen["seed"]),
        fault=chosen["fault"],
        scene=chosen["scene"],
        plant=chosen["plant"],
        board=chosen["board"],
        serial=chosen["serial"],
        share=share,
        policy_servers=chosen["policy_servers"].split(),
    )
    claim_graph(chosen["robot"], share=share).detach()  # Held until the launch ends.
    processes = [
        Node(
            package="twinloop",
            executable="node",
            namespace=namespace,
            exec_name=node.role,
            arguments=[node.role],
            parameters=[node.parameters],
            prefix=ENDS_WITH_LAUNCH,
            output="screen",
            on_exit=Shutdown(reason=f"the {node.role} ended"),
        )
        for node in nodes
    ]
    if chosen["console"].lower() == "true":  # Its end shuts nothing down.
        processes.append(
            ExecuteProcess(
                cmd=console_command(namespace),
                name="console",
                prefix=ENDS_WITH_LAUNCH,
                output="screen",
            )
        )
    return processes


def generate_launch_description() -> LaunchDescription:
    arguments = [
        ("profile", DEFAULT_PROFILE, None, "A shipped name or a YAML file."),
        ("robot", "sim", ROBOTS, "The plant; a real robot; or a plant started apart."),
        ("serial", "", None, "The real robot's serial number."),
        ("mode", "profile", MODES, "Overrides the profile's control.mode."),
        ("namespace", "/", None, "For every topic of the cell and of its drivers."),
        ("use_sim_time", "false", _BOOLEANS, "Take time from /clock."),
        ("clock", "real", CLOCKS, "Real time, or lockstep on /clock."),
        ("scene", "", None, "The skill whose scene the plant stands."),
        ("plant", "", None, "ideal, workshop, or a profile to build the plant from."),
        ("board", "", None, "The camera that the plant shows a calibration board."),
        ("seed", "0", None, "The plant's scene."),
        ("fault", "none", None, "A fault to inject into that scene."),
        ("policy_servers", "", None, "NAME=ADDRESS for each served policy, with spaces between."),
        ("console", "false", _BOOLEANS, "Also serve the console."),
        ("share_graph_with_real_robot", "false", _BOOLEANS, "Let a simulation onto its graph."),
    ]
    declared = [
        DeclareLaunchArgument(name, default_value=default, choices=choices, description=text)
        for name, default, choices, text in arguments
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes)])
