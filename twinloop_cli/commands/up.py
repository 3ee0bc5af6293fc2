"""`twinloop up` and `twinloop plant`."""

from contextlib import nullcontext
from typing import Annotated

import typer

from twinloop_cli.arguments import FaultName, Json, Namespace, ProfileName, Seed
from twinloop_console.beside import console_beside
from twinloop_io.output import answer, note
from twinloop_runtime.isolation import claim_graph, require_ros
from twinloop_runtime.preflight import check_nodes
from twinloop_runtime.processes import CellProcesses, stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE, NodeSpec, cell_nodes

SimTime = Annotated[bool, typer.Option("--use-sim-time", help="Take time from /clock.")]
SceneOf = Annotated[
    str, typer.Option("--scene", metavar="SKILL", help="Stand this skill's scene in the plant.")
]
Share = Annotated[
    bool,
    typer.Option(
        "--share-graph-with-real-robot",
        help="Let a simulation onto the network, and beside real drivers that have other topics.",
    ),
]


def up(
    profile: ProfileName = DEFAULT_PROFILE,
    robot: Annotated[
        str, typer.Option(help="sim; external, for a real robot; or plant, to practise for that.")
    ] = "sim",
    serial: Annotated[str, typer.Option(help="The real robot's serial number.")] = "",
    mode: Annotated[
        str, typer.Option(help="lead, step or shadow, over the profile's.")
    ] = "profile",
    clock: Annotated[str, typer.Option(help="real, or lockstep on /clock.")] = "real",
    use_sim_time: SimTime = False,
    namespace: Namespace = "/",
    scene: SceneOf = "",
    seed: Seed = 0,
    fault: FaultName = "none",
    console: Annotated[bool, typer.Option("--console", help="Also serve the console.")] = False,
    share: Share = False,
    as_json: Json = False,
) -> None:
    """Start a cell's nodes, as cell.launch.py does, until SIGINT or SIGTERM."""
    nodes = cell_nodes(
        profile=profile,
        robot=robot,
        mode=mode,
        clock=clock,
        use_sim_time=use_sim_time,
        seed=seed,
        fault=fault,
        scene=scene,
        serial=serial,
        share=share,
    )
    with claim_graph(robot, share=share):
        _supervise(nodes, profile, robot, namespace, as_json, console=console)


def plant(
    profile: ProfileName = DEFAULT_PROFILE,
    use_sim_time: SimTime = False,
    namespace: Namespace = "/",
    scene: SceneOf = "",
    seed: Seed = 0,
    fault: FaultName = "none",
    share: Share = False,
    as_json: Json = False,
) -> None:
    """Start only the simulated robot, for `up --robot plant`, until SIGINT or SIGTERM."""
    nodes = cell_nodes(
        profile=profile,
        robot="sim",
        use_sim_time=use_sim_time,
        seed=seed,
        fault=fault,
        scene=scene,
        share=share,
    )
    with claim_graph("sim", share=share):
        alone = [node for node in nodes if node.role == "plant"]
        _supervise(alone, profile, "sim", namespace, as_json)


def _supervise(
    nodes: list[NodeSpec],
    profile: str,
    robot: str,
    namespace: str,
    as_json: bool,
    *,
    console: bool = False,
) -> None:
    roles = [node.role for node in nodes]
    with stop_requests() as stop:
        require_ros()
        check_nodes(nodes)
        note(f"Starting {', '.join(roles)}. Ctrl-C stops them.")
        beside = console_beside(namespace) if console else nullcontext()
        with beside, CellProcesses(nodes, namespace) as processes:
            while not stop.wait(0.1):
                processes.check()
    answer({"profile": profile, "robot": robot, "nodes": roles}, "Stopped.", as_json=as_json)
