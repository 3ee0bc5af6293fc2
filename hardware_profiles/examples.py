"""What a profile still has of the shipped cell's made-up sensors, which only the plant has."""

from functools import cache

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Camera, Profile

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
    if camera := profile.maybe_camera:
        if camera.calibration == _shipped_camera().calibration:
            found["camera.calibration"] = "bring in its camera_info with `twinloop profile import`"
        if camera.optical_pose == _shipped_camera().optical_pose:
            found["camera.optical_pose"] = "measure it with `twinloop calibrate hand-eye`"
    return found


@cache
def _shipped_camera() -> Camera:
    """Every shipped robot has the same. No measurement would give its very numbers."""
    return load_profile("ur5e_2f85").camera
