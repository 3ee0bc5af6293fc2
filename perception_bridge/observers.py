"""Looks for rigid things, only when asked."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import replace

from hardware_profiles.schema import Profile
from hardware_profiles.shapes.symmetry import origin_shift_m
from perception_bridge.camera_pose import CameraPose
from perception_bridge.history import TwinHistory
from perception_bridge.jobs import Job
from perception_bridge.parts.observer import PartObserver
from perception_bridge.registrar import Registration
from perception_bridge.shots import Observer, Shot
from perception_bridge.surroundings.observer import SurroundingsObserver
from perception_bridge.tool_observer import ToolObserver
from twinloop_io.plug_ins import shipped
from twinloop_types.entities import TOOL, Entity
from twinloop_types.estimates import PARTS, SURROUNDINGS, Look, RopeEstimate, Sightings
from twinloop_types.images import RgbdFrame

LOOK_FOR_S = 1.0
PERIOD_S = 0.125
FRAMES, _FRAME_S = 5, 0.065
"""Parts are found in the average of this many frames, or of those that come in this time each."""
_ONCE = (PARTS, SURROUNDINGS, TOOL)
_AT_REST_RAD = {SURROUNDINGS: 0.004, TOOL: 0.0006}

_JITTER_M = 0.002
"""Two registrations of a camera that has not moved place the work area closer than this."""


def observers_of(profile: Profile) -> dict[str, Observer]:
    makers: dict[str, Callable[[Profile], Observer | None]] = {
        PARTS: PartObserver,
        TOOL: ToolObserver,
        SURROUNDINGS: SurroundingsObserver,
        **{name: each.load() for name, each in shipped("observers").items()},
    }
    made = {name: make(profile) for name, make in makers.items()}
    return {name: observer for name, observer in made.items() if observer}


def frames_for(entities: Iterable[Entity]) -> int:
    """It takes more to tell apart two turns that look almost alike, and that move an origin."""
    shapes = (each.shape for each in entities)
    rough = any(origin_shift_m(each.symmetry) > origin_shift_m(each.exact) for each in shapes)
    return 3 * FRAMES if rough else FRAMES


class Looks:
    """A look for parts, the surroundings or the tool is answered once; others, for a second."""

    def __init__(
        self, profile: Profile, camera: CameraPose, twin: TwinHistory, worker: Executor | None
    ) -> None:
        self._profile, self._camera, self._twin = profile, camera, twin
        self._observers, self._job = observers_of(profile), Job[Sightings](worker)
        self._look = Look("")
        self._wanted_s = self._since_s = self._looked_s = -math.inf
        self._frames: list[tuple[float, RgbdFrame]] = []
        self._held: Registration | None = None

    def want(self, look: Look, now_s: float) -> None:
        same = (look.observer, look.entities) == (self._look.observer, self._look.entities)
        if look.observer in _ONCE and not (same and now_s - self._wanted_s <= LOOK_FOR_S):
            self._since_s, self._frames = now_s, []
            if look.entities:
                self._camera.refresh(now_s)
        self._wanted_s, self._look = now_s, look

    def offer(self, frame: RgbdFrame, rope: RopeEstimate, stamp_s: float, now_s: float) -> None:
        """Starts a look with it, if one is due."""
        look = self._look
        if look.observer not in self._observers or now_s - self._wanted_s > LOOK_FOR_S:
            return
        frames = self._gathered(frame, stamp_s) if look.observer in _ONCE else [(stamp_s, frame)]
        if not frames or self._job.busy or stamp_s - self._looked_s < PERIOD_S:
            return
        registration = self._camera.registration
        if look.observer in _ONCE:
            self._wanted_s = -math.inf
        elif (held := self._held) and stamp_s - self._looked_s < LOOK_FOR_S:
            # A run of looks shares one registration, so that what differs between them is motion.
            steady = held.apart_m(registration) < _JITTER_M
            registration = replace(
                held if steady else registration, misplaced=registration.misplaced
            )
        self._looked_s, self._held = stamp_s, None if registration.problem else registration
        twin = self._twin.state_at(stamp_s + self._profile.camera.max_latency_s / 2)
        images, entities = tuple(each for _, each in frames), self._camera.entities
        observer, first_s = self._observers[look.observer], frames[0][0]

        def work() -> Sightings:
            corrected = tuple(map(registration.optics.corrected, images))
            seen = observer.observe(
                Shot(look, corrected, first_s, registration, entities, twin, rope)
            )
            return replace(seen, depth_noise_at_1m_m=registration.noise_at_1m_m)

        self._job.start(work)

    def take(self) -> Sightings | None:
        """What a look has found, once it has ended."""
        return self._job.take()

    def _gathered(self, frame: RgbdFrame, stamp_s: float) -> list[tuple[float, RgbdFrame]]:
        """The latest frames since the request, once there are enough."""
        if stamp_s < self._since_s:
            return []
        entities = self._camera.entities
        count = frames_for(entities[name] for name in self._look.entities if name in entities)
        self._frames = frames = [*self._frames, (stamp_s, frame)][-count:]
        enough = len(frames) == count or stamp_s - frames[0][0] > (count - 1) * _FRAME_S
        # An arm that moves is not where its joints say, and would be taken for something else.
        within_rad = _AT_REST_RAD.get(self._look.observer)
        at_rest = not within_rad or self._twin.still_since(frames[0][0], within_rad)
        return frames if enough and at_rest and not self._camera.rough else []
