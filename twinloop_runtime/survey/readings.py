"""The raw frames and wrenches that a measuring run asks its host for, and the joints' backlash."""

import math
from dataclasses import dataclass

import numpy as np

from perception_bridge.parts.view import averaged
from skill_executor.context import Context, Wait
from twinloop_runtime.survey.arm import Posture
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame
from twinloop_types.signals import Wrench

PLAY_RAD = 0.0003
_SETTLE_S, _LEAST_S, _SILENT_S = 0.05, 0.15, 3.0


@dataclass(frozen=True, eq=False)
class Reading:
    """Of the arm at rest."""

    posture: Posture
    frame: RgbdFrame | None
    """The mean of several."""
    force_n: Array | None
    """On the tool, in the axes of the wrist's site."""


class Senses:
    """While it is `wanted`, the host adds whatever comes."""

    def __init__(self, context: Context, camera: str | None) -> None:
        self._context, self.wanted = context, False
        self.camera_name, self.camera = camera, context.profile.cameras.get(camera or "")
        self.frames: list[RgbdFrame] = []
        self.wrenches: list[Wrench] = []
        self.frame_problem = ""
        self._trailing_rad: Array | None = None
        self.ways: Array = np.zeros(len(context.profile.arm.joints))

    def follow(self) -> None:
        """Once a tick."""
        measured_rad = self._context.twin.measured_rad
        before_rad = measured_rad if self._trailing_rad is None else self._trailing_rad
        self.ways = ((measured_rad - before_rad) / PLAY_RAD).clip(-1, 1)
        self._trailing_rad = measured_rad - PLAY_RAD * self.ways

    def posture(self) -> Posture:
        """The gap is reported in steps, so the command is nearer the truth if the two agree."""
        twin, gripper = self._context.twin, self._context.profile.maybe_gripper
        agree = gripper and abs(twin.gap_m - twin.gap_command_m) < gripper.max_gap_m / gripper.steps
        return Posture(twin.measured_rad, twin.gap_command_m if agree else twin.gap_m, self.ways)

    def read(self, frames: int) -> Wait[Reading]:
        context, profile = self._context, self._context.profile
        camera, wrist = self.camera, profile.maybe_wrist
        frames, self.wanted = frames if camera else 0, True
        try:
            yield from context.pause(_SETTLE_S + (camera.max_latency_s if camera else 0))
            self.frames, self.wrenches, start_s = [], [], context.now_s
            most_s = _SILENT_S + (frames / camera.rate_hz if camera else 0)
            while len(self.frames) < frames or (wrist and not self.wrenches):
                if context.now_s - start_s > most_s:
                    raise self._silence(frames, most_s)
                yield
            yield from context.pause(start_s + _LEAST_S - context.now_s)
        finally:
            self.wanted = False
        forces_n = [each.force_n for each in self.wrenches if math.isfinite(each.force_n.sum())]
        force_n = (
            wrist.site_from_message @ np.mean(forces_n, axis=0) if wrist and forces_n else None
        )
        return Reading(self.posture(), averaged(self.frames) if frames else None, force_n)

    def next_frame(self) -> Wait[RgbdFrame]:
        """The next to arrive, which may have been taken as long ago as the camera's latency."""
        self.frames, self.wrenches, self.wanted, start_s = [], [], True, self._context.now_s
        try:
            while not self.frames:
                if self._context.now_s - start_s > _SILENT_S:
                    raise self._silence(1, _SILENT_S)
                yield
        finally:
            self.wanted = False
        return self.frames[-1]

    def _silence(self, frames: int, waited_s: float) -> FaultError:
        profile, why = self._context.profile, self.frame_problem and f" ({self.frame_problem})"
        if (camera := self.camera) and len(self.frames) < frames:
            topic = camera.depth_topic or camera.cloud_topic or camera.color_topic
            what = f"frames from {topic}{why}"
        else:
            what = f"readings from {profile.wrist.topic}"
        message = f"waited {waited_s:.0f} s for {what}; run `twinloop doctor`"
        return FaultError(FaultCode.SENSOR_STALE, message)
