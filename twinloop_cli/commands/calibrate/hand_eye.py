"""`twinloop calibrate hand-eye`."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Namespace, Overwrite, numbers, require_suffix
from twinloop_cli.commands.perceive.objects import checked_marker, pose_fields
from twinloop_cli.printing import ProgressLines, describe
from twinloop_io.files import writable_folder, write_atomically
from twinloop_runtime.isolation import require_ros
from twinloop_runtime.processes import stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from hardware_profiles.board import Board
    from twinloop_runtime.hand_eye.result import Calibration

_FILES = (
    "A table of images and joints; or the hand's poses and then the camera's, as two CSV files; or "
    "easy_handeye2's .calib file. With none, the running cell's arm moves."
)
_SOURCES = {
    "the running cell": ("marker_size", "keep_arm"),
    "a table of images": ("marker_size", "dictionary", "marker_id"),
    "two streams of poses": ("fixed", "robot_frame"),
    "easy_handeye2's result": ("robot_frame", "optical_pose"),
}
"""With the options that only some take."""
_LIVE, _TABLE, _STREAMS, _EASY = _SOURCES


@dataclass(frozen=True)
class Options:
    camera: Annotated[str | None, typer.Option(help="Its name. [default with files: main]")] = None
    out: Annotated[Path | None, typer.Option(help="The profile to write.")] = None
    profile: Annotated[
        str | None,
        typer.Option(help=f"[default: the running cell's, or with files {DEFAULT_PROFILE}]"),
    ] = None
    marker_size: Annotated[
        float | None, typer.Option(help="The side of a black square, in metres. [board: 0.04]")
    ] = None
    keep_arm: Annotated[
        bool, typer.Option("--keep-arm", help="Do not fit the joints' zeros and the links.")
    ] = False
    dictionary: Annotated[
        str | None, typer.Option(help="Of a table's marker. [default: DICT_4X4_50]")
    ] = None
    marker_id: Annotated[int | None, typer.Option(help="Needed if several are in sight.")] = None
    fixed: Annotated[
        bool, typer.Option("--fixed", help="The streams are of a camera that is not on the hand.")
    ] = False
    robot_frame: Annotated[
        str | None,
        typer.Option(help="The profile's name for the files' hand, or for a fixed camera, base."),
    ] = None
    optical_pose: Annotated[
        str | None,
        typer.Option(metavar="X,Y,Z,QX,QY,QZ,QW", help="In easy_handeye2's tracking_base_frame."),
    ] = None
    namespace: Namespace = "/"
    force: Overwrite = False


def hand_eye(
    options: Options,
    files: Annotated[list[Path] | None, typer.Argument(help=_FILES)] = None,
    print_board: Annotated[
        Path | None, typer.Option(help="Only write the board, as a .pdf or .svg.")
    ] = None,
) -> Answer:
    """Find a camera's pose and delay, on the running cell or from files, and write the profile."""
    files = files or []
    if print_board:
        if files or options.out:
            raise InputError("--print-board calibrates nothing. Leave out the files and --out.")
        return _print(print_board, options)
    source = _checked_source(files, options)
    if source == _LIVE:
        return _live(options)
    profile = options.profile or DEFAULT_PROFILE
    if options.out:
        _check_out(options.out, profile, options)
    return _answer(_from_files(source, files, profile, options), profile, options)


def _checked_source(files: list[Path], options: Options) -> str:
    if len(files) > 2:
        raise InputError(f"{len(files)} files are given. Give one table or result, or two streams.")
    source = (_LIVE, _TABLE, _STREAMS)[len(files)]
    if source == _TABLE and files[0].suffix.lower() in (".calib", ".yaml", ".yml"):
        source = _EASY
    for name in sorted({name for names in _SOURCES.values() for name in names}):
        if getattr(options, name) != getattr(Options, name) and name not in _SOURCES[source]:
            raise InputError(f"--{name.replace('_', '-')} is not for {source}. Leave it out.")
    needed = {_LIVE: ["camera", "out"], _TABLE: ["marker_size", "out"], _EASY: ["out"]}
    for name in needed.get(source, ["robot_frame"] if options.out else []):
        if getattr(options, name) is None:
            raise InputError(
                f"To calibrate a profile from {source}, it needs --{name.replace('_', '-')}. Add "
                "that; `twinloop calibrate hand-eye --help` explains it."
            )
    if not options.out and (options.camera or options.profile or options.robot_frame):
        raise InputError("--camera, --profile and --robot-frame are for a profile. Add --out.")
    return source


def _check_out(out: Path, profile: str, options: Options) -> None:
    from hardware_profiles.camera_pose import check_destination
    from hardware_profiles.loading import load_profile
    from hardware_profiles.writing import refuse_existing

    if not options.force:
        refuse_existing(out)
    require_suffix("--out", out, ".yaml", ".yml")
    load_profile(profile).camera_named(options.camera or "main")
    check_destination(profile, out)


def _board(options: Options) -> "Board":
    from hardware_profiles.board import MARKER_M, Board

    size_m = MARKER_M if options.marker_size is None else options.marker_size
    return Board(checked_marker("--marker-size", id=0, size_m=size_m).size_m)


