"""The cell's profile, checked against its fingerprint, and what the page draws with it."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.entities import cell_entities
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.links import LinkPoses
from hardware_profiles.loading import as_run
from hardware_profiles.schema import Camera, Profile
from perception_bridge.rope.overlay import rope_overlay
from sim_bridge.world.outlines import RobotOutline, listed, scenery
from twinloop_types.entities import Told
from twinloop_types.errors import InputError
from twinloop_types.estimates import REGION_95_SIGMAS, RopeEstimate
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinMode, TwinState

_PICTURE_PX, _JPEG_QUALITY = 800, 75


def matching(names: Iterable[str], mode: str, wanted: str) -> Profile:
    causes = []
    for name in names:
        try:
            if fingerprint(profile := as_run(name, mode)) == wanted:
                return profile
            causes.append(f"{name} has another fingerprint here.")
        except InputError as error:
            causes.append(str(error))
    raise InputError(
        f"The cell's profile ({wanted[:12]}) is not at hand, so the cell is not drawn. "
        f"{' '.join(causes)} Give the console a copy with --profile."
    )


class Drawing:
    def __init__(self, profile: Profile, digest: str) -> None:
        self.profile, self.fingerprint, self._robot = profile, digest, RobotOutline(profile)
        self._links = LinkPoses(profile)
        self.arrange(Told(cell_entities(profile.cell)))

    def arrange(self, told: Told) -> None:
        self.scene = {
            "id": secrets.token_hex(8),
            "robot": self._robot.solids,
            "scenery": scenery(self.profile.cell, told.fixtures),
        }

    def arms(self, state: TwinState) -> dict[str, Any] | None:
        if state.mode is TwinMode.WAITING:
            return None
        return {
            "twin": self._robot.poses(state.twin_rad, state.gap_command_m),
            "measured": self._robot.poses(state.measured_rad, state.gap_m),
            "rope": listed(state.rope_points_m),
        }

    def picture(
        self,
        camera: Camera,
        rgb: NDArray[np.uint8],
        rope: RopeEstimate | None,
        twin: TwinState | None,
    ) -> bytes:
        """A JPEG. The rope is projected by the camera's pose as calibrated."""
        height, width = rgb.shape[:2]
        if rope and rope.found and twin and camera.intrinsics.size == f"{width}x{height}":
            optical_m = (
                self._links.cell_from_camera(camera, twin.measured_rad)
                .inverse()
                .apply(rope.points_m)
            )
            frame = RgbdFrame(0.0, rgb, np.zeros((0, 0), np.uint16), camera.intrinsics)
            rgb = rope_overlay(frame, replace(rope, points_m=optical_m))
            rgb = rgb[: rgb.shape[1] // width * height]  # The page has a legend of its own.
        shrink = min(_PICTURE_PX / rgb.shape[1], 1.0)
        bgr = cv2.cvtColor(cv2.resize(rgb, None, fx=shrink, fy=shrink), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def seen_rope(rope: RopeEstimate) -> dict[str, Any]:
    return {
        "line": listed(rope.points_m),
        "halo": listed(REGION_95_SIGMAS * rope.sigma_m),
        "visible": rope.visible.tolist(),
        "diameter_m": listed(rope.size.diameter_m),
        "lost": rope.lost,
    }
