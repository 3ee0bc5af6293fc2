"""What a profile still has of the shipped cell's made-up sensors, which only the plant has."""

from functools import cache

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Camera, Profile
from hardware_profiles.schema.camera import camera_key
from twinloop_types.images import MAIN_CAMERA

EXAMPLE = "example"
"""As a sensor's `revisions.hardware`."""


def examples(profile: Profile) -> dict[str, str]:
    """Each such key, with what to do about it."""
    found = {}
    for key in ("wrist", "touch", "gel"):
        sensor = getattr(profile, f"maybe_{key}")
        if sensor and sensor.revisions.hardware == EXAMPLE:
            found[key] = (
                f"set `{key}: null` if the robot has no such sensor, or describe yours and name "
                f"it in {key}.revisions.hardware"
            )
    for name, camera in profile.cameras.items():
        key, which = camera_key(name), "" if name == MAIN_CAMERA else f" --camera {name}"
        if any(camera.calibration == each.calibration for each in _shipped_cameras()):
            command = f"`twinloop profile import{which}`"
            found[f"{key}.calibration"] = f"bring in its camera_info with {command}"
        if any(camera.optical_pose == each.optical_pose for each in _shipped_cameras()):
            found[f"{key}.optical_pose"] = f"measure it with `twinloop calibrate hand-eye{which}`"
    return found


@cache
def _shipped_cameras() -> list[Camera]:
    """Every shipped profile has one or both. No measurement would give their very numbers."""
    return [*load_profile("ur5e_2f85_wrist").cameras.values()]
