"""`twinloop doctor`: the live graph against a profile."""

import re
from dataclasses import asdict
from typing import Annotated

import typer

from twinloop_cli.arguments import Json, ProfileName
from twinloop_io.output import answer, note
from twinloop_runtime.doctor.report import report
from twinloop_runtime.isolation import require_ros, simulation_here
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError

_LISTEN_RANGE_S = (0.5, 60.0)


def doctor(
    profile: ProfileName = DEFAULT_PROFILE,
    namespace: Annotated[str, typer.Option(help="The namespace of the robot's drivers.")] = "/",
    listen_s: Annotated[
        float, typer.Option("--listen", metavar="SECONDS", help="How long to listen.")
    ] = 3.0,
    as_json: Json = False,
) -> None:
    """Compare the live drivers with a profile, and say how to fix each mismatch. Moves nothing."""
    from hardware_profiles.loading import load_profile
    from twinloop_runtime.doctor.examine import examine

    least_s, most_s = _LISTEN_RANGE_S
    if not least_s <= listen_s <= most_s:
        raise InputError(f"--listen is {listen_s:g}. Give {least_s:g} to {most_s:g} seconds.")
    namespace = _checked_namespace(namespace)
    declared = load_profile(profile)
    require_ros()
    from sim_bridge.ros.drivers import playable
    from twinloop_runtime.ros.listener import listen

    declared = playable(declared) if simulation_here() else declared
    note(f"Looking for the drivers of {declared.name}, then listening for {listen_s:g} s.")
    checks = examine(declared, listen(declared, namespace, listen_s))
    ok = all(check.status != "error" for check in checks)
    document = {"ok": ok, "checks": [asdict(check) for check in checks]}
    answer(document, report(checks), as_json=as_json)
    if not ok:
        raise typer.Exit(1)


def _checked_namespace(text: str) -> str:
    namespace = f"/{text.strip('/')}"
    if not re.fullmatch(r"/|(/[A-Za-z_][A-Za-z0-9_]*)+", namespace) or len(namespace) > 200:
        raise InputError(
            f"--namespace is {text!r}. Write names of letters, digits and _, joined by /, none "
            "starting with a digit, in at most 200 characters."
        )
    return namespace
