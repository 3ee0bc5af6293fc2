"""Looks for rigid things, only when asked: which cameras answer, and with which frames."""

import math
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace

from hardware_profiles.schema import Profile
from perception_bridge.fusion.answers import Answers, Source
from perception_bridge.history import TwinHistory
from perception_bridge.jobs import Job
from perception_bridge.observers import FRAMES, frames_for, observers_of
from perception_bridge.registrar import Registration
from perception_bridge.shots import Shot
from perception_bridge.viewpoint import Viewpoint
from twinloop_types.entities import TOOL
from twinloop_types.estimates import PARTS, SURROUNDINGS, Look, RopeEstimate, Sightings
from twinloop_types.images import RgbdFrame

LOOK_FOR_S = 1.0
PERIOD_S = 0.125
_FRAME_S = 0.065
"""A slower camera gives as many frames as come in this time each."""
_PATIENCE_S = 0.4
"""How long a camera that has its frames waits for the others."""
_ONCE = (PARTS, SURROUNDINGS, TOOL)
_STILL_RAD = 0.0006
_AT_REST_RAD = {SURROUNDINGS: 0.004, TOOL: _STILL_RAD}

_JITTER_M = 0.002
"""Two registrations of a camera that has not moved place the work area closer than this."""

_Frames = list[tuple[float, RgbdFrame]]


class Looks:
    """A look for parts, the surroundings or the tool is answered once; others, for a second.

    Every camera helps to find parts. Any other look is answered by one.
    """

    def __init__(
        self,
        profile: Profile,
        viewpoints: Mapping[str, Viewpoint],
        twin: TwinHistory,
        worker: Executor | None,
    ) -> None:
        self._viewpoints, self._twin = viewpoints, twin
        self._observers, self._job = observers_of(profile), Job[Sightings](worker)
        self._answers = Answers(profile)
        self._look = Look("")
        self._wanted_s = self._since_s = self._looked_s = -math.inf
        self._frames: dict[str, _Frames] = {}
        self._recent = {name: deque[tuple[float, RgbdFrame]](maxlen=FRAMES) for name in viewpoints}
        self._ready_s: dict[str, float] = {}
        """Since when each camera has had frames that will do."""
        self._held: tuple[Viewpoint, Registration] | None = None
        self._rope: RopeEstimate | None = None

    def want(self, look: Look, now_s: float) -> None:
        same = all(
            getattr(look, key) == getattr(self._look, key)
            for key in ("observer", "entities", "cameras", "adds")
        )
        if not (same and now_s - self._wanted_s <= LOOK_FOR_S):
            self._since_s, self._ready_s = now_s - min(look.age_s, LOOK_FOR_S), {}
            self._frames = {
                name: [each for each in frames if each[0] >= self._since_s]
                for name, frames in self._recent.items()
            }
            for each in self._viewpoints.values():
                if look.observer in _ONCE and look.entities:
                    each.camera.refresh(now_s)
        self._wanted_s, self._look = now_s, look

    def offer(
        self,
        viewpoint: Viewpoint,
        frame: RgbdFrame,
        rope: RopeEstimate | None,
        stamp_s: float,
        now_s: float,
    ) -> None:
        """Starts a look, if one is due."""
        look, self._rope = self._look, rope or self._rope
        self._recent[viewpoint.name].append((stamp_s, frame))
        if look.observer not in self._observers or now_s - self._wanted_s > LOOK_FOR_S:
            return
        if viewpoint not in (asked := self._asked(now_s)):
            return
        if not self._gather(viewpoint, frame, stamp_s):
            self._ready_s.pop(viewpoint.name, None)
            return
        self._ready_s.setdefault(viewpoint.name, now_s)
        ready = [each for each in asked if each.name in self._ready_s]
        if ready != asked and now_s - self._ready_s[viewpoint.name] < _PATIENCE_S:
            return
        if self._job.busy or stamp_s - self._looked_s < PERIOD_S:
            return
        ready.sort(key=lambda each: not each.camera.registered)
        sources, observer = [*map(self._source, ready)], self._observers[look.observer]
        self._looked_s = stamp_s
        if look.observer in _ONCE:
            self._wanted_s = -math.inf
        self._job.start(lambda: self._answers.answer(observer, sources))

    def take(self) -> Sightings | None:
        """What a look has found, once it has ended."""
        return self._job.take()

    def _asked(self, now_s: float) -> list[Viewpoint]:
        look, cameras = self._look, [*self._viewpoints.values()]
        cameras = [each for each in cameras if each.name in look.cameras or not look.cameras]
        if look.observer == PARTS:
            return [each for each in cameras if each.is_alive(now_s)]
        # A carried camera sees too little of the cell to stand in for a fixed one that has failed.
        cameras = [each for each in cameras if each.declared.has_depth]
        cameras = [each for each in cameras if each.declared.is_fixed_rgbd] or cameras
        alive = [each for each in cameras if each.is_alive(now_s)]
        return sorted(alive, key=lambda each: not each.camera.registered)[:1]

    def _gather(self, viewpoint: Viewpoint, frame: RgbdFrame, stamp_s: float) -> bool:
        """Keeps the latest frames that are new enough. True once they will do."""
        look, name, entities = self._look, viewpoint.name, viewpoint.camera.entities
        if look.observer not in _ONCE:
            self._frames[name] = [(stamp_s, frame)]
            return True
        if stamp_s < self._since_s:
            return False
        count = frames_for(entities[each] for each in look.entities if each in entities)
        self._frames[name] = frames = [*self._frames.get(name, ()), (stamp_s, frame)][-count:]
        enough = len(frames) == count or stamp_s - frames[0][0] > (count - 1) * _FRAME_S
        # An arm that moves is not where its joints say, and would be taken for something else.
        within_rad = _STILL_RAD if viewpoint.declared.link else _AT_REST_RAD.get(look.observer)
        at_rest = not within_rad or self._twin.still_since(frames[0][0], within_rad)
        return enough and at_rest and not viewpoint.camera.rough

    def _source(self, viewpoint: Viewpoint) -> Source:
        frames, registration = self._frames[viewpoint.name], viewpoint.camera.registration
        stamp_s, (holder, held) = frames[-1][0], self._held or (None, registration)
        run = self._look.observer not in _ONCE and stamp_s - self._looked_s < LOOK_FOR_S
        # A run of looks shares one registration, so that what differs between them is motion.
        if run and holder is viewpoint and held.apart_m(registration) < _JITTER_M:
            registration = replace(held, misplaced=registration.misplaced)
        if viewpoint.declared.is_fixed_rgbd:
            self._held = None if registration.problem else (viewpoint, registration)
        shot = Shot(
            self._look,
            tuple(each for _, each in frames),
            frames[0][0],
            registration,
            viewpoint.camera.entities,
            self._twin.state_at(stamp_s + viewpoint.declared.max_latency_s / 2),
            self._rope,
        )
        return Source(viewpoint.name, viewpoint.declared, shot)
