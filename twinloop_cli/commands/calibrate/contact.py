"""`twinloop calibrate contact`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import RayAddress, WorkersOrAll, numbers
from twinloop_cli.commands.calibrate.fitting import Fitting, fit_and_write
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_SEED


def contact(
    tosses: Annotated[list[Path], typer.Argument(help="A CSV or a ROS 2 bag for each toss.")],
    box_edge: Annotated[str, typer.Option(metavar="M", help="A cube's edge, or a box's X,Y,Z.")],
    mass: Annotated[float, typer.Option(metavar="KG", help="The box's mass.")],
    inertia: Annotated[str, typer.Option(metavar="KGM2", help="About its centre: one, or X,Y,Z.")],
    options: Fitting,
    table_height: Annotated[float, typer.Option(metavar="M", help="The table's z.")] = 0.0,
    topic: Annotated[str | None, typer.Option(help="A bag's PoseStamped or Odometry.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=MAX_SEED, help="Of the search.")] = 0,
    workers: WorkersOrAll = None,
    ray: RayAddress = None,
) -> Answer:
    """Fit friction and contact stiffness to a few tracked tosses of a box onto the table."""
    from hardware_profiles.calibration.contact import ContactCalibration
    from sim_bridge.calibration.contact.fitting import fit_contact
    from sim_bridge.calibration.contact.rig import checked_rig
    from twinloop_workers.pool import open_pool

    edges_m, inertias = _one_or_three("--box-edge", box_edge), _one_or_three("--inertia", inertia)
    rig = checked_rig(edges_m, mass, inertias, table_height)
    earlier = options.earlier("contact", ContactCalibration)
    held_out = options.held_out or ()
    fitter = partial(
        fit_contact, tosses, rig, held_out=held_out, previous=earlier, topic=topic, seed=seed
    )
    with open_pool(workers or 1, ray) as pool:
        asked = pool if workers or ray else None
        return fit_and_write(partial(fitter, pool=asked), options, tosses, earlier)


def _one_or_three(option: str, text: str) -> list[float]:
    if len(values := numbers(text)) not in (1, 3):
        raise InputError(
            f"{option} is {text!r:.60}. Give one number with a decimal point, "
            "or three between commas."
        )
    return values
