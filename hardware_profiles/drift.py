"""Whether a cell has drifted from its survey. Each answer is a sentence, or None if it has not."""

import math

from hardware_profiles.schema import Profile

Drift = dict[str, str | None]
"""By the profile's key."""
TOUCH, TABLE, CAMERA, WRIST = (
    "cell.tool.extension_m",
    "cell.table_height_m",
    "camera.optical_pose",
    "wrist.offset_n",
)
_SIGMAS, _WRIST_SIGMAS = 3.0, 4.0
_LEAST_FELT_M, _LEAST_SEEN_M = 0.0005, 0.0015
_AGAIN = "run `twinloop survey` again"


def felt_drift(profile: Profile, higher_m: float) -> str | None:
    if not (survey := profile.survey):
        return None
    if abs(higher_m) <= (most_m := max(_SIGMAS * survey.touch_sigma_m, _LEAST_FELT_M)):
        return None
    way, tool = ("higher", "longer") if higher_m > 0 else ("lower", "shorter")
    return (
        f"the table is felt {abs(higher_m) * 1e3:.1f} mm {way} than surveyed, or the tool is "
        f"{tool}, where {most_m * 1e3:.1f} mm would be no change; "
        f"check the fingertips, and {_AGAIN}"
    )


def seen_table_drift(profile: Profile, higher_m: float, sigma_m: float) -> str | None:
    if not (most_m := _most_seen_m(profile, sigma_m)) < abs(higher_m):
        return None
    return (
        f"the table is seen {abs(higher_m) * 1e3:.1f} mm {'higher' if higher_m > 0 else 'lower'} "
        f"than surveyed, where {most_m * 1e3:.1f} mm would be no change; {_AGAIN}"
    )


def camera_drift(profile: Profile, off_m: float, sigma_m: float) -> str | None:
    if not (most_m := _most_seen_m(profile, sigma_m)) < off_m:
        return None
    return (
        f"the camera sees the work area {off_m * 1e3:.1f} mm from where it did when surveyed, "
        f"where {most_m * 1e3:.1f} mm would be no change; check its mount, and {_AGAIN}"
    )


def wrist_drift(profile: Profile, force_n: tuple[float, ...], lean_rad: float) -> str | None:
    """With no load, and the tool leaning so far from straight down."""
    wrist, sigma_n = profile.wrist, profile.survey and profile.survey.wrist_offset_sigma_n
    if not (sigma_n and wrist.offset_n):
        return None
    off_n = math.dist(force_n, wrist.offset_n)
    most_n = _WRIST_SIGMAS * sigma_n + wrist.posture_error_n_rad * lean_rad
    if off_n <= most_n or (wrist.zeroed_at_program_start and math.hypot(*force_n) <= most_n):
        return None
    return (
        f"the wrist reads {off_n:.1f} N from its surveyed offset, where {most_n:.1f} N would be "
        f"no change; check the tool, its cables and its payload, and {_AGAIN}"
    )


def _most_seen_m(profile: Profile, sigma_m: float) -> float:
    if not (profile.survey and profile.survey.camera_sigma_m):
        return math.inf
    return max(_SIGMAS * math.hypot(profile.survey.camera_sigma_m, sigma_m), _LEAST_SEEN_M)
