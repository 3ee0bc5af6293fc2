"""Where the camera is: as calibrated, then registered on the table and on what stands there.

A cell with a datum registers it on that alone, so that all is seen in the datum's frame. Any other
cell, and any pack with a scene of its own, registers it on the arm and the told fixtures.
"""

import math
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from perception_bridge.arm import ArmShape
from perception_bridge.datum import register
from perception_bridge.history import TwinHistory
from perception_bridge.jobs import Job
from perception_bridge.objects.poses import PoseEstimate
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.registrar import Registrar, Registration
from perception_bridge.streams.clock import Exposure
from twinloop_types.entities import Entity, Told
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinState

_REGISTER_EVERY_S, _RETRY_S = 2.0, 0.4
_MAX_MISSES = 3
_TOOL_CLEARANCE_M = 0.15
"""Nearer than this, the fingers could be taken for the datum."""
_REGISTERED = (0.0008, 0.003)
_CALIBRATED = (0.005, 0.003)
"""The pose's error on each axis: metres at the datum, and radians about it.

Registration inherits the 2 mm to which the datum is declared, and cannot correct the yaw.
"""
_ON_DATUM = np.diag([0.0012, 0.0012, 0.0005, 0.001, 0.001, 0.005]) ** 2
"""The same for rigid things, which may stand far from it, with the yaw told apart."""
_SCALES = (0.7, 1.4)
_LEAST_PROBES = 12


class CameraPose:
    def __init__(self, profile: Profile, worker: Executor | None = None) -> None:
        self._profile, self._registrar = profile, Registrar(profile)
        self._job = Job[Registration](worker)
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
        self.entities, self._fixtures = told.entities, told.fixtures
        datum = None if told.scene else self._profile.cell.datum
        self._datum = next((each for each in told.fixtures if each.name == datum), None)
        self.registration, self._misses, self._register_at_s = (
            self._registrar.unregistered,
            0,
            now_s,
        )
        self._job.forget()

    @property
    def cell_from_camera(self) -> Pose:
        return self.registration.camera.pose

    @property
    def registered(self) -> bool:
        return not self.registration.problem

    def sigma_m(self, points_m: Array) -> Array:
        """What the pose's own error adds to that of points in the cell's frame."""
        if self._datum is None:
            return worst_sigma(covariance_at(self.registration.camera, points_m)[:, :3, :3])
        shift_m, turn_rad = _REGISTERED if self.registered else _CALIBRATED
        arms_m = np.linalg.norm(points_m - self._datum.placed.position_m, axis=1)
        return np.hypot(shift_m, turn_rad * arms_m)

    def refresh(self, from_s: float) -> None:
        """Has it checked against the first frame from then on that will do."""
        self._register_at_s = min(self._register_at_s, from_s)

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
        self, frame: RgbdFrame, rope: NDArray[np.uint8], history: TwinHistory, exposure: Exposure
    ) -> None:
        twin, stamp_s = history.state_at(exposure.likely_s), exposure.earliest_s
        if stamp_s >= self._register_at_s and not self._job.busy:
            still = history.still_since(stamp_s)
            if self._datum and twin:
                self._on_datum(self._datum, frame, rope, twin, stamp_s)
            elif not self._datum and (still or not twin or not self.registered):
                self._on_landmarks(frame, twin if still else None, stamp_s)
        if done := self._job.take():
            self._misses = self._misses + 1 if done.problem else 0
            if not (self.registered and 0 < self._misses < _MAX_MISSES):
                self.registration = done
            if done.problem:
                self.refresh(stamp_s + _RETRY_S)

    def _on_landmarks(self, frame: RgbdFrame, twin: TwinState | None, stamp_s: float) -> None:
        before, fixtures = self.registration, self._fixtures

        def work() -> Registration:
            if twin:
                self._arm.place(twin.measured_rad, twin.gap_m)
            return self._registrar.updated(
                before, frame, fixtures, self._arm.surface() if twin else None
            )

        self._register_at_s = stamp_s + (_REGISTER_EVERY_S if twin else _RETRY_S)
        self._job.start(work)

    @cached_property
    def _arm(self) -> ArmShape:
        return ArmShape(self._profile)

    def _on_datum(
        self,
        datum: Entity,
        frame: RgbdFrame,
        rope: NDArray[np.uint8],
        twin: TwinState,
        stamp_s: float,
    ) -> None:
        datum_m = datum.placed.position_m
        if np.linalg.norm(twin.cell_from_tool.position_m - datum_m) < _TOOL_CLEARANCE_M:
            return
        usable = (cv2.dilate(rope, np.ones((3, 3), np.uint8)) == 0) & (frame.depth_mm > 0)
        corrected = register(frame, usable, self._calibrated, self._profile.cell, datum)
        at_home = np.allclose(twin.measured_rad, self._profile.arm.per_joint("home_rad"), atol=0.05)
        if corrected:
            covariance = covariance_at(PoseEstimate(datum.placed, _ON_DATUM), corrected.position_m)
            self.registration, self._misses = (
                Registration(PoseEstimate(corrected, covariance), "", without_fixtures=corrected),
                0,
            )
        else:
            self._misses += at_home  # The arm hides nothing from there, so something has moved.
            if self._misses >= _MAX_MISSES or not self.registered:
                problem = f"the table or the {datum.name} is not seen where it is declared"
                self.registration = replace(self.registration, problem=problem)
        if corrected or (self.registered and not at_home):
            self._register_at_s = stamp_s + _REGISTER_EVERY_S
