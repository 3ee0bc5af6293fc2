"""`twinloop doctor`: the live graph against a profile."""

from dataclasses import asdict
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Namespace, ProfileName
from twinloop_io.output import note
from twinloop_runtime.doctor.report import report
from twinloop_runtime.isolation import require_ros, simulation_here
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError

_LISTEN_RANGE_S = (0.5, 60.0)


def doctor(
    profile: ProfileName = DEFAULT_PROFILE,
    namespace: Namespace = "/",
    listen_s: Annotated[
        float, typer.Option("--listen", metavar="SECONDS", help="How long to listen.")
    ] = 3.0,
) -> Answer:
    """Compare the live drivers with a profile, and say how to fix each mismatch. Moves nothing."""
    from hardware_profiles.loading import load_profile
    from twinloop_runtime.doctor.examine import examine
    from twinloop_runtime.doctor.margins import check_margins

    least_s, most_s = _LISTEN_RANGE_S
    if not least_s <= listen_s <= most_s:
        raise InputError(f"--listen is {listen_s:g}. Give {least_s:g} to {most_s:g} seconds.")
    declared = load_profile(profile)
    against_margins = check_margins(declared)
    require_ros()
    from sim_bridge.ros.drivers import playable
    from twinloop_runtime.ros.listener import listen

    declared = playable(declared) if simulation_here() else declared
    note(f"Looking for the drivers of {declared.name}, then listening for {listen_s:g} s.")
    checks = examine(declared, listen(declared, namespace, listen_s)) + against_margins
    ok = all(check.status != "error" for check in checks)
    document = {"ok": ok, "checks": [asdict(check) for check in checks]}
    return Answer(document, report(checks), 0 if ok else 1)
