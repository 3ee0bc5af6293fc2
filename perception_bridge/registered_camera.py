"""Where a fixed RGB-D camera is: as calibrated, and then registered again and again."""

import math
from collections import deque
from concurrent.futures import Executor
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.schema import Profile
from perception_bridge.arm import ArmShape
from perception_bridge.camera_pose import CameraPose
from perception_bridge.datum import Datum
from perception_bridge.history import TwinHistory
from perception_bridge.jobs import Job
from perception_bridge.registrar import Registrar, Registration
from perception_bridge.streams.clock import Exposure
from twinloop_types.entities import Entity, Told
from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinState

_REGISTER_EVERY_S, _RETRY_S = 2.0, 0.4
_MAX_MISSES, _FRAMES = 3, 5
_TOOL_CLEARANCE_M = 0.15
"""Nearer than this, the fingers could be taken for the datum."""
_QUIET_AT_1M_M = 0.0015
_DATUM_REACH_M = (0.1, 0.22)
"""Over these distances the datum's frame gives way to the robot's."""


class RegisteredCamera(CameraPose):
    def __init__(self, profile: Profile, name: str, worker: Executor | None = None) -> None:
        self._registrar, self._job = Registrar(profile, name), Job[Registration](worker)
        super().__init__(profile, name)

    def rearrange(self, told: Told, now_s: float) -> None:
        super().rearrange(told, now_s)
        self._fixtures = told.fixtures
        datum = None if told.scene else self._profile.cell.datum
        self._datum = next((each for each in told.fixtures if each.name == datum), None)
        self.registration, self._misses, self._register_at_s = (
            self._registrar.unregistered,
            0,
            now_s,
        )
        self._sights, self._recent = 0, deque[tuple[float, RgbdFrame]](maxlen=_FRAMES)
        self._job.forget()

    @property
    def on_datum(self) -> bool:
        if not (self.registered and self._datum):
            return self.registered
        return self.registration.datum_off_m is not None and not self.rough

    @property
    def rough(self) -> bool:
        noisy = self._sights == 1 and self.registration.noise_at_1m_m > _QUIET_AT_1M_M
        return noisy and self._recent[-1][0] < self._register_at_s

    def towards_datum(self, points_m: Array) -> Array:
        if self._datum is None or (off_m := self.registration.datum_off_m) is None:
            return points_m
        apart_m = np.linalg.norm((points_m - self._datum.placed.position_m)[:, :2], axis=1)
        return points_m - np.outer(np.interp(apart_m, _DATUM_REACH_M, [1, 0]), off_m * [1, 1, 0])

    def refresh(self, from_s: float) -> None:
        self._register_at_s = min(self._register_at_s, from_s)

    def correct(
        self, frame: RgbdFrame, rope: NDArray[np.uint8], history: TwinHistory, exposure: Exposure
    ) -> None:
        twin, stamp_s = history.state_at(exposure.likely_s), exposure.earliest_s
        self._recent.append((stamp_s, frame))
        if stamp_s >= self._register_at_s and not self._job.busy:
            # While the arm moves, a sight of the other landmarks adds little.
            overdue = self._datum and stamp_s >= self._register_at_s + _REGISTER_EVERY_S
            first = not self.registered or self._sights == 1
            datum = self._in_view(self._datum, twin, rope) if self._datum and twin else None
            wanted = first or overdue or not twin or history.still_since(stamp_s)
            if wanted and (datum or not self._datum):
                self._start(history, twin, datum)
        if done := self._job.take():
            self._misses = self._misses + 1 if done.problem else 0
            if not (self.registered and 0 < self._misses < _MAX_MISSES):
                self.registration = done
            if done.problem:
                self.refresh(stamp_s + _RETRY_S / (2 if self.registered else 1))

    def _start(self, history: TwinHistory, twin: TwinState | None, datum: Datum | None) -> None:
        before, fixtures, stamp_s = self.registration, self._fixtures, self._recent[-1][0]
        recent = [each for each in self._recent if each[0] > stamp_s - _RETRY_S]
        at_rest = [frame for taken_s, frame in recent if twin and history.still_since(taken_s)]

        def work() -> Registration:
            if twin and at_rest:
                self._arm.place(twin.measured_rad, twin.gap_m)
            arm = self._arm.links() if at_rest else None
            frames = at_rest or [frame for _, frame in recent]
            return self._registrar.updated(before, frames, fixtures, arm, datum)

        # The first is made at once, of one frame, and is soon bettered.
        self._sights += 1
        settled = self._sights > 1 and (at_rest or datum)
        self._register_at_s = stamp_s + (_REGISTER_EVERY_S if settled else _RETRY_S)
        self._job.start(work)

    @cached_property
    def _arm(self) -> ArmShape:
        return ArmShape(self._profile)

    def _in_view(self, datum: Entity, twin: TwinState, rope: NDArray[np.uint8]) -> Datum | None:
        if math.dist(twin.cell_from_tool.position_m, datum.placed.position_m) < _TOOL_CLEARANCE_M:
            return None
        at_home = np.allclose(twin.measured_rad, self._profile.arm.per_joint("home_rad"), atol=0.05)
        return Datum(datum, cv2.dilate(rope, np.ones((3, 3), np.uint8)) == 0, bool(at_home))
