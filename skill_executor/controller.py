"""Runs a policy with no twin, under the joints' ranges and speeds and a limit on force.

Nothing is rehearsed, so it knows of no collision until it feels one. It imports no simulator.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema import Profile
from sim_bridge.twin.commands import Commands
from sim_bridge.twin.fingers import FingerMove, Fingers
from sim_bridge.twin.forecast import TimedFeedback
from sim_bridge.twin.pursuit import Pursuit
from sim_bridge.twin.stream import ArmStream
from sim_bridge.twin.timeline import Timeline
from skill_executor.policies.acting import Decoder
from skill_executor.policies.chunking import Chunking
from skill_executor.policies.inference import Asker, LoadedPolicy
from skill_executor.policies.observing import Body, Inputs, Sensed, with_pictures
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.images import Picture
from twinloop_types.motion import MAX_ROWS, Chunk, Grip
from twinloop_types.outcomes import Outcome, SkillResult
from twinloop_types.signals import Wrench

CHANNELS = (
    "joints",
    "joint_velocities",
    "gripper_closed",
    "gripper_gap",
    "image",
    "done",
    "unused",
)
"""The others need the robot's model, or perception."""
_TARE_S, _SILENT_S, _ORDER_S, _LEAST_M = 0.3, 0.2, 0.1, 0.001
_RANGE_MARGIN_RAD, _SMOOTHING, _BRAKING_S = 0.02, 0.3, 5.0


class Limits(Section):
    for_s: Annotated[float, Field(gt=0, le=3000), NOT_A_FLAG]
    max_force_n: Annotated[float, Field(ge=6), NOT_A_FLAG] = 10.0
    speed: Annotated[float, Field(ge=0.01, le=1), NOT_A_FLAG] = 1.0


