"""`twinloop calibrate actuator`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import RayAddress, Workers
from twinloop_cli.commands.calibrate.fitting import Fitting, fit_and_write


def actuator(
    recordings: Annotated[
        list[Path],
        typer.Argument(
            help="Bags of a driver's topics, or CSV: your own, PlotJuggler's or UR's RTDE's."
        ),
    ],
    options: Fitting,
    profile: Annotated[
        str | None,
        typer.Option(help="Names the joints and topics, and is checked against the fit."),
    ] = None,
    joints: Annotated[
        str | None, typer.Option(metavar="A,B,…", help="Only these, from the base outwards.")
    ] = None,
    state_topic: Annotated[str | None, typer.Option(help="The joint states' topic.")] = None,
    command_topic: Annotated[str | None, typer.Option(help="The commands' topic.")] = None,
    scaling_topic: Annotated[
        str | None, typer.Option(help="In a bag: the speed scaling, in percent.")
    ] = None,
    workers: Workers = 1,
    ray: RayAddress = None,
) -> Answer:
    """Fit each joint's delay, lag, friction, backlash and sag to logs of the arm."""
    from hardware_profiles.calibration.actuator import MAX_JOINTS, ActuatorCalibration
    from hardware_profiles.loading import load_profile
    from sim_bridge.calibration.actuator.calibrate import calibrate_actuator
    from sim_bridge.calibration.actuator.topics import Topics
    from twinloop_types.errors import InputError
    from twinloop_workers.pool import open_pool

    names = [] if joints is None else [name.strip() for name in joints.split(",")]
    if not all(names) or len(set(names)) < len(names) or len(names) > MAX_JOINTS:
        raise InputError(f"--joints is {joints!r:.200}. Name up to {MAX_JOINTS}, each once.")
    earlier = options.earlier("actuator", ActuatorCalibration)
    fitter = partial(
        calibrate_actuator,
        recordings,
        options.held_out or [],
        previous=earlier,
        profile=load_profile(profile) if profile else None,
        joints=names,
        topics=Topics(state_topic, command_topic, scaling_topic),
    )
    with open_pool(workers, ray) as pool:
        return fit_and_write(partial(fitter, pool=pool), options, recordings, earlier)
