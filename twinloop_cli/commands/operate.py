"""The commands that act on a running cell: `run`, `stop`, `resume` and `status`."""

import math
from typing import TYPE_CHECKING, Any

import typer

from twinloop_cli.arguments import Json, Parameters, Skill, checked_goal, require_ros
from twinloop_cli.output import ProgressLines, answer, describe
from twinloop_cli.processes import stop_requests

if TYPE_CHECKING:
    from twinloop_types.motion import TwinState


def run(skill: Skill, param: Parameters = None, as_json: Json = False) -> None:
    """Run a skill on the running cell and show its progress. Ctrl-C cancels it."""
    skill, parameters = checked_goal(skill, param)
    require_ros()
    from twinloop_cli.ros.client import connect

    with stop_requests() as cancel, connect() as cell:
        result = cell.execute_skill(skill, parameters, ProgressLines(), cancel.is_set).to_json()
    answer(result, f"{skill} {describe(result)}.", as_json=as_json)
    if result["outcome"] != "succeeded":
        raise typer.Exit(1)


def stop(as_json: Json = False) -> None:
    """Brake the arm and hold it until `resume`. This is not an emergency stop."""
    require_ros()
    from twinloop_cli.ros.client import connect
    from twinloop_types.ros import names

    with connect() as cell:
        cell.trigger(names.STOP)
        _report(cell.twin_state(lambda state: state.mode == "held", "twin to hold"), as_json)


def resume(as_json: Json = False) -> None:
    """Clear a latched fault and resynchronize the twin with the robot. Nothing moves."""
    require_ros()
    from twinloop_cli.ros.client import connect
    from twinloop_types.ros import names

    with connect() as cell:
        resumed, reason = cell.trigger(names.RESUME)
    text = "Resumed." if resumed else f"Not resumed ({reason})."
    answer({"resumed": resumed, "message": reason or None}, text, as_json=as_json)
    if not resumed:
        raise typer.Exit(1)


def status(as_json: Json = False) -> None:
    """Show the running cell's mode, fault and pose."""
    require_ros()
    from twinloop_cli.ros.client import connect

    with connect() as cell:
        _report(cell.twin_state(lambda _: True, "twin"), as_json)


def _report(state: "TwinState", as_json: bool) -> None:
    heard = state.mode != "waiting"
    document: dict[str, Any] = {
        "mode": state.mode.value,
        "fault": state.fault.code.value if state.fault else None,
        "message": state.fault.message if state.fault else None,
        "joints_rad": state.measured_rad.tolist() if heard else None,
        "tool_position_m": state.cell_from_tool.position_m.tolist() if heard else None,
        "gap_m": state.gap_m if math.isfinite(state.gap_m) else None,
    }
    lines = [f"{state.mode} ({state.fault})" if state.fault else state.mode.value]
    for name in ("joints_rad", "tool_position_m") if heard else ():
        lines.append(f"{name}: {', '.join(f'{value:.4f}' for value in document[name])}")
    answer(document, "\n".join(lines), as_json=as_json)