class Controller:
    """It moves nothing until `start`. Hosts give it feedback, wrenches and pictures."""

    def __init__(self, profile: Profile, loaded: LoadedPolicy, limits: Limits) -> None:
        self._profile, self._loaded, self._limits = profile, loaded, limits
        self.feedback, self._body = TimedFeedback(profile), Body.of(profile)
        self.pictures: dict[str, Picture] = {}
        self.now_s, self.lockstep = math.inf, False
        self.result: SkillResult | None = None
        self._stream, self._fingers = (
            ArmStream(profile, self.feedback),
            Fingers(profile, self.feedback),
        )
        self._run: Iterator[None] | None = None
        self._stop: Fault | None = None
        self._force_n: Array = np.zeros(3)
        self._felt_s = self._ordered_s = -math.inf
        self._elapsed_s = 0.0
        self._move: FingerMove | None = None

    @property
    def running(self) -> bool:
        return self._run is not None

    @property
    def played_s(self) -> float:
        return self._pursuit.played_s

    def observe_wrench(self, wrench: Wrench, now_s: float) -> None:
        if np.isfinite(wrench.force_n).all() and wrench.force_n.any():
            self._force_n = self._force_n + _SMOOTHING * (wrench.force_n - self._force_n)
            self._felt_s = now_s

    def start(self) -> None:
        if not self._run:
            self.result, self._stop, self._run = None, None, self._live()

    def stop(self) -> None:
        self._stop = Fault(FaultCode.STOPPED, "someone asked for a stop")

    def tick(self, now_s: float) -> Commands:
        self._elapsed_s, self.now_s = max(now_s - self.now_s, 0.0), now_s
        self.feedback.update()
        if self._run and next(self._run, True):
            self._run = None
        elif not self._run:
            self._stream.keep_holding(now_s)
        order = self._fingers.take_order()
        return Commands(self._stream.take(0.0), self._fingers.target if order else None, order)

    def sensed(self) -> tuple[Sensed, Callable[[], Inputs]]:
        policy, feedback = self._loaded.policy, self.feedback
        gap_m = self._fingers.gap_m(feedback.finger_position(self.now_s))
        sensed = Sensed(
            joints_rad=feedback.positions_rad, joints_rad_s=self._speeds_rad_s, gap_m=gap_m
        )
        return sensed, with_pictures(policy, self._profile, sensed, self.pictures, self.now_s)

    def send(self, chunk: Chunk) -> Iterator[None]:
        low_rad, high_rad = self._profile.arm.per_joint("range_rad").T
        rows_rad = chunk.positions_rad.reshape(-1, len(low_rad))
        kept_rad = rows_rad.clip(low_rad + _RANGE_MARGIN_RAD, high_rad - _RANGE_MARGIN_RAD)
        self._pursuit.timeline = Timeline(chunk.times_s, kept_rad, chunk.gaps_m)
        self._pursuit.timeline.check(lambda _: None, 0.0, MAX_ROWS)
        yield

    def _live(self) -> Iterator[None]:
        began_s, fault, stream = self.now_s, None, self._stream
        try:
            self._check()
        except FaultError as error:
            self.result = SkillResult.rejected([error.fault])
            return
        stream.restart(self.feedback.positions_rad)
        self._fingers.resynchronize(self.now_s)
        try:
            yield from self._play()
        except FaultError as error:
            fault = error.fault
        except Exception as error:
            fault = Fault(FaultCode.STEP_CRASHED, f"the controller raised {error!r:.300}")
        if self._move:
            self._fingers.hold(self.now_s)
        self._move, until_s = None, self.now_s + _BRAKING_S
        stream.brake(self.now_s)
        while not (stream.settled or stream.given_up or self.now_s > until_s):
            yield
            self._advance()
        stream.hold(self.now_s)
        outcome = Outcome.FAILED if fault else Outcome.SUCCEEDED
        self.result = SkillResult(outcome, fault, elapsed_s=self.now_s - began_s)

    def _play(self) -> Iterator[None]:
        began_s, limits, readings = self.now_s, self._limits, []
        while self.now_s < began_s + _TARE_S:
            readings.append(self._force_n)
            yield
            self._check()
        self._tare_n = np.mean(readings, axis=0)
        self._last_rad, self._speeds_rad_s = (
            self.feedback.positions_rad,
            0 * self.feedback.positions_rad,
        )
        self._pursuit = Pursuit(self._profile, self._stream.command_rad, limits.speed)
        max_rad_s = self._profile.arm.per_joint("max_velocity_rad_s")
        decoder = Decoder(self._loaded.policy, self._body, max_rad_s)
        with closing(Asker(self, self._loaded)) as asker:
            chunking = Chunking(self, asker, decoder, replace(Chunk(), speed=limits.speed))
            for _ in chunking.play(self, limits.for_s):
                yield
                self._steer(stopping=False)
        while not self._pursuit.still:
            yield
            self._steer(stopping=True)

    def _advance(self) -> tuple[float, Fault | None]:
        scaled_s = self._elapsed_s * (self.feedback.speed_scaling or 0.0)
        controller_s = self.feedback.controller_clock.take_s(scaled_s)
        return controller_s, self._stream.advance(controller_s, self._elapsed_s, self.now_s)

    def _steer(self, *, stopping: bool) -> None:
        (controller_s, divergence), stream, pursuit = self._advance(), self._stream, self._pursuit
        self._check()
        if fault := divergence or stream.sync.stall:
            raise FaultError(fault.code, fault.message)
        if stream.let_go or self._elapsed_s > self._profile.control.state_timeout_s:
            raise FaultError(FaultCode.ARM_STALLED, "the arm, or this node, has fallen behind")
        if (force_n := math.dist(self._force_n, self._tare_n)) > self._limits.max_force_n:
            message = (
                f"the force reached {force_n:.1f} N, and {self._limits.max_force_n:g} N is allowed"
            )
            raise FaultError(FaultCode.FORCE_LIMIT, message)
        moved_rad, self._last_rad = (
            self.feedback.positions_rad - self._last_rad,
            self.feedback.positions_rad,
        )
        self._speeds_rad_s, paced_s = (
            moved_rad / max(self._elapsed_s, 1e-3),
            pursuit.paced_s(controller_s),
        )
        stream.follow(*pursuit.move(pursuit.wanted_rad_s(stopping=stopping), paced_s), steered=True)
        pursuit.wind(pursuit.pace(), paced_s, stream.delay.delay_s)
        self._grip(None if stopping else pursuit.timeline.gap_m(pursuit.played_s))

    def _grip(self, gap_m: float | None) -> None:
        fingers = self._fingers
        if self._move and fingers.ended(self._move, self.now_s, None):
            self._move = None
        due = self.now_s >= self._ordered_s + _ORDER_S
        if due and gap_m is not None and abs(gap_m - fingers.gap_m(fingers.target)) >= _LEAST_M:
            self._move, self._ordered_s = fingers.begin(Grip(gap_m), self.now_s), self.now_s

    def _check(self) -> None:
        if fault := self._stop or self.feedback.doubt(self.now_s):
            raise FaultError(fault.code, fault.message)
        if self.now_s - self._felt_s > _SILENT_S:
            message = f"nothing would limit the force, since {self._profile.wrist.topic} is silent"
            raise FaultError(FaultCode.SENSOR_STALE, message)
