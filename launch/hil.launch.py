"""ros2 launch twinloop hil.launch.py [profile:=...] [seed:=...] [use_sim_time:=true]

What ur_2f85.launch.py starts, with the plant as its hardware. Start the cell with `robot:=plant`.
"""

import atexit
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_path
from launch.action import Action
from launch.actions import (
    DeclareLaunchArgument,
    OpaqueFunction,
    RegisterEventHandler,
    SetLaunchConfiguration,
    Shutdown,
)
from launch.event_handlers import OnProcessIO
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch.substitutions import Command
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterFile

from hardware_profiles.loading import load_profile, profile_reference
from hardware_profiles.schema import Profile
from sim_bridge.ros.company import PLANT_ALONE
from twinloop_runtime.hil import over_the_plant, plant_profile
from twinloop_runtime.isolation import claim_graph
from twinloop_runtime.table import DEFAULT_PROFILE, ENDS_WITH_LAUNCH, cell_nodes, checked_seed

OVERLAYS = Path(__file__).resolve().parents[1] / "overlays"
BROADCASTERS = (
    "joint_state_broadcaster",
    "io_and_status_controller",
    "speed_scaling_state_broadcaster",
)


def _rig(context: LaunchContext) -> list[Action]:
    chosen = context.launch_configurations
    use_sim_time = chosen["use_sim_time"].lower() == "true"
    claim_graph("sim").detach()  # Held until the launch ends.
    waiting = _controllers(context, load_profile(chosen["profile"]), use_sim_time)
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp())
    path = Path(folder, "plant.yaml")
    path.write_text(json.dumps(plant_profile(profile_reference(chosen["profile"]))))
    seed = checked_seed(chosen["seed"])
    spec, *_ = cell_nodes(
        profile=str(path), robot="sim", use_sim_time=use_sim_time, seed=seed, plant=chosen["plant"]
    )
    plant = _node(
        "twinloop", "node", exec_name="plant", arguments=["plant"], parameters=[spec.parameters]
    )

    def once_alone(text: bytes) -> list[Action]:
        """Beside a real robot, the spawner would switch that robot's controllers."""
        if PLANT_ALONE.encode() not in text:
            return []
        starting, waiting[:] = waiting[:], []
        return starting

    heard = OnProcessIO(target_action=plant, on_stderr=lambda event: once_alone(event.text))
    return [RegisterEventHandler(heard), plant]


def _controllers(context: LaunchContext, profile: Profile, use_sim_time: bool) -> list[Action]:
    xacro = f'xacro "{OVERLAYS}/ur_2f85.urdf.xacro" name:=ur ur_type:=ur5e use_mock_hardware:=true'
    description = over_the_plant(Command(xacro).perform(context), profile)
    config = get_package_share_path("ur_robot_driver") / "config"
    controllers = ParameterFile(config / "ur_controllers.yaml", allow_substs=True)
    arm = profile.arm.command_topic.partition("/")[0]
    gripper = ("robotiq_gripper_controller", "-p", str(OVERLAYS / "robotiq_2f85.yaml"))
    # A real-time thread would starve the plant that it waits for.
    ours = {"use_sim_time": use_sim_time, "thread_priority": 0}
    described = {"robot_description": description, "use_sim_time": use_sim_time}
    managed = [config / "ur5e_update_rate.yaml", controllers, ours]
    return [
        _node("robot_state_publisher", "robot_state_publisher", parameters=[described]),
        _node("controller_manager", "ros2_control_node", parameters=managed),
        _spawner(*BROADCASTERS, arm, parameters=[controllers]),
        _spawner(*gripper),
    ]


def _node(package: str, executable: str, **more: Any) -> Node:
    """The rig ends with it, unless `on_exit` says otherwise."""
    more = {"exec_name": executable, "on_exit": Shutdown(reason=f"{executable} ended")} | more
    return Node(
        package=package, executable=executable, prefix=ENDS_WITH_LAUNCH, output="screen", **more
    )


def _spawner(*words: str, **more: Any) -> Node:
    def if_failed(event: Any, _: LaunchContext) -> Action | None:
        return Shutdown(reason="a controller did not start") if event.returncode else None

    return _node("controller_manager", "spawner", arguments=words, on_exit=if_failed, **more)


def generate_launch_description() -> LaunchDescription:
    arguments = [
        ("profile", DEFAULT_PROFILE, None, "The cell's: a UR with a 2F-85."),
        ("plant", "", None, "ideal, workshop, or a profile to build the plant from."),
        ("seed", "0", None, "The plant's scene."),
        ("use_sim_time", "false", ("true", "false", "True", "False"), "Take the plant's /clock."),
    ]
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(
                    name, default_value=default, choices=choices, description=text
                )
                for name, default, choices, text in arguments
            ),
            SetLaunchConfiguration("tf_prefix", ""),  # UR's controllers file asks for it.
            OpaqueFunction(function=_rig),
        ]
    )
