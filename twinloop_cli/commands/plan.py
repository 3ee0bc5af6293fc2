"""`twinloop plan`."""

import math
from typing import Annotated, Any

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import ProfileName, numbers
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_SEED

_JOINTS = "Q1,Q2,…"


def plan(
    start: Annotated[
        str, typer.Option("--from", metavar=_JOINTS, help="Radians, in the profile's order.")
    ],
    goal: Annotated[str, typer.Option("--to", metavar=_JOINTS, help="The same.")],
    profile: ProfileName = DEFAULT_PROFILE,
    max_tilt: Annotated[
        float | None, typer.Option(help="Radians by which the tool may tip on the way.")
    ] = None,
    within: Annotated[float, typer.Option(help="Seconds that a twin would search for.")] = 20.0,
    seed: Annotated[int, typer.Option(min=0, max=MAX_SEED, help="The search's.")] = 0,
) -> Answer:
    """Find a clear path between two poses of the arm, with no cell running. Nothing moves."""
    import numpy as np

    from hardware_profiles.loading import load_profile
    from sim_bridge.planning.offline import plan_between
    from sim_bridge.planning.search import Effort
    from twinloop_types.faults import FaultError

    loaded, ends_rad = load_profile(profile), []
    for option, text in (("--from", start), ("--to", goal)):
        ends_rad.append(np.array(numbers(text)))
        if len(ends_rad[-1]) != len(names := loaded.arm.names):
            raise InputError(
                f"{option} is {text!r:.120}. Give {len(names)} radians between commas, for "
                f"{', '.join(names)}."
            )
    try:
        effort = Effort(math.inf if max_tilt is None else max_tilt, within, seed)
    except FaultError as error:
        raise InputError(f"--within or --max-tilt cannot be used: {error}.") from error
    try:
        found = plan_between(loaded, ends_rad[0], ends_rad[1], effort)
    except FaultError as error:
        document: dict[str, Any] = {"path_rad": [], "plan_s": None, "duration_s": None}
        document |= {"fault": error.fault.code.value, "message": error.fault.message}
        return Answer(document, f"There is no path: {error}.", 1)
    lines = [",".join(f"{each:.4f}" for each in point_rad) for point_rad in found.path_rad]
    lines.append(f"It takes {found.duration_s:.2f} s, and was planned in {found.plan_s:.3f} s.")
    document = {
        "path_rad": [point_rad.tolist() for point_rad in found.path_rad],
        "plan_s": round(found.plan_s, 6),
        "duration_s": round(found.duration_s, 4),
        "fault": None,
        "message": None,
    }
    return Answer(document, "\n".join(lines))
