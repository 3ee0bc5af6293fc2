"""ros2 launch twinloop qualify.launch.py name:=... skill:=... trials:=... [cell's arguments]"""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription

from twinloop_runtime.table import ENDS_WITH_LAUNCH, TWINLOOP

_PROTOCOL = {
    "trials": "How many count.",
    "seeds": "A:B. By default, fresh ones are drawn.",
    "threshold": "The success rate to be shown.",
    "protocol": "A protocol file, for the full form.",
}
_ATTESTATION = {
    "attest": "hil or hardware: the level that the operator attests.",
    "operator": "Who attests.",
    "serial": "The robot's serial number.",
    "key": "The operator's private key.",
}


def _campaign(context: LaunchContext) -> list[ExecuteProcess]:
    chosen = context.launch_configurations
    if chosen["resume"] == "true":
        words, options = ["resume", chosen["name"]], [*_ATTESTATION]
    else:
        words = ["start", *filter(None, [chosen["skill"]])]
        options = ["name", *_PROTOCOL, *_ATTESTATION]
    words += [f"--{name}={chosen[name]}" for name in (*options, "namespace") if chosen[name]]
    return [
        ExecuteProcess(
            cmd=[*TWINLOOP, "qualify", *words, "--cell"],
            name="campaign",
            prefix=ENDS_WITH_LAUNCH,
            output="screen",
            on_exit=Shutdown(reason="the campaign ended"),
        )
    ]


def generate_launch_description() -> LaunchDescription:
    optional = {"skill": "A name, or a pack's folder or zip.", **_PROTOCOL, **_ATTESTATION}
    return LaunchDescription(
        [
            DeclareLaunchArgument("name", description="The campaign's."),
            DeclareLaunchArgument(
                "resume", default_value="false", choices=("true", "false"), description="Go on."
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, text in optional.items()
            ),
            IncludeLaunchDescription(str(Path(__file__).with_name("cell.launch.py"))),
            OpaqueFunction(function=_campaign),
        ]
    )
