"""The processes that make up a cell. `twinloop up` and the launch file both start these."""

import os
from dataclasses import dataclass, field

from twinloop_types.errors import InputError

ROBOTS = ("sim", "external")
CLOCKS = ("real", "lockstep")
FAULTS = ("none", "slip", "jaws_open")
DEFAULT_PROFILE = "ur5e_2f85"
MAX_SEED = 2**32 - 1

NODE_CLASSES = {
    "plant": "sim_bridge.ros.plant_node:PlantNode",
    "twin": "sim_bridge.ros.twin_node:TwinNode",
    "perception": "perception_bridge.ros.perception_node:PerceptionNode",
    "executor": "skill_executor.ros.executor_node:ExecutorNode",
    "qualification": "qualification.ros.qualification_node:QualificationNode",
}
"""By role, from the robot upwards."""


@dataclass(frozen=True)
class NodeSpec:
    role: str
    parameters: dict[str, str | int | list[str]]
    environment: dict[str, str] = field(default_factory=dict)


def cell_nodes(
    *, profile: str, robot: str, clock: str = "real", seed: int = 0, fault: str = "none"
) -> list[NodeSpec]:
    for name, value, choices in (
        ("robot", robot, ROBOTS),
        ("clock", clock, CLOCKS),
        ("fault", fault, FAULTS),
    ):
        if value not in choices:
            raise InputError(f"{name} is {value!r}. Use one of: {', '.join(choices)}.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed is {seed}. Give one from 0 to {MAX_SEED}.")
    shared: dict[str, str | int | list[str]] = {"profile": profile, "robot": robot, "clock": clock}
    if robot == "external":
        if clock != "real" or fault != "none":
            raise InputError("Lockstep and injected faults need the plant. Use robot sim.")
        return [NodeSpec(role, shared) for role in NODE_CLASSES if role != "plant"]
    # A simulated arm stays off the network unless the user has chosen otherwise.
    reach = "ROS_AUTOMATIC_DISCOVERY_RANGE"
    environment = {} if reach in os.environ else {reach: "LOCALHOST"}
    plant = {**shared, "seed": seed, "fault": fault, "peers": ["twin", "perception", "executor"]}
    return [
        NodeSpec(role, plant if role == "plant" else shared, environment) for role in NODE_CLASSES
    ]
