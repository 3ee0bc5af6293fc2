"""Hand-eye calibration from a table of images of one marker, and the joints' positions in each."""

from collections import Counter
from pathlib import Path

import numpy as np

from hardware_profiles.entities import cell_entities
from hardware_profiles.links import LinkPoses
from hardware_profiles.schema import Camera, Profile
from hardware_profiles.schema.values import Placement
from perception_bridge.hand_eye.images import calibrate_images
from perception_bridge.hand_eye.measurements import Corners
from perception_bridge.hand_eye.problem import Problem
from perception_bridge.hand_eye.samples import Sample, read_samples
from perception_bridge.hand_eye.transforms import stacked
from perception_bridge.objects.marker_corners import SQUARE, sight_markers
from perception_bridge.streams.files import read_color
from twinloop_runtime.hand_eye.result import Calibration, residual_fields, residual_line
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array


def from_table(
    path: Path,
    profile: Profile,
    camera: Camera,
    size_m: float,
    dictionary: str,
    marker_id: int | None,
) -> Calibration:
    pixels, dropped = _sighted(path, profile, camera, dictionary, marker_id)
    links, link = LinkPoses(profile), camera.link or profile.arm.tool_site
    corners = Corners(
        SQUARE * size_m, np.array([*pixels.values()]), camera.intrinsics, camera.focal_scale or 1.0
    )
    poses = stacked(links.pose(link, row.positions_rad) for row in pixels)
    names = [row.name for row in pixels]
    try:
        fit = calibrate_images(Problem(poses, corners, bool(camera.link)), names)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    for index in np.flatnonzero(~fit.kept).tolist():
        dropped[names[index]] = f"{fit.distances[index]:.1f} px from the fit to the others"
    details = {
        **residual_fields("residual", fit.residual),
        **residual_fields("leave_one_out", fit.left_out),
        "marker_size_m": size_m * fit.model.scale,
        f"{'cell' if camera.link else 'tool'}_from_marker": Placement.values_of(fit.model.target),
        "used": np.array(names)[fit.kept].tolist(),
        "dropped": [{"image": name, "reason": reason} for name, reason in dropped.items()],
    }
    notes = [
        residual_line(f"residual, of {fit.kept.sum()} samples", fit.residual),
        residual_line("leave-one-out", fit.left_out),
        *(f"dropped {name}: {reason}" for name, reason in dropped.items()),
    ]
    found = fit.camera
    return Calibration(pose=found.pose, covariance=found.covariance, details=details, notes=notes)


def _sighted(
    path: Path, profile: Profile, camera: Camera, dictionary: str, marker_id: int | None
) -> tuple[dict[Sample, Array], dict[str, str]]:
    """The marker's corners in the rows that show it once, and what is wrong with the others."""
    lens = camera.intrinsics
    rows = read_samples(path, {joint.name: joint.range_rad for joint in profile.arm.joints})
    seen = []
    for row in rows:
        try:
            seen.append(sight_markers(read_color(row.image, lens), lens, dictionary))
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
                f"{dictionary}. Say which to use with --dictionary and --marker-id."
            )
        marker_id = next(iter(often), None)
    pixels, dropped = {}, {}
    for row, some in zip(rows, seen, strict=True):
        rays = [each.rays for each in some if each.id == marker_id]
        if len(rays) == 1:
            pixels[row] = lens.pixels(rays[0])
        else:
            dropped[row.name] = f"marker {marker_id} is {'there twice' if rays else 'not in sight'}"
    return pixels, dropped
