"""The commands that act on a running cell, from `run` to `status`."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinloop_cli.arguments import (
    Json,
    Namespace,
    Parameters,
    Skill,
    checked_goal,
    joint_positions,
    numbers,
)
from twinloop_cli.printing import ProgressLines, describe
from twinloop_io.output import answer, note
from twinloop_runtime.isolation import require_ros
from twinloop_runtime.processes import stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import CellError, InputError

if TYPE_CHECKING:
    from twinloop_types.motion import TwinState


def run(
    skill: Skill,
    param: Parameters = None,
    commission: Annotated[
        bool, typer.Option("--commission", help="Run it slowly, without evidence.")
    ] = False,
    record: Annotated[Path | None, typer.Option(help="A new folder, for a bag of the run.")] = None,
    profile: Annotated[
        str, typer.Option(help="With --record: the cell's profile.")
    ] = DEFAULT_PROFILE,
    namespace: Namespace = "/",
    as_json: Json = False,
) -> None:
    """Run a skill on the running cell and show its progress. Ctrl-C cancels it."""
    skill, parameters = checked_goal(skill, param)
    require_ros()
    from twinloop_runtime.ros.client import connect
    from twinloop_types.outcomes import Purpose

    purpose = Purpose.COMMISSIONING if commission else Purpose.SERVICE
    with stop_requests() as cancel, connect(namespace) as cell:
        send = partial(cell.execute_skill, skill, parameters, cancel=cancel.is_set, purpose=purpose)
        if record:
            from hardware_profiles.loading import load_profile
            from twinloop_runtime.ros.recorded_run import recorded_run

            result = recorded_run(
                cell, record, load_profile(profile), skill, parameters, send, ProgressLines()
            )
        else:
            result = send(ProgressLines())
    _conclude(skill, result.to_json(), as_json)


def move(
    joints: Annotated[
        str | None, typer.Option(metavar="Q1,Q2,…", help="Radians, in the profile's order.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="Q1,Q2,…", help="The same, from where the arm is.")
    ] = None,
    gap: Annotated[float | None, typer.Option(help="Metres between the fingers, first.")] = None,
    namespace: Namespace = "/",
    as_json: Json = False,
) -> None:
    """Move the arm through the twin, at reduced speed, or the fingers. Ctrl-C cancels it."""
    if (joints and by) or (joints is None and by is None and gap is None):
        raise InputError("Give --joints, --by or --gap. Only --gap goes with another.")
    positions_rad = [] if joints is None else joint_positions(joints)
    if by is not None and not (positions_rad := numbers(by)):
        raise InputError(f"--by is {by!r:.80}. Give radians between commas: --by=0.05,0,…")
    require_ros()
    from twinloop_runtime.ros.client import connect

    with stop_requests() as cancel, connect(namespace) as cell:
        result = cell.move(positions_rad, cancel.is_set, relative=by is not None, gap_m=gap)
    _conclude("move", result.to_json(), as_json)


def use(
    profile: Annotated[str, typer.Argument(help="A shipped name or a YAML file.")],
    namespace: Namespace = "/",
    as_json: Json = False,
) -> None:
    """Swap the profile of the running, idle cell. If that fails, the old one keeps working."""
    from hardware_profiles.loading import load_profile, profile_reference
    from sim_bridge.world.robot import robot_spec

    robot_spec(load_profile(profile))
    require_ros()
    from twinloop_runtime.ros.client import connect
    from twinloop_runtime.ros.swap import swap_profile

    with stop_requests(), connect(namespace) as cell:  # Ctrl-C must not leave it half swapped.
        fingerprint = swap_profile(cell, profile_reference(profile))
    text = f"The cell now uses {profile} ({fingerprint[:12]})."
    answer({"profile": profile, "fingerprint": fingerprint}, text, as_json=as_json)


def _conclude(name: str, result: dict[str, Any], as_json: bool) -> None:
    for warning in result["warnings"]:
        note(f"Warning: {warning}.")
    answer(result, f"{name} {describe(result)}.", as_json=as_json)
    if result["outcome"] != "succeeded":
        raise typer.Exit(2 if result["fault"] == "bad_goal" else 1)


def stop(namespace: Namespace = "/", as_json: Json = False) -> None:
    """Brake the arm and hold it until `resume`. This is not an emergency stop."""
    require_ros(anywhere=True)
    from twinloop_io.ros import names
    from twinloop_runtime.ros.client import connect

    with connect(namespace) as cell:
        stopped, reason = cell.trigger(names.STOP)
        if not stopped:
            raise CellError(f"Not stopped: {reason}.")
        _report(cell.twin_state(lambda state: state.mode == "held", "twin to hold"), as_json)


def resume(namespace: Namespace = "/", as_json: Json = False) -> None:
    """Clear a latched fault and resynchronize the twin with the robot. Nothing moves."""
    require_ros()
    from twinloop_io.ros import names
    from twinloop_runtime.ros.client import connect

    with connect(namespace) as cell:
        resumed, reason = cell.trigger(names.RESUME)
    text = "Resumed." if resumed else f"Not resumed ({reason})."
    answer({"resumed": resumed, "message": reason or None}, text, as_json=as_json)
    if not resumed:
        raise typer.Exit(1)


def zero(namespace: Namespace = "/", as_json: Json = False) -> None:
    """Take the wrist's present reading for no load. First see that nothing touches the tool."""
    require_ros()
    from twinloop_io.ros import names
    from twinloop_runtime.ros.client import connect

    with connect(namespace) as cell:
        zeroed, reason = cell.trigger(names.ZERO_WRIST)
    text = "Zeroed. A held cell still needs `resume`." if zeroed else f"Not zeroed: {reason}."
    answer({"zeroed": zeroed, "message": reason or None}, text, as_json=as_json)
    if not zeroed:
        raise typer.Exit(1)


def status(namespace: Namespace = "/", as_json: Json = False) -> None:
    """Show the running cell's mode, fault and pose."""
    require_ros()
    from twinloop_runtime.ros.client import connect

    with connect(namespace) as cell:
        _report(cell.twin_state(lambda _: True, "twin"), as_json)


def _report(state: "TwinState", as_json: bool) -> None:
    heard = state.mode != "waiting"
    document: dict[str, Any] = {
        "mode": state.mode.value,
        "fault": state.fault.code.value if state.fault else None,
        "message": state.fault.message if state.fault else None,
        "hindrance": str(state.hindrance) if state.hindrance else None,
        "joints_rad": state.measured_rad.tolist() if heard else None,
        "tool_position_m": state.cell_from_tool.position_m.tolist() if heard else None,
        "gap_m": state.gap_m if math.isfinite(state.gap_m) else None,
    }
    lines = [f"{state.mode} ({state.fault})" if state.fault else state.mode.value]
    if state.hindrance and state.mode == "ready":
        lines.append(f"The arm may not move ({state.hindrance}).")
    for name in ("joints_rad", "tool_position_m") if heard else ():
        lines.append(f"{name}: {', '.join(f'{value:.4f}' for value in document[name])}")
    answer(document, "\n".join(lines), as_json=as_json)
