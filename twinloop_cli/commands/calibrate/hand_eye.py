"""`twinloop calibrate hand-eye`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Overwrite, ProfileName, ProfileOut
from twinloop_cli.commands.perceive.objects import Dictionary, checked_marker, pose_fields
from twinloop_io.files import writable_folder, write_atomically
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError


def hand_eye(
    samples: Annotated[Path, typer.Argument(help="A CSV of `image` and each joint, in radians.")],
    marker_size: Annotated[float, typer.Option(help="The side of its black square, in metres.")],
    out: ProfileOut,
    profile: ProfileName = DEFAULT_PROFILE,
    dictionary: Dictionary = "DICT_4X4_50",
    marker_id: Annotated[int | None, typer.Option(help="Needed if several are in sight.")] = None,
    force: Overwrite = False,
) -> Answer:
    """Find the fixed camera's pose from images of a marker on the tool, and write it."""
    from hardware_profiles.camera_pose import with_camera_pose
    from hardware_profiles.loading import load_profile
    from hardware_profiles.schema.values import Placement
    from hardware_profiles.writing import refuse_existing
    from perception_bridge.objects.hand_eye import calibrate_hand_eye
    from perception_bridge.objects.poses import apart
    from twinloop_runtime.hand_eye import marker_samples

    marker = checked_marker(
        "The marker", id=marker_id or 0, size_m=marker_size, dictionary=dictionary
    )
    if not force:
        refuse_existing(out)
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--out is {out}. Give a name that ends in .yaml.")
    loaded = load_profile(profile)
    usable, dropped = marker_samples(samples, loaded, marker.dictionary, marker_id)
    try:
        fit = calibrate_hand_eye(usable, loaded.camera.intrinsics, marker.size_m)
    except InputError as error:
        raise InputError(f"{samples}: {error}") from error
    dropped |= {name: f"{px:.1f} px from the fit to the others" for name, px in fit.dropped.items()}
    camera = fit.cell_from_camera
    content = with_camera_pose(profile, out, camera.pose)
    writable_folder(out.parent)
    write_atomically(out.resolve(), content)

    change_m, change_rad = apart(loaded.camera.optical_pose.pose, camera.pose)
    residuals = {"residual": fit.residual, "leave_one_out": fit.left_out}
    document = pose_fields(camera) | Placement.values_of(camera.pose)
    for name, residual in residuals.items():
        document |= {f"{name}_{unit}": value for unit, value in asdict(residual).items()}
    document |= {
        "file": str(out),
        "change_m": change_m,
        "change_rad": change_rad,
        "marker_size_m": fit.marker_size_m,
        "tool_from_marker": Placement.values_of(fit.tool_from_marker),
        "used": fit.used,
        "dropped": [{"image": name, "reason": reason} for name, reason in dropped.items()],
    }
    lines = [
        f"camera.optical_pose: position_m {document['position_m']}, rpy_rad {document['rpy_rad']}",
        f"uncertainty: {_both(camera.sigma_m, camera.sigma_rad)}",
        f"change from the profile: {_both(change_m, change_rad)}",
        *(
            f"{name.replace('_', '-')}: {each.px:.2f} px, {_both(each.m, each.rad)}"
            for name, each in residuals.items()
        ),
        *(f"dropped {name}: {reason}" for name, reason in dropped.items()),
        f"Wrote {out}, from {len(fit.used)} samples.",
    ]
    return Answer(document, "\n".join(lines))


def _both(distance_m: float, angle_rad: float) -> str:
    return f"{distance_m * 1e3:.2f} mm, {math.degrees(angle_rad):.2f}°"
