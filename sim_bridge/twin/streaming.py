"""Plays a policy's chunks: it steers the robot through the shield, and the twin follows."""

import math
from dataclasses import replace

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.pursuit import Pursuit
from sim_bridge.twin.shield import Shield, Verdict
from sim_bridge.twin.stream_fingers import StreamFingers
from sim_bridge.twin.stream_force import StreamForce
from sim_bridge.twin.timeline import Timeline
from sim_bridge.twin.touch_sense import TouchSense
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import Chunk
from twinloop_types.outcomes import PolicyRun

_CHECKS_A_TICK = 8
_PUSHES, _DEEP_M = 12, -0.03
_SLOWED, _LEAVES_S = 0.9, 3.0


class Streaming:
    def __init__(
        self,
        profile: Profile,
        kinematics: Kinematics,
        model: TwinModel,
        fingers: StreamFingers,
        force: StreamForce,
        chunk: Chunk,
        start_rad: Array,
    ) -> None:
        self._model, self._fingers, self._force, self._chunk = model, fingers, force, chunk
        self._shield = Shield(profile, kinematics, model, chunk)
        self._shield.map.begin(start_rad)
        self._pursuit = Pursuit(profile, start_rad, chunk.speed)
        self.fault: Fault | None = None
        self.ended, self.report = False, PolicyRun()
        self._next: Timeline | None = None
        self._held_s = self._leaving_s = 0.0
        self.take(chunk)
        self.prepare()

    @property
    def ready(self) -> bool:
        return self._force.tared

    @property
    def positions_rad(self) -> Array:
        return self._pursuit.positions_rad

    @property
    def played_s(self) -> float:
        return self._pursuit.played_s

    @property
    def wrench(self) -> Array:
        return -self._force.wrench

    @property
    def moves_fingers(self) -> bool:
        return self._fingers.moving

    def take(self, chunk: Chunk) -> None:
        self._chunk = replace(self._chunk, ends=self._chunk.ends or chunk.ends)
        if len(chunk.times_s) and not self._leaving:
            self._next = Timeline.of(chunk)
            self.report = replace(self.report, chunks=self.report.chunks + 1)

    def prepare(self) -> None:
        """All that the next command does not have to wait for."""
        shield, pursuit = self._shield, self._pursuit
        pursuit.timeline, self._next = self._next or pursuit.timeline, None
        pursuit.levers = shield.look(self.positions_rad, self._fingers.positions)[:3]
        was_cut = bool(pursuit.timeline.cut)
        pursuit.timeline.check(shield.objection, pursuit.clock_s, _CHECKS_A_TICK)
        if pursuit.timeline.cut and not was_cut:
            self.report = replace(self.report, cut_chunks=self.report.cut_chunks + 1)
        if math.hypot(*self._force.pushing_n) > self._chunk.max_force_n:
            self._fingers.pause()
        if not self._leaving:
            pressed = bool(self._force.pushing_n.any())
            self._fingers.follow(pursuit.timeline.gap_m(self.played_s), shield, pressed=pressed)
            shield.look_at_fingers(self._fingers.positions)
        wanted_rad_s = pursuit.wanted_rad_s(stopping=self._leaving)
        shield.foresee(pursuit.speeds_rad_s, wanted_rad_s, laden=self._force.laden)

    def feel(self, sense: TouchSense, tool: Pose, now_s: float) -> None:
        """Once a tick. Raises FaultError if the wrist is silent."""
        was_laden = self._force.laden
        self._force.feel(sense, tool, now_s)
        if self._force.laden and not was_laden:
            self._model.table.gripped_at_m = tool.position_m
        self._fingers.observe(sense.pads, now_s)

    def target(self, elapsed_s: float, servo_delay_s: float) -> tuple[Array, Array]:
        """The position and velocity to steer the robot by."""
        pursuit, pushing_n = self._pursuit, self._force.pushing_n
        paced_s, verdict = (
            pursuit.paced_s(elapsed_s),
            self._shield.limit(pushing_n, leaving=self._leaving),
        )
        target = pursuit.move(verdict.velocity_rad_s * self.ready, paced_s)
        pace = 0.0 if self._leaving or self._fingers.waits else pursuit.pace(verdict.yielding)
        pursuit.wind(pace, paced_s, servo_delay_s)
        if self._leaving:  # It comes to rest, and eases off whatever it pressed on.
            self._leaving_s += paced_s
            busy = pushing_n.any() or self._fingers.moving or not pursuit.still
            self.ended = not busy or self._leaving_s > _LEAVES_S
        elif self.report.chunks:
            self._account(verdict, pace, paced_s)
        return target

    def conclude(self) -> None:
        """The robot cannot be inside a surface, so that is moved until it is not."""
        for _ in range(_PUSHES):
            near = self._model.clearances().at(self.positions_rad).values()
            inside = [each for each in near if _DEEP_M < each.gap_m < 0 and not each.held]
            if not (deepest := min(inside, key=lambda each: each.gap_m, default=None)):
                return
            self._model.give_way(deepest.surface, deepest.normal, -deepest.gap_m)

    @property
    def _leaving(self) -> bool:
        return self._chunk.ends or self.fault is not None

    def _account(self, verdict: Verdict, pace: float, paced_s: float) -> None:
        cause, report, pursuit = self._held_by(verdict, pace), self.report, self._pursuit
        self._held_s = self._held_s + paced_s if cause else max(self._held_s - paced_s / 2, 0.0)
        if self._held_s > self._chunk.patience_s:
            message = f"the shield held the policy back for {self._chunk.patience_s:g} s"
            self.fault = Fault(FaultCode.UNSAFE_ACTION, f"{message}, as it would {cause}")
        slowed = bool(verdict.cause) or pace < _SLOWED
        starved = pursuit.ran_out and pursuit.still and not pursuit.timeline.cut
        self.report = replace(
            report,
            ran_s=report.ran_s + paced_s,
            slowed_s=report.slowed_s + paced_s * (slowed and not cause),
            held_s=report.held_s + paced_s * bool(cause),
            starved_s=report.starved_s + paced_s * starved,
        )

    def _held_by(self, verdict: Verdict, pace: float) -> str:
        if math.hypot(*self._force.pushing_n) > self._chunk.max_force_n:
            return f"press with over {self._chunk.max_force_n:g} N"
        if (cut := self._pursuit.timeline.cut) and (self._pursuit.ran_out or verdict.cause):
            return cut
        stopped = verdict.stopped and pace < _SLOWED
        return self._fingers.stopped_by or (verdict.cause if stopped else "")
