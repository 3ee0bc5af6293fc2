"""`twinloop up`."""

from typing import Annotated

import typer

from twinloop_cli.arguments import FaultName, Json, ProfileName, Seed, require_ros
from twinloop_cli.output import answer, note
from twinloop_cli.processes import CellProcesses, stop_requests
from twinloop_cli.table import DEFAULT_PROFILE, cell_nodes


def up(
    profile: ProfileName = DEFAULT_PROFILE,
    robot: Annotated[str, typer.Option(help="sim, or external for a driver of yours.")] = "sim",
    clock: Annotated[str, typer.Option(help="real, or lockstep on /clock.")] = "real",
    seed: Seed = 0,
    fault: FaultName = "none",
    as_json: Json = False,
) -> None:
    """Start a cell's nodes, as cell.launch.py does, until SIGINT or SIGTERM."""
    nodes = cell_nodes(profile=profile, robot=robot, clock=clock, seed=seed, fault=fault)
    roles = [node.role for node in nodes]
    with stop_requests() as stop:
        require_ros()
        from hardware_profiles.loading import load_profile
        from sim_bridge.world.robot import robot_spec

        robot_spec(load_profile(profile))  # Refuse once here, not once from every node.
        note(f"Starting {', '.join(roles)}. Ctrl-C stops them.")
        with CellProcesses(nodes) as processes:
            while not stop.wait(0.1):
                processes.check()
    answer({"profile": profile, "robot": robot, "nodes": roles}, "Stopped.", as_json=as_json)
