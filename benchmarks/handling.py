"""A scripted grasp, lift, carry, put-down and release, recorded for the slip benchmark.

The script reads the plant's truth to place the grasp, and ignores the contact estimate. So one
recording can be replayed to any set of the sensors in it.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from hardware_profiles.schema import Profile
from perception_bridge.touch.observer import ContactObserver
from qualification.host import LocalCell
from sim_bridge.plant.plant import Readings
from sim_bridge.twin.table import FELT_M
from sim_bridge.world.cell import TIMESTEP_S, World
from twinloop_tasks.common.equipment import EYELET
from twinloop_types import polyline
from twinloop_types.estimates import ContactEstimate, RopeEstimate
from twinloop_types.geometry import Pose, heading_rad, wrap_rad, yaw_rotation
from twinloop_types.motion import (
    Command,
    Grip,
    MotionRequest,
    MoveTool,
    SyncRope,
    SyncTable,
    TwinMode,
    TwinState,
)
from twinloop_types.signals import GelFrame, Touch, Wrench

ONSET_M = 0.001
"""A slip has begun once the gripped point of the rope is this far from its place on the pads."""
WATCH_S = 1.0
"""How long a slip is watched: after its onset, or once an oiled rope is drawn all the way."""
_OPEN_M = 0.035
_PADS_ALONG_X = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
_SCRIPT_STREAM = 1000
_SPRING_N_M, _DAMPER_N_S_M = 500.0, 1.0
_FARTHEST_M = 0.008
"""The spring stops here, before the segment that it pulls has left the pads."""
_MOTION_S = 10.0

Event = Wrench | Touch | GelFrame | TwinState | RopeEstimate


class Case(StrEnum):
    SOUND = "sound"
    """No fault. In every other trial the rope is also tugged, by up to its valid tension."""
    SLICK = "slick"
    """The plant's `slip` fault."""
    PULLED = "pulled"
    """The rope is drawn along its own axis, against the friction that the scene drew."""
    OILED = "oiled"
    """The same, with friction far below the profile's range."""


@dataclass
class Recording:
    events: list[tuple[float, Event]] = field(default_factory=list)
    gripped_s: float = math.inf
    released_s: float = math.inf
    fault_s: float = math.inf
    onset_s: float = math.inf
    slid_m: dict[float, float] = field(default_factory=dict)
    """At each tick of the grasp."""
    healthy: bool = True
    refused: str = ""
    """Why the twin stopped the script, as it does when closing pads jam a rope into the table."""

    def replay(self, profile: Profile) -> tuple[dict[float, ContactEstimate], dict[str, int]]:
        """What an observer with this profile's sensors publishes at each tick, and its counts."""
        observer, estimates = ContactObserver(profile), {}
        for now_s, event in self.events:
            if isinstance(event, TwinState):
                if estimate := observer.update(event, now_s):
                    estimates[now_s] = estimate
            elif isinstance(event, Wrench):
                observer.observe_wrench(event, now_s)
            elif isinstance(event, RopeEstimate):
                if profile.maybe_camera:
                    observer.observe_rope(event)
            else:
                observer.observe_touch(event, now_s)
        return estimates, observer.counts


class GrippedPoint:
    """The material point of the rope that now lies in the middle of the pads."""

    def __init__(self, world: World) -> None:
        self._pad = world.data.geom(world.robot.pads[0])
        across_m = (world.rope.centres_m() - self._pad.xpos) @ self._pad.xmat[1::3]
        others, segments = world.geoms_on_rope()
        squeezed = segments[np.isin(others, world.robot.pads)]
        index = squeezed[np.abs(across_m[squeezed]).argmin()]
        self.body = world.data.body(world.rope.bodies.start + index)
        self._sign = np.sign(self.body.xmat[0::3] @ self._pad.xmat[1::3])
        self._from_centre_m = -across_m[index] * self._sign
        self._start_m = np.zeros(3)
        self._start_m = self.moved_m

    @property
    def moved_m(self) -> np.ndarray:
        """In the pad's frame."""
        point_m = self.body.xpos + self._from_centre_m * self.body.xmat[0::3]
        return (point_m - self._pad.xpos) @ self._pad.xmat.reshape(3, 3) - self._start_m

    @property
    def slid_m(self) -> float:
        """Along the rope, away from its tip."""
        return float(self._sign * self.moved_m[1])

    def pull(self, force_n: float) -> None:
        """Away from the tip. A taut chain would buzz, so the force acts on this segment itself."""
        self.body.xfrc_applied[:3] = force_n * self._sign * self._pad.xmat[1::3]


