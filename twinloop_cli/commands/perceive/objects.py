"""`twinloop perceive box` and `marker`. Poses are in the camera's optical frame."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Force, numbers
from twinloop_cli.commands.perceive.overlays import overlay_file, png
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from hardware_profiles.schema.entities import Marker
    from perception_bridge.objects.poses import PoseEstimate
    from twinloop_types.entities import PrintedMarker

CameraInfo = Annotated[Path, typer.Option(help="The camera's calibration, as YAML.")]
Overlay = Annotated[Path | None, typer.Option(metavar="PNG", help="Draw what was found.")]
Dictionary = Annotated[str, typer.Option(help="One of OpenCV's, such as DICT_APRILTAG_36H11.")]
_DEPTH = "16-bit millimetres or 32-bit float metres."
Rectified = Annotated[bool, typer.Option("--rectified", help="The images are undistorted.")]


def box(
    depth: Annotated[Path, typer.Option(help=_DEPTH)],
    camera_info: CameraInfo,
    size: Annotated[str, typer.Option(metavar="X,Y,Z", help="In metres; one number for a cube.")],
    color: Annotated[Path | None, typer.Option(help="Only to draw the overlay on.")] = None,
    rectified: Rectified = False,
    overlay: Overlay = None,
    force: Force = False,
) -> Answer:
    """Find every box of a known size in a depth image."""
    from hardware_profiles.schema.cell import BOX_SIDE_M
    from perception_bridge.objects import overlay as drawing
    from perception_bridge.objects.box import boxes_in
    from perception_bridge.streams import files
    from twinloop_types.images import RgbdFrame

    size_m = numbers(size)
    if len(size_m) not in (1, 3) or not all(BOX_SIDE_M[0] <= x <= BOX_SIDE_M[1] for x in size_m):
        raise InputError(
            f"--size is {size!r}. Give X,Y,Z in metres, each from {BOX_SIDE_M[0]:g} to "
            f"{BOX_SIDE_M[1]:g}: --size 0.05,0.05,0.08"
        )
    picture = overlay_file(overlay, depth, color, force=force)
    camera = files.read_intrinsics(camera_info, rectified=rectified)
    depth_mm = files.read_depth(depth, camera)
    rgb = files.read_color(color, camera) if color else drawing.shaded(depth_mm)
    boxes, reason = boxes_in(RgbdFrame(0.0, rgb, depth_mm, camera), (size_m * 3)[:3])
    if picture:
        picture.write(png(drawing.with_boxes(rgb, camera, boxes)))
    rows = [
        pose_fields(each)
        | {"residual_m": each.residual_m, "seen": each.seen, "resting": each.resting}
        for each in boxes
    ]
    lines = [
        f"{describe_pose(each)}, residual {each.residual_m * 1e3:.1f} mm, {each.seen:.0%} seen"
        for each in boxes
    ]
    document = {"found": bool(boxes), "reason": None if boxes else reason, "boxes": rows}
    return Answer(document, "\n".join(lines) or f"Not found: {reason}.", 0 if boxes else 1)


def marker(
    color: Annotated[Path, typer.Option(help="The image.")],
    camera_info: CameraInfo,
    markers: Annotated[
        list[str] | None,
        typer.Option(
            "--marker",
            metavar="ID,SIZE[,X,Y,Z[,R,P,Y]]",
            help="A marker, with its pose on the fixture, in metres and radians.",
        ),
    ] = None,
    dictionary: Dictionary = "DICT_4X4_50",
    profile: Annotated[str | None, typer.Option(help="Use its marked fixture's markers.")] = None,
    depth: Annotated[Path | None, typer.Option(help=_DEPTH)] = None,
    rectified: Rectified = False,
    overlay: Overlay = None,
    force: Force = False,
) -> Answer:
    """Find a fixture by its ArUco or AprilTag markers."""
    from perception_bridge.objects import overlay as drawing
    from perception_bridge.objects.markers import locate_fixture
    from perception_bridge.streams import files

    declared = _declared(markers or [], dictionary, profile)
    picture = overlay_file(overlay, depth, color, force=force)
    camera = files.read_intrinsics(camera_info, rectified=rectified)
    rgb = files.read_color(color, camera)
    depth_mm = files.read_depth(depth, camera) if depth else None
    try:
        result = locate_fixture(rgb, depth_mm, camera, declared)
    except InputError as error:
        raise InputError(f"{depth}: {error}") from error
    if picture:
        picture.write(png(drawing.with_markers(rgb, camera, result)))
    document: dict[str, Any] = {
        "found": result.fixture is not None,
        "reason": result.reason or None,
        "seen_ids": [sighting.id for sighting in result.sightings],
    }
    text = f"Not found: {result.reason}."
    if fixture := result.fixture:
        ids = [each.id for each in fixture.used]
        document |= pose_fields(fixture)
        document |= {
            "residual_px": fixture.residual_px,
            "used_ids": ids,
            "with_depth": fixture.with_depth,
        }
        text = (
            f"{describe_pose(fixture)}, residual {fixture.residual_px:.2f} px, from markers {ids}"
        )
    return Answer(document, text, 0 if fixture else 1)


def pose_fields(estimate: "PoseEstimate") -> dict[str, Any]:
    return {
        "position_m": estimate.pose.position_m.tolist(),
        "quat_xyzw": estimate.pose.quat_xyzw.tolist(),
        "sigma_m": estimate.sigma_m,
        "sigma_rad": estimate.sigma_rad,
        "covariance": estimate.covariance.tolist(),
    }


def describe_pose(estimate: "PoseEstimate") -> str:
    position, quat = (
        ", ".join(f"{value:.4f}" for value in values)
        for values in (estimate.pose.position_m, estimate.pose.quat_xyzw)
    )
    return (
        f"at [{position}] m ± {estimate.sigma_m * 1e3:.1f} mm, "
        f"quat_xyzw [{quat}] ± {math.degrees(estimate.sigma_rad):.2f}°"
    )


def checked_marker(option: str, **values: Any) -> "Marker":
    from pydantic import ValidationError

    from hardware_profiles.documents import explain
    from hardware_profiles.schema.entities import Marker

    try:
        return Marker(**values)
    except ValidationError as error:
        raise InputError(f"{option}: {explain(error.errors()[0], error.errors())}") from error


def _declared(texts: list[str], dictionary: str, profile: str | None) -> "list[PrintedMarker]":
    from hardware_profiles.entities import cell_entities
    from hardware_profiles.loading import load_profile
    from hardware_profiles.schema.entities import MAX_MARKERS
    from hardware_profiles.schema.values import declared

    if bool(texts) == bool(profile):
        raise InputError("Give either --marker ID,SIZE, once for each marker, or --profile.")
    if profile:
        cell = load_profile(profile).cell
        marked = [each.markers for each in cell_entities(cell) if each.markers]
        return list(
            declared(next(iter(marked), None), f"cell.{cell.datum or 'entities.*'}.markers")
        )
    markers: list[PrintedMarker] = []
    for text in texts:
        if len(given := numbers(text)) not in (2, 5, 8):
            raise InputError(
                f"--marker is {text!r}. Write ID,SIZE[,X,Y,Z[,R,P,Y]]: --marker 7,0.05"
            )
        marker_id, size_m, *pose = [*given, *[0.0] * (8 - len(given))]
        values = {"id": marker_id, "size_m": size_m, "position_m": pose[:3], "rpy_rad": pose[3:]}
        markers.append(checked_marker(f"--marker {text}", dictionary=dictionary, **values).printed)
    if len({each.id for each in markers}) < len(markers) or len(markers) > MAX_MARKERS:
        raise InputError(f"Give --marker at most {MAX_MARKERS} times, and each id once.")
    return markers
