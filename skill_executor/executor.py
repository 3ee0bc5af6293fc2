"""Runs one goal at a time."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from hardware_profiles.schema import Profile
from skill_executor.admission import Admission, Admitted
from skill_executor.context import Context
from skill_executor.guards import crash
from skill_executor.runs import MoveRun, Run, SkillRun
from skill_executor.service import ServiceWatch
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Array
from twinloop_types.motion import MotionRequest, MoveAlong, MovePlanned
from twinloop_types.outcomes import Purpose, SkillResult


class Executor:
    """`start` and `move` return the run, or at once the result of a goal that is rejected."""

    def __init__(self, profile: Profile, *, external: bool, fingerprint: str = "") -> None:
        """Given the profile's fingerprint, no tick has to work it out."""
        self.context = Context(profile)
        """Hosts put the latest state and estimates here."""
        self.admission = Admission(profile, external=external, known_fingerprint=fingerprint)
        self._run: Run | None = None
        self._watch: ServiceWatch | None = None

    def start(
        self,
        skill: str,
        parameters: Mapping[str, str],
        now_s: float,
        purpose: Purpose = Purpose.SERVICE,
    ) -> Run | SkillResult:
        def admit() -> Run | list[Fault]:
            try:
                decision = self.admission.decide(skill, parameters, purpose)
            except Exception as error:  # A step's own validators run here.
                return [crash("loading the pack", error).fault]
            if not isinstance(decision, Admitted):
                return decision
            self._watch = ServiceWatch(decision.certificate) if decision.certificate else None
            return SkillRun(self.context, decision)

        return self._admit(admit, now_s)

    def move(
        self, positions_rad: Array, now_s: float, gap_m: float | None = None
    ) -> Run | SkillResult:
        def admit() -> Run | list[Fault]:
            names = self.context.profile.arm.names
            counts = (len(names),) if gap_m is None else (len(names), 0)
            if len(positions_rad) not in counts or not np.isfinite(positions_rad).all():
                message = f"Give {len(names)} finite positions, for {', '.join(names)}"
                return [Fault(FaultCode.BAD_GOAL, message)]
            move = MovePlanned(positions_rad=positions_rad) if len(positions_rad) else None
            return MoveRun(self.context, move, gap_m)

        return self._admit(admit, now_s)

    def move_along(self, move: MoveAlong, now_s: float) -> Run | SkillResult:
        return self._admit(lambda: MoveRun(self.context, move, None), now_s)

    def tick(self, now_s: float) -> list[MotionRequest]:
        self.context.now_s = now_s
        if self._run:
            self._run.tick()
            self.context.keep_flowing()
            if self._run.result and self._watch:
                if warning := self._watch.count(self._run.result):
                    self._run.result = replace(
                        result := self._run.result, warnings=(*result.warnings, warning)
                    )
                self._watch = None
        requests, self.context.outbox = self.context.outbox, []
        return requests

    def _admit(self, admit: Callable[[], Run | list[Fault]], now_s: float) -> Run | SkillResult:
        self.context.now_s = now_s
        if self._run and not self._run.result:
            message = "another goal is running; wait for it or cancel it"
            return SkillResult.rejected([Fault(FaultCode.BUSY, message)])
        if not isinstance(run := admit(), Run):
            return SkillResult.rejected(run)
        self._run = run
        return run
