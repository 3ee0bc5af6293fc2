"""The processes that make up a cell. `twinloop up` and the launch file both start these."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from skill_executor.policies.addresses import servers_from, spelled
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_SEED

ROBOTS = ("sim", "external", "plant")
"""The last is practice: the rules of an external robot, on a plant that was started apart."""
MODES = ("profile", "lead", "step", "shadow")
"""The first leaves it to the profile."""
CLOCKS = ("real", "lockstep")
FAULTS = (
    *("none", "slip", "jaws_open", "no_motion", "missed_grasp", "missed_bore", "snag"),
    *("hidden_tip", "moved_object", "sensor_dropout"),
)
PLANTS = ("ideal", "workshop")
"""Any other is built from a profile's file."""
DEFAULT_PROFILE = "ur5e_2f85"
DEFAULT_PLANT = "workshop"
"""Of trials and campaigns. A cell that is not asked for one starts on the ideal plant."""
TWINLOOP = (sys.executable, "-P", "-m", "twinloop_cli.main")
"""The command. -P keeps the working folder off the path, where it could shadow a package."""
ENDS_WITH_LAUNCH = "setpriv --pdeathsig TERM"
"""A prefix for every launched process: on SIGTERM, `ros2 launch` ends without stopping them."""

PARTS = {
    "plant": "qualification.ros.plant_part:StagedPlantPart",
    "twin": "sim_bridge.ros.twin_part:TwinPart",
    "perception": "perception_bridge.ros.perception_part:PerceptionPart",
    "executor": "skill_executor.ros.executor_part:ExecutorPart",
    "qualification": "qualification.ros.qualification_part:QualificationPart",
}
"""By role, from the robot upwards."""

Parameters = dict[str, str | int | list[str]]


@dataclass(frozen=True)
class NodeSpec:
    role: str
    parameters: Parameters


def checked_namespace(namespace: str) -> str:
    whole = f"/{namespace.strip('/')}"
    if not re.fullmatch(r"/|(/[A-Za-z_]\w*)+", whole, re.ASCII) or len(whole) > 200:
        raise InputError(
            f"namespace is {namespace!r:.80}. Write names of letters, digits and _, joined by /, "
            "none starting with a digit, in at most 200 characters, as in /cell_2."
        )
    return whole


def checked_seed(text: str) -> int:
    if not text.isdecimal():
        raise InputError(f"seed is {text!r}. Give a whole number from 0 up.")
    return int(text)


def console_command(namespace: str) -> list[str]:
    """Not one of the nodes: the cell goes on when it ends."""
    return [*TWINLOOP, "console", f"--namespace={namespace}"]


def cell_nodes(
    *,
    profile: str,
    robot: str,
    mode: str = "profile",
    clock: str = "real",
    use_sim_time: bool = False,
    seed: int = 0,
    fault: str = "none",
    scene: str = "",
    plant: str = "",
    board: str = "",
    serial: str = "",
    share: bool = False,
    policy_servers: Sequence[str] = (),
) -> list[NodeSpec]:
    for name, value, choices in (
        ("robot", robot, ROBOTS),
        ("mode", mode, MODES),
        ("clock", clock, CLOCKS),
        ("fault", "none" if scene else fault, FAULTS),  # A scene's task knows its own.
    ):
        if value not in choices:
            raise InputError(f"{name} is {value!r}. Use one of: {', '.join(choices)}.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed is {seed}. Give one from 0 to {MAX_SEED}.")
    shared: Parameters = {"profile": profile, "robot": robot, "mode": mode, "clock": clock}
    shared |= {"use_sim_time": use_sim_time, "share_graph_with_real_robot": share, "serial": serial}
    if servers := spelled(servers_from(policy_servers)):
        shared["policy_servers"] = " ".join(servers)
    if robot != "sim":
        if plant:
            raise InputError(
                f"plant is {plant!r:.200}, and with robot {robot} the cell simulates none. "
                "Leave it out, use robot sim, or give it to `twinloop plant`."
            )
        if clock != "real" or fault != "none" or scene or board:
            raise InputError(
                "Lockstep, a scene, a board and injected faults need the plant in the cell. "
                "Use robot sim."
            )
        return [NodeSpec(role, shared) for role in PARTS if role != "plant"]
    own = {
        **shared,
        "seed": seed,
        "fault": fault,
        "scene": scene,
        "board": board,
        "plant": os.path.abspath(plant) if plant not in PLANTS and os.path.isfile(plant) else plant,
        "peers": ["twin", "perception", "executor"],
    }
    return [NodeSpec(role, own if role == "plant" else shared) for role in PARTS]
