"""All that is made of a cell's cameras, for either host: their poses, the rope and rigid things."""

import math
from concurrent.futures import Executor
from dataclasses import replace

from hardware_profiles.drift import Drift
from hardware_profiles.schema import Profile
from perception_bridge.camera_pose import CameraPose
from perception_bridge.drift import registered_drift
from perception_bridge.fusion.ropes import RopeView, fused_rope
from perception_bridge.history import TwinHistory
from perception_bridge.looks import Looks
from perception_bridge.viewpoint import Viewpoint
from twinloop_types.entities import Told
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Array
from twinloop_types.images import MAIN_CAMERA, RgbdFrame


class Vision:
    def __init__(self, profile: Profile, worker: Executor | None = None) -> None:
        """With a worker, which must have one thread, registering and looking delay nothing."""
        self._profile = profile
        self.drift: Drift = {}
        self.twin = TwinHistory()
        cameras = profile.cameras
        names = sorted(cameras, key=lambda n: (not cameras[n].has_depth, bool(cameras[n].link)))
        self.viewpoints = {name: Viewpoint(profile, name, self.twin, worker) for name in names}
        """In the order in which they are relied on."""
        self.looks = Looks(profile, self.viewpoints, self.twin, worker)
        self._leader, self._reversed = "", False
        self._rope: RopeEstimate | None = None
        """The last that was found, before it was shifted towards the datum."""

    @property
    def camera(self) -> CameraPose:
        return self.viewpoints[MAIN_CAMERA].camera

    def rearrange(self, told: Told, now_s: float) -> None:
        for each in self.viewpoints.values():
            each.camera.rearrange(told, now_s)
            each.rope.forget()
            each.seen = None
        self._rope, self._reversed = None, False

    def expect_rope(self, near_m: Array) -> None:
        for each in self.viewpoints.values():
            each.rope.expect(near_m)

    def observe(self, frame: RgbdFrame, now_s: float) -> RopeEstimate | None:
        """The rope, unless another camera leads. What a look finds comes from `looks.take()`.

        Raises ValueError, with the cause, for a frame that cannot be this cell's.
        """
        everyone, own = self.viewpoints.values(), self.viewpoints[frame.camera]
        for each in everyone:  # None is silent before it has had the time to speak.
            each.heard_s = now_s if each.heard_s == -math.inf else each.heard_s
        alive = [each for each in everyone if each is own or each.is_alive(now_s)]
        before, leader = own.camera.registration, _leading(alive)
        guided = leader is not own and not own.declared.is_fixed_rgbd
        guide = leader.seen.rope if guided and leader.seen and _rank(leader) > 1 else None
        may_search = own.declared.is_fixed_rgbd or (own is alive[0] and own.declared.has_depth)
        own.rope.masker.suggest(leader.rope.masker.look)
        frame, exposure, seen = own.observe(frame, now_s, guide, may_search=may_search)
        if own.camera is self.camera and own.camera.registration is not before:
            self.drift |= registered_drift(self._profile, own.camera.registration)
        rope = self._fused(own, seen, alive) if own is _leading(alive) else None
        self.looks.offer(own, frame, rope, exposure.earliest_s, now_s)
        return rope

    def _fused(self, leader: Viewpoint, seen: RopeView, alive: list[Viewpoint]) -> RopeEstimate:
        if seen.rope.found and leader.name != self._leader:  # The ends stay as they were told.
            self._reversed = self._rope is not None and seen.facing(self._rope.points_m) is not seen
            self._leader = leader.name
        others = (e.seen for e in alive if e is not leader and e.seen and e.seen.rope.registered)
        rope = fused_rope(seen.reversed() if self._reversed else seen, others)
        self._rope = rope if rope.found else self._rope
        # A camera that does not see the datum for itself goes by the first that has.
        fixed = [e.camera for e in (leader, *self.viewpoints.values()) if e.declared.is_fixed_rgbd]
        if not fixed:
            return rope
        return replace(
            rope,
            points_m=fixed[0].towards_datum(rope.points_m),
            registered=leader.camera.registered and fixed[0].on_datum,
        )


def _leading(alive: list[Viewpoint]) -> Viewpoint:
    return max(alive, key=_rank)


def _rank(viewpoint: Viewpoint) -> int:
    if not viewpoint.declared.has_depth:
        return 0
    rope = viewpoint.seen.rope if viewpoint.seen else None
    return 2 + rope.registered if rope and rope.found else 1


def vision_for(profile: Profile, worker: Executor | None = None) -> Vision | None:
    return Vision(profile, worker) if profile.maybe_camera else None