def _print(path: Path, options: Options) -> Answer:
    from twinloop_runtime.hand_eye.printing import board_page

    board, suffix = _board(options), require_suffix("--print-board", path, ".pdf", ".svg")
    if path.exists() and not options.force:
        raise InputError(f"{path}: it exists. Choose another name, or pass --force.")
    writable_folder(path.parent)
    write_atomically(path.resolve(), board_page(board, suffix))
    text = f"Wrote {path}. Print it at 100%: each black square is {board.marker_m * 1e3:g} mm wide."
    return Answer({"file": str(path), "marker_size_m": board.marker_m}, text)


def _live(options: Options) -> Answer:
    from twinloop_runtime.hand_eye.run import HandEyeRun
    from twinloop_runtime.survey.outcome import check_out
    from twinloop_types.faults import FaultError
    from twinloop_types.outcomes import Outcome, SkillResult

    assert options.out
    assert options.camera is not None
    new_run = partial(HandEyeRun, camera=options.camera, board=_board(options))
    check_out(options.out, force=options.force)
    if options.profile:
        _check_out(options.out, options.profile, options)
    require_ros()
    from twinloop_runtime.ros import client, surveying

    with stop_requests() as cancel, client.connect(options.namespace) as cell:
        profile = options.profile or surveying.cell_settings(cell)[0]
        _check_out(options.out, profile, options)
        result, run = surveying.measure(cell, profile, new_run, ProgressLines(), cancel.is_set)
    if result.outcome is Outcome.SUCCEEDED:
        try:
            return _answer(run.findings.calibration(keep_arm=options.keep_arm), profile, options)
        except FaultError as error:
            result = SkillResult(Outcome.FAILED, error.fault, (), result.elapsed_s)
    document = result.to_json() | {"file": None}
    return Answer(document, f"hand-eye {describe(document)}. Nothing was written.", 1)


def _from_files(source: str, files: list[Path], name: str, options: Options) -> "Calibration":
    from hardware_profiles.loading import load_profile
    from twinloop_runtime.hand_eye.easy_handeye import from_easy_handeye
    from twinloop_runtime.hand_eye.robot_frames import mount_from_frame
    from twinloop_runtime.hand_eye.streams import from_streams
    from twinloop_runtime.hand_eye.table import from_table
    from twinloop_types.geometry import Pose

    if not options.out:
        return from_streams(files[0], files[1], on_link=not options.fixed)
    profile, camera_name = load_profile(name), options.camera or "main"
    camera = profile.camera_named(camera_name)
    if source == _TABLE:
        given = {"id": options.marker_id or 0, "dictionary": options.dictionary or "DICT_4X4_50"}
        marker = checked_marker("The marker", size_m=options.marker_size, **given)
        return from_table(
            files[0], profile, camera, marker.size_m, marker.dictionary, options.marker_id
        )
    if source == _STREAMS:
        if options.fixed and camera.link:
            raise InputError(f"The camera {camera_name} is on {camera.link}. Leave out --fixed.")
        mount = mount_from_frame(profile, camera, options.robot_frame or "")
        return from_streams(files[0], files[1], on_link=bool(camera.link), mount=mount)
    optical = None
    if options.optical_pose is not None:
        values = numbers(options.optical_pose)
        if (
            len(values) != 7
            or abs(math.hypot(*values[3:]) - 1) > 0.01
            or math.hypot(*values[:3]) > 1
        ):
            raise InputError(
                f"--optical-pose is {options.optical_pose!r:.80}. Give a position in metres and a "
                "quaternion of unit length: --optical-pose=X,Y,Z,QX,QY,QZ,QW."
            )
        optical = Pose.from_quat(values[:3], values[3:])
    return from_easy_handeye(files[0], profile, camera_name, options.robot_frame, optical)


def _answer(found: "Calibration", profile: str, options: Options) -> Answer:
    from hardware_profiles.camera_pose import with_changes
    from hardware_profiles.loading import load_profile
    from hardware_profiles.schema.camera import camera_key
    from perception_bridge.objects.poses import apart
    from twinloop_runtime.hand_eye.result import both

    name, out = options.camera or "main", options.out
    document: dict[str, Any] = {"outcome": "succeeded", "fault": None, "message": None}
    document |= {"file": None} | (pose_fields(found.estimate) if found.estimate else {})
    document |= found.to_json()
    frame = "base" if options.fixed else "hand"
    key = f"{camera_key(name)}.optical_pose" if out else f"the camera, in the {frame}'s frame"
    lines = [f"{key}: position_m {document['position_m']}, rpy_rad {document['rpy_rad']}"]
    lines += found.lines()
    if found.doubt:
        document |= {"outcome": "failed", "fault": "not_verified", "message": found.doubt}
        lines.append(f"It failed its check: {found.doubt}. Nothing was written.")
    elif out:
        loaded = load_profile(profile)
        content = with_changes(profile, out, found.changes(loaded, name))
        _check_out(out, profile, options)
        writable_folder(out.parent)
        write_atomically(out.resolve(), content)
        change_m, change_rad = apart(loaded.cameras[name].optical_pose.pose, found.pose)
        document |= {"file": str(out), "change_m": change_m, "change_rad": change_rad}
        lines += [f"change from the profile: {both(change_m, change_rad)}", f"Wrote {out}."]
    return Answer(document, "\n".join(lines), int(bool(found.doubt)))
