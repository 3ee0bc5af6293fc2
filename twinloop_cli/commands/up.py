"""`twinloop up` and `twinloop plant`."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import (
    PLANT_OPTION,
    FaultName,
    Namespace,
    PolicyServers,
    ProfileName,
    Seed,
)
from twinloop_console.beside import console_beside
from twinloop_io.output import note
from twinloop_runtime.isolation import claim_graph, require_ros
from twinloop_runtime.preflight import check_nodes
from twinloop_runtime.processes import CellProcesses, stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE, NodeSpec, cell_nodes


@dataclass(frozen=True)
class Simulated:
    """What the plant takes, whether or not the rest of a cell starts with it."""

    profile: ProfileName = DEFAULT_PROFILE
    use_sim_time: Annotated[bool, typer.Option("--use-sim-time", help="Take time from /clock.")] = (
        False
    )
    scene: Annotated[
        str, typer.Option(metavar="SKILL", help="Stand this skill's scene in the plant.")
    ] = ""
    plant: Annotated[
        str, typer.Option(help="What is simulated. [default: ideal]", **PLANT_OPTION)
    ] = ""
    board: Annotated[
        str, typer.Option(metavar="CAMERA", help="Show this camera a calibration board.")
    ] = ""
    seed: Seed = 0
    fault: FaultName = "none"
    share: Annotated[
        bool,
        typer.Option(
            "--share-graph-with-real-robot",
            help="Let a simulation onto the network, and beside real drivers with other topics.",
        ),
    ] = False


def up(
    options: Simulated,
    robot: Annotated[
        str, typer.Option(help="sim; external, for a real robot; or plant, to practise for that.")
    ] = "sim",
    serial: Annotated[str, typer.Option(help="The real robot's serial number.")] = "",
    mode: Annotated[
        str, typer.Option(help="lead, step or shadow, over the profile's.")
    ] = "profile",
    clock: Annotated[str, typer.Option(help="real, or lockstep on /clock.")] = "real",
    policy_server: PolicyServers = None,
    namespace: Namespace = "/",
    console: Annotated[bool, typer.Option("--console", help="Also serve the console.")] = False,
) -> Answer:
    """Start a cell's nodes, as cell.launch.py does, until SIGINT or SIGTERM."""
    nodes = cell_nodes(
        robot=robot,
        mode=mode,
        clock=clock,
        serial=serial,
        policy_servers=policy_server or (),
        **vars(options),
    )
    return _supervise(nodes, options, robot, namespace, console=console)


def plant(options: Simulated, namespace: Namespace = "/") -> Answer:
    """Start only the simulated robot, for `up --robot plant`, until SIGINT or SIGTERM."""
    alone = [node for node in cell_nodes(robot="sim", **vars(options)) if node.role == "plant"]
    return _supervise(alone, options, "sim", namespace, console=False)


def _supervise(
    nodes: list[NodeSpec], options: Simulated, robot: str, namespace: str, *, console: bool
) -> Answer:
    roles = [node.role for node in nodes]
    with claim_graph(robot, share=options.share), stop_requests() as stop:
        require_ros()
        check_nodes(nodes)
        note(f"Starting {', '.join(roles)}. Ctrl-C stops them.")
        beside = console_beside(namespace) if console else nullcontext()
        with beside, CellProcesses(nodes, namespace) as processes:
            while not stop.wait(0.1):
                processes.check()
    return Answer({"profile": options.profile, "robot": robot, "nodes": roles}, "Stopped.")
