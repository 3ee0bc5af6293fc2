"""Joins a hand-eye table's images to the tool's poses, which takes both bridges."""

from collections import Counter
from pathlib import Path

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from perception_bridge.objects.hand_eye import Sample
from perception_bridge.objects.marker_corners import sight_markers
from perception_bridge.objects.samples import read_samples
from perception_bridge.streams.files import read_color
from sim_bridge.twin.kinematics import Kinematics
from twinloop_types.errors import InputError


def marker_samples(
    path: Path, profile: Profile, dictionary: str, marker_id: int | None
) -> tuple[list[Sample], dict[str, str]]:
    """Those that show the tool's marker once, and what is wrong with the others."""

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
