"""Where the camera is: as calibrated, then corrected against the table and the datum."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from perception_bridge.registration import register
from twinloop_types.entities import Told
from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinState

_REGISTER_EVERY_S = 2.0
_MAX_MISSES = 3
_TOOL_CLEARANCE_M = 0.15
"""Nearer than this, the fingers could be taken for the datum."""
_REGISTERED = (0.0008, 0.003)
_CALIBRATED = (0.005, 0.003)
"""The pose's error on each axis: metres at the datum, and radians about it.

Registration inherits the 2 mm to which the datum is declared, and cannot correct the yaw.
"""
_SCALES = (0.7, 1.4)
_LEAST_PROBES = 12


class CameraPose:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        cell = profile.cell
        grid_m = np.meshgrid(
            np.linspace(*cell.work_x_m, 12), np.linspace(*cell.work_y_m, 12), [cell.table_height_m]
        )
        self._calibrated = profile.camera.optical_pose.pose
        table_m = self._calibrated.inverse().apply(np.reshape(grid_m, (3, -1)).T)
        self._table_m = table_m[table_m[:, 2] > 0]
        self.rearrange(Told(cell_entities(cell)), -math.inf)

    def rearrange(self, told: Told, now_s: float) -> None:
        """The cell has been rearranged, so earlier images and corrections no longer hold."""
        self.entities = told.entities
        self._datum = next((e for e in told.fixtures if e.name == self._profile.cell.datum), None)
        self.cell_from_camera = self._calibrated
        self.registered, self._misses, self._register_at_s = False, 0, now_s

    def sigma_m(self, points_m: Array) -> Array:
        """What the pose's own error adds to that of points in the cell's frame."""
        shift_m, turn_rad = _REGISTERED if self.registered else _CALIBRATED
        pivot = self._datum.placed if self._datum else self.cell_from_camera
        return np.hypot(shift_m, turn_rad * np.linalg.norm(points_m - pivot.position_m, axis=1))

    def check_scale(self, frame: RgbdFrame) -> None:
        """Raises ValueError if the table is seen at a multiple of its distance."""
        columns, rows = frame.intrinsics.pixels(self._table_m).T
        height, width = frame.depth_mm.shape
        inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        depths_m = frame.depth_mm[rows[inside].astype(int), columns[inside].astype(int)] / 1e3
        scales = (depths_m / self._table_m[inside, 2])[depths_m > 0]
        if len(scales) < _LEAST_PROBES:
            return
        # Whatever stands on the table is nearer, so the far readings are the table's.
        middle, far = np.sort(scales)[[len(scales) // 2, -1 - len(scales) // 20]]
        if middle > _SCALES[1] or far < _SCALES[0]:
            raise ValueError(
                f"depth puts the table at {middle:.2f} times its distance; check depth's scale "
                "(16UC1 is millimetres, 32FC1 metres), camera.optical_pose, and that nothing "
                "covers the camera"
            )

    def correct(
        self, frame: RgbdFrame, rope: NDArray[np.uint8], twin: TwinState, stamp_s: float
    ) -> None:
        datum, tool_m = self._datum, twin.cell_from_tool.position_m
        if datum is None or stamp_s < self._register_at_s:
            return
        if np.linalg.norm(tool_m - datum.placed.position_m) < _TOOL_CLEARANCE_M:
            return
        usable = (cv2.dilate(rope, np.ones((3, 3), np.uint8)) == 0) & (frame.depth_mm > 0)
        corrected = register(frame, usable, self._calibrated, self._profile.cell, datum)
        at_home = np.allclose(twin.measured_rad, self._profile.arm.per_joint("home_rad"), atol=0.05)
        if corrected:
            self.cell_from_camera, self.registered, self._misses = corrected, True, 0
        elif at_home:  # The arm hides nothing from there, so something has moved.
            self._misses += 1
            self.registered &= self._misses < _MAX_MISSES
        if corrected or (self.registered and not at_home):
            self._register_at_s = stamp_s + _REGISTER_EVERY_S
