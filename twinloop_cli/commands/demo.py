"""`twinloop demo`."""

import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Force, PlantName, Seed
from twinloop_cli.printing import ProgressLines, describe
from twinloop_console.beside import console_beside
from twinloop_io.files import home, writable_folder
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_runtime.isolation import private_graph, require_ros
from twinloop_runtime.preflight import check_nodes
from twinloop_runtime.processes import CellProcesses, stop_requests
from twinloop_runtime.table import DEFAULT_PLANT, DEFAULT_PROFILE, cell_nodes

_SEED = 1003
_START_S = 90.0


def demo(
    out: Annotated[
        Path | None, typer.Option(help="For the pictures and the record. [default: state folder]")
    ] = None,
    seed: Seed = _SEED,
    plant: PlantName = DEFAULT_PLANT,
    console: Annotated[bool, typer.Option("--console", help="Watch it in a browser.")] = False,
    force: Force = False,
) -> Answer:
    """Thread a rope through a forced slip, on a private ROS 2 graph with a simulated robot."""
    started_s = time.monotonic()
    folder = writable_folder((out or home() / "demo").absolute())
    copy, animation, picture, replay = (
        Output(folder / f"trial.{kind}", force=force or not out)
        for kind in ("json", "gif", "png", "html")
    )
    writable_folder(home() / "trials")
    with private_graph() as namespace, stop_requests() as stop:
        require_ros()
        nodes = cell_nodes(profile=DEFAULT_PROFILE, robot="sim", clock="lockstep", plant=plant)
        check_nodes(nodes)
        note(f"Starting {', '.join(node.role for node in nodes)} on a private ROS 2 graph.")
        with (
            CellProcesses(nodes, namespace, log_level="error") as processes,
            console_beside(namespace, open_browser=sys.stderr.isatty())
            if console
            else nullcontext(),
        ):
            from twinloop_runtime.ros.client import connect

            def watch() -> None:
                if stop.is_set():
                    raise KeyboardInterrupt
                processes.check()

            with connect(namespace, watch) as cell:
                note(f"Staging seed {seed} on {plant}. The first grasp will be made to slip.")
                trial, record = cell.run_trial(
                    "thread_rope", seed, "slip", ProgressLines(), _START_S
                )
            if console and sys.stdin.isatty():
                note("The cell and its console stay up. Ctrl-C ends them, and draws the trial.")
                while not stop.wait(0.1):
                    processes.check()

    from hardware_profiles.loading import load_profile
    from qualification.picture import draw_trial
    from qualification.reports.replay_sources import of_record

    note("Drawing the trial.")
    copy.write(Path(record).read_bytes())
    moving, still = draw_trial(load_profile(DEFAULT_PROFILE), Path(record))
    animation.write(moving)
    picture.write(still)
    replay.write(of_record(Path(record), None))
    files = {"animation": animation.path, "picture": picture.path, "replay": replay.path}
    return Answer(
        {**trial, "record": record, **{name: str(path) for name, path in files.items()}},
        f"thread_rope {describe(trial)}.\n"
        f"{trial['sim_s']:.0f} s simulated, {time.monotonic() - started_s:.0f} s in all.\n"
        f"Animation: {animation.path}\nPicture:   {picture.path}\nReplay:    {replay.path}",
        0 if trial["outcome"] == "succeeded" and trial["judged_success"] else 1,
    )