class _Over(Exception):  # noqa: N818
    """The slip has been watched for long enough, or the script cannot go on."""


def without_cameras(profile: Profile) -> Profile:
    return profile.model_copy(update={"maybe_camera": None})


class Handling(LocalCell):
    def __init__(self, profile: Profile, seed: int, case: Case, *, camera: bool = False) -> None:
        fault = "slip" if case is Case.SLICK else "none"
        super().__init__(profile if camera else without_cameras(profile), seed, fault)
        self.recording = Recording()
        self._profile, self._case = profile, case
        self._random = np.random.default_rng([seed, _SCRIPT_STREAM])
        self._tugged = seed % 2 == 1
        self._point: GrippedPoint | None = None
        self._anchor_m_s = self._anchor_m = self._slid_m = self._drawn_s = 0.0
        self._friction = self._pad_friction
        self.state = self.tick()

    @property
    def _pad_friction(self) -> float:
        world = self.plant.world
        return float(world.model.geom_friction[world.robot.pads[0], 0])

    def deliver(self, readings: Readings) -> None:
        recording, context = self.recording, self.executor.context
        before = context.latest_rope
        super().deliver(readings)
        rope = None if context.latest_rope is before else context.latest_rope
        recording.events += [(self.now_s, r) for r in (readings.wrench, readings.touch, rope) if r]
        if (point := self._point) and self.plant.world.healthy:
            if math.isinf(recording.onset_s) and np.linalg.norm(point.moved_m[1:]) > ONSET_M:
                recording.onset_s = self.now_s
            if self._friction != self._pad_friction:
                recording.fault_s = min(recording.fault_s, self.now_s)
            if self._anchor_m_s:
                self._anchor_m += self._anchor_m_s * TIMESTEP_S * (self._slid_m < _FARTHEST_M)
                speed_m_s, self._slid_m = (point.slid_m - self._slid_m) / TIMESTEP_S, point.slid_m
                stretch_m = self._anchor_m - self._slid_m
                point.pull(_SPRING_N_M * stretch_m - _DAMPER_N_S_M * speed_m_s)

    def tick(self) -> TwinState:
        self.state, recording = super().tick(), self.recording
        recording.healthy = self.plant.world.healthy
        if not recording.healthy:
            raise _Over
        recording.events.append((self.now_s, self.state))
        if self._point:
            recording.slid_m[self.now_s] = float(np.linalg.norm(self._point.moved_m[1:]))
        if self._case is Case.OILED and self._slid_m < _FARTHEST_M - ONSET_M:
            self._drawn_s = self.now_s
        watched_s = self.now_s - max(recording.onset_s, self._drawn_s)
        if self._case is not Case.SOUND and watched_s > WATCH_S:
            raise _Over
        return self.state

    def wait(self, duration_s: float) -> None:
        for _ in range(round(duration_s / self._profile.control.period_s)):
            self.tick()

    def do(self, command: Command) -> None:
        self.twin.request(MotionRequest(self.state.request_id + 1, command), self.now_s)
        deadline_s = self.now_s + _MOTION_S
        while self.tick().mode is not TwinMode.READY or self.state.refusal:
            if fault := self.state.fault or self.state.refusal:
                self.recording.refused = fault.code
                raise _Over
            if self.now_s > deadline_s:
                raise RuntimeError(f"waited {_MOTION_S:g} s for {type(command).__name__}")

    def grasp(self) -> Pose:
        random, table_m = self._random, self._profile.cell.table_height_m
        rope_m, from_tip_m = self.plant.truth().rope_points_m, random.uniform(0.055, 0.1)
        # As far off the rope as a camera would put the fingers.
        point_m = polyline.point_at(rope_m, from_tip_m) + random.normal(0, 0.001, 3)
        wanted_rad = heading_rad(polyline.direction_at(rope_m, from_tip_m, 0.03))
        now_rad = heading_rad(self.state.cell_from_tool.rotation[:, 1])
        yaw_rad = now_rad + wrap_rad(2 * (wanted_rad - now_rad)) / 2 + random.normal(0, 0.05)
        grasp = Pose(np.append(point_m[:2], table_m + 8e-4), yaw_rotation(yaw_rad) @ _PADS_ALONG_X)
        self.wait(1 / self._profile.gripper.state_rate_hz + 0.02)  # Until the gripper is heard.
        if self.vision:  # As a skill does, so that the twin helps to track the rope.
            for _ in self.executor.context.see_rope():
                self.tick()
            self.do(SyncRope())
        self.do(Grip(_OPEN_M))
        self.do(MoveTool(grasp.shifted(np.array([0, 0, 0.08]))))
        self.do(SyncTable(0.0, FELT_M))  # This plant's table is as declared.
        self.do(MoveTool(grasp, 0.5))
        self.do(Grip(0.0))
        self.recording.gripped_s, self._point = self.now_s, GrippedPoint(self.plant.world)
        return grasp

    def run(self) -> Recording:
        with suppress(_Over):
            self._handle()
        return self.recording

    def _handle(self) -> None:
        random, grasp = self._random, self.grasp()
        assert self._point
        up_m = np.array([0, 0, random.uniform(0.035, 0.1)])
        self.do(MoveTool(grasp.shifted(up_m), random.uniform(0.5, 1.0)))
        if self._case in (Case.PULLED, Case.OILED):
            self._draw(self._point)
        # Backwards and aside, since the eyelet stands ahead.
        aside_m = self.scene.pose(EYELET).rotation[:, 0] @ yaw_rotation(random.uniform(1.6, 4.7))
        turned = yaw_rotation(random.uniform(-0.8, 0.8)) @ grasp.rotation
        place = Pose(grasp.position_m + aside_m * random.uniform(0.05, 0.12), turned)
        self.do(MoveTool(place.shifted(up_m), random.uniform(0.5, 1.0)))
        if self._case is Case.SLICK:
            self.wait(3.0)
        elif self._tugged:
            self._point.pull(random.uniform(0.25, 1) * self._profile.cell.rope.max_tension_n)
            self.wait(0.3)
            self._point.pull(0.0)
        self.do(MoveTool(place.shifted(np.array([0, 0, 0.004])), 0.5))
        self.recording.released_s, self._point = self.now_s, None
        self.do(Grip(_OPEN_M))
        self.wait(0.2)

    def _draw(self, point: GrippedPoint) -> None:
        """A spring is stretched in half a second to 90% of the limit, then at 2 to 50 mm/s."""
        world, random = self.plant.world, self._random
        if self._case is Case.OILED:
            world.set_pad_friction(random.uniform(0.01, 0.04))
        limit_n = 2 * self._pad_friction * self._profile.gripper.force_n
        self.recording.fault_s = self.now_s
        self._anchor_m = self._slid_m = point.slid_m
        self._anchor_m_s = 0.9 * limit_n / _SPRING_N_M / 0.5
        self.wait(0.5)
        self._anchor_m_s = math.exp(random.uniform(math.log(0.002), math.log(0.05)))
        self.wait(_MOTION_S)
        raise _Over
