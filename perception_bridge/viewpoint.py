"""One camera: when its frames were taken, where from, and the rope in them."""

import math
from concurrent.futures import Executor

from hardware_profiles.schema import Profile
from perception_bridge.camera_pose import CameraPose
from perception_bridge.fusion.ropes import RopeView, rope_view
from perception_bridge.history import TwinHistory
from perception_bridge.mounted_camera import MountedCamera
from perception_bridge.optics import Optics
from perception_bridge.registered_camera import RegisteredCamera
from perception_bridge.rope.observer import RopeObserver
from perception_bridge.streams.clock import CameraClock, Exposure
from twinloop_types.estimates import RopeEstimate
from twinloop_types.images import RgbdFrame

_SILENT_FRAMES, _SILENT_S = 3, 0.15
_LEAST_IN_VIEW = 0.15
"""Of a rope, for a frame to be worth searching for it."""
_READY_S = 0.5
"""A camera that adds nothing still tracks so often, to be able to take over."""


class Viewpoint:
    def __init__(
        self, profile: Profile, name: str, twin: TwinHistory, worker: Executor | None
    ) -> None:
        self.name, self.declared = name, (declared := profile.cameras[name])
        self.camera: CameraPose = (
            RegisteredCamera(profile, name, worker)
            if declared.is_fixed_rgbd
            else MountedCamera(profile, name)
        )
        self.rope = RopeObserver(profile, self.camera, twin)
        self.frame: RgbdFrame | None = None
        """The latest, with the errors that the profile declares taken out."""
        self.seen: RopeView | None = None
        self.heard_s = self.stamp_s = -math.inf
        """When its last good frame came, and the earliest that it can have been taken."""
        self._clock = CameraClock(declared.max_latency_s, declared.delay_s, declared.delay_sigma_s)
        self._tracked_s = -math.inf
        self._optics, self._twin = Optics.declared(declared), twin

    def is_alive(self, now_s: float) -> bool:
        return now_s - self.heard_s < _SILENT_S + _SILENT_FRAMES / self.declared.rate_hz

    def observe(
        self, frame: RgbdFrame, now_s: float, guide: RopeEstimate | None, *, may_search: bool
    ) -> tuple[RgbdFrame, Exposure, RopeView]:
        """Raises ValueError, with the cause, for a frame that cannot be this camera's."""
        exposure, camera = self._clock.exposure(frame.stamp_s, now_s - frame.waited_s), self.camera
        self.frame = frame = self._optics.corrected(frame)
        camera.place(self._twin, exposure)
        camera.check_scale(frame)
        self.heard_s, self.stamp_s = now_s, exposure.earliest_s
        if why := self._why_not_track(guide, may_search, now_s):
            rope = RopeEstimate(stamp_s=exposure.earliest_s, lost=why)
        else:
            self._tracked_s = now_s
            camera.correct(frame, self.rope.covered(frame), self._twin, exposure)
            corrected = camera.registration.optics.corrected(frame)
            rope = self.rope.observe(corrected, exposure, guide, may_search=may_search)
        eye_m = None if self.declared.has_depth else camera.cell_from_camera.position_m
        self.seen = rope_view(rope, exposure.likely_s, self.seen, eye_m)
        return frame, exposure, self.seen

    def _why_not_track(self, guide: RopeEstimate | None, may_search: bool, now_s: float) -> str:
        if self.declared.is_fixed_rgbd:
            return ""
        if not self.camera.registered:
            return self.camera.registration.problem
        if guide:
            in_view = self.camera.share_in_view(guide.points_m) > _LEAST_IN_VIEW
            if not in_view:
                return "the rope is not in view"
            ready = now_s - self._tracked_s < _READY_S
            return "another camera sees it better" if ready and not self._could_add(guide) else ""
        if not self.declared.has_depth:
            return "no camera with depth sees it"
        return "" if may_search or self.rope.following else "the rope is not in view"

    def _could_add(self, guide: RopeEstimate) -> bool:
        """Whether some point in view is known less than twice as well as this camera's pose."""
        doubtful_m = guide.points_m[2 * guide.sigma_m > self.camera.sigma_m(guide.points_m)]
        return bool(len(doubtful_m) and self.camera.share_in_view(doubtful_m))
