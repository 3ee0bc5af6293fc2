"""Refuses a bad profile or scene once, before each of a cell's nodes would."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from twinloop_runtime.table import NodeSpec
from twinloop_types.errors import InputError


def check_nodes(nodes: Sequence[NodeSpec]) -> None:
    """In a child, or the supervisor would hold a node's worth of libraries while the cell runs."""
    with ProcessPoolExecutor(1, get_context("fork")) as child:
        if refusal := child.submit(_refusal, nodes[0]).result():
            raise InputError(refusal)


def _refusal(node: NodeSpec) -> str | None:
    from hardware_profiles.loading import load_profile
    from sim_bridge.world.robot import robot_spec

    given = {name: str(value) for name, value in node.parameters.items()}
    try:
        robot_spec(profile := load_profile(given["profile"]))
        if given.get("plant"):
            from qualification.plants import load_plant

            load_plant(given["plant"], profile)
        if given.get("board"):
            profile.camera_named(given["board"])
        if given.get("scene"):
            from qualification.tasks.loading import task_of

            task_of(given["scene"]).fault(given["fault"])
    except InputError as error:
        return str(error)
    return None
