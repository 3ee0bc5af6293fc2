"""Which kinds of error bear on a skill in a cell, so that no trial is spent on the others."""

from collections.abc import Sequence
from itertools import count, takewhile

from hardware_profiles.schema import Profile
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.workshop import STRAY
from skill_executor.packs.schema import Pack

_OF_CAMERA = ("focal_length", "depth_scale", "depth_warp", "depth_noise")


def irrelevant(pack: Pack, profile: Profile, scenes: Sequence[Scene]) -> dict[str, str]:
    """Why each such kind cannot matter. The scenes have as many objects as the search may ask."""
    needs = {need for plan in pack.extreme_plans() for need in plan.needs}
    rope = any(len(scene.rope_points_m) for scene in scenes)
    loose = rope or any(not each.fixed for scene in scenes for each in scene.entities.values())
    timed = any(each.link and each.delay_s is None for each in profile.cameras.values())
    causes = {
        **dict.fromkeys(_OF_CAMERA, "camera" not in needs and "no step uses the camera"),
        "camera_delay": not timed and "no camera with an uncalibrated delay moves",
        "wrench": not profile.maybe_wrist and "the profile has no wrist sensor",
        "finger_gap": "gripper" not in needs and "no step uses the gripper",
        "table_friction": not loose and "nothing loose lies on the table",
        "rope_curve": not rope and "the scene has no rope",
        "rope_twist": "it only turns a rope's curve, and so does nothing alone",
        "objects": not room_for_objects(scenes) and "the task leaves no room for any",
    }
    return {kind: cause for kind, cause in causes.items() if cause}


def room_for_objects(scenes: Sequence[Scene]) -> int:
    """How many may be asked for before one is left out of some scene."""

    def standing(scene: Scene) -> int:
        return len([*takewhile(scene.entities.__contains__, map(STRAY.format, count(1)))])

    return min(map(standing, scenes))
