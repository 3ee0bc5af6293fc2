"""The pose of an entity from the markers that are printed on it."""

from perception_bridge.objects.markers import locate_fixture
from perception_bridge.objects.poses import PoseEstimate
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose
from twinloop_types.images import RgbdFrame


def by_markers(cell_from_camera: Pose, frame: RgbdFrame, entity: Entity) -> PoseEstimate | None:
    if not entity.markers:
        return None
    up = cell_from_camera.rotation[2] if entity.fixed else None
    try:
        found = locate_fixture(frame.rgb, frame.depth_mm, frame.intrinsics, entity.markers, up)
    except InputError:  # A marker of the wrong size is of no use, but the shape still is.
        return None
    return found.fixture and found.fixture.seen_from(cell_from_camera)
