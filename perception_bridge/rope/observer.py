"""From one colour and depth frame to the rope, in the base frame."""

import math

import cv2
import numpy as np

from hardware_profiles.schema import Profile
from perception_bridge.registration import back_project, register
from perception_bridge.rope.centreline import fit_centreline
from perception_bridge.rope.segmentation import color_mask
from twinloop_types import polyline
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinState

_REGISTER_EVERY_S = 2.0
_MAX_MISSES = 3
_TOOL_CLEARANCE_M = 0.15
"""Nearer than this, the fingers could be taken for the eyelet."""
_MAX_ROPE_PIXELS = 20_000
_HEIGHTS_M = (-0.03, 0.6)
"""Where a rope can be, from the table."""


class RopeObserver:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._last_m: Array | None = None
        self.set_fixture(profile.cell.eyelet.pose, -math.inf)

    def set_fixture(self, cell_from_eyelet: Pose, now_s: float) -> None:
        """The cell has been rearranged, so earlier images and corrections no longer hold."""
        self._cell_from_eyelet = cell_from_eyelet
        self.cell_from_camera = self._profile.camera.optical_pose.pose
        self._registered, self._misses, self._register_at_s = False, 0, now_s

    def observe(self, frame: RgbdFrame, twin: TwinState | None, now_s: float) -> RopeEstimate:
        # From arrival and the declared latency, so that the camera's clock is never trusted.
        stamp_s = now_s - self._profile.camera.max_latency_s
        mask = color_mask(frame.rgb, self._profile.cell.rope.rgb)
        if stamp_s >= self._register_at_s and twin:
            self._register(frame, mask, stamp_s, twin)
        nothing = RopeEstimate(
            stamp_s, np.empty((0, 3)), np.empty(0, bool), math.nan, self._registered
        )
        pixels = np.flatnonzero(mask)
        if len(pixels) > _MAX_ROPE_PIXELS:
            return nothing
        rows, columns = np.divmod(pixels[frame.depth_mm.ravel()[pixels] > 0], mask.shape[1])
        optical_m = back_project(frame, rows, columns)
        cloud_m = self.cell_from_camera.apply(optical_m)
        heights_m = cloud_m[:, 2] - self._profile.cell.table_height_m
        plausible = (heights_m > _HEIGHTS_M[0]) & (heights_m < _HEIGHTS_M[1])
        closed = twin and twin.gap_command_m < self._profile.cell.rope.diameter_m[0]
        focus_m = twin.cell_from_tool.position_m if twin and closed else None
        line = fit_centreline(cloud_m[plausible], focus_m)
        if line is None:
            return nothing

        # The fit runs along the near surface: π/4 of a radius before the axis, on average.
        rays_m = line.points_m - self.cell_from_camera.position_m
        rays = rays_m / np.linalg.norm(rays_m, axis=1, keepdims=True)
        facing_m = np.linalg.norm(np.cross(np.gradient(line.points_m, axis=0), rays), axis=1)
        depths_m = optical_m[plausible, 2]
        areas_m2 = depths_m**3 / np.linalg.norm(optical_m[plausible], axis=1)
        area_m2 = areas_m2.sum() / (frame.intrinsics.fx_px * frame.intrinsics.fy_px)
        diameter_m = float(area_m2 / max(facing_m[line.visible].sum(), 1e-3))
        radius_m = min(diameter_m, self._profile.cell.rope.diameter_m[1]) / 2
        points_m = polyline.resample(line.points_m + rays * (np.pi / 4 * radius_m), len(rays))

        order = -1 if self._is_reversed(points_m) else 1
        self._last_m = points_m[::order]
        return RopeEstimate(
            stamp_s, self._last_m, line.visible[::order], diameter_m, self._registered
        )

    def _is_reversed(self, points_m: Array) -> bool:
        last_m = self._last_m
        return last_m is not None and bool(
            np.square(points_m[::-1] - last_m).sum() < np.square(points_m - last_m).sum()
        )

    def _register(
        self, frame: RgbdFrame, mask: np.ndarray, stamp_s: float, twin: TwinState
    ) -> None:
        tool_m = twin.cell_from_tool.position_m
        if np.linalg.norm(tool_m - self._cell_from_eyelet.position_m) < _TOOL_CLEARANCE_M:
            return
        usable = (cv2.dilate(mask, np.ones((3, 3), np.uint8)) == 0) & (frame.depth_mm > 0)
        calibrated = self._profile.camera.optical_pose.pose
        corrected = register(frame, usable, calibrated, self._profile.cell, self._cell_from_eyelet)
        at_home = np.allclose(twin.measured_rad, self._profile.arm.per_joint("home_rad"), atol=0.05)
        if corrected:
            self.cell_from_camera, self._registered, self._misses = corrected, True, 0
        elif at_home:  # The arm hides nothing from there, so something has moved.
            self._misses += 1
            self._registered &= self._misses < _MAX_MISSES
        if corrected or (self._registered and not at_home):
            self._register_at_s = stamp_s + _REGISTER_EVERY_S


def rope_observer_for(profile: Profile) -> RopeObserver | None:
    return RopeObserver(profile) if profile.maybe_camera and profile.cell.maybe_eyelet else None
