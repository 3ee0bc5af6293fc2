"""The commands that act on a running cell, from `run` to `status`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import (
    EveryImage,
    Namespace,
    Parameters,
    ProfileArgument,
    Skill,
    checked_goal,
    joint_positions,
    numbers,
)
from twinloop_cli.printing import ProgressLines, describe
from twinloop_io.output import note
from twinloop_runtime.isolation import require_ros
from twinloop_runtime.processes import stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from twinloop_runtime.cell import CellState, LiveCell


def run(
    skill: Skill,
    param: Parameters = None,
    commission: Annotated[
        bool, typer.Option("--commission", help="Run it slowly, without evidence.")
    ] = False,
    record: Annotated[Path | None, typer.Option(help="A new folder, for a bag of the run.")] = None,
    every_image: EveryImage = False,
    profile: Annotated[
        str, typer.Option(help="With --record: the cell's profile.")
    ] = DEFAULT_PROFILE,
    namespace: Namespace = "/",
) -> Answer:
    """Run a skill on the running cell and show its progress. Ctrl-C cancels it."""
    skill, parameters = checked_goal(skill, param)
    from twinloop_runtime.cell import connect

    with stop_requests() as cancel, connect(namespace) as cell:
        result = cell.run(
            skill,
            parameters,
            commission=commission,
            record=record,
            every_image=every_image,
            profile=profile,
            on_progress=ProgressLines(),
            cancel=cancel.is_set,
        )
    return _conclude(skill, result.to_json())


def move(
    joints: Annotated[
        str | None, typer.Option(metavar="Q1,Q2,…", help="Radians, in the profile's order.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="Q1,Q2,…", help="The same, from where the arm is.")
    ] = None,
    gap: Annotated[float | None, typer.Option(help="Metres between the fingers, first.")] = None,
    namespace: Namespace = "/",
) -> Answer:
    """Move the arm through the twin, at reduced speed, or the fingers. Ctrl-C cancels it."""
    if (joints and by) or (joints is None and by is None and gap is None):
        raise InputError("Give --joints, --by or --gap. Only --gap goes with another.")
    positions_rad = [] if joints is None else joint_positions(joints)
    if by is not None and not (positions_rad := numbers(by)):
        raise InputError(f"--by is {by!r:.80}. Give radians between commas: --by=0.05,0,…")
    from twinloop_runtime.cell import connect

    with stop_requests() as cancel, connect(namespace) as cell:
        result = cell.move(positions_rad, relative=by is not None, gap_m=gap, cancel=cancel.is_set)
    return _conclude("move", result.to_json())


def declare(
    entity: Annotated[str, typer.Argument(help="Its name in the pack's scene, or in the cell.")],
    position: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Of its frame in the cell's, in metres.")
    ] = None,
    rpy: Annotated[str | None, typer.Option(metavar="R,P,Y", help="Its turn, in radians.")] = None,
    gone: Annotated[bool, typer.Option("--gone", help="It has been taken away.")] = False,
    namespace: Namespace = "/",
) -> Answer:
    """Tell the running cell where a fixture or a part is. Nothing moves."""
    if gone == (position is not None) or (gone and rpy):
        raise InputError("Give --position, with any --rpy; or else --gone.")
    position_m, rpy_rad = numbers(position or ""), numbers("0,0,0" if rpy is None else rpy)
    if not gone and (len(position_m), len(rpy_rad)) != (3, 3):
        raise InputError("Give three numbers between commas, as in --position=0.5,-0.1,0.")
    from twinloop_runtime.cell import connect
    from twinloop_types.geometry import Pose

    with connect(namespace) as cell:
        cell.declare({entity: None if gone else Pose.from_rpy(position_m, rpy_rad)})
    return Answer(
        {"entity": entity, "position_m": position_m or None, "rpy_rad": None if gone else rpy_rad},
        f"The cell now takes {entity} to be {'gone' if gone else f'at {position_m}'}.",
    )


def use(profile: ProfileArgument, namespace: Namespace = "/") -> Answer:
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
    return Answer({"profile": profile, "fingerprint": fingerprint}, text)


def _conclude(name: str, result: dict[str, Any]) -> Answer:
    for warning in result["warnings"]:
        note(f"Warning: {warning}.")
    refused = 2 if result["fault"] == "bad_goal" else 1
    status = 0 if result["outcome"] == "succeeded" else refused
    return Answer(result, f"{name} {describe(result)}.", status)


def stop(namespace: Namespace = "/") -> Answer:
    """Brake the arm and hold it until `resume`. This is not an emergency stop."""
    from twinloop_runtime.cell import connect

    with connect(namespace, anywhere=True) as cell:
        return _report(cell.stop())


def resume(namespace: Namespace = "/") -> Answer:
    """Clear a latched fault and resynchronize the twin with the robot. Nothing moves."""
    return _ask(namespace, lambda cell: cell.resume(), "resumed", "Resumed.")


def zero(namespace: Namespace = "/") -> Answer:
    """Take the wrist's present reading for no load. First see that nothing touches the tool."""
    text = "Zeroed. A held cell still needs `resume`."
    return _ask(namespace, lambda cell: cell.zero_wrist(), "zeroed", text)


def status(namespace: Namespace = "/") -> Answer:
    """Show the running cell's mode, fault and pose."""
    from twinloop_runtime.cell import connect

    with connect(namespace) as cell:
        return _report(cell.state(), cell.drift())


def _ask(namespace: str, request: Callable[["LiveCell"], None], key: str, text: str) -> Answer:
    from twinloop_runtime.cell import RefusedError, connect

    try:
        with connect(namespace) as cell:
            request(cell)
    except RefusedError as error:
        return Answer({key: False, "message": error.reason}, str(error), 1)
    return Answer({key: True, "message": None}, text)


def _report(state: "CellState", drift: list[str] | None = None) -> Answer:
    tool = state.cell_from_tool
    document: dict[str, Any] = {
        "mode": state.mode.value,
        "fault": state.fault.code.value if state.fault else None,
        "message": state.fault.message if state.fault else None,
        "hindrance": str(state.hindrance) if state.hindrance else None,
        "joints_rad": state.joints_rad,
        "tool_position_m": tool.position_m.tolist() if tool else None,
        "gap_m": state.gap_m,
    }
    lines = [f"{state.mode} ({state.fault})" if state.fault else state.mode.value]
    if state.hindrance and state.mode == "ready":
        lines.append(f"The arm may not move ({state.hindrance}).")
    for name in ("joints_rad", "tool_position_m") if tool else ():
        lines.append(f"{name}: {', '.join(f'{value:.4f}' for value in document[name])}")
    if drift is not None:
        document["drift"] = drift
        lines += [f"Warning: {each}." for each in drift]
    return Answer(document, "\n".join(lines))
