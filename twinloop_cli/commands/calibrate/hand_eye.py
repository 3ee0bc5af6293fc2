"""`twinloop calibrate hand-eye`."""

import math
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinloop_cli.arguments import Json, ProfileName
from twinloop_cli.commands.perceive.objects import Dictionary, checked_marker, pose_fields
from twinloop_cli.commands.profile import Force, Out
from twinloop_io.files import writable_folder, write_atomically
from twinloop_io.output import answer
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from hardware_profiles.schema import Profile
    from perception_bridge.objects.hand_eye import Sample


def hand_eye(
    samples: Annotated[Path, typer.Argument(help="A CSV of `image` and each joint, in radians.")],
    marker_size: Annotated[float, typer.Option(help="The side of its black square, in metres.")],
    out: Out,
    profile: ProfileName = "ur5e_2f85",
    dictionary: Dictionary = "DICT_4X4_50",
    marker_id: Annotated[int | None, typer.Option(help="Needed if several are in sight.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Find the fixed camera's pose from images of a marker on the tool, and write it."""
    from hardware_profiles.camera_pose import placement_values, with_camera_pose
    from hardware_profiles.loading import load_profile
    from hardware_profiles.writing import refuse_existing
    from perception_bridge.objects.hand_eye import calibrate_hand_eye
    from perception_bridge.objects.poses import apart

    marker = checked_marker(
        "The marker", id=marker_id or 0, size_m=marker_size, dictionary=dictionary
    )
    if not force:
        refuse_existing(out)
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--out is {out}. Give a name that ends in .yaml.")
    loaded = load_profile(profile)
    usable, dropped = _samples(samples, loaded, marker.dictionary, marker_id)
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
    document = pose_fields(camera) | placement_values(camera.pose)
    for name, residual in residuals.items():
        document |= {f"{name}_{unit}": value for unit, value in asdict(residual).items()}
    document |= {
        "file": str(out),
        "change_m": change_m,
        "change_rad": change_rad,
        "marker_size_m": fit.marker_size_m,
        "tool_from_marker": placement_values(fit.tool_from_marker),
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
    answer(document, "\n".join(lines), as_json=as_json)


def _both(distance_m: float, angle_rad: float) -> str:
    return f"{distance_m * 1e3:.2f} mm, {math.degrees(angle_rad):.2f}°"


def _samples(
    path: Path, profile: "Profile", dictionary: str, marker_id: int | None
) -> tuple[list["Sample"], dict[str, str]]:
    """Those that show the tool's marker once, and what is wrong with the others."""
    from hardware_profiles.entities import cell_entities
    from perception_bridge.objects.hand_eye import Sample
    from perception_bridge.objects.marker_corners import sight_markers
    from perception_bridge.objects.samples import read_samples
    from perception_bridge.streams.files import read_color
    from sim_bridge.twin.kinematics import Kinematics

    camera, kinematics = profile.camera.intrinsics, Kinematics(profile)
    rows = read_samples(path, {joint.name: joint.range_rad for joint in profile.arm.joints})
    seen = []
    for row in rows:
        try:
            seen.append(sight_markers(read_color(row.image, camera), camera, dictionary))
        except InputError as error:
            raise InputError(f"{path}:{row.line}: {error}") from error
    if marker_id is None:
        fixed = [marker for each in cell_entities(profile.cell) for marker in each.markers]
        known = {each.id for each in fixed if each.dictionary == dictionary}
        counts = Counter(each.id for some in seen for each in some if each.id not in known)
        often = sorted(each for each, count in counts.items() if 3 * count > len(rows))
        if rows and len(often) != 1:
            raise InputError(
                f"{path}: its images show {f'markers {often}' if often else 'too few markers'} of "
                f"{dictionary}. Say which is on the tool with --dictionary and --marker-id."
            )
        marker_id = next(iter(often), None)
    samples, dropped = [], {}
    for row, some in zip(rows, seen, strict=True):
        rays = [each.rays for each in some if each.id == marker_id]
        if len(rays) == 1:
            samples.append(Sample(row.name, kinematics.forward(row.positions_rad), rays[0]))
        else:
            dropped[row.name] = f"marker {marker_id} is {'there twice' if rays else 'not in sight'}"
    return samples, dropped
