"""`twinloop perceive rope` and `perceive bag`."""

import math
import re
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Force, numbers
from twinloop_cli.commands.perceive.overlays import overlay_file, png
from twinloop_io.files import writable_folder
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from hardware_profiles.schema import Profile
    from perception_bridge.rope.footage import FootageObserver
    from twinloop_types.estimates import RopeEstimate

MAX_FRAMES = 20_000
_DIAMETERS_M, _LENGTHS_M = (0.0005, 0.1), (0.02, 10.0)

Color = Annotated[
    str | None,
    typer.Option("--rope-color", metavar="#RRGGBB", help="Take only a rope of this colour."),
]
Diameter = Annotated[float | None, typer.Option(metavar="M", help="The rope's, in metres.")]
Length = Annotated[float | None, typer.Option(metavar="M", help="The rope's, if it is known.")]
Near = Annotated[
    str | None,
    typer.Option(
        metavar="X,Y,Z", help="Of several ropes, take the one near this point of the optical frame."
    ),
]
Click = Annotated[
    str | None,
    typer.Option(metavar="COLUMN,ROW", help="A pixel on the rope, to learn its look from."),
]
Topic = Annotated[str | None, typer.Option(help="If the bag has several that would do.")]


def rope(
    color: Annotated[Path, typer.Option(help="The colour image.")],
    depth: Annotated[Path, typer.Option(help="Aligned to it: 16-bit mm or 32-bit float m.")],
    camera_info: Annotated[Path, typer.Option(help="The camera's calibration.")],
    diameter: Diameter = None,
    rope_color: Color = None,
    mask: Annotated[Path | None, typer.Option(help="Your own segmentation.")] = None,
    length: Length = None,
    near: Near = None,
    click: Click = None,
    rectified: Annotated[
        bool, typer.Option("--rectified", help="The images are undistorted.")
    ] = False,
    overlay: Annotated[Path | None, typer.Option(help="A PNG to draw the result in.")] = None,
    force: Force = False,
) -> Answer:
    """Find a rope's centreline in one frame, in the camera's optical frame."""
    from perception_bridge.rope.overlay import rope_overlay
    from perception_bridge.streams.files import read_frame, read_sized
    from perception_bridge.tracing.masks import as_mask

    observer = _observer(None, rope_color, diameter, length, near, click)
    picture = overlay_file(overlay, color, depth, mask, force=force)
    frame = read_frame(color, depth, camera_info, rectified=rectified)
    if mask:
        image = read_sized(mask, frame.intrinsics)
        try:
            frame = replace(frame, mask=as_mask(image))
        except InputError as error:
            raise InputError(f"{mask}: {error}") from error
    estimate = observer.observe(frame)
    if not estimate.found and (doubt := observer.scale_doubt(frame)):
        raise InputError(f"{depth}: {doubt}.")
    if picture:
        picture.write(png(rope_overlay(frame, estimate)))
    return Answer(_document(estimate), _sentence(estimate), 0 if estimate.found else 1)


def bag(
    recording: Annotated[Path, typer.Argument(help="A ROS 2 bag: its folder, or its one file.")],
    profile: Annotated[
        str | None, typer.Option(help="For the topics, and the rope's class.")
    ] = None,
    diameter: Diameter = None,
    rope_color: Color = None,
    length: Length = None,
    near: Near = None,
    click: Click = None,
    camera: Annotated[str, typer.Option(help="Which of the profile's cameras.")] = "main",
    color_topic: Topic = None,
    depth_topic: Topic = None,
    info_topic: Topic = None,
    cloud_topic: Topic = None,
    mask_topic: Annotated[str | None, typer.Option(help="Your own segmentation.")] = None,
    overlay: Annotated[Path | None, typer.Option(help="A folder to draw each frame in.")] = None,
    frames: Annotated[
        int, typer.Option(min=1, max=MAX_FRAMES, help="Stop after so many.")
    ] = MAX_FRAMES,
    force: Force = False,
) -> Answer:
    """Track a rope through a recording, in the camera's optical frame."""
    from hardware_profiles.loading import load_profile
    from perception_bridge.rope.overlay import rope_overlay
    from perception_bridge.streams.bag import read_bag

    if camera != "main" and not profile:
        raise InputError("--camera names a camera of a profile. Give --profile too.")
    cell = load_profile(profile) if profile else None
    observer = _observer(cell, rope_color, diameter, length, near, click)
    named = {
        "color": color_topic,
        "depth": depth_topic,
        "info": info_topic,
        "cloud": cloud_topic,
        "mask": mask_topic,
    }
    topics = {part: topic for part, topic in named.items() if topic}
    folder = overlay and writable_folder(overlay)
    for taken in sorted(folder.glob(f"{'[0-9]' * 5}.png")) if folder else ():
        Output(taken, force=force)
    rows: list[dict[str, Any]] = []
    bad: list[dict[str, Any]] = []
    recorded = read_bag(recording, cell.camera_named(camera) if cell else None, topics)
    for each in islice(recorded, frames):
        if each.frame is None:
            bad.append({"recorded_s": each.arrived_s, "problem": each.problem})
            note(f"Skipping a frame: {each.problem}.")
            continue
        estimate = observer.observe(last := each.frame)
        if folder:
            picture = Output(folder / f"{len(rows):05}.png", force=force)
            picture.write(png(rope_overlay(each.frame, estimate)))
        if len(rows) % 50 == 0:
            note(f"frame {len(rows)}: {_sentence(estimate)}")
        rows.append({"stamp_s": estimate.stamp_s, **_document(estimate)})
    found, more = sum(row["found"] for row in rows), next(recorded, None) is not None
    if not found and (cause := observer.scale_doubt(last) if rows else bad[0]["problem"]):
        raise InputError(f"{recording}: {cause}.")
    return Answer(
        {"frames": rows, "found": found, "bad_frames": bad, "stopped_early": more},
        f"The rope was tracked in {found} of {len(rows)} frames; {len(bad)} more were bad."
        + " The bag goes on." * more,
        0 if found else 1,
    )


