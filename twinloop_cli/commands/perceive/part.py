"""`twinloop perceive part`. Poses are in the camera's optical frame."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Force
from twinloop_cli.commands.perceive.objects import (
    CameraInfo,
    Overlay,
    Rectified,
    describe_pose,
    pose_fields,
)
from twinloop_cli.commands.perceive.overlays import overlay_file, png
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from twinloop_types.images import RgbdFrame


def part(
    mesh: Annotated[Path, typer.Option(help="STL, OBJ, PLY, GLB, DAE or STEP.")],
    depth: Annotated[Path, typer.Option(help="16-bit millimetres or 32-bit float metres.")],
    camera_info: CameraInfo,
    color: Annotated[Path | None, typer.Option(help="For a proposer, and the overlay.")] = None,
    unit: Annotated[
        str | None,
        typer.Option(metavar="m|cm|mm|in", help="The mesh's. Left out, the file's own, or m."),
    ] = None,
    proposer: Annotated[
        str, typer.Option(metavar="NAME", help="A segmenter or pose estimator of your own.")
    ] = "",
    rectified: Rectified = False,
    overlay: Overlay = None,
    force: Force = False,
) -> Answer:
    """Find every part of one shape in a depth image, in any pose and among other things."""
    import numpy as np

    from hardware_profiles.entities import read_mesh
    from hardware_profiles.shapes.loading import UNITLESS_SUFFIXES, mesh_surface
    from perception_bridge.objects import overlay as drawing
    from perception_bridge.parts.picture import parts_in, sizes_in_view_m
    from perception_bridge.streams import files
    from twinloop_types.images import RgbdFrame

    picture = overlay_file(overlay, mesh, depth, color, force=force)
    if color:
        frame = files.read_frame(color, depth, camera_info, rectified=rectified)
    else:
        camera = files.read_intrinsics(camera_info, rectified=rectified)
        depth_mm = files.read_depth(depth, camera)
        frame = RgbdFrame(0.0, drawing.shaded(depth_mm), depth_mm, camera)
    unit = unit or ("m" if mesh.suffix.lower() in UNITLESS_SUFFIXES else None)
    try:
        surface = mesh_surface(*read_mesh(mesh), unit)
    except InputError as error:
        raise InputError(
            str(error).replace("`unit: ", "`--unit ").replace("`unit`", "--unit")
        ) from error
    length_m = float(np.ptp(surface.vertices_m, axis=0).max())
    least_m, side_m, diagonal_m = sizes_in_view_m(frame)
    if not least_m <= length_m <= diagonal_m:
        raise _misfit(mesh, unit, length_m, frame)
    try:
        parts, reason = parts_in(frame, surface, proposer)
    except ValueError as error:
        if not proposer:
            raise
        raise InputError(f"--proposer: {error}.") from error
    if not parts and length_m > side_m:
        raise _misfit(mesh, unit, length_m, frame)
    if picture:
        poses = [each.pose for each in parts]
        picture.write(png(drawing.with_parts(frame.rgb, frame.intrinsics, surface, poses)))
    rows = [pose_fields(each) | {"score": each.score, "seen": each.seen} for each in parts]
    lines = [f"{describe_pose(e)}, score {e.score:.2f}, {e.seen:.0%} seen" for e in parts]
    document = {"found": bool(parts), "reason": reason or None, "parts": rows}
    return Answer(document, "\n".join(lines) or f"Not found: {reason}.", 0 if parts else 1)


def _misfit(mesh: Path, unit: str | None, length_m: float, frame: "RgbdFrame") -> InputError:
    from hardware_profiles.shapes.loading import UNITS
    from perception_bridge.parts.picture import sizes_in_view_m

    least_m, side_m, _ = sizes_in_view_m(frame)
    others_m = {name: length_m * each_m / UNITS[unit] for name, each_m in UNITS.items() if unit}
    choices = " or ".join(
        f"{each_m * 1e3:.0f} mm with --unit {name}"
        for name, each_m in others_m.items()
        if least_m <= each_m <= side_m
    )
    remedy = f"It would be {choices}." if choices else "Check its size, or move the camera."
    return InputError(
        f"{mesh}: it is {length_m * 1e3:.4g} mm long, and this depth image can show a part of "
        f"{least_m * 1e3:.0f} to {side_m * 1e3:.0f} mm, so its unit or the depth's "
        f"scale is probably wrong. {remedy}"
    )
