"""All that is made of a cell's camera, for either host: its pose, the rope, and rigid things."""

from concurrent.futures import Executor

from hardware_profiles.drift import Drift
from hardware_profiles.schema import Profile
from perception_bridge.camera_pose import CameraPose
from perception_bridge.drift import registered_drift
from perception_bridge.history import TwinHistory
from perception_bridge.observers import Looks
from perception_bridge.optics import Optics
from perception_bridge.rope.observer import RopeObserver
from perception_bridge.streams.clock import CameraClock
from twinloop_types.entities import Told
from twinloop_types.estimates import RopeEstimate
from twinloop_types.images import RgbdFrame


class Vision:
    def __init__(self, profile: Profile, worker: Executor | None = None) -> None:
        """With a worker, which must have one thread, registering and looking delay nothing."""
        self._clock = CameraClock(profile.camera.max_latency_s)
        self._optics = Optics.declared(profile.camera)
        self.frame: RgbdFrame | None = None
        """The latest, with the errors that the profile declares taken out."""
        self.drift: Drift = {}
        self._profile = profile
        self.twin = TwinHistory()
        self.camera = CameraPose(profile, worker)
        self.rope = RopeObserver(profile, self.camera, self.twin)
        self.looks = Looks(profile, self.camera, self.twin, worker)

    def rearrange(self, told: Told, now_s: float) -> None:
        self.camera.rearrange(told, now_s)
        self.rope.forget()

    def observe(self, frame: RgbdFrame, now_s: float) -> RopeEstimate:
        """Raises ValueError, with the cause, for a frame that cannot be this cell's.

        What a look finds comes later, from `looks.take()`.
        """
        exposure = self._clock.exposure(frame.stamp_s, now_s - frame.waited_s)
        self.frame = frame = self._optics.corrected(frame)
        self.camera.check_scale(frame)
        optics = self.camera.registration.optics
        mask = self.rope.masker.mask(corrected := optics.corrected(frame))
        before = self.camera.registration
        self.camera.correct(frame, mask, self.twin, exposure)
        if self.camera.registration is not before:
            self.drift |= registered_drift(self._profile, self.camera.registration)
        if self.camera.registration.optics is not optics:
            corrected = self.camera.registration.optics.corrected(frame)
        rope = self.rope.observe(corrected, mask, exposure)
        self.looks.offer(frame, rope, exposure.earliest_s, now_s)
        return rope


def vision_for(profile: Profile, worker: Executor | None = None) -> Vision | None:
    return Vision(profile, worker) if profile.maybe_camera else None