def _observer(
    profile: "Profile | None",
    color: str | None,
    diameter_m: float | None,
    length_m: float | None,
    near: str | None,
    click: str | None,
) -> "FootageObserver":
    import numpy as np

    from perception_bridge.rope.footage import FootageObserver
    from perception_bridge.rope.learning import Clues
    from perception_bridge.rope.look import RopeLook
    from perception_bridge.rope.search import Wanted

    declared = profile.cell.rope if profile else None
    hint = RopeLook.guessed(declared.rgb) if declared and declared.color else None
    if color is not None:
        if not (digits := re.fullmatch(r"\s*#?([0-9A-Fa-f]{6})\s*", color)):
            raise InputError(f"--rope-color is {color!r}. Write it as '#E8581C', with the quotes.")
        hint = RopeLook.guessed(list(bytes.fromhex(digits[1])))
    diameters_m = (
        declared.diameter_m
        if declared and diameter_m is None
        else _metres("--diameter", diameter_m, _DIAMETERS_M)
    )
    lengths_m = declared.length_m if declared else (0.0, math.inf)
    if length_m is not None:
        lengths_m = _metres("--length", length_m, _LENGTHS_M)
    if near and click:
        raise InputError("--near and --click each pick the rope. Give only one of them.")
    if near and len(numbers(near)) != 3:
        raise InputError(f"--near is {near!r}. Give X,Y,Z in metres: --near=-0.1,0,0.8")
    if click and len(numbers(click)) != 2:
        raise InputError(f"--click is {click!r}. Give a column and a row: --click 320,240")
    clues = Clues(
        Wanted(lengths_m, diameters_m),
        hint,
        only_hint=color is not None,
        near_m=np.array(numbers(near)) if near else None,
    )
    return FootageObserver(clues, [round(each) for each in numbers(click)] if click else None)


def _metres(flag: str, value_m: float | None, bounds_m: tuple[float, float]) -> tuple[float, float]:
    if value_m is None or not bounds_m[0] <= value_m <= bounds_m[1]:
        given = "missing" if value_m is None else f"{value_m:g}"
        raise InputError(
            f"{flag} is {given}. Give metres, from {bounds_m[0]:g} to {bounds_m[1]:g}."
        )
    return value_m, value_m


def _document(estimate: "RopeEstimate") -> dict[str, Any]:
    size = {
        key: round(value, 6) if estimate.found else None
        for key, value in asdict(estimate.size).items()
    }
    return {
        "found": estimate.found,
        "lost": estimate.lost or None,
        "points_m": estimate.points_m.round(6).tolist(),
        "sigma_m": estimate.sigma_m.round(6).tolist(),
        "visible": estimate.visible.tolist(),
        **size,
    }


def _sentence(estimate: "RopeEstimate") -> str:
    if not estimate.found:
        return f"No rope: {estimate.lost}."
    size = estimate.size
    return (
        f"A rope {size.length_m * 1e3:.0f} ± {size.length_sigma_m * 1e3:.0f} mm long and "
        f"{size.diameter_m * 1e3:.1f} mm thick, {estimate.points_m[:, 2].mean():.2f} m away; "
        f"{estimate.visible.mean():.0%} of it is seen."
    )
